internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Glibc

/// Decides when a helper stops taking calls, when it is ended, and what its callers are told. It reads no clock and
/// does nothing itself.
struct HelperLifetime {
    indirect enum Action {
        case nothing
        /// New calls must go elsewhere and, if it is stuck, so must those that have not been sent. Call
        /// `connectionBecameUnused` when no caller is waiting, no stream is being read and no object is held.
        case retire(BulkheadError, isStuck: Bool)
        /// Ask the helper to exit, and tell no caller.
        case stopSending
        /// Close the connection, which asks the helper to exit.
        case close(BulkheadError)
        case closeAndKill(BulkheadError)
        case kill
        /// The process has gone. Read its socket to the end, which is then reported as a hang-up.
        case drain
    }

    private indirect enum Phase {
        case starting
        case serving
        /// A call is stuck, or it is being replaced. Its calls have until the instant to finish.
        case retiring(until: Instant, BulkheadError)
        /// The connection has ended, and the process's exit will say why.
        case hungUp(until: Instant, BulkheadError)
        /// The process has ended, and its last replies may still be unread.
        case exited(ProcessEnding)
        /// The connection is closed, and the process has until the instant to exit.
        case stopping(until: Instant)
        /// The host is exiting. Its callers are told nothing more, since an error could change how it ends.
        case abandoned
        case ended
    }

    /// How long a helper has to exit once its connection has ended.
    static let exitGrace: Duration = .seconds(1)
    /// How long its launcher has to report the end of a helper that has been killed.
    private static let reportTime: Duration = .seconds(10)
    /// A helper has this long to start, or the point's call timeout if that is longer.
    static let leastStartTime: Duration = .seconds(10)

    private let name: String
    private let policy: Policy
    private var phase: Phase = .starting
    /// Those that have claimed it. Most calls go straight to its live session, and only its connection counts them.
    private var claims: Int = 0
    private var isConnectionInUse: Bool = true
    private var staysUntilIdle: Bool = false
    var callsBegun: Int = 0
    private var lastUse: Instant
    /// By the host's own code.
    private(set) var wasStopped: Bool = false
    private(set) var hasBeenReady: Bool = false
    private var startDeadline: Instant
    private var wasKilledForHangingUp: Bool = false

    init(name: String, policy: Policy, now: Instant) {
        self.name = name.printable
        self.policy = policy
        lastUse = now
        startDeadline = now + max(policy.callTimeout, Self.leastStartTime)
    }

    var acceptsCalls: Bool {
        switch phase {
        case .starting, .serving: true
        case .retiring, .hungUp, .exited, .stopping, .abandoned, .ended: false
        }
    }

    /// Whether it has been asked to exit, and may be cleaning up.
    var isExitingByItself: Bool {
        switch phase {
        case .stopping, .abandoned: true
        case .starting, .serving, .retiring, .hungUp, .exited, .ended: false
        }
    }

    /// When `timePassed` next has something to do.
    var alarm: Instant {
        switch phase {
        case .starting: startDeadline
        case .serving: claims == 0 ? lastUse + policy.idleTimeout : .never
        case .retiring(let until, _): min(until, startDeadline)
        case .hungUp(let until, _), .stopping(let until): until
        case .exited, .abandoned, .ended: .never
        }
    }

    // MARK: Users

    mutating func claim(staysUntilIdle: Bool) -> Bool {
        guard acceptsCalls else { return false }
        if staysUntilIdle { self.staysUntilIdle = true }
        claims += 1
        return true
    }

    /// The last `AppExtensionProcess` ends the helper, unless typed clients or sessions made by name have used it too.
    mutating func release(now: Instant) -> Action {
        claims -= 1
        lastUse = now
        guard acceptsCalls else { return endIfRetiredAndUnused(now: now) }
        return claims == 0 && !staysUntilIdle ? stop(reason("was invalidated"), now: now) : .nothing
    }

    mutating func stop(_ reason: BulkheadError, now: Instant) -> Action {
        if reason.code == .helperStopped { wasStopped = true }
        switch phase {
        case .starting, .serving, .retiring:
            phase = .stopping(until: now + Self.exitGrace)
            return .close(reason)
        case .hungUp, .exited, .stopping, .abandoned, .ended:
            return .nothing
        }
    }

    /// A `.perCall` helper is killed, so that nothing of its call runs on. So is one that is still at work.
    mutating func dismiss(_ why: String, isAtWork: Bool, now: Instant) -> Action {
        guard acceptsCalls else { return .nothing }
        return isAtWork || policy.lifecycle == .perCall ? end(reason(why)) : stop(reason(why), now: now)
    }

    mutating func hostIsExiting() -> Action {
        guard hasBeenReady, policy.lifecycle != .perCall, acceptsCalls || isBeingReplaced else { return .nothing }
        phase = .abandoned
        return .stopSending
    }

    mutating func replace() -> Action {
        guard acceptsCalls else { return .nothing }
        let reason = reason("was replaced, as its limits or its files had changed")
        phase = .retiring(until: .never, reason)
        return .retire(reason, isStuck: false)
    }

    // MARK: The connection and the process

    /// The time that it took to start doesn't count as idle.
    mutating func becameReady(now: Instant) -> Action {
        lastUse = now
        hasBeenReady = true
        startDeadline = .never
        if case .starting = phase { phase = .serving }
        return .nothing
    }

    mutating func launchFailed(_ error: BulkheadError) -> Action { end(error) }

    mutating func callBecameOverdue(method: String, now: Instant) -> Action {
        guard acceptsCalls || isBeingReplaced else { return .nothing }
        let reason = BulkheadError(
            code: .helperRetired,
            message:
                "The helper '\(name)' was ended, because another call to it ('\(method)') was stuck past its deadline "
                + "or its cancellation.")
        phase = .retiring(until: now + Policy.retirementGrace, reason)
        return .retire(reason, isStuck: true)
    }

    mutating func connectionBecameUnused(now: Instant) -> Action {
        isConnectionInUse = false
        return endIfRetiredAndUnused(now: now)
    }

    mutating func connectionFailed(_ error: BulkheadError) -> Action {
        switch phase {
        case .starting, .serving, .retiring, .hungUp, .exited:
            let message = "The connection to the helper '\(name)' failed. \(error.message)"
            return end(BulkheadError(code: error.code, message: message, cause: error.cause))
        case .stopping, .abandoned, .ended:
            return .nothing
        }
    }

    mutating func connectionHungUp(_ error: BulkheadError, now: Instant) -> Action {
        switch phase {
        case .starting, .serving, .retiring:
            phase = .hungUp(until: now + Self.exitGrace, error)
            return .nothing
        case .exited(let ending):
            return end(explain(ending))
        case .hungUp, .stopping, .abandoned, .ended:
            return .nothing
        }
    }

    mutating func processExited(_ ending: ProcessEnding) -> Action {
        switch phase {
        case .starting, .serving, .retiring:
            phase = .exited(ending)
            return .drain
        case .hungUp(_, let error):
            let isKill =
                ending.status == .signalled(SIGKILL) && ending.usage?.excess == nil || ending.status == .unknown
            return wasKilledForHangingUp && isKill ? connectionFailed(error) : end(explain(ending))
        case .stopping, .exited, .abandoned, .ended:
            phase = .ended
            return .nothing
        }
    }

    /// `connectionLastUse` returns nil if the connection has been idle for the time that it is given.
    mutating func timePassed(now: Instant, connectionLastUse: (Duration) -> Instant?) -> Action {
        guard alarm <= now else { return .nothing }
        switch phase {
        case .starting,
            .retiring where startDeadline <= now:
            guard startDeadline.endsGrace(at: now) else { return .nothing }
            return end(BulkheadError(code: .launchFailed, message: "The helper '\(name)' took too long to start."))
        case .serving:
            guard let used = connectionLastUse(policy.idleTimeout) else { return stop(reason("was idle"), now: now) }
            lastUse = used
            return .nothing
        case .retiring(var until, let reason):
            guard until.endsGrace(at: now) else {
                phase = .retiring(until: until, reason)
                return .nothing
            }
            return end(reason)
        case .hungUp(_, let error):
            // It may have ended already, and on a busy machine the news can take long. That still explains the hang-up.
            guard !exchange(&wasKilledForHangingUp, with: true) else { return connectionFailed(error) }
            phase = .hungUp(until: now + Self.reportTime, error)
            return .kill
        case .stopping(var until):
            let isOver = until.endsGrace(at: now)
            phase = isOver ? .ended : .stopping(until: until)
            return isOver ? .kill : .nothing
        case .exited, .abandoned, .ended:
            return .nothing
        }
    }

    // MARK: Endings

    private func reason(_ why: String) -> BulkheadError {
        BulkheadError(code: .sessionClosed, message: "The helper '\(name)' \(why).")
    }

    private mutating func end(_ reason: BulkheadError) -> Action {
        phase = .ended
        return .closeAndKill(reason)
    }

    private mutating func endIfRetiredAndUnused(now: Instant) -> Action {
        guard case .retiring(_, let reason) = phase, claims == 0, !isConnectionInUse else {
            return .nothing
        }
        return isBeingReplaced ? stop(reason, now: now) : end(reason)
    }

    /// Whether it is retiring with no call stuck.
    private var isBeingReplaced: Bool { if case .retiring(let until, _) = phase { until == .never } else { false } }

    private func explain(_ ending: ProcessEnding) -> BulkheadError {
        ending.error(helper: name, limits: policy.resources, wasStarting: !hasBeenReady)
    }
}
