import Bulkhead
import BulkheadProbeAPI
import BulkheadWorkshopAPI
import Foundation
import Testing

/// Tests/EndToEnd/programs.test has the journal's side.
@Suite(.timeLimit(.minutes(5))) struct CrashReportTests {
    func crash(_ how: Crash, at point: AppExtensionPoint = .bare) async throws -> BulkheadError {
        try await failure { try await WorkshopClient(at: point).crash(how) }
    }

    @Test(
        arguments: [AppExtensionPoint.bare, .workshop, .free],
        [
            (Crash.badPointer, ["SIGSEGV at address 0x18", "readHeader", "happen"]),
            (.badCall, ["SIGSEGV at address 0x28", "callPlugin", "happen"]),
            (.overflow, ["SIG", " at address 0x", "addPage", "happen"]),
            (.fatalError, ["giveUp", "happen"]),
            (.abort, ["SIGABRT", "abort (libc.so.6+0x", "happen"]),
            (.inCallback, ["0x38", "readHeader", "qsort", "happen"]),
            (.onThread, ["0x48", "readHeader"]),
            (.silenced, ["0x68", "readHeader"]),
            (.recursion, ["SIGSEGV", "descend", "#47"]),
        ])
    func theErrorHasTheBacktrace(point: AppExtensionPoint, expected: (how: Crash, words: [String])) async throws {
        let error = try await crash(expected.how, at: point)
        let report = try #require(error.helperExit?.crashReport, "\(error)")
        var rest = report[...]
        for word in expected.words { rest = rest[try #require(rest.firstRange(of: word), "\(report)").upperBound...] }
        #expect(error.message.contains(report) && !error.message.contains("memory limit"))
        #expect(error.helperExit?.standardError.contains("no more pages") == (expected.how == .fatalError))
    }

    @Test func aHelperInCHasOneToo() async throws {
        let report = try await failure { try await PuppetClient().misbehave("abort") }.helperExit?.crashReport
        #expect(report?.contains(/abort .*\n.* misbehave \(BulkheadPuppet\+0x/) == true, "\(report ?? "")")
    }

    @Test func aStrippedHelpersOffsetsLeadToItsFunctions() async throws {
        let (scratch, original) = (try Scratch(), products.appending(path: "BulkheadWorkshopHelper").path)
        #expect(try await Program("strip", "-o", scratch.path + "/stripped", original).finish() == 0)
        let workshop = WorkshopClient(at: .bare, privateHelper(for: .bare, executable: scratch.path + "/stripped"))
        let report = try #require(try await failure { try await workshop.crash(.badPointer) }.helperExit?.crashReport)
        #expect(!report.contains("readHeader"))
        let offset = try #require(report.firstMatch(of: /#0 \?\?\? \(stripped\+(0x\w+)\)/), "\(report)").1
        let identifier = try #require(report.firstMatch(of: /stripped has the build ID (\w+)/), "\(report)").1
        let tools = try Program("sh", "-c", #"addr2line -f -e "$0" "$1" 2>&1; readelf -n "$0""#, original, "\(offset)")
        #expect(try await tools.finish() == 0)
        #expect(tools.lines.contains { $0.contains("readHeader") } && tools.lines.contains { $0.hasSuffix(identifier) })
    }

    @Test func aReportThatIsHeldUpIsStillWhole() async throws {
        let workshop = WorkshopClient(at: .bare, privateHelper(for: .bare, executable: "BulkheadWorkshopHelper"))
        let process = try await workshop.processID()
        async let error = failure { try await workshop.crash(.withPause) }
        try await eventually { (try? isStopped(process)) ?? true }
        try await Task.sleep(for: .seconds(1))
        if exists(process) { kill(process, SIGCONT) }
        let report = try #require(await error.helperExit?.crashReport)
        #expect(report.contains("happen") && !report.contains("$s"), "\(report)")
    }

    @Test func aReportThatHangsStillEnds() async throws {
        let error = try await crash(.whileLoading)
        #expect(error.helperExit?.signal == SIGSEGV && error.message.contains("at address 0x58"))
    }

    @Test func aForgedReportIsBoundedAndEscaped() async throws {
        let report = try #require(try await crash(.forged).helperExit?.crashReport)
        #expect(!report.contains("\u{1B}") && report.split(separator: "\n").allSatisfy { $0.count <= 400 })
    }

    @Test func theMemoryLimitIsBlamedOnlyOnEvidence() async throws {
        #expect(try await crash(.allocation).message.contains("memory limit of 256 MiB"))
        #expect(try await !crash(.abort).message.contains("memory limit"))
    }
}
