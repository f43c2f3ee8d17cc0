package import BulkheadSystem
internal import Synchronization

/// Counts one point's calls. A call that succeeds at once costs it two atomic additions.
package final class CallTally: Sendable {
    package struct Rarities: Sendable {
        package var failures: [BulkheadError.Code: Int] = [:]
        package var cancellations: Int = 0
        package var queued: Int = 0
        package var timeWaiting: Duration = .zero
    }

    private let begun: Atomic<Int> = Atomic(0)
    private let ended: Atomic<Int> = Atomic(0)
    private let rarities: Lock<Rarities> = Lock(Rarities())

    package init() {}

    package var counts: (begun: Int, unfinished: Int, rarities: Rarities) {
        let ended = ended.load(ordering: .acquiring)
        let begun = begun.load(ordering: .relaxed)
        return (begun, begun - ended, rarities.withLock { $0 })
    }

    @inline(__always) func callBegan() { begun.add(1, ordering: .relaxed) }
    @inline(__always) func callEnded() { ended.add(1, ordering: .releasing) }

    /// An error of the interface's own counts as `remote`.
    func callFailed(_ error: any Error) {
        let (isCancellation, code) = (error is CancellationError, (error as? BulkheadError)?.code ?? .remote)
        rarities.withLock { if isCancellation { $0.cancellations += 1 } else { $0.failures[code, default: 0] += 1 } }
    }

    /// Counts a call as queued while `body` finds it a helper.
    package nonisolated(nonsending) func waiting<Value>(_ body: nonisolated(nonsending) () async throws -> Value)
        async rethrows -> Value
    {
        let start = ContinuousClock.now
        rarities.withLock { $0.queued += 1 }
        defer {
            let time = ContinuousClock.now - start
            rarities.withLock { rarities in
                rarities.queued -= 1
                rarities.timeWaiting += time
            }
        }
        return try await body()
    }
}
