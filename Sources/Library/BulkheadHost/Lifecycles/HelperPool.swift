internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// Processes that each take one call at a time. It does what `PoolState` decides.
final class HelperPool: HelperSupply {
    private typealias Rules = PoolState<RunningHelper>
    private typealias Waiter = UnsafeContinuation<Rules.Grant, any Error>

    private struct State {
        var rules: Rules
        var waiters: [Rules.Ticket: Waiter] = [:]
        var lastTicket: Rules.Ticket = 0
    }

    /// How long a member has to finish a call or a stream that its caller has given up.
    private static let settlingTime: Duration = .seconds(1)
    /// A spare is started when a call ends, or this long after it began, so that a quick call has the cores to itself.
    private static let spareDelay: Duration = .milliseconds(2)

    private let starter: HelperStarter
    private let pool: Pool
    private let state: Lock<State>

    init(_ starter: HelperStarter, pool: Pool) {
        (self.starter, self.pool) = (starter, pool)
        let size = pool.size ?? max(CurrentProcess.usableCores, 2)
        state = Lock(State(rules: Rules(size: size, queueLimit: pool.queue)))
        starter.registry.observePoolSize { [weak self] size in
            if let size { self?.update { $0.rules.size = size } }
            return self != nil
        }
    }

    var isActive: Bool { state.withLock { $0.rules.processes > 0 } }

    var live: LiveSession? { nil }

    nonisolated(nonsending) func claim(for call: OutgoingCall) async throws -> Claim {
        try await claim(for: call, owner: nil, starter: starter)
    }

    func release(_ helper: RunningHelper) { release(helper, owner: nil) }

    /// An owner's processes are started by its own starter, and are never spares.
    nonisolated(nonsending) func claim(for call: OutgoingCall, owner: UInt64?, starter: HelperStarter) async throws
        -> Claim
    {
        let loop = try EventLoop.forLaunching()
        starter.registry.allowSpares()
        while true {
            let claim: Claim?
            switch try await grant(for: call, owner: owner, timers: loop.timers) {
            case .member(let helper):
                claim = helper.beginCall().map { (helper, $0) }
            case .start:
                claim = try await startInQueue(for: call, owner: owner, starter: starter)
            }
            guard let claim else {
                update { $0.rules.endLease() }
                continue
            }
            guard pool.callsPerHelper == 1, owner == nil else { return claim }
            loop.timers.set(claim.helper.poolTimer, at: .now + Self.spareDelay) {
                self.update { $0.rules.wantsSpare = true }
            }
            return claim
        }
    }

    func dismissIdle(of owner: UInt64) {
        var members: [RunningHelper] = []
        update { members = $0.rules.takeIdle(of: owner) }
        for member in members { member.stop(BulkheadError(code: .sessionClosed, message: "Its client was released.")) }
    }

    func release(_ helper: RunningHelper, owner: UInt64?) {
        helper.loop.timers.cancel(helper.poolTimer)
        helper.endCall()
        let isSpent = helper.callsBegun >= pool.callsPerHelper ?? .max
        let isReady = !isSpent && !helper.isAtWork
        if isSpent { helper.dismiss("had served its calls") }
        update { state in
            state.rules.endLease()
            if isSpent, owner == nil, !helper.wasStopped { state.rules.wantsSpare = true }
            if isReady, helper.acceptsCalls { state.rules.becameIdle(helper, for: owner) }
        }
        if !isSpent, !isReady {
            settle(helper, owner: owner, until: .now + Self.settlingTime, pause: .microseconds(250))
        }
    }

    /// It takes one call at a time, so it gets no other until it has finished with the last.
    private func settle(_ helper: RunningHelper, owner: UInt64?, until limit: Instant, pause: Duration) {
        guard helper.acceptsCalls else { return }
        guard helper.isAtWork else {
            return update { if helper.acceptsCalls { $0.rules.becameIdle(helper, for: owner) } }
        }
        guard .now < limit else { return helper.dismiss("went on with a call that had been given up") }
        helper.loop.timers.set(helper.poolTimer, at: min(.now + pause, limit)) {
            self.settle(helper, owner: owner, until: limit, pause: min(pause * 2, .milliseconds(20)))
        }
    }

    private nonisolated(nonsending) func startInQueue(for call: CallHeader, owner: UInt64?, starter: HelperStarter)
        async throws -> Claim
    {
        let launch = starter.registry.beginLaunch()
        return try await LaunchQueue().run(for: call) { [self] in
            defer { starter.registry.endLaunch(launch) }
            do { return try start(by: starter) { $0.beginCall() } } catch {
                update { $0.rules.endLease() }
                throw error
            }
        } undo: {
            $0.helper.discountCall()
            self.release($0.helper, owner: owner)
        }
    }

    private func start<Value>(by starter: HelperStarter, _ claim: (RunningHelper) -> Value?) throws(BulkheadError) -> (
        RunningHelper, Value
    ) {
        do {
            return try starter.start(onExit: processEnded, claim: claim)
        } catch {
            update { $0.rules.processEnded(nil) }
            throw error
        }
    }

    private func processEnded(_ helper: RunningHelper) {
        update { state in
            state.rules.processEnded(helper)
            if helper.wasStopped { state.rules.wantsSpare = false }
        }
    }

    /// If it fails, the next call finds out why.
    private func startSpare() {
        let launch = starter.registry.beginSpare()
        let helper = launch.flatMap { _ in try? start(by: starter) { _ in () }.0 }
        launch.map(starter.registry.endLaunch)
        update { state in
            if launch == nil { state.rules.processEnded(nil) }
            state.rules.spareStarted()
            if let helper, helper.acceptsCalls { state.rules.becameIdle(helper) }
        }
    }

    // MARK: The queue

    private nonisolated(nonsending) func grant(for call: OutgoingCall, owner: UInt64?, timers: Timers) async throws
        -> Rules.Grant
    {
        let ticket = state.withLock { state in
            state.lastTicket += 1
            return state.lastTicket
        }
        let (method, isNested, timer) = (call.method, call.parentCall != nil, Alarm())
        defer { timers.cancel(timer) }
        return try await withTaskCancellationHandler {
            try await withUnsafeThrowingContinuation { (waiter: Waiter) in
                var isAdmitted = false
                update { state in
                    isAdmitted = state.rules.enqueue(ticket, for: owner, isNested: isNested)
                    if isAdmitted { state.waiters[ticket] = waiter }
                }
                guard isAdmitted else { return waiter.resume(throwing: overload(of: method, isNested: isNested)) }
                if Task.isCancelled { return withdraw(ticket, with: CancellationError()) }
                guard state.withLock({ $0.waiters[ticket] != nil }) else { return }
                timers.set(timer, at: Instant(nanoseconds: call.deadline)) {
                    let message = "'\(method)' timed out while it waited for a free helper."
                    self.withdraw(ticket, with: BulkheadError(code: .timedOut, message: message))
                }
            }
        } onCancel: {
            withdraw(ticket, with: CancellationError())
        }
    }

    private func overload(of method: String, isNested: Bool) -> BulkheadError {
        let size = state.withLock { $0.rules.size }
        let reason =
            isNested
            ? "It was made from a callback, so waiting could deadlock." : "The queue of \(pool.queue) calls is full."
        return BulkheadError(
            code: .overloaded, message: "No helper is free for '\(method)', of the \(size) that there may be. \(reason)"
        )
    }

    private func withdraw(_ ticket: Rules.Ticket, with error: any Error) {
        var waiter: Waiter?
        update { state in
            waiter = state.waiters.removeValue(forKey: ticket)
            if waiter != nil { state.rules.withdraw(ticket) }
        }
        waiter?.resume(throwing: error)
    }

    private func update(_ event: (inout State) -> Void) {
        var grants: [(Waiter, Rules.Grant)] = []
        var surplus: [RunningHelper] = []
        var evicted: RunningHelper?
        let startsSpare = state.withLock { state in
            event(&state)
            while let member = state.rules.nextSurplus() { surplus.append(member) }
            while let (ticket, grant) = state.rules.nextGrant() {
                grants.append((state.waiters.removeValue(forKey: ticket)!, grant))
            }
            evicted = state.rules.nextEviction()
            return state.rules.beginSpare()
        }
        for member in surplus { member.dismiss("was not needed in a smaller pool") }
        evicted?.dismiss("made way for another client's")
        for (waiter, grant) in grants { waiter.resume(returning: grant) }
        // A spare is wanted only after a call, so the loop is running.
        if startsSpare, let loop = try? EventLoop.shared() { LaunchQueue().add(or: loop) { self.startSpare() } }
    }
}
