import Bulkhead
import BulkheadProbeAPI
import BulkheadSystem
import CBulkheadLinux
import Foundation
import Testing

/// What a host's process is left with, and what it leaves.
@Suite(.timeLimit(.minutes(5))) struct HostProcessTests {
    @Test(arguments: ["enhanced", "standard", "unconfined"])
    func killingTheHostLeavesNoOrphan(level: String) async throws {
        let scratch = try Scratch()
        let steps = level == "enhanced" ? ["pid"] : ["pid", "program"]
        let host = try Program([probeHost, level] + steps + ["stick"], environment: ["TMPDIR": scratch.path])
        try await eventually { host.lines.count == steps.count }
        let helper = try #require(Int32(host.lines[0]))
        let processes = try [helper] + children(of: helper)
        #expect(processes.map(isRunning) == steps.map { _ in true })
        kill(host.id, SIGKILL)
        _ = try await host.finish()
        try await eventually { !processes.contains(where: isRunning) }

        try await eventually { try FileManager.default.contentsOfDirectory(atPath: scratch.path) == [] }
    }

    /// As after a power cut, which ends the sweeper too.
    @Test func theNextHostRemovesAnAbandonedFolder() async throws {
        let scratch = try Scratch()
        _ = try (scratch.makeFolder("bulkhead-helper-abandoned"), scratch.makeFolder("other"))
        _ = try await runHost("standard", "pid", environment: ["TMPDIR": scratch.path])
        #expect(try FileManager.default.contentsOfDirectory(atPath: scratch.path) == ["other"])
    }

    @Test func aHelpersProgramsEndWithIt() async throws {
        let probe = StandardProbeClient(privateHelper(for: .standard))
        _ = try await probe.startProgram()
        let program = try #require(children(of: await probe.processID()).first)
        #expect(isRunning(program))
        #expect(try await failure { try await probe.end(.exit(0)) }.code == .helperExited)
        try await eventually { !isRunning(program) }
    }

    @Test(arguments: ["enhanced", "standard"])
    func crashesLeaveNoDescriptorAndNoZombie(level: String) async throws {
        let host = try Program(
            [probeHost, level] + (0..<10).flatMap { _ in ["pid", "crash=boom"] } + ["descriptors", "pause"])
        try await eventually { host.lines.last?.hasPrefix("[") == true }
        let numbers = host.lines.compactMap { Int32($0) }
        #expect(host.lines.last == "[]")
        #expect(numbers.count == 10 && !numbers.contains(where: exists))
        #expect(try await host.finish() == 0)
    }

    @Test func runningOutOfDescriptorsIsAnErrorAndLeaksNone() async throws {
        let lines = try await runHost("standard", "exhaust-descriptors", "crash=boom", "descriptors")
        #expect(lines.first == "launchFailed success")
        #expect(lines.last == "[]")
    }

    /// The limit doesn't bind root.
    @Test func runningOutOfProcessesIsAnErrorAndPasses() async throws {
        let scratch = try Scratch()
        let host = try await scratch.install("BulkheadProbeHost", as: "host")
        try await scratch.install("BulkheadEnhancedHelper", as: "helper")
        let asUser = getuid() == 0 ? ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] : []
        for steps in [["exhaust-processes", "count=a"], ["count=a", "crash=boom", "exhaust-processes", "count=a"]] {
            let program = try Program(asUser + [host, "enhanced"] + steps)
            #expect(try await program.finish() == 0, "\(program.errors)")
            let last = Array(program.lines.suffix(2))
            #expect(last[0].hasPrefix("launchFailed mayHaveRun=false") && last[0].contains("temporarily unavailable"))
            #expect(last[1] == "1")
        }
    }

    @Test func runningOutOfMemoryForAReplyIsAnErrorAndPasses() async throws {
        let lines = try await runHost("enhanced", "count=a", "exhaust-memory", "count=a")
        #expect(lines[1].hasPrefix("systemFailure") && lines[1].contains("no memory for a message"), "\(lines)")
        #expect(lines[2] == "1")
    }

    @Test func aHelperInheritsOnlyItsStandardStreams() async throws {
        let stray = open("/dev/null", O_RDONLY)
        defer { close(stray) }
        #expect(try await UnconfinedProbeClient(privateHelper(for: .unconfined)).openDescriptors() == [0, 1, 2])
        #expect(try await makeProbe().openDescriptors() == [0, 1, 2])
    }

    @Test func thereAreNoThreadsBeforeTheFirstCall() async throws {
        let lines = try await runHost("enhanced", "threads", "pid", "threads")
        #expect(lines.first == "0" && lines.last != "0")
    }

    @Test func anIdleHelperNeverWakes() async throws {
        let probe = makeProbe()
        let helper = try await probe.processID()
        func switches() throws -> [String] {
            try FileManager.default.contentsOfDirectory(atPath: "/proc/\(helper)/task").sorted().compactMap { thread in
                let status =
                    (try? String(contentsOfFile: "/proc/\(helper)/task/\(thread)/status", encoding: .utf8)) ?? ""
                return status.split(separator: "\n").filter { $0.contains("ctxt_switches") }.joined()
            }
        }
        try await eventually {
            let before = try switches()
            try await Task.sleep(for: .milliseconds(1200))
            return try switches() == before
        }
        #expect(try await probe.processID() == helper)
    }

    @Test(arguments: ["ignore-children", "close-standard-input"])
    func anUnusualHostStillLearnsOfACrash(habit: String) async throws {
        let lines = try await runHost("enhanced", habit, "crash=boom", "resource")
        #expect(lines[0].hasPrefix("helperExited") && lines[1].hasSuffix("boom"))
        #expect(lines[0].contains("signal 4") && lines.last == "Hello from a resource")
    }

    @Test(arguments: ["enhanced", "standard", "unconfined"], ["", "no-namespaces"])
    func aHelperTakesFourOfItsHostsDescriptors(level: String, sandbox: String) async throws {
        let host = try Program([probeHost, level, "pid", "pause"], environment: ["BULKHEAD_SANDBOX": sandbox])
        try await eventually { !host.lines.isEmpty }
        // What it has inherited is not closed on exec.
        func isOwn(_ number: String) -> Bool {
            let flags = Files.lines(ofProc: "/proc/\(host.id)/fdinfo/\(number)").first { $0.hasPrefix("flags:") }
            return (flags.flatMap { Int32($0.filter(\.isNumber), radix: 8) } ?? 0) & O_CLOEXEC != 0
        }
        func open() throws -> [String] {
            let folder = "/proc/\(host.id)/fd"
            return try FileManager.default.contentsOfDirectory(atPath: folder).filter(isOwn)
                .compactMap { try? FileManager.default.destinationOfSymbolicLink(atPath: "\(folder)/\($0)") }
                // Before Linux 6.9, only a pidfd can say which process a peer is.
                .filter {
                    !$0.contains(/eventpoll|eventfd|timerfd|inotify/) && (hasProcessSerials || !$0.contains("pidfd"))
                }
        }
        // It opens others for a moment, as when it starts to watch the granted files.
        try await eventually("four of \((try? open()) ?? [])") { try open().count == 4 }
        #expect(try await host.finish() == 0)
    }

    private var hasProcessSerials: Bool {
        let pidfd = bulkhead_pidfd_open(getpid())
        defer { close(pidfd) }
        return bulkhead_pidfd_serial(pidfd) != 0
    }

    @Test func eachPartOfALongLineHasTheHelpersName() async throws {
        let host = try Program(
            probeHost, "enhanced", "print=" + String(repeating: "\u{1}", count: 30_000) + "<0>end", "pause")
        try await eventually { host.errors.hasSuffix("end\n") }
        let lines = host.errors.split(separator: "\n")
        #expect(lines.allSatisfy { $0.starts(with: #/\[BulkheadEnhancedHelper \d+\]\s/#) && $0.utf8.count < 48 << 10 })
        #expect(try await host.finish() == 0)
    }

    @Test func outputReachesTheHostAsTheHelpersAndAsText() async throws {
        let host = try Program(probeHost, "enhanced", "print=one\ntwo\u{1B}[2J\rthree", "pause")
        let expected = "[BulkheadEnhancedHelper ID] one\n[BulkheadEnhancedHelper ID] two\\u{1b}[2J\\u{d}three\n"
        try await eventually { host.errors.hasSuffix("three\n") }
        #expect(host.errors.replacing(#/\s\d+\]/#, with: " ID]") == expected)
        #expect(try await host.finish() == 0 && host.lines == [])
    }
}
