import Bulkhead
import BulkheadProbeAPI
import Foundation
import Testing

/// When `helperWillStop()` runs. Tests/EndToEnd/systemd/work.sh has the same under systemd.
@Suite(.timeLimit(.minutes(5))) struct OrderlyStopTests {
    @Test(arguments: ["sign-off", "sign-off=own", "sign-off=pooled", "sign-off-hanging"], ["", "no-namespaces"])
    func itRunsWhenTheHostExits(step: String, sandbox: String) async throws {
        #expect(try await runHost("work", step, environment: ["BULKHEAD_SANDBOX": sandbox]) == ["signed off"])
    }

    @Test func itStillHasItsTemporaryFolderThen() async throws {
        let lines = try await runHost(
            "work", "sign-off", "sign-off=roomy", environment: ["BULKHEAD_SANDBOX": "no-namespaces"])
        #expect(lines == ["signed off", "signed off"])
    }

    @Test func aCallInFlightIsNotFailedWhileTheHostExits() async throws {
        #expect(try await runHost("work", "sign-off", "call-for-ever") == ["signed off"])
    }

    @Test func aForkedCopyOfTheHostStopsNoHelper() async throws {
        let lines = try await runHost("work", "sign-off", "count-own", "fork-and-exit", "count-own")
        #expect(lines == ["1", "2", "signed off"])
    }

    @Test func aHelpersOwnHelperRunsItTooAndBothAreHeard() async throws {
        let host = try Program(products.appending(path: "BulkheadWorkshopHost").path, "communal", "relay", "bare")
        #expect(try await host.finish() == 0)
        #expect(host.errors.split(separator: "\n").count { $0.hasSuffix("It will stop.") } == 2, "\(host.errors)")
    }

    @Test func itRunsWhenAHelperIsReplaced() async throws {
        let host = try Program(probeHost, "work", "sign-off", "tighten", "await-no-helper")
        #expect(try await host.finish() == 0 && host.lines == ["signed off"])
    }

    @Test func andInAPoolsHelperThatHasServedItsCalls() async throws {
        let (scratch, work) = (try Scratch(), makeWork(at: .pooled))
        let process = try await work.processID()
        try await work.signOff(in: SharedFile(writing: scratch.path + "/log"), thenHang: false)
        for _ in 3...10 { try await work.increment("a") }
        try await eventually { !exists(process) }
        #expect(try SharedFile(reading: scratch.path + "/log").text == "signed off\n")
    }
}
