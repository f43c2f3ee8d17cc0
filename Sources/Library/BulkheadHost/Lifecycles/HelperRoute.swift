public import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
public import BulkheadRuntime
internal import BulkheadSystem

/// Takes a client's calls to the helper that the client means.
final class HelperRoute: CallDestination {
    /// Where an extension's helpers come from, and whose they are.
    private struct Source {
        let supply: HelperSupply
        let owner: HelperOwner

        init(of identity: AppExtensionIdentity, point: PointRecord) {
            let registry = HelperRegistry.of(point: point.identifier)
            supply = registry.supply(of: identity.withoutSettings, point: point)
            let isPrivate = point.policy.lifecycle == .perClient || !identity.settings.isEmpty
            owner =
                isPrivate
                ? HelperOwner(identity, templates: registry.templates(of: identity, point: point), isOneClient: true)
                : supply.everyone
        }
    }

    private struct State {
        var source: Source?
        /// Callers who arrive together share one search.
        var search: Promise<Result<Source, any Error>>?
    }

    private static let attempts: Int = 5
    /// The route of each point's clients that name no helper.
    private static let shared: Lock<[String: HelperRoute]> = Lock([:])

    private let point: PointRecord
    /// Whether it has to look for the point's only helper.
    private let searches: Bool
    private let state: Lock<State>
    private let calls: CallTally
    private let stateHolder: StateHolder?

    init(to identity: AppExtensionIdentity?, point: PointRecord) {
        self.point = point
        searches = identity == nil
        state = Lock(State(source: identity.map { Source(of: $0, point: point) }))
        calls = HelperRegistry.of(point: point.identifier).tally
        stateHolder = point.policy.lifecycle == .perClient ? StateHolder() : nil
    }

    deinit { if let source { source.supply.stopHelpers(of: source.owner) } }

    static func destination(point: String, identity: AppExtensionIdentity?) -> any CallDestination {
        if let identity, identity.extensionPointIdentifier != point {
            return NoDestination(
                misuse:
                    "'\(identity.executable)' serves '\(identity.extensionPointIdentifier.printable)', not '\(point)'.")
        }
        if identity == nil, let route = shared.withLock({ $0[point] }) { return route }
        do {
            let route = HelperRoute(to: identity, point: try OwnManifest.point(point))
            if identity == nil, !route.keepsState { _ = shared.withLock { $0.updateValue(route, forKey: point) } }
            return route
        } catch {
            return NoDestination(error)
        }
    }

    var tally: CallTally? { calls }
    var keepsState: Bool { stateHolder != nil }
    var hasOwnProcesses: Bool { keepsState || source?.owner.identity.settings.isEmpty == false }
    var liveSession: Session? { state.withLock { $0.source?.owner.liveSession.withLock { $0 } } }
    private var source: Source? { state.withLock { $0.source } }

    /// If its helper goes away before the call can have run, the call is offered to the next, unless its client's state
    /// has gone too.
    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        var attemptsLeft = Self.attempts
        while true {
            if let loss = call.loss { return loss }
            try await stateHolder?.reportLoss(to: call)
            let wait = CallTally.Wait(in: calls)
            defer { wait.end() }
            let helper = try await claim(for: call, purpose: .call)
            let observer = helper.ready.observe { _ in wait.end() }
            defer { helper.ready.removeObserver(observer) }
            let lease = Lease { helper.supply.release(helper) }
            try await stateHolder?.reportLoss(to: call, beforeUsing: helper)
            // An object keeps its place in a pool. Elsewhere it keeps its client, whose process may end with it.
            let outcome = await helper.send(call, leasingToObjects: point.policy.pool == nil ? self : lease)
            outcome.leaseStreams(lease)
            extendLifetime(lease)
            guard case .error(let error) = outcome else { return outcome }
            if error.code == .timedOut, let delay = helper.startDelay {
                return .error(BulkheadError(code: .timedOut, message: "\(error.message) \(delay)"))
            }
            attemptsLeft -= 1
            guard error.allowsResending, attemptsLeft > 0, helper.isWorthReplacing else { return outcome }
        }
    }

    /// The helper is handed back before it is ready, so that a call which comes meanwhile gets this one.
    nonisolated(nonsending) func startHelper(for call: OutgoingCall) async throws {
        for attempt in 1...Self.attempts {
            let helper = try await claim(for: call, purpose: .start)
            helper.supply.release(helper)
            guard let error = try await helper.ready.value(for: call) else {
                for spare in helper.supply.spares(of: helper.owner) { _ = try await spare.ready.value(for: call) }
                return
            }
            guard attempt < Self.attempts, helper.isWorthReplacing else { throw error }
        }
    }

    /// While the extension has no process it is looked for afresh, as it may have been moved.
    nonisolated(nonsending) func claim(for call: OutgoingCall?, purpose: ClaimPurpose) async throws
        -> RunningHelper
    {
        let first =
            if let source, source.supply.hasProcess(for: source.owner) { source } else { try await find(for: call) }
        do {
            return try await first.supply.claim(for: first.owner, call: call, purpose: purpose)
        } catch  where Upgrade.canCause(error) {
            // It may also have been moved while other processes of it were running.
            guard let second = try? await find(for: call), second.supply !== first.supply else { throw error }
            return try await second.supply.claim(for: second.owner, call: call, purpose: purpose)
        }
    }

    /// For a route that was given an identity.
    func claimBlocking(purpose: ClaimPurpose) throws(BulkheadError) -> RunningHelper {
        try source!.supply.claimBlocking(for: source!.owner, purpose: purpose)
    }

    private nonisolated(nonsending) func find(for call: CallHeader?) async throws -> Source {
        guard searches else { return source! }
        let new = Promise<Result<Source, any Error>>()
        let search = state.withLock { state in
            state.search = state.search ?? new
            return state.search!
        }
        if search === new { BlockingPool.run(.launch) { new.fulfill(Result(catching: self.search)) } }
        return try await search.value(for: call).get()
    }

    private func search() throws -> Source {
        defer { state.withLock { $0.search = nil } }
        if source == nil { SeccompFilter.prepare(for: point.policy) }
        let identity = try Upgrade.waitOutOwn { try AppExtensionIdentity.only(for: point.identifier) }
        if let source, source.owner.identity == identity { return source }
        let found = Source(of: identity, point: point)
        _ = state.withLock { exchange(&$0.source, with: found) }
        return found
    }
}

extension BulkheadStub.Caller {
    /// Creates a caller for the helper with this identity, or for the point's only helper if `identity` is nil.
    public init(point: String, identity: AppExtensionIdentity?, errorTypes: BulkheadStub.ErrorTypes) {
        self.init(point, HelperRoute.destination(point: point, identity: identity), errorTypes)
    }
}
