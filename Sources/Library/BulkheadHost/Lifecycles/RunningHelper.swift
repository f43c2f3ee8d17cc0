internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import BulkheadTrust
internal import Synchronization

/// The owner of one helper process and of the connection to it. It does what `HelperLifetime` decides.
final class RunningHelper: Sendable {
    typealias Observer = @Sendable (BulkheadError) -> Void

    /// Each comes at most once, the start before the exit.
    enum Milestone {
        case started
        case ready
        /// It comes before the callers are told.
        case failedToStart(BulkheadError)
        case exited(BulkheadError, BulkheadError.HelperExit, ResourceUsage?)
    }

    private struct State {
        var lifetime: HelperLifetime
        /// When the timer is set for. It is only ever moved earlier, so that a call doesn't cost a system call.
        var armedFor: Instant = .never
        /// The session that all typed clients share.
        var clientSession: Session?
        var activities: ActivityKeeper?
        /// As it was when the helper was about to be ended.
        var peakBytes: Int?
        /// Where that session is on offer, until the helper takes no more calls.
        var live: LiveSession?
        var observers: [UInt64: Observer] = [:]
        var lastHolder: UInt64 = 0
        var endReason: BulkheadError?
        var ending: ProcessEnding?
        /// Nil once it has gone.
        var exitWaiters: [UnsafeContinuation<Void, Never>]? = []
    }

    let launcher: Launcher
    let verifiedFiles: [String: FileStatus]
    let loop: EventLoop
    /// For the pool that it is in.
    let poolTimer: Alarm
    let departure: Departure = Departure()
    private let lifecycle: Lifecycle
    private let report: @Sendable (RunningHelper, Milestone) -> Void
    private let process: any LaunchedProcess
    /// Its executable, as that was before the launch.
    private let files: FileSnapshot?
    private let connection: Connection
    /// Nil if it has become ready, or else why it never will.
    private let startFailure: Notice<BulkheadError?> = Notice()
    private let timer: Alarm
    private let state: Lock<State>

    /// Starts a helper and claims it. The claim comes before anything is heard from the process, so it can't be refused,
    /// and the claimant learns the reason if the helper dies at once.
    static func launch<Claim>(
        _ description: HelperDescription, files: FileSnapshot? = nil, claim: (RunningHelper) -> Claim?,
        report: @escaping @Sendable (RunningHelper, Milestone) -> Void
    ) throws(BulkheadError) -> (RunningHelper, Claim) {
        let loop: EventLoop
        do { loop = try EventLoop.shared() } catch { throw BulkheadError(launching: description.name, cause: error) }
        let launcher = try Launcher.choose(for: description)
        var sockets: DescriptorPair
        do { sockets = try .sockets() } catch { throw BulkheadError(launching: description.name, cause: error) }
        let socket = Socket(sockets.takeFirst())
        socket.reportSender(true)
        var inputs = LaunchInputs(socket: sockets.numbers.second)
        if DynamicCaller.isGateway.load(ordering: .relaxed) { inputs.signers = Handover.gatewaySigners }
        let process = try Broker.launch(description, for: .own, by: launcher, with: inputs, loop: loop)
        _ = consume sockets
        let helper = RunningHelper(
            description, files: files, launcher: launcher, process: process, socket: socket, loop: loop, report: report)
        guard let claimed = claim(helper) else { preconditionFailure("a new helper takes calls") }
        do {
            try helper.connection.start { helper.handle($0) }
        } catch {
            helper.handle(.failed(BulkheadError(launching: description.name, cause: error)))
        }
        process.onLayers(helper.layers.post)
        process.onStale { [weak helper] in helper?.replace() }
        report(helper, .started)
        HostExit.prepare(afterMakingFolder: process.id != nil && description.policy.hasTemporaryFolder)
        process.onExit { ending in
            // Whatever the helper started may hold its end of the socket, so the hang-up is forced.
            if case .drain = helper.decide({ $0.lifetime.processExited(ending) }) { helper.connection.hangUp() }
            helper.reportExit { $0.ending = ending }
        }
        helper.decide { _ in .nothing }
        return (helper, claimed)
    }

    private init(
        _ description: HelperDescription, files: FileSnapshot?, launcher: Launcher, process: any LaunchedProcess,
        socket: consuming Socket,
        loop: EventLoop, report: @escaping @Sendable (RunningHelper, Milestone) -> Void
    ) {
        var limits = description.policy.limits
        limits.sessions = 0
        // Calls must leave a helper some of its descriptors.
        if let half = description.resources.openFiles.map({ $0 / 2 }) {
            (limits.descriptors, limits.windowDescriptors) = (
                min(limits.descriptors, half), min(limits.windowDescriptors, half)
            )
        }
        var policy = Debugging.relaxing(description.policy)
        policy.resources = description.resources
        (self.launcher, self.report, poolTimer) = (launcher, report, Alarm())
        (self.loop, verifiedFiles) = (loop, description.verifiedFiles)
        self.process = process
        self.files = files
        lifecycle = policy.lifecycle
        var settings = Connection.Settings(limits: limits)
        settings.trustsFirstSender = true
        connection = Connection(.host, socket: socket, settings: settings, loop: loop)
        timer = Alarm()
        state = Lock(State(lifetime: HelperLifetime(name: description.name, policy: policy, now: .now)))
    }

    /// Whether another is worth trying for a call that it never saw: it has gone after a good start, or its files were
    /// replaced while it was starting.
    var isWorthReplacing: Bool {
        !acceptsCalls && (state.withLock { $0.lifetime.hasBeenReady } || files?.hasChanged == true)
    }

    /// Why a call has had to wait, if the helper has yet to start.
    var startDelay: String? {
        guard !state.withLock({ $0.lifetime.hasBeenReady }) else { return nil }
        guard case .systemd(let unit) = launcher else { return "The helper had not finished starting." }
        return "The helper had not started. If its unit is failing, `\(unit.journalCommand)` says why."
    }

    var acceptsCalls: Bool { state.withLock { $0.lifetime.acceptsCalls } }
    /// Why its connection was closed, if it has been.
    var endReason: BulkheadError? { state.withLock { $0.endReason } }
    var callsBegun: Int { state.withLock { $0.lifetime.callsBegun } }
    /// Whether it has a call or a stream that it hasn't finished, even if nobody waits for that any more.
    var isAtWork: Bool { connection.awaitsPeer }
    var wasStopped: Bool { state.withLock { $0.lifetime.wasStopped } }
    var activities: [String] { state.withLock { $0.activities }?.reasons.map(\.printableLine) ?? [] }
    var processID: Int32? { process.id }
    /// It doesn't keep the helper's process or its descriptors.
    let layers: Notice<Int> = Notice()

    /// Returns when the helper has started, even if it has ended since.
    nonisolated(nonsending) func waitUntilReady(for call: CallHeader?) async throws {
        let race = Race<Void>()
        startFailure.observe(on: loop) { race.settle($0.map { .failure($0) } ?? .success(())) }
        try await race.value(for: call, timers: loop.timers)
    }

    // MARK: Ending it

    /// Fails its calls, and gives it a moment to exit.
    func stop(_ reason: BulkheadError) { decide { $0.lifetime.stop(reason, now: .now) } }

    /// For one that has no caller. `why` completes "The helper …".
    func dismiss(_ why: String) {
        let isAtWork = isAtWork
        decide { $0.lifetime.dismiss(why, isAtWork: isAtWork, now: .now) }
    }

    /// It takes no more calls, and ends when those that it has are done.
    func replace() { decide { $0.lifetime.replace() } }

    /// For a host that is exiting. Returns whether the helper is worth waiting for, and then calls `onExit` at its end.
    func askToExit(onExit: @escaping @Sendable () -> Void) -> Bool {
        // A service goes on without this host.
        guard lifecycle != .shared || process.id != nil else { return false }
        decide { $0.lifetime.hostIsExiting() }
        guard state.withLock({ $0.lifetime.isExitingByItself }) else { return false }
        process.onExit { _ in onExit() }
        return true
    }

    func waitForExit() async {
        await withUnsafeContinuation { waiter in
            if state.withLock({ $0.exitWaiters?.append(waiter) }) == nil { waiter.resume() }
        }
    }

    // MARK: Typed clients

    /// Returns nil if it takes no more calls. Otherwise `endCall` must follow.
    func beginCall() -> Session? {
        state.withLock { state in
            guard state.lifetime.acceptsCalls else { return nil }
            if state.clientSession?.hasEnded != false {
                state.clientSession = try? connection.openSession()
                if lifecycle == .perClient { state.clientSession?.reportLoss(in: departure.report) }
                let keeper = ActivityKeeper()
                state.activities = keeper
                state.clientSession?.serve(with: keeper)
            }
            return state.clientSession != nil && state.lifetime.beginCall() ? state.clientSession : nil
        }
    }

    /// Leaves the call that has just begun out of `callsBegun`, since it will not be made.
    func discountCall() { state.withLock { $0.lifetime.discountCall() } }

    /// With `live`, later calls can go straight to the session, for as long as the helper takes calls.
    func endCall(offeringSessionIn live: LiveSession? = nil) {
        let mayOffer = lifecycle != .perClient || departure.isWatched.load(ordering: .relaxed)
        decide { state in
            if let live, mayOffer, state.lifetime.acceptsCalls, state.lifetime.hasBeenReady {
                state.live = live
                live.session = state.clientSession
            }
            return state.lifetime.endCall(now: .now)
        }
    }

    // MARK: Holders

    /// Keeps the helper from idling until `release`, and tells `observer` if it ends before that. Returns nil if it
    /// takes no more calls. With `staysUntilIdle`, the helper doesn't end with its last holder.
    func hold(staysUntilIdle: Bool, observer: @escaping Observer) -> UInt64? {
        state.withLock { state in
            guard state.lifetime.hold(staysUntilIdle: staysUntilIdle) else { return nil }
            state.lastHolder += 1
            state.observers[state.lastHolder] = observer
            return state.lastHolder
        }
    }

    func release(_ holder: UInt64) {
        _ = state.withLock { $0.observers.removeValue(forKey: holder) }
        decide { $0.lifetime.release(now: .now) }
    }

    func openSession() throws(BulkheadError) -> Session { try connection.openSession() }

    // MARK: Acting on decisions

    private func handle(_ event: Connection.Event) {
        switch event {
        case .ready:
            decide { state in
                state.lifetime.becameReady(now: .now)
                return .nothing
            }
            report(self, .ready)
            startFailure.post(nil)
        case .sessionOpened:
            preconditionFailure("a host grants no sessions")
        case .overdue(let method):
            // A helper may be waiting in a debugger.
            if Debugging.isEnabled { break }
            decide { $0.lifetime.callBecameOverdue(method: method, now: .now) }
        case .unused:
            decide { $0.lifetime.connectionBecameUnused(now: .now) }
        case .hungUp(let error):
            decide { $0.lifetime.connectionHungUp(error, now: .now) }
        case .failed(let error):
            decide { $0.lifetime.connectionFailed(error) }
        }
    }

    private func timePassed() {
        let now = Instant.now
        decide { state in
            state.armedFor = .never
            return state.lifetime.timePassed(now: now) { connection.retireIfIdle(for: $0, now: now) }
        }
    }

    @discardableResult
    private func decide(_ event: (inout State) -> HelperLifetime.Action) -> HelperLifetime.Action {
        let action = state.withLock { state in
            let action = event(&state)
            if !state.lifetime.acceptsCalls, let live = state.live.take() {
                live.session = nil
                state.clientSession?.retire()
            }
            let alarm = state.lifetime.alarm
            if alarm < state.armedFor || (alarm != state.armedFor && !state.lifetime.acceptsCalls) {
                state.armedFor = alarm
                loop.timers.set(timer, at: alarm) { self.timePassed() }
            }
            return action
        }
        switch action {
        case .nothing, .drain:
            break
        case .retire(let reason, let isStuck):
            if isStuck { state.withLock { $0.clientSession }?.withdrawUnsentCalls(with: reason) }
            departure.reason.post(reason)
            connection.reportWhenUnused()
        case .stopSending:
            connection.stopSending()
        case .close(let reason):
            notePeak()
            close(reason)
        case .closeAndKill(let reason):
            notePeak()
            process.kill()
            close(reason)
        case .kill:
            process.kill()
        }
        return action
    }

    private func notePeak() {
        guard state.withLock({ $0.ending == nil }), let peak = process.id.flatMap(ResourceUsage.peakBytes) else {
            return
        }
        state.withLock { $0.peakBytes = peak }
    }

    private func close(_ reason: BulkheadError) {
        let isOwnFault = [.helperExited, .launchFailed, .sandboxUnavailable, .protocolViolation].contains(reason.code)
        let hasBeenReady = state.withLock { $0.lifetime.hasBeenReady }
        if isOwnFault, !hasBeenReady { report(self, .failedToStart(reason)) }
        connection.close(reason)
        let observers = state.withLock { state in
            state.endReason = state.endReason ?? reason
            state.clientSession = nil
            return exchange(&state.observers, with: [:])
        }
        startFailure.post(reason)
        departure.reason.post(hasBeenReady ? reason : nil)
        for observer in observers.values { observer(reason) }
        reportExit { _ in }
    }

    /// It has gone once its process has ended and its connection is closed, which can come in either order.
    private func reportExit(after event: (inout State) -> Void) {
        let gone = state.withLock { state -> (BulkheadError, ProcessEnding, [UnsafeContinuation<Void, Never>])? in
            event(&state)
            guard let reason = state.endReason, let ending = state.ending else { return nil }
            return state.exitWaiters.take().map { (reason, ending, $0) }
        }
        guard let (reason, ending, waiters) = gone else { return }
        var usage = ending.usage
        if usage?.peakBytes == nil { usage?.peakBytes = state.withLock { $0.peakBytes } }
        report(self, .exited(reason, BulkheadError.HelperExit(ending), usage))
        for waiter in waiters { waiter.resume() }
    }
}
