internal import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// The helpers of one point, who is watching them, and what the host has set for them.
final class HelperRegistry: Sendable {
    private struct State {
        /// A supply lasts as long as it has a client or a process.
        var supplies: [AppExtensionIdentity: Weak<HelperSupply>] = [:]
        /// Clients with equal settings share these, which last as long as they have a client or a template.
        var templates: [AppExtensionIdentity: Weak<TemplateSupply>] = [:]
        /// Each has an instance from when its process has been launched.
        var helpers: [ObjectIdentifier: (helper: RunningHelper, instance: HelperInstance?)] = [:]
        var backoffs: [AppExtensionIdentity: Backoff] = [:]
        var watchers: [UInt64: AsyncStream<HelperEvent>.Continuation] = [:]
        var lastNumber: UInt64 = 0
        var limits: Resources = Resources()
        var poolSize: Int?
        var statistics: HelperStatistics = HelperStatistics()
    }

    private static let all: Lock<[String: HelperRegistry]> = Lock([:])
    private static let bufferedEvents: Int = 4096
    private static let keptUsages: Int = 1024
    /// A host that grants a new folder for each input would otherwise leave a template behind for each.
    private static let mostIdleTemplates: Int = 8

    let tally: CallTally = CallTally()
    private let state: Lock<State> = Lock(State())

    static func of(point: String) -> HelperRegistry {
        all.withLock { all in
            if all[point] == nil { all[point] = HelperRegistry() }
            return all[point]!
        }
    }

    /// Of all points.
    static var allHelpers: [RunningHelper] { all.withLock { Array($0.values) }.flatMap(\.helpers) }

    /// Oldest first.
    var running: [HelperInstance] {
        state.withLock { $0.helpers.values.compactMap(\.instance) }.sorted { $0.id < $1.id }
    }
    /// Those that have yet to be launched too.
    var helpers: [RunningHelper] { state.withLock { $0.helpers.values.map(\.helper) } }
    var supplies: [HelperSupply] { state.withLock { $0.supplies.values.compactMap(\.value) } }
    var templates: [TemplateSupply] { state.withLock { $0.templates.values.compactMap(\.value) } }
    var poolSize: Int? { state.withLock { $0.poolSize } }

    func limits(for identity: AppExtensionIdentity) -> Resources {
        state.withLock { $0.limits }.intersection(identity.settings.limits)
    }

    var statistics: HelperStatistics {
        var statistics = state.withLock { $0.statistics }
        let (begun, unfinished, rarities) = tally.counts
        statistics.calls = begun
        statistics.failures = rarities.failures
        statistics.cancellations = rarities.cancellations
        statistics.callsQueued = rarities.queued
        statistics.callsInFlight = max(unfinished - rarities.queued, 0)
        statistics.timeWaiting = rarities.timeWaiting
        statistics.latencies = tally.latencies.mapValues(HelperStatistics.Latency.init)
        return statistics
    }

    func setLimits(_ limits: Resources) {
        guard state.withLock({ exchange(&$0.limits, with: limits) }) != limits else { return }
        for helper in helpers { helper.replace() }
    }

    func setPoolSize(_ size: Int) {
        state.withLock { $0.poolSize = size }
        for supply in supplies { supply.update { _ in } }
    }

    func supply(of identity: AppExtensionIdentity, point: PointRecord) -> HelperSupply {
        let templates = templates(of: identity, point: point)
        return state.withLock {
            Self.member(of: &$0.supplies, for: identity) {
                HelperSupply(of: identity, point: point, templates: templates, registry: self)
            }
        }
    }

    /// Nil if its helpers are always executed. Only the helper's own code could keep its forks apart, so that must be the
    /// host's own.
    func templates(of identity: AppExtensionIdentity, point: PointRecord) -> TemplateSupply? {
        guard point.policy.forksFromTemplate == true, !identity.isSeparate, Inheritance.broker == nil else {
            return nil
        }
        return state.withLock {
            Self.member(of: &$0.templates, for: identity) { TemplateSupply(of: identity, point: point, registry: self) }
        }
    }

    private static func member<Value>(
        of table: inout [AppExtensionIdentity: Weak<Value>], for identity: AppExtensionIdentity, make: () -> Value
    ) -> Value {
        if let value = table[identity]?.value { return value }
        let value = make()
        table = table.filter { $0.value.value != nil }
        table[identity] = Weak(value: value)
        return value
    }

    func noteTemplate() {
        state.withLock { $0.statistics.templates += 1 }
        let idle = templates.map { (supply: $0, since: $0.idleSince) }.filter { $0.since != .never }
        for oldest in idle.sorted(by: { $0.since < $1.since }).dropLast(Self.mostIdleTemplates) {
            _ = oldest.supply.stop()
        }
    }

    /// For a new template, whose predecessor's addresses may have become known.
    func replaceSpares(of identity: AppExtensionIdentity) {
        state.withLock { $0.supplies[identity.withoutSettings]?.value }?.replaceSpares(of: identity)
    }

    // MARK: The course of each helper

    func makeHelper(for owner: HelperOwner, in supply: HelperSupply, loop: EventLoop) -> RunningHelper {
        state.withLock { state in
            let limits = state.limits.intersection(owner.identity.settings.limits)
            let helper = RunningHelper(for: owner, in: supply, tighterLimits: limits, loop: loop)
            state.helpers[ObjectIdentifier(helper)] = (helper, nil)
            return helper
        }
    }

    /// Why no helper may be started now, if those of this extension keep dying at start.
    func refusal(toStart identity: AppExtensionIdentity) -> BulkheadError? {
        state.withLock { $0.backoffs[identity]?.refusal(at: .now) }
    }

    func noteStart(of helper: RunningHelper, process: LaunchedProcess) {
        state.withLock { state in
            state.lastNumber += 1
            let instance = HelperInstance(id: state.lastNumber, helper: helper, process: process)
            state.helpers[ObjectIdentifier(helper)] = (helper, instance)
            state.statistics.launches += 1
            for watcher in state.watchers.values { watcher.yield(.started(instance)) }
        }
    }

    func noteReadiness(of identity: AppExtensionIdentity) { state.withLock { $0.backoffs[identity] = nil } }

    func noteFailure(_ error: BulkheadError, toStart identity: AppExtensionIdentity, at began: Instant) {
        state.withLock { state in
            state.backoffs = state.backoffs.filter { !$0.value.isStale(at: .now) }
            state.backoffs[identity, default: Backoff()].noteFailure(error, ofStartAt: began, now: .now)
        }
    }

    func noteExit(of helper: RunningHelper, reason: BulkheadError, ending: ProcessEnding) {
        state.withLock { state in
            guard let instance = state.helpers.removeValue(forKey: ObjectIdentifier(helper))?.instance else { return }
            if reason.code == .helperExited { state.statistics.crashes += 1 }
            if let usage = ending.usage {
                if state.statistics.recentUsage.count == Self.keptUsages {
                    state.statistics.recentUsage.removeFirst()
                }
                state.statistics.recentUsage.append(
                    HelperStatistics.Usage(
                        cpuTime: .microseconds(usage.processorMicroseconds), peakMemoryBytes: usage.peakBytes))
            }
            let event = HelperEvent.exited(instance, reason: reason, exit: BulkheadError.HelperExit(ending))
            for watcher in state.watchers.values { watcher.yield(event) }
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
