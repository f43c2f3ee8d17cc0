internal import BulkheadDiscovery
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// The running helpers of one point, who is watching them, and what the host has set for them.
final class HelperRegistry: Sendable {
    private struct State {
        var running: [ObjectIdentifier: HelperInstance] = [:]
        var watchers: [UInt64: AsyncStream<HelperEvent>.Continuation] = [:]
        var lastNumber: UInt64 = 0
        var limits: Resources = Resources()
        var allowsSpares: Bool = true
        /// The launches that have been asked for and have not ended, each with those who wait for its end.
        var launches: [UInt64: [UnsafeContinuation<Void, Never>]] = [:]
        var lastLaunch: UInt64 = 0
        var statistics: HelperStatistics = HelperStatistics()

        mutating func beginLaunch() -> UInt64 {
            lastLaunch += 1
            launches[lastLaunch] = []
            return lastLaunch
        }
    }

    private struct PoolSize {
        var value: Int?
        var observers: [@Sendable (Int?) -> Bool] = []
    }

    private static let all: Lock<[String: HelperRegistry]> = Lock([:])
    private static let bufferedEvents: Int = 4096
    private static let keptUsages: Int = 1024

    let tally: CallTally = CallTally()
    private let state: Lock<State> = Lock(State())
    private let poolSize: Lock<PoolSize> = Lock(PoolSize())

    static func of(point: String) -> HelperRegistry {
        all.withLock { all in
            if all[point] == nil { all[point] = HelperRegistry() }
            return all[point]!
        }
    }

    /// Of all points.
    static var allHelpers: [RunningHelper] { all.withLock { Array($0.values) }.flatMap(\.running).compactMap(\.helper) }

    /// Oldest first.
    var running: [HelperInstance] { state.withLock { $0.running.values.sorted { $0.id < $1.id } } }
    var limits: Resources { state.withLock { $0.limits } }

    var statistics: HelperStatistics {
        var statistics = state.withLock { $0.statistics }
        let (begun, unfinished, rarities) = tally.counts
        statistics.calls = begun
        statistics.failures = rarities.failures
        statistics.cancellations = rarities.cancellations
        statistics.callsQueued = rarities.queued
        statistics.callsInFlight = max(unfinished - rarities.queued, 0)
        statistics.timeWaiting = rarities.timeWaiting
        return statistics
    }

    func setLimits(_ limits: Resources) {
        guard state.withLock({ exchange(&$0.limits, with: limits) }) != limits else { return }
        for instance in running { instance.helper?.replace() }
    }

    func setPoolSize(_ size: Int) {
        poolSize.withLock { poolSize in
            poolSize.value = size
            poolSize.observers.removeAll { !$0(size) }
        }
    }

    /// Also tells of a size that has been set already. The observer returns whether it is still wanted.
    func observePoolSize(_ observer: @escaping @Sendable (Int?) -> Bool) {
        poolSize.withLock { poolSize in
            poolSize.observers.removeAll { !$0(nil) }
            if observer(poolSize.value) { poolSize.observers.append(observer) }
        }
    }

    /// `endLaunch` must follow.
    func beginLaunch() -> UInt64 { state.withLock { $0.beginLaunch() } }

    /// The same, unless spares are forbidden.
    func beginSpare() -> UInt64? { state.withLock { $0.allowsSpares ? $0.beginLaunch() : nil } }

    func endLaunch(_ launch: UInt64) {
        for waiter in state.withLock({ $0.launches.removeValue(forKey: launch) }) ?? [] { waiter.resume() }
    }

    /// Returns when each helper that has been asked for is among those running, or has failed. No spare is started after
    /// that, until `allowSpares`.
    func finishLaunches() async {
        let launches = state.withLock { state in
            state.allowsSpares = false
            return Array(state.launches.keys)
        }
        for launch in launches {
            await withUnsafeContinuation { waiter in
                if state.withLock({ $0.launches[launch]?.append(waiter) }) == nil { waiter.resume() }
            }
        }
    }

    func allowSpares() { state.withLock { $0.allowsSpares = true } }

    func add(_ helper: RunningHelper, identity: AppExtensionIdentity) {
        state.withLock { state in
            state.lastNumber += 1
            let instance = HelperInstance(id: state.lastNumber, identity: identity, helper: helper)
            state.running[ObjectIdentifier(helper)] = instance
            state.statistics.launches += 1
            for watcher in state.watchers.values { watcher.yield(.started(instance)) }
        }
    }

    func remove(_ helper: RunningHelper, reason: BulkheadError, exit: BulkheadError.HelperExit, usage: ResourceUsage?) {
        state.withLock { state in
            guard let instance = state.running.removeValue(forKey: ObjectIdentifier(helper)) else { return }
            if reason.code == .helperExited { state.statistics.crashes += 1 }
            if let usage {
                if state.statistics.recentUsage.count == Self.keptUsages {
                    state.statistics.recentUsage.removeFirst()
                }
                state.statistics.recentUsage.append(
                    HelperStatistics.Usage(
                        cpuTime: .microseconds(usage.processorMicroseconds), peakMemoryBytes: usage.peakBytes))
            }
            for watcher in state.watchers.values { watcher.yield(.exited(instance, reason: reason, exit: exit)) }
        }
    }

    func events() -> AsyncStream<HelperEvent> {
        let (events, watcher) = AsyncStream<HelperEvent>.makeStream(
            bufferingPolicy: .bufferingNewest(Self.bufferedEvents))
        let number = state.withLock { state in
            state.lastNumber += 1
            state.watchers[state.lastNumber] = watcher
            return state.lastNumber
        }
        // Cancelling a task holds that task's lock, which a yield under the registry's lock may be waiting for.
        watcher.onTermination = { [self] _ in Task.detached { self.state.withLock { $0.watchers[number] = nil } } }
        return events
    }
}
