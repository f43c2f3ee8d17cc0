public import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
public import BulkheadRuntime
internal import BulkheadSystem

/// A helper that has been claimed for one call.
typealias Claim = (helper: RunningHelper, session: Session)

/// The session of a helper that is ready and takes calls. A call that finds one here needs no claim.
final class LiveSession: Sendable {
    private let current: Lock<Session?> = Lock(nil)

    var session: Session? {
        get { current.withLock { $0 } }
        set { _ = current.withLock { exchange(&$0, with: newValue) } }
    }
}

/// Has processes of one extension for calls, in the way of its point's lifecycle.
protocol HelperSupply: AnyObject, Sendable {
    /// Whether it has a process. While it has none, the extension is looked for afresh, as it may have been moved.
    var isActive: Bool { get }

    /// For a supply whose helper takes any number of calls.
    var live: LiveSession? { get }

    nonisolated(nonsending) func claim(for call: OutgoingCall) async throws -> Claim

    /// For a thread that may block: the same, or nil if the call has to wait its turn.
    func claimOnThisThread() throws -> Claim?

    /// Follows each claim, once the call and the streams of its result have ended.
    func release(_ helper: RunningHelper)
}

extension HelperSupply {
    func claimOnThisThread() throws -> Claim? { nil }
}

/// Takes typed calls to the helper that a client means.
final class HelperRoute: CallDestination {
    /// Which helper is meant.
    enum Choice: Hashable {
        /// The only one that serves the point with this identifier.
        case only(point: String)
        case identity(AppExtensionIdentity)

        func find() throws(BulkheadError) -> AppExtensionIdentity {
            switch self {
            case .only(let point): try .only(for: point)
            case .identity(let identity): identity
            }
        }
    }

    private struct Found {
        let identity: AppExtensionIdentity
        let supply: any HelperSupply
        let live: LiveSession?
        let foundAt: Instant
    }

    /// A supply, and what came of claiming its helper if that has been tried.
    private struct Attempt {
        let supply: any HelperSupply
        var claim: Result<Claim?, any Error> = .success(nil)

        nonisolated(nonsending) func finish(for call: OutgoingCall) async throws -> (any HelperSupply, Claim) {
            if let claim = try claim.get() { return (supply, claim) }
            return (supply, try await supply.claim(for: call))
        }
    }

    private static let attempts: Int = 5
    private static let shared: Lock<[Choice: HelperRoute]> = Lock([:])

    private let choice: Choice
    private let point: PointRecord
    private let searches: LaunchQueue = LaunchQueue()
    private let current: Lock<Found?> = Lock(nil)
    private let calls: CallTally
    private let stateHolder: StateHolder?

    init(_ choice: Choice, point: PointRecord) {
        self.choice = choice
        self.point = point
        calls = HelperRegistry.of(point: point.identifier).tally
        stateHolder = point.policy.lifecycle == .perClient ? StateHolder() : nil
    }

    var tally: CallTally? { calls }
    var keepsState: Bool { stateHolder != nil }

    static func destination(point: String, identity: AppExtensionIdentity?) -> any CallDestination {
        if let identity, identity.extensionPointIdentifier != point {
            return NoDestination(
                misuse:
                    "'\(identity.executable)' serves '\(identity.extensionPointIdentifier.printable)', not '\(point)'.")
        }
        let choice: Choice = identity.map { .identity($0) } ?? .only(point: point)
        if let route = shared.withLock({ $0[choice] }) { return route }
        do {
            let route = HelperRoute(choice, point: try OwnManifest.point(point))
            if route.point.policy.lifecycle != .perClient, identity?.chosenFolder == nil {
                shared.withLock { $0[choice] = route }
            }
            return route
        } catch {
            return NoDestination(error)
        }
    }

    var liveSession: Session? { current.withLock { $0?.live?.session } }

    /// If its helper goes away before the call can have run, the call is offered to the next, unless its client's state
    /// has gone too.
    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        var attemptsLeft = Self.attempts
        while true {
            if let loss = call.loss { return loss }
            try await stateHolder?.reportLoss(to: call)
            let (supply, claimed) = try await calls.waiting { try await claim(for: call) }
            let (helper, session) = claimed
            do {
                try await stateHolder?.reportLoss(to: call, beforeUsing: helper)
            } catch {
                supply.release(helper)
                throw error
            }
            let outcome = await session.call(call)
            if outcome.hasStreams {
                outcome.leaseStreams(Lease { supply.release(helper) })
            } else {
                supply.release(helper)
            }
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
        var attemptsLeft = Self.attempts
        while true {
            let (supply, (helper, _)) = try await claim(for: call)
            helper.discountCall()
            supply.release(helper)
            attemptsLeft -= 1
            do {
                return try await helper.waitUntilReady(for: call)
            } catch let error as BulkheadError where error.code != .timedOut {
                guard attemptsLeft > 0, helper.isWorthReplacing else { throw error }
            }
        }
    }

    private nonisolated(nonsending) func claim(for call: OutgoingCall) async throws -> (any HelperSupply, Claim) {
        let known = current.withLock { $0?.supply }
        let first = known?.isActive == true ? Attempt(supply: known!) : try await search(for: call)
        do {
            return try await first.finish(for: call)
        } catch  where Upgrade.canCause(error) {
            // It may have been moved while other processes of it were running.
            guard let second = try? await search(for: call, besides: first.supply), second.supply !== first.supply
            else {
                throw error
            }
            return try await second.finish(for: call)
        }
    }

    /// The thread that finds a helper goes on to launch it, since each change of threads adds to a first call.
    private nonisolated(nonsending) func search(for call: CallHeader, besides tried: (any HelperSupply)? = nil)
        async throws -> Attempt
    {
        let asked = Instant.now
        // There is nothing to look for.
        if case .identity(let identity) = choice { return Attempt(supply: supply(of: identity, foundAt: asked)) }
        _ = try EventLoop.forLaunching()
        let registry = HelperRegistry.of(point: point.identifier)
        let launch = registry.beginLaunch()
        return try await searches.run(for: call) { [self] in
            defer { registry.endLaunch(launch) }
            let supply = try findSupply(since: asked)
            return Attempt(supply: supply, claim: Result { supply === tried ? nil : try supply.claimOnThisThread() })
        } undo: { attempt in
            if let claim = try? attempt.claim.get() { attempt.supply.release(claim.helper) }
        }
    }

    private func findSupply(since asked: Instant) throws -> any HelperSupply {
        let known = current.withLock { $0 }
        // Callers who arrive together share one search.
        if let known, asked <= known.foundAt { return known.supply }
        if known == nil { SeccompFilter.prepare(for: point.policy) }
        let began = Instant.now
        return supply(of: try Upgrade.waitOutOwn(choice.find), foundAt: began)
    }

    private func supply(of identity: AppExtensionIdentity, foundAt: Instant) -> any HelperSupply {
        current.withLock { current in
            let supply =
                identity == current?.identity ? current!.supply : HelperStarter.of(identity, point: point).supply()
            return (
                supply,
                exchange(&current, with: Found(identity: identity, supply: supply, live: supply.live, foundAt: foundAt))
            )
        }.0
    }
}

extension BulkheadStub.Caller {
    /// Creates a caller for the helper with this identity, or for the point's only helper if `identity` is nil.
    public init(point: String, identity: AppExtensionIdentity?, errorTypes: BulkheadStub.ErrorTypes) {
        self.init(point, HelperRoute.destination(point: point, identity: identity), errorTypes)
    }
}
