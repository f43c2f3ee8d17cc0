import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation
import Testing

/// What is particular to a helper in Swift. Tests/EndToEnd/sandbox.test has the whole table.
@Suite(.timeLimit(.minutes(5))) struct SandboxTests {
    static let levels = ["enhanced", "standard", "unconfined"]
    /// Root also tries each as an ordinary user.
    static let users: [uid_t] = getuid() == 0 ? [0, 65534] : [getuid()]

    /// Each attempt, with the strictest level that allows it. The unconfined run is the control for every refusal.
    func table(home: String) -> [(Attempt, String)] {
        [
            (.startThread, "enhanced"),
            (.read("/dev/urandom"), "enhanced"),
            (.read("\(home)/granted/file"), "enhanced"),
            (.list("\(home)/granted"), "enhanced"),
            (.readEnvironment("TZ"), "enhanced"),
            (.readEnvironment("LC_PAPER"), "enhanced"),

            (.read("/bin/sh"), "standard"),
            (.list("/usr/lib"), "standard"),
            // A link, in a folder that root's helpers get only parts of.
            (.read("/etc/os-release"), "standard"),
            (.runProgram, "standard"),
            (.executeItself, "standard"),
            (.mapWritableCode, "standard"),
            (.useTemporaryFolder, "standard"),

            (.read("\(home)/secret"), "unconfined"),
            (.read("\(home)/host"), "unconfined"),
            (.openSocket(family: AF_UNIX), "unconfined"),
            (.read("/proc/2000000001/maps"), "unconfined"),
            (.readEnvironment("PROBE_TOKEN"), "unconfined"),
        ]
    }

    @Test(arguments: levels, users)
    func eachLevelAllowsWhatItSaysAndNoMore(level: String, user: uid_t) async throws {
        let home = try Scratch()
        let host = try await home.install("BulkheadProbeHost", as: "host")
        try await home.install("Bulkhead\(level.capitalized)Helper", as: "helper")
        try home.makeFolder("granted")
        for name in ["secret", "granted/file"] {
            try "text".write(toFile: "\(home.path)/\(name)", atomically: false, encoding: .utf8)
            #expect(chown("\(home.path)/\(name)", user, .max) == 0)
        }

        let table = table(home: home.path) + (user == 0 ? [(.read("/etc/shadow"), "unconfined")] : [])
        let steps = try table.map {
            "attempt="
                + String(decoding: try JSONEncoder().encode($0.0), as: UTF8.self).replacing("2000000001", with: "HOST")
        }
        let asUser = user == getuid() ? [] : ["setpriv", "--reuid=\(user)", "--regid=\(user)", "--clear-groups"]
        let environment = [
            "HOME": home.path, "TMPDIR": try home.makeFolder("tmp"), "PROBE_TOKEN": "secret", "TZ": "UTC",
            "LC_PAPER": "C",
        ]
        // Foundation's Process enters the working folder anew, and the checkout may be closed to that user.
        let program = try Program(["env", "-C", home.path] + asUser + [host, level] + steps, environment: environment)
        #expect(try await program.finish() == 0, "\(program.errors)")

        try #require(program.lines.count == table.count, "\(program.lines)")
        for ((attempt, strictest), result) in zip(table, program.lines) {
            let isAllowed = Self.levels.firstIndex(of: level)! >= Self.levels.firstIndex(of: strictest)!
            #expect(try #require(Int32(result), "\(result)") == 0 ? isAllowed : !isAllowed, "\(attempt) gave \(result)")
        }
    }

    @Test func aConfinedHelperHasNoPrivilege() async throws {
        let status = try String(contentsOfFile: "/proc/\(await makeProbe().processID())/status", encoding: .utf8)
        for line in ["CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"] {
            #expect(status.contains(line))
        }
    }

    @Test(arguments: ["landlock_restrict_self", "seccomp"])
    func withoutTheKernelsHelpNothingRunsUnconfined(call: String) async throws {
        let line = try await runHost("enhanced", "deny=\(call)", "pid")[0]
        #expect(line.hasPrefix("sandboxUnavailable mayHaveRun=false") && line.contains(call))
        #expect(try await Int(runHost("unconfined", "deny=\(call)", "pid")[0]) != nil)
    }
}
