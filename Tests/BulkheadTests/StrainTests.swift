import Bulkhead
import BulkheadProbeAPI
import Foundation
import Testing

/// A host that is slow, stopped or short of something keeps its calls and its helpers.
@Suite(.timeLimit(.minutes(5))) struct StrainTests {
    /// An optimised build releases things at other moments than a debug one, so this matters most there.
    @Test func leavingAStreamThatEndsItsHelperLeavesTheHostAlive() async throws {
        #expect(try await runHost("strain", "leave-streams") == Array(repeating: "left", count: 4))
    }

    @Test func resultsWaitForRoomForTheirDescriptors() async throws {
        let lines = try await runHost("strain", "many-files")
        #expect(lines == ["8000"])
    }

    @Test func aHelperWithFewDescriptorsMakesResultsNoFasterThanTheyAreTaken() async throws {
        let work = makeWork(at: .limited)
        let calls = (0..<600).map { _ in Task { try await work.untouchedBuffers(count: 1, mebibytes: 0).count } }
        for call in calls { #expect(try await call.value == 1) }
    }

    @Test func noResultIsLostWhileItsHostIsSlowToCloseEarlierOnes() async throws {
        let lines = try await runHost("strain", "kept-files")
        #expect(lines == ["240"])
    }

    @Test(arguments: ["errors", "handler"])
    func outputThatIsNotTakenHoldsUpNoCallAndKeepsNoDescriptor(stalled: String) async throws {
        let lines = try await runHost("strain", "stalled-output=\(stalled)")
        try #require(lines.count == 2 && lines[0] == "10", "\(lines)")
        #expect(try #require(Int(lines[1])) < 60)
    }

    @Test func aHostThatWasStoppedKeepsItsHelper() async throws {
        let host = try Program(probeHost, "strain", "stop-itself")
        try await eventually { try isStopped(host.id) }
        try await Task.sleep(for: .seconds(2.5))
        kill(host.id, SIGCONT)
        #expect(try await host.finish() == 0)
        #expect(host.lines == ["timedOut", "true"])
    }
}
