import Bulkhead
import BulkheadWorkshopAPI
import Foundation
import Testing

@testable import BulkheadHelper

/// A command that takes long, and that can be told from every other process.
private struct Sleeper {
    let seconds = "600.\(Int.random(in: 100_000_000...999_999_999))"

    /// It leaves its session and loses its parent.
    var escaping: String { "(setsid sleep \(seconds) >/dev/null 2>&1 &)" }

    var isRunning: Bool {
        get throws {
            try FileManager.default.contentsOfDirectory(atPath: "/proc").contains {
                (try? FileHandle(forReadingAtPath: "/proc/\($0)/cmdline")?.readToEnd())
                    == Data("sleep\0\(seconds)\0".utf8)
            }
        }
    }
}

/// Tests/EndToEnd/programs.test has what differs between launchers and layers.
@Suite(.timeLimit(.minutes(5))) struct ProgramTests {
    let workshop = WorkshopClient()

    @Test func argumentsAndVariablesStayText() async throws {
        let odd = "a b'\"$HOME `x`;\né"
        let job = Job("sh", "-c", #"printf '%s|' "$1" "$2" "$ODD" "$PWD""#, "sh", odd, "") {
            ($0.environment, $0.folder) = (["ODD": odd], "/usr")
        }
        #expect(try await workshop.run(job) == Outcome("\(odd)||\(odd)|/usr|"))
    }

    @Test(arguments: [0, 10, 20 << 20]) func aProgramCanOpenItsInputByNameAndSeekInIt(size: Int) async throws {
        let scratch = try Scratch()
        try Data(count: size).write(to: URL(filePath: scratch.path + "/input"))
        let file = try SharedFile(reading: scratch.path + "/input")
        let byName = Job("sh", "-c", "cat /dev/stdin /dev/fd/0 | wc -c; test -f /dev/stdin") { $0.file = file }
        #expect(try await workshop.run(byName) == Outcome("\(2 * size)\n"))
        _ = file.withDescriptor { lseek($0, size / 2, SEEK_SET) }
        #expect(try await workshop.run(Job("sh", "-c", "cat | wc -c") { $0.file = file }).output == "\(size / 2)\n")
        #expect(file.withDescriptor { lseek($0, 0, SEEK_CUR) } == size)
    }

    @Test func anInputWithNoRoomForACopyIsStillRead() async throws {
        let scratch = try Scratch()
        try Data(count: 20 << 20).write(to: URL(filePath: scratch.path + "/input"))
        let file = try SharedFile(reading: scratch.path + "/input")
        let job = Job("sh", "-c", "sleep 0.3; cat | wc -c") { $0.file = file }
        #expect(try await WorkshopClient(at: .rationed).run(job) == Outcome("\(20 << 20)\n"))
    }

    @Test(arguments: [2 << 20, 10 << 20]) func anInputTakesNoneOfTheTemporaryDiskLimit(size: Int) async throws {
        let scratch = try Scratch()
        try Data(count: size).write(to: URL(filePath: scratch.path + "/input"))
        let file = try SharedFile(reading: scratch.path + "/input")
        let job = Job("sh", "-c", "head -c 7M /dev/zero >a; sleep 1; cat /dev/stdin | wc -c") { $0.file = file }
        #expect(try await WorkshopClient(at: .rationed).run(job) == Outcome("\(size)\n"))
    }

    @Test(arguments: ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"], [false, true])
    func aProgramThatCannotOpenItsInputIsToldWhy(path: String, combinesOutput: Bool) async throws {
        let (scratch, rationed) = (try Scratch(), WorkshopClient(at: .rationed))
        try Data(count: 20 << 20).write(to: URL(filePath: scratch.path + "/input"))
        let file = try SharedFile(reading: scratch.path + "/input")
        var job = Job("cat", path) { ($0.file, $0.combinesOutput) = (file, combinesOutput) }
        #expect(try await failure { try await rationed.run(job) }.message.contains("no room for a copy"))
        // Any other failure is the caller's to check.
        job.words = ["sh", "-c", "echo \(path) is bad >&2; exit 3"]
        #expect(try await rationed.run(job).status == 3)
        job.isChecked = true
        #expect(try await failure { try await rationed.run(job) }.message.contains("no room for a copy"))
        job.file = nil
        #expect(try await !failure { try await rationed.run(job) }.message.contains("no room for a copy"))
    }

    @Test(
        .enabled(if: FileManager.default.fileExists(atPath: "/usr/bin/java"), "It needs Java"),
        arguments: [false, true])
    func javaReportsOnlyTheCallersOptions(combinesOutput: Bool) async throws {
        var job = Job("sh", "-c", "printf before >&2; java -version; java -version") {
            $0.combinesOutput = combinesOutput
        }
        let plain = try await workshop.run(job)
        #expect((plain.output + plain.errors).contains(/^before\w+ version/), "\(plain)")
        #expect(!(plain.output + plain.errors).contains("Picked up"))
        job.environment = ["JAVA_TOOL_OPTIONS": "-Xmx32m"]
        let told = try await workshop.run(job)
        #expect((told.output + told.errors).hasPrefix("beforePicked up JAVA_TOOL_OPTIONS: -Xmx32m\n"))
    }

    @Test func whatOnlyStartsLikeJavasReportIsKept() async throws {
        #expect(try await workshop.shell("printf 'Picked up' >&2").errors == "Picked up")
        let job = Job("sh", "-c", "yes Picked | head -c 300000") { $0.combinesOutput = true }
        #expect(try await workshop.run(job).output.utf8.count == 300_000)
    }

    @Test(arguments: [1, 3, 40, 4096], [nil, "-Down"])
    func javasReportIsFoundHoweverItIsRead(size: Int, own: String?) throws {
        var notice = try #require(JavaNotice(given: "-Dours -Down", own: own))
        let report = "Picked up JAVA_TOOL_OPTIONS: -Dours -Down\n"
        let bytes = Array("P\(report)\(report)Picked up".utf8)
        let pieces = stride(from: 0, to: bytes.count, by: size).map { Data(bytes[$0...].prefix(size)) }
        let kept = (pieces + [Data()]).flatMap { notice.filter($0) }
        let wanted = own.map { "Picked up JAVA_TOOL_OPTIONS: \($0)\n" } ?? ""
        #expect(String(decoding: kept, as: UTF8.self) == "P\(wanted)\(wanted)Picked up")
    }

    @Test func theCopiesOfSeveralInputsShareTheirRoom() async throws {
        let (scratch, rationed) = (try Scratch(), WorkshopClient(at: .rationed))
        try Data(count: 10 << 20).write(to: URL(filePath: scratch.path + "/input"))
        let file = try SharedFile(reading: scratch.path + "/input")
        let opening = Job("head", "-c1", "/dev/stdin") { $0.file = file }
        let holding = Job("sh", "-c", "touch held; until [ -e done ]; do sleep 0.05; done") { $0.file = file }
        async let holder = rationed.run(holding)
        _ = try await rationed.shell("until [ -e held ]; do sleep 0.05; done")
        #expect(try await failure { try await rationed.run(opening) }.message.contains("no room for a copy"))
        _ = try await rationed.shell("touch done")
        #expect(try await holder.status == 0)
        #expect(try await rationed.run(opening).status == 0)
    }

    @Test func aHelperThatReadsNoAnswerAboutItsInterfacesLosesTheSocket() async throws {
        let script = """
            import select, socket, struct
            link = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
            try:
                while select.select([], [link], []): link.send(struct.pack("IHHII4x", 20, 18, 0x301, 1, 0))
            except (BrokenPipeError, ConnectionResetError): print("closed")
            """
        #expect(try await workshop.run(Job("python3", "-c", script)) == Outcome("closed\n"))
    }

    @Test func aFailureQuotesCombinedOutput() async throws {
        var job = Job("sh", "-c", "seq 100000; echo the cause >&2; exit 3") { $0.combinesOutput = true }
        #expect(try await workshop.run(job).errors == "")
        job.isChecked = true
        let message = try await failure { try await workshop.run(job) }.message
        #expect(
            message.contains("Its output ended with:") && message.hasSuffix("100000\nthe cause") && message.count < 2500
        )
    }

    @Test(arguments: [
        ["LANG": ""], ["LANG": "xx_YY.UTF-8"], ["LANG": "C"], ["LC_ALL": "POSIX"],
        ["LANG": "C.UTF-8", "LC_PAPER": "xx_YY"],
    ])
    func programsHaveALocaleForAnyFileName(variables: [String: String]) async throws {
        let host = products.appending(path: "BulkheadWorkshopHost").path
        let environment = ["LC_ALL": "", "LC_CTYPE": ""].merging(variables) { $1 }
        #expect(try await runHost("plain", "sh", "locale charmap", at: host, environment: environment) == ["UTF-8"])
        #expect(
            try await workshop.run(Job("locale", "charmap") { $0.environment = ["LC_ALL": "C"] }).output != "UTF-8\n")
    }

    @Test func inputComesFromNothingDataOrAFile() async throws {
        #expect(try await workshop.run(Job("cat")) == Outcome(""))
        for count in [0, 5, 3 << 20] {
            #expect(try await workshop.run(Job("wc", "-c") { $0.data = Data(count: count) }).output == "\(count)\n")
        }
        let (reading, writing) = try SharedFile.pipe()
        _ = writing.withDescriptor { write($0, "piped", 5) }
        writing.close()
        #expect(try await workshop.run(Job("cat") { $0.file = reading }).output == "piped")
        // It need not read it all.
        #expect(try await workshop.run(Job("true") { $0.data = Data(count: 1 << 20) }).status == 0)
    }

    @Test func itSaysHowItEnded() async throws {
        #expect(try await workshop.shell("echo a; echo b >&2; exit 3") == Outcome("a\n", errors: "b\n", status: 3))
        #expect(try await workshop.shell("kill -TERM $$") == Outcome("", status: nil, signal: SIGTERM))
        #expect(
            try await workshop.run(Job("sh", "-c", "echo a; echo b >&2") { $0.combinesOutput = true }).output
                == "a\nb\n")
        let errors = try await workshop.shell("seq 100000 >&2").errors
        #expect(errors.utf8.count == 64 << 10 && errors.hasSuffix("\n100000\n"))
    }

    @Test(arguments: [
        (Job("no-such-program"), "'no-such-program' is not installed in any of"),
        (Job("/etc/passwd"), "could not be started: Permission denied"),
        (Job("true") { $0.folder = "/no/where" }, "could not enter '/no/where'"),
        (Job("echo", "a\0b"), "null character"),
        (Job("true") { $0.environment = ["A=B": ""] }, #"the name "A=B""#),
        (Job("yes") { $0.outputLimitBytes = 100_000 }, "more than 100000 bytes, its outputLimitBytes"),
        (Job("sh", "-c", #"printf '\033[2Jbad' >&2; exit 2"#) { $0.isChecked = true }, "status 2"),
    ])
    func aFailureNamesItsCause(job: Job, words: String) async throws {
        let error = try await failure { try await workshop.run(job) }
        #expect(error.message.contains(words) && !error.message.contains("\u{1B}"), "\(error)")
        #expect(try await workshop.run(Job("echo") { $0.outputLimitBytes = 1 }).output == "\n")
    }

    @Test func enhancedSecurityRunsNone() async throws {
        let error = try await failure { try await WorkshopClient(at: .bare).run(Job("true")) }
        #expect(error.message.contains("Give its point the default sandbox"))
    }

    @Test func itInheritsNoDescriptor() async throws {
        #expect(try await workshop.run(Job("ls", "/proc/self/fd")).output == "0\n1\n2\n3\n")
    }

    @Test func linesComeAsTheyAreWritten() async throws {
        #expect(try await workshop.lines(of: #"printf 'a\r\nb\rc\n\nd'"#).all() == ["a", "b", "c", "", "d"])
        #expect(
            try await workshop.lines(of: #"printf '\n\r\na\r'; sleep 0.1; printf '\n\n'"#).all() == ["", "", "a", ""])
        #expect(
            try await workshop.lines(of: "head -c 70000 /dev/zero | tr '\\0' x").all().map(\.count) == [65536, 4464])
        #expect(try await workshop.lines(of: "echo first; sleep 600").first { _ in true } == "first")
    }

    @Test(arguments: ["中", "😀", "e\u{301}", "🇳🇴", "👩‍👩‍👧"], ["", "x"])
    func aLongLineIsDividedBetweenCharacters(character: String, start: String) async throws {
        let script = "printf '\(start)'; yes \(character) | head -n 50000 | tr -d '\\n'; echo; echo end"
        let pieces = try await workshop.lines(of: script).all()
        #expect(Array(pieces.joined().utf8) == Array((start + String(repeating: character, count: 50000) + "end").utf8))
        #expect(pieces.map(\.count).reduce(0, +) == start.count + 50003)
        #expect(pieces.allSatisfy { (1...65536).contains($0.utf8.count) })
    }

    @Test func aLineThatFillsItsLastPieceIsNotFollowedByAnEmptyOne() async throws {
        let script = "head -c 131072 /dev/zero | tr '\\0' x; echo; echo y"
        #expect(try await workshop.lines(of: script).all().map(\.count) == [65536, 65536, 1])
    }

    @Test func aClosedPipeEndsItAsUsual() async throws {
        #expect(try await workshop.shell("yes | head -n 1; echo ${PIPESTATUS[0]}").output == "y\n\(128 + SIGPIPE)\n")
    }

    @Test func whatItLeavesBehindEndsWithIt() async throws {
        let sleeper = Sleeper()
        let script = "\(sleeper.escaping); until grep -qsx sleep /proc/[0-9]*/comm; do :; done"
        #expect(try await workshop.shell(script).status == 0)
        #expect(try !sleeper.isRunning)
    }

    enum Interruption: CaseIterable { case cancellation, deadline, droppedStream, crash, kill }

    @Test(arguments: Interruption.allCases)
    func allThatItStartedEnds(at interruption: Interruption) async throws {
        let (sleeper, helper) = (Sleeper(), try await workshop.processID())
        let script = "trap '' TERM HUP; \(sleeper.escaping); echo started; sleep 600"
        let call = Task {
            guard interruption == .droppedStream else {
                _ = try await workshop.with(timeout: .seconds(interruption == .deadline ? 3 : 300)).shell(script)
                return
            }
            for try await _ in try await workshop.lines(of: script) {
                return try await eventually { try sleeper.isRunning }
            }
        }
        if [.cancellation, .crash, .kill].contains(interruption) { try await eventually { try sleeper.isRunning } }
        if interruption == .cancellation { call.cancel() }
        if interruption == .crash { _ = try await failure { try await workshop.crash(.abort) } }
        if interruption == .kill { kill(helper, SIGKILL) }
        let succeeded = (try? await call.value) != nil
        #expect(succeeded == (interruption == .droppedStream))
        try await eventually { try !sleeper.isRunning }
        #expect(try await (workshop.processID() == helper) == ![.crash, .kill].contains(interruption))
    }

    @Test func manyRunAtOnce() async throws {
        let calls = (0..<24).map { number in Task { try await workshop.shell("sleep 0.1; echo \(number)").output } }
        for (number, call) in calls.enumerated() { #expect(try await call.value == "\(number)\n") }
    }

    @Test func clientsWithFoldersShareTheCap() async throws {
        let scratch = try Scratch()
        let folders = try (1...8).map { try scratch.makeFolder("\($0)/\($0)").dropLast(2) }.map(String.init)
        let host = try Program([products.appending(path: "BulkheadWorkshopHost").path, "uploads", "uploads"] + folders)
        #expect(try await host.finish() == 0)
        #expect(host.lines == ["1 2 3 4 5 6 7 8 in at most 2"])
    }
}
