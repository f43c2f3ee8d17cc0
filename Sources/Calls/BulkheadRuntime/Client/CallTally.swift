package import BulkheadSystem
internal import Synchronization

/// Counts and times one point's calls.
package final class CallTally: Sendable {
    package struct Rarities: Sendable {
        package var failures: [BulkheadError.Code: Int] = [:]
        package var cancellations: Int = 0
        package var queued: Int = 0
        package var timeWaiting: Duration = .zero
    }

    /// Counts a call as queued, from when this is made until its first `end`.
    package final class Wait: Sendable {
        private let tally: CallTally
        private let start: Instant = .now
        private let hasEnded: Atomic<Bool> = Atomic(false)

        package init(in tally: CallTally) {
            self.tally = tally
            tally.rarities.withLock { $0.queued += 1 }
        }

        package func end() {
            guard !hasEnded.exchange(true, ordering: .relaxed) else { return }
            let time = Duration.nanoseconds(Instant.now.nanoseconds - start.nanoseconds)
            tally.rarities.withLock { rarities in
                rarities.queued -= 1
                rarities.timeWaiting += time
            }
        }
    }

    /// Generated code has one `_Method` for each method, so its address finds the times without hashing the name.
    private struct Timings {
        var methods: [_Method] = []
        var times: [TimeHistogram] = []

        @inline(never)
        mutating func add(_ method: _Method) -> Int {
            if let overload = methods.firstIndex(where: { $0.name == method.name }) { return overload }
            methods.append(method)
            times.append(TimeHistogram())
            return methods.count - 1
        }
    }

    private let timings: Lock<Timings> = Lock(Timings())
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

    @inline(__always)
    func callEnded(_ method: _Method, since start: Instant) {
        let time = Instant.now.nanoseconds &- start.nanoseconds
        timings.withLock { timings in
            let index = timings.methods.firstIndex { $0 === method } ?? timings.add(method)
            timings.times[index].add(nanoseconds: time)
        }
        ended.add(1, ordering: .releasing)
    }

    /// By the method's name.
    package var latencies: [String: TimeHistogram] {
        timings.withLock { Dictionary(uniqueKeysWithValues: zip($0.methods.map(\.name), $0.times)) }
    }

    /// An error of the interface's own counts as `remote`.
    func callFailed(_ error: any Error) {
        let (isCancellation, code) = (error is CancellationError, (error as? BulkheadError)?.code ?? .remote)
        rarities.withLock { if isCancellation { $0.cancellations += 1 } else { $0.failures[code, default: 0] += 1 } }
    }
}
