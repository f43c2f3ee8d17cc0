import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadTesting
import Foundation
import Testing

/// Part of a stream must never pass for all of it.
@Suite(.timeLimit(.minutes(5))) struct CutStreamTests {
    enum Server: CaseIterable {
        case real, pretend

        var client: WorkClient {
            self == .real ? makeWork() : TestHelper(WorkPeerHandler(Worker())).connect(WorkClient())
        }
    }

    /// Counts the elements in a task that cancels itself when it has read so many.
    private func count<Element: Sendable>(_ elements: Flow<Element>, cancellingAfter limit: Int) async throws -> Int {
        try await Task {
            var count = 0
            if limit == 0 { withUnsafeCurrentTask { $0?.cancel() } }
            for try await _ in elements {
                count += 1
                if count == limit { withUnsafeCurrentTask { $0?.cancel() } }
            }
            return count
        }.value
    }

    @Test(arguments: Server.allCases, [0, 1, 9])
    func aHostsLoopThrowsWhenItsTaskIsCancelled(server: Server, limit: Int) async throws {
        let work = server.client
        #expect(try await count(work.numbers(upTo: 10, thenThrow: nil), cancellingAfter: .max) == 10)
        let numbers = try await work.numbers(upTo: 10, thenThrow: nil)
        await #expect(throws: CancellationError.self) { try await count(numbers, cancellingAfter: limit) }
        await #expect(throws: CancellationError.self) { try await numbers.all() }
    }

    @Test(arguments: [0, 1, 9]) func soDoesALoopOverALocalStream(limit: Int) async throws {
        #expect(try await count(stream(of: 1...10), cancellingAfter: .max) == 10)
        let numbers = stream(of: 1...10)
        await #expect(throws: CancellationError.self) { try await count(numbers, cancellingAfter: limit) }
        await #expect(throws: CancellationError.self) { try await numbers.all() }
    }

    @Test func aProducerThatReturnsWhenCancelledHasNotFinished() async throws {
        let numbers = Flow<Int>(sending: { _ in withUnsafeCurrentTask { $0?.cancel() } })
        await #expect(throws: CancellationError.self) { try await numbers.all() }
    }

    @Test func aStreamThatHasEndedWellStaysSo() async throws {
        let numbers = try await makeWork().numbers(upTo: 2, thenThrow: nil)
        #expect(try await numbers.all() == [1, 2])
        #expect(try await count(numbers, cancellingAfter: 0) == 0)
    }

    @Test(arguments: Server.allCases) func aHandlerNeverCommitsPartOfAnUpload(server: Server) async throws {
        let work = server.client
        let call = Task { try await work.commit(stream(of: 1...3)) }
        try await eventually { try await work.count(of: "held") == 1 }
        call.cancel()
        try await eventually { try await work.count(of: "cut") + work.count(of: "committed") == 1 }
        #expect(try await work.count(of: "cut") == 1)

        try await work.increment("go")
        try await work.commit(stream(of: 1...3))
        #expect(try await work.count(of: "committed") == 1)
    }

    @Test func stalledStreamsShareABudgetAndAllCanGoOn() async throws {
        let lines = try await runHost("work", "stall-many")
        #expect(lines.first == "4501500")
        #expect(try #require(lines.last.flatMap { Int($0) }) < 150, "\(lines)")
    }
}
