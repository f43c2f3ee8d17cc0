import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation
import Testing

@Suite(.timeLimit(.minutes(5))) struct BlockedHandlerTests {
    let cores = ProcessInfo.processInfo.activeProcessorCount

    @Test(arguments: [WaitStyle.computing, .computingAfterSuspending])
    func asManyAsTheLimitHoldUpNeitherCallsNorChildTasks(style: WaitStyle) async throws {
        let probe = makeProbe()
        try await withThrowingDiscardingTaskGroup { group in
            for _ in 0..<64 {
                group.addTask { try await probe.wait(style, as: "busy", until: .count(of: "go", reaches: 1)) }
            }
            try await eventually { try await probe.count(of: "busy") == 64 }
            try await probe.meetInChildTasks(count: 2)
            try await probe.increment("go")
        }
    }

    @Test func callsPastTheLimitWaitTheirTurn() async throws {
        let work = makeWork()
        let calls = (0..<300).map { _ in Task { try await work.block(milliseconds: 200) } }
        var most = 0
        for call in calls { most = max(most, try await call.value) }
        #expect((2...max(64, 2 * cores) + cores).contains(most))
    }

    /// No callback is answered until all have come, and each then needs another of the helper's threads.
    @Test func anyNumberCanBlockOnCallbacks() async throws {
        let (client, counts) = (Later<WorkClient>(), Counts())
        let desk = Desk { depth in
            counts.add("arrived")
            try await eventually { counts["arrived"] >= 100 }
            return try await client.value.descendBlocking(depth)
        }
        client.value = makeWork(host: desk).with(timeout: nil)
        defer { client.value = nil }
        let calls = (0..<100).map { _ in Task { try await client.value.descendBlocking(1) } }
        for call in calls { #expect(try await call.value == 1) }
    }

    @Test func underALimitOnThreadsTheyTakeTurnsAndLeaveSomeForOtherWork() async throws {
        let client = Later<WorkClient>()
        let desk = Desk { depth in
            try await Task.sleep(for: .milliseconds(50))
            return try await client.value.descendBlocking(depth)
        }
        client.value = makeWork(at: .limited, host: desk)
        defer { client.value = nil }
        let calls = (0..<48).map { _ in Task { try await client.value.descendBlocking(1) } }
        for call in calls { #expect(try await call.value == 1) }
        #expect(try await client.value.successor(of: 1, afterMilliseconds: 1) == 2)
    }

    @Test func theyNeverTakeAHelperOverItsProcessLimit() async throws {
        let work = makeWork(at: .fewProcesses)
        let helper = try await work.processID()
        let calls = (0..<100).map { _ in Task { try await work.block(milliseconds: 50) } }
        for call in calls { #expect(try await call.value > 0) }
        #expect(try await work.successor(of: 1, afterMilliseconds: 1) == 2)
        #expect(ownStatus("Threads", of: "\(helper)") < 32)
    }

    @Test func aCancellationHandlerThatBlocksHoldsUpNoOther() async throws {
        let work = makeWork()
        // While an earlier call is still wanted, the helper isn't retired for those that ignore their cancellation.
        async let earlier: Void = work.with(timeout: nil).hold(heedingCancellation: true)
        try await eventually { try await work.count(of: "held") == 1 }
        let calls = (0..<3).map { _ in Task { try await work.with(timeout: nil).blockInCancellationHandler() } }
        try await eventually { try await work.count(of: "held") == 4 }
        for call in calls { call.cancel() }
        try await eventually { try await work.count(of: "cancelled") == 3 }
        try await work.increment("go")
        try await earlier
    }
}
