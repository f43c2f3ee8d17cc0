internal import BulkheadSystem

/// The rules for a service that is stopping.
///
/// It holds new calls back, and lets those that are running finish, with their nested calls. Its goodbye then names a last
/// accepted call from before the first that was held, so that the peer sends those to the next helper. Any later call that
/// did run has had its answer by then.
extension ConnectionState {
    /// How many of the peer's calls are being served.
    var callsAtWork: Int { sessions.values.reduce(0) { $0 + $1.running.count - $1.held.count } }

    mutating func releaseHeldCalls(now: Instant) {
        isHoldingCalls = false
        for session in sessions.values { deliverHeldCalls(of: session, now: now) }
    }

    mutating func deliverHeldCalls(of session: Session, now: Instant) {
        let held = exchange(&session.held, with: [])
        for call in held { deliver(call, now: now) }
        release(held)
    }

    /// Ends every stream, and fails each call that is still being sent one. With `andCalls`, it fails all that are running.
    /// From now on, calls on objects are held like any others.
    mutating func cutShort(andCalls: Bool, because text: String, now: Instant) {
        let failure = FailureHeader(.stopped, text: text)
        isObjectGraceOver = true
        for stream in outgoingStreams.values { cut(stream, with: failure, now: now) }
        for session in sessions.values {
            for call in session.running.values where !session.held.contains(where: { $0 === call }) {
                let hasStream = incomingStreams.keys.contains {
                    $0.session == session.id && $0.call == call.id && !$0.isOfReply
                }
                guard andCalls || hasStream else { continue }
                cancel(call, now: now)
                answer(call, failure: failure, body: .empty, now: now)
            }
        }
        for stream in streamsAtWork where stream.overdue == .never {
            end(stream, .error(BulkheadError(failure)))
            abandon(stream, now: now)
        }
    }

    /// The peer's streams, apart from those of calls that are held.
    var streamsAtWork: [IncomingStream] {
        incomingStreams.values.filter { stream in
            stream.id.isOfReply || sessions[stream.id.session]?.held.contains { $0.id == stream.id.call } != true
        }
    }

    /// Comes before the goodbye. Returns the last call that it should name.
    mutating func dropHeldCalls(of session: Session) -> CallID {
        let held = exchange(&session.held, with: [])
        for call in held { session.running.removeValue(forKey: call.id) }
        if !held.isEmpty { release(held) }
        // One that is still running would be sent again, and so would run twice.
        let lastAtWork = session.running.keys.max() ?? 0
        return held.first.map { max($0.id - 1, lastAtWork) } ?? session.lastAccepted
    }
}

extension Connection {
    /// What a service has in hand for one host.
    package struct Workload: Sendable {
        package var calls: Int = 0
        package var streams: Int = 0
        /// The service's objects that the host holds, until their grace is over.
        package var objects: Int = 0
        /// How many calls it has taken in all.
        package var served: Int = 0
        package var hasUnsentAnswers: Bool = false
        /// Whether the host has read none of those for a second, as when it has been suspended.
        package var isStalled: Bool = false

        package init() {}

        package static func + (one: Workload, other: Workload) -> Workload {
            var sum = one
            sum.calls += other.calls
            sum.streams += other.streams
            sum.objects += other.objects
            sum.served += other.served
            sum.hasUnsentAnswers = one.hasUnsentAnswers || other.hasUnsentAnswers
            return sum
        }
    }

    package var workload: Workload {
        guarded.withLock { guarded in
            var workload = Workload()
            workload.served = guarded.state.callsDelivered
            guard !guarded.state.isClosed else { return workload }
            workload.calls = guarded.state.callsAtWork
            workload.streams =
                guarded.state.outgoingStreams.count + guarded.state.streamsAtWork.count { $0.overdue == .never }
            workload.objects = guarded.state.isObjectGraceOver ? 0 : guarded.state.objects.exported
            workload.hasUnsentAnswers = guarded.state.output.unsentBytes > 0
            workload.isStalled = workload.hasUnsentAnswers && guarded.state.output.blockedSince + .seconds(1) <= .now
            return workload
        }
    }

    /// While this holds, the peer's new calls wait unserved, unless they are nested in a callback.
    package func setHoldingCalls(_ isOn: Bool) {
        update { if isOn { $0.isHoldingCalls = true } else { $0.releaseHeldCalls(now: .now) } }
    }

    package func cutShort(andCalls: Bool, because text: String) {
        update { if !$0.isClosed { $0.cutShort(andCalls: andCalls, because: text, now: .now) } }
    }
}
