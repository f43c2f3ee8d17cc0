internal import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import BulkheadTrust
internal import Glibc

/// The owner of one helper process and of the connection to it, from before its launch until it has gone. It does what
/// `HelperLifetime` decides.
final class RunningHelper: Sendable {
    /// How its process was started.
    struct Origin {
        let launcher: Launcher
        /// Its executable, as that was before the launch.
        let files: FileSnapshot
        let verifiedFiles: [String: FileStatus]
        /// What it is a fork of, until it has gone.
        var template: RunningTemplate?
    }

    private struct State {
        var lifetime: HelperLifetime
        var origin: Origin?
        /// These two are let go when it has gone, which closes its descriptors.
        var process: LaunchedProcess?
        var connection: Connection?
        /// The session that all typed clients share.
        var clientSession: Session?
        /// When the alarm is set for. It is only ever moved earlier, so that a call doesn't cost a system call.
        var armedFor: Instant = .never
        /// As it was when the helper was about to be ended.
        var peakBytes: Int?
        var endReason: BulkheadError?
        var ending: ProcessEnding?
    }

    /// These two get nil when it has come so far, or else the reason why it never will.
    let launched: Promise<BulkheadError?> = Promise()
    let ready: Promise<BulkheadError?> = Promise()
    /// Why it takes no more calls, or nil if it never became ready, and so had no state to lose.
    let retired: Promise<BulkheadError?> = Promise()
    /// Why its connection was closed.
    let closed: Promise<BulkheadError> = Promise()
    let gone: Promise<Void> = Promise()

    let owner: HelperOwner
    let supply: HelperSupply
    let loop: EventLoop
    let poolAlarm: Alarm = Alarm()
    let lossReport: LossReport = LossReport()
    private let tighterLimits: Resources
    private let began: Instant = .now
    private let alarm: Alarm = Alarm()
    private let state: Lock<State>

    init(for owner: HelperOwner, in supply: HelperSupply, tighterLimits: Resources, loop: EventLoop) {
        self.owner = owner
        self.supply = supply
        self.tighterLimits = tighterLimits
        self.loop = loop
        var policy = Debugging.relaxing(supply.point.policy)
        policy.resources = policy.resources.intersection(tighterLimits)
        let name = owner.identity.isSeparate ? owner.identity.bundleIdentifier : owner.identity.localizedName
        state = Lock(State(lifetime: HelperLifetime(name: name, policy: policy, now: began)))
    }

    var origin: Origin? { state.withLock { $0.origin } }
    var acceptsCalls: Bool { state.withLock { $0.lifetime.acceptsCalls } }
    var callsBegun: Int { state.withLock { $0.lifetime.callsBegun } }
    var wasStopped: Bool { state.withLock { $0.lifetime.wasStopped } }
    /// Whether it has a call or a stream that it hasn't finished, even if nobody waits for that any more.
    var isAtWork: Bool { connection?.awaitsPeer == true }
    var activities: [String] { state.withLock { $0.clientSession }?.helpersActivities.map(\.printableLine) ?? [] }
    private var hasBeenReady: Bool { state.withLock { $0.lifetime.hasBeenReady } }
    private var process: LaunchedProcess? { state.withLock { $0.process } }
    private var connection: Connection? { state.withLock { $0.connection } }
    private var lifecycle: Lifecycle { supply.point.policy.lifecycle }

    /// Whether another is worth trying for a call that it never saw: it has gone after a good start, or its files were
    /// replaced while it was starting.
    var isWorthReplacing: Bool { !acceptsCalls && (hasBeenReady || origin?.files.hasChanged == true) }

    /// Why a call has had to wait, if the helper has yet to start.
    var startDelay: String? {
        guard !hasBeenReady else { return nil }
        guard case .systemd(let unit) = origin?.launcher else { return "The helper had not finished starting." }
        return "The helper had not started. If its unit is failing, `\(unit.journalCommand)` says why."
    }

    // MARK: Starting it

    /// The work, which blocks for files and for systemd, is done in `BlockingPool`.
    func launch(templatesLeft: Int = 3) {
        guard let templates = owner.templates, templatesLeft > 0 else {
            return BlockingPool.run(.launch) { self.attempt(self.execute) }
        }
        if let refusal {
            return BlockingPool.run(.launch) { self.attempt { () throws(BulkheadError) in throw refusal } }
        }
        templates.claim().observe { [self] grant in
            BlockingPool.run(.launch) { [self] in
                attempt { () throws(BulkheadError) in
                    if try !start(with: grant.get(), of: templates) { launch(templatesLeft: templatesLeft - 1) }
                }
            }
        }
    }

    private var refusal: BulkheadError? { closed.current ?? supply.registry.refusal(toStart: owner.identity) }

    private func attempt(_ start: () throws(BulkheadError) -> Void) {
        do { try start() } catch {
            decide { $0.lifetime.launchFailed(error) }
            reportIfGone { $0.ending = ProcessEnding(failure: error) }
        }
    }

    private func execute() throws(BulkheadError) {
        if let refusal { throw refusal }
        let identity = owner.identity
        try Upgrade.waitOut(of: identity.executable, isSeparate: identity.isSeparate) { files throws(BulkheadError) in
            var description = try identity.admit(to: supply.point)
            description.tighterLimits = tighterLimits
            let launcher = try Launcher.choose(for: description)
            let origin = Origin(launcher: launcher, files: files, verifiedFiles: description.verifiedFiles)
            try startProcess(description, from: origin) { inputs throws(BulkheadError) in
                try Broker.launch(description, for: .own, by: launcher, with: inputs, loop: loop)
            }
        }
    }

    /// Returns false if it needs another template, because this one is out of date or has ended.
    private func start(with template: RunningTemplate?, of templates: TemplateSupply) throws(BulkheadError) -> Bool {
        let files = FileSnapshot(of: owner.identity.executable)
        guard templates.confirm(template, files: files) else { return false }
        guard let template else {
            try execute()
            return true
        }
        let description = template.description
        let origin = Origin(
            launcher: template.launcher, files: files, verifiedFiles: description.verifiedFiles, template: template)
        do throws(BulkheadError) {
            if let reason = closed.current { throw reason }
            try startProcess(description, from: origin) { inputs throws(BulkheadError) in
                try Broker.attach(to: description, inputs, loop: loop, start: template.launched.fork)
            }
            return true
        } catch {
            let hasEnded = [EPIPE, ECONNRESET, ETIMEDOUT].contains((error.cause as? SystemError)?.number)
            if hasEnded { templates.retire(template) }
            templates.release(template)
            guard hasEnded else { throw error }
            return false
        }
    }

    private func startProcess(
        _ description: HelperDescription, from origin: Origin,
        by start: (LaunchInputs) throws(BulkheadError) -> LaunchedProcess
    ) throws(BulkheadError) {
        var sockets: DescriptorPair
        do { sockets = try .sockets() } catch { throw BulkheadError(launching: description.name, cause: error) }
        let socket = Socket(sockets.takeFirst())
        socket.reportSender(true)
        let process = try start(LaunchInputs(socket: sockets.numbers.second))
        _ = consume sockets
        var settings = Connection.Settings(limits: description.hostsLimits)
        settings.trustsFirstSender = true
        let connection = Connection(.host, socket: socket, settings: settings, loop: loop)
        let earlyEnd = state.withLock { state in
            state.origin = origin
            state.process = process
            state.connection = connection
            return state.endReason
        }
        supply.registry.noteStart(of: self, process: process)
        do { try connection.start { self.handle($0) } } catch {
            handle(.failed(BulkheadError(launching: description.name, cause: error)))
        }
        if let earlyEnd {
            process.kill()
            connection.close(earlyEnd)
        }
        // This comes before its end is looked at, so that even a helper that has died at once gets its call, and fails it.
        launched.fulfill(nil)
        process.stale.observe { [weak self] in self?.replace() }
        process.ending.observe { [self] ending in
            // Whatever the helper started may hold its end of the socket, so the hang-up is forced.
            if case .drain = decide({ $0.lifetime.processExited(ending) }) { connection.hangUp() }
            reportIfGone { $0.ending = ending }
        }
        decide { _ in .nothing }
        if owner.identity.isSeparate { PointWatcher.follow(supply.point) }
    }

    // MARK: Using it

    /// Keeps it from idling until `release`. Returns false if it takes no more calls. Unless some claim has asked for
    /// `staysUntilIdle`, the helper ends with its last claim.
    func claim(staysUntilIdle: Bool) -> Bool { state.withLock { $0.lifetime.claim(staysUntilIdle: staysUntilIdle) } }

    func release() { decide { $0.lifetime.release(now: .now) } }

    /// For a claimant, once the helper has been launched.
    func openSession() throws(BulkheadError) -> Session {
        try state.withLock { state throws(BulkheadError) in try Self.openSession(state) }
    }

    private static func openSession(_ state: State) throws(BulkheadError) -> Session {
        if let reason = state.endReason { throw reason }
        return try state.connection!.openSession()
    }

    /// Makes a claimant's typed call. Unless the helper is in a pool, later calls then go straight to its session.
    nonisolated(nonsending) func send(_ call: OutgoingCall, leasingToObjects lease: any AnyObject & Sendable) async
        -> CallOutcome
    {
        let session: Session
        do { session = try beginCall() } catch { return .error(error) }
        session.leaseToObjects(lease)
        let outcome = await session.call(call)
        state.withLock { state in
            guard supply.point.policy.pool == nil, state.lifetime.acceptsCalls, state.lifetime.hasBeenReady else {
                return
            }
            owner.liveSession.withLock { [session = state.clientSession] in $0 = session }
        }
        return outcome
    }

    private func beginCall() throws(BulkheadError) -> Session {
        try state.withLock { state throws(BulkheadError) in
            state.lifetime.callsBegun += 1
            if let session = state.clientSession, !session.hasEnded { return session }
            let session = try Self.openSession(state)
            if lifecycle == .perClient { session.reportLoss(in: lossReport) }
            if lifecycle == .pool { session.makeCallsTakeTurns() }
            session.serve(with: ActivityListener())
            state.clientSession = session
            return session
        }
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

    /// For a host that is exiting. Returns the helper's end, if that is worth waiting for.
    func askToExit() -> Promise<ProcessEnding>? {
        // A service goes on without this host.
        guard let process, lifecycle != .shared || process.id != nil else { return nil }
        decide { $0.lifetime.hostIsExiting() }
        return state.withLock { $0.lifetime.isExitingByItself } ? process.ending : nil
    }

    // MARK: Acting on decisions

    private func handle(_ event: Connection.Event) {
        switch event {
        case .ready:
            decide { $0.lifetime.becameReady(now: .now) }
            supply.registry.noteReadiness(of: owner.identity)
            ready.fulfill(nil)
        case .sessionOpened:
            preconditionFailure("a host grants no sessions")
        case .overdue(let method):
            // A helper may be waiting in a debugger.
            if !Debugging.isEnabled { decide { $0.lifetime.callBecameOverdue(method: method, now: .now) } }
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
            let connection = state.connection
            state.armedFor = .never
            return state.lifetime.timePassed(now: now) { connection?.retireIfIdle(for: $0, now: now) }
        }
    }

    @discardableResult
    private func decide(_ event: (inout State) -> HelperLifetime.Action) -> HelperLifetime.Action {
        let action = state.withLock { state in
            let action = event(&state)
            if !state.lifetime.acceptsCalls, let session = state.clientSession {
                owner.liveSession.withLock { if $0?.connection === session.connection { $0 = nil } }
                session.retire()
            }
            let instant = state.lifetime.alarm
            if instant < state.armedFor || (instant != state.armedFor && !state.lifetime.acceptsCalls) {
                state.armedFor = instant
                loop.timers.set(alarm, at: instant) { self.timePassed() }
            }
            return action
        }
        switch action {
        case .nothing, .drain:
            break
        case .retire(let reason, let isStuck):
            if isStuck { state.withLock { $0.clientSession }?.withdrawUnsentCalls(with: reason) }
            retired.fulfill(reason)
            launched.observe { _ in self.connection?.reportWhenUnused() }
        case .stopSending:
            connection?.stopSending()
        case .close(let reason):
            close(reason, killing: false)
        case .closeAndKill(let reason):
            close(reason, killing: true)
        case .kill:
            process?.kill()
        }
        return action
    }

    private func close(_ reason: BulkheadError, killing: Bool) {
        let isOwnFault = [.helperExited, .launchFailed, .sandboxUnavailable, .protocolViolation].contains(reason.code)
        if isOwnFault, !hasBeenReady, origin?.files.hasChanged == false {
            supply.registry.noteFailure(reason, toStart: owner.identity, at: began)
        }
        // A fork's template reports its peak.
        let peakBytes = state.withLock { $0.ending == nil && $0.origin?.template == nil ? $0.process?.id : nil }
            .flatMap(ResourceUsage.peakBytes)
        let (process, connection) = state.withLock { state in
            state.peakBytes = peakBytes ?? state.peakBytes
            state.endReason = state.endReason ?? reason
            return (state.process, state.connection)
        }
        if killing { process?.kill() }
        connection?.close(reason)
        for step in [launched, ready] { step.fulfill(reason) }
        retired.fulfill(hasBeenReady ? reason : nil)
        closed.fulfill(reason)
        reportIfGone { _ in }
    }

    /// It has gone once its process has ended and its connection is closed, which can come in either order.
    private func reportIfGone(after event: (inout State) -> Void) {
        let last = state.withLock { state -> State? in
            event(&state)
            guard state.endReason != nil, state.ending != nil else { return nil }
            defer { (state.process, state.connection, state.clientSession, state.ending) = (nil, nil, nil, nil) }
            defer { state.origin?.template = nil }
            return state
        }
        guard let last, let reason = last.endReason, var ending = last.ending else { return }
        if ending.usage?.peakBytes == nil { ending.usage?.peakBytes = last.peakBytes }
        if let template = last.origin?.template {
            owner.templates?.release(
                template, forkHasCrashed: [.helperExited, .helperRetired, .protocolViolation].contains(reason.code))
        }
        _ = consume last
        // Its supply may start another at once, and the two must not both be listed.
        supply.registry.noteExit(of: self, reason: reason, ending: ending)
        supply.update { $0.processEnded(self) }
        gone.fulfill(())
    }
}

extension HelperDescription {
    /// What a host receives from it. The host grants no sessions, and calls must leave a helper some of its descriptors.
    fileprivate var hostsLimits: Limits {
        var limits = policy.limits
        limits.sessions = 0
        limits.descriptors = min(limits.descriptors, (resources.openFiles ?? .max) / 2)
        limits.windowDescriptors = min(limits.windowDescriptors, (resources.openFiles ?? .max) / 2)
        return limits
    }
}
