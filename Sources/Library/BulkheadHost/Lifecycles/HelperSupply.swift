internal import BulkheadDiscovery
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// Whose calls a process takes: those of every client, or of one that is `.perClient` or has settings of its own.
final class HelperOwner: Sendable {
    let identity: AppExtensionIdentity
    let templates: TemplateSupply?
    /// The session of a helper that is ready and takes any number of calls. A call that finds one needs no claim.
    let liveSession: Lock<Session?> = Lock(nil)
    /// How many more calls it has to make before it gets spares. A client may be made for a single call.
    let callsBeforeSpares: Lock<Int>

    init(_ identity: AppExtensionIdentity, templates: TemplateSupply?, isOneClient: Bool) {
        self.identity = identity
        self.templates = templates
        callsBeforeSpares = Lock(isOneClient ? 2 : 0)
    }
}

enum ClaimPurpose {
    case call
    /// For `startHelper()`, or a session that is made by name. The helper then stays until it is idle.
    case start
    /// For an `AppExtensionProcess`, with which the helper ends unless something else has claimed it.
    case hold
}

/// The processes of one extension, whatever its lifecycle. It does what `SupplyState` decides.
///
/// In a pool, and under `.perCall`, a process takes one call at a time and the processes are capped. Otherwise each owner
/// has one process, which takes any number of calls and is replaced by the first call after it has gone. Under
/// `.perClient` those are capped too.
final class HelperSupply: Sendable {
    /// How long a pool's helper has to finish a call or a stream that its caller has given up.
    private static let settlingTime: Duration = .seconds(1)
    /// A spare is started when a call ends, or this long after it began, so that a quick call has the cores to itself.
    /// A fork is cheap enough to be made at once.
    private static let spareDelay: Duration = .milliseconds(2)
    /// The most that a helper takes of its host's descriptors on any kernel, and what the default cap of `.perClient` leaves for other uses.
    private static let descriptorsPerHelper: Int = 5
    private static let spareDescriptors: Int = 64

    let point: PointRecord
    let registry: HelperRegistry
    let everyone: HelperOwner
    private let pool: Pool?
    private let usualCapacity: Int
    private let queueLimit: Int
    private let state: Lock<SupplyState>

    init(of identity: AppExtensionIdentity, point: PointRecord, templates: TemplateSupply?, registry: HelperRegistry) {
        self.point = point
        self.registry = registry
        everyone = HelperOwner(identity, templates: templates, isOneClient: false)
        pool = point.policy.pool
        let cap = pool ?? point.policy.clientCap ?? Pool()
        usualCapacity =
            switch point.policy.lifecycle {
            case .perHost, .shared: .max
            case .perCall, .pool: cap.size ?? max(CurrentProcess.usableCores, 2)
            case .perClient:
                cap.size ?? max((DescriptorTable().limit - Self.spareDescriptors) / Self.descriptorsPerHelper, 8)
            }
        queueLimit = cap.queue
        state = Lock(SupplyState(isPool: pool != nil, queueLimit: cap.queue, mostSpares: cap.spares ?? 1))
    }

    func hasProcess(for owner: HelperOwner) -> Bool { state.withLock { $0.hasProcess(for: owner) } }

    /// Returns a helper whose process has been launched. `release` must follow. With no call, there is no deadline.
    nonisolated(nonsending) func claim(for owner: HelperOwner, call: OutgoingCall?, purpose: ClaimPurpose) async throws
        -> RunningHelper
    {
        let request = try enqueue(for: owner, call: call, purpose: purpose)
        do {
            let helper = try await request.grant.value(for: call, while: "it waited for a free helper")!
            if let pool, pool.callsPerHelper == 1 || pool.spares != nil, purpose == .call {
                if owner.templates != nil {
                    update { $0.askForSpares(for: owner) }
                } else {
                    helper.loop.timers.set(helper.poolAlarm, at: .now + Self.spareDelay) {
                        self.update { $0.askForSpares(for: owner) }
                    }
                }
            }
            if let error = try await helper.launched.value(for: call) { throw error }
            return helper
        } catch {
            if request.grant.fulfill(nil) { update { $0.withdraw(request) } } else { request.grant.wait().map(release) }
            throw error
        }
    }

    /// The same, for a caller who isn't async and a point that has no pool.
    func claimBlocking(for owner: HelperOwner, purpose: ClaimPurpose) throws(BulkheadError) -> RunningHelper {
        let helper = try enqueue(for: owner, call: nil, purpose: purpose).grant.wait()!
        guard let error = helper.launched.wait() else { return helper }
        release(helper)
        throw error
    }

    private func enqueue(for owner: HelperOwner, call: OutgoingCall?, purpose: ClaimPurpose) throws(BulkheadError)
        -> SupplyState.Request
    {
        _ = try EventLoop.forLaunching()
        owner.callsBeforeSpares.withLock { $0 = purpose == .start ? 0 : max($0 - 1, 0) }
        let request = SupplyState.Request(
            owner: owner, isNested: call?.parentCall != nil, hasDeadline: call != nil,
            staysUntilIdle: purpose != .hold)
        guard let capacity = update({ $0.enqueue(request) ? nil : $0.capacity }) else { return request }
        guard let call else {
            throw BulkheadError(
                code: .overloaded, message: "All \(capacity) helpers that there may be belong to other clients.")
        }
        let reason =
            request.isNested
            ? "It was made from a callback, so waiting could deadlock."
            : "The queue of \(queueLimit) calls is full."
        throw BulkheadError(
            code: .overloaded,
            message: "No helper is free for '\(call.method)', of the \(capacity) that there may be. \(reason)")
    }

    /// Ends a claim, once its call and the streams of its result have ended.
    func release(_ helper: RunningHelper) {
        helper.release()
        guard let pool else { return update { $0.endClaim() } }
        helper.loop.timers.cancel(helper.poolAlarm)
        let isSpent = helper.callsBegun >= pool.callsPerHelper ?? .max
        let isIdle = !isSpent && !helper.isAtWork
        if isSpent { helper.dismiss("had served its calls") }
        update { state in
            state.endClaim()
            if isIdle { state.becameIdle(helper) }
            if isSpent || pool.spares != nil, !helper.wasStopped { state.askForSpares(for: helper.owner) }
        }
        if !isSpent, !isIdle { awaitIdleness(of: helper, until: .now + Self.settlingTime, pause: .microseconds(250)) }
    }

    /// A pool's helper takes one call at a time, so it gets no other until it has finished with the last.
    private func awaitIdleness(of helper: RunningHelper, until limit: Instant, pause: Duration) {
        guard helper.isAtWork else { return update { $0.becameIdle(helper) } }
        var limit = limit
        if limit.endsGrace(at: .now) { return helper.dismiss("went on with a call that had been given up") }
        helper.loop.timers.set(helper.poolAlarm, at: min(.now + pause, limit)) { [limit] in
            self.awaitIdleness(of: helper, until: limit, pause: min(pause * 2, .milliseconds(20)))
        }
    }

    /// The spares that are ready or starting.
    func spares(of owner: HelperOwner) -> [RunningHelper] {
        pool?.spares == nil ? [] : state.withLock { $0.availableHelpers(of: owner) }
    }

    func replaceSpares(of identity: AppExtensionIdentity) {
        for spare in update({ $0.takeSpares(of: identity) }) {
            spare.dismiss("was a fork of a template that has been replaced")
        }
    }

    /// For a client that has been released.
    func stopHelpers(of owner: HelperOwner) {
        guard owner !== everyone else { return }
        owner.callsBeforeSpares.withLock { $0 = .max }
        for helper in update({ $0.takeAvailable(of: owner) }) {
            helper.stop(BulkheadError(code: .sessionClosed, message: "Its client was released."))
        }
    }

    /// Puts an event to the state, and then does all that it calls for.
    func update<Value: Sendable>(_ event: (inout SupplyState) -> Value) -> Value {
        let (value, effects) = state.withLock { state in
            state.capacity = registry.poolSize ?? usualCapacity
            let value = event(&state)
            // Only a request makes a helper, or asks for a spare, and that has started the loop.
            return (
                value, state.settle { registry.makeHelper(for: $0, in: self, loop: try! .shared()) }
            )
        }
        for effect in effects {
            switch effect {
            case .launch(let helper): helper.launch()
            case .grant(let request, let helper): if !request.grant.fulfill(helper) { release(helper) }
            case .dismiss(let helper, let why): helper.dismiss(why)
            }
        }
        return value
    }
}
