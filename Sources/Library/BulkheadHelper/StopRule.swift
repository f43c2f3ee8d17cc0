internal import BulkheadSystem

/// Decides how a shared service stops. It reads no clock and does nothing itself.
///
/// The next helper can't start until this one has gone, so new calls are held back for it. They are not held for long: if
/// the running calls take longer, this helper serves the new ones too, and tries again later. Long calls that
/// overlap would never let it stop, so its last hold lasts until they have finished.
///
/// No call is held for the sake of a host that has stopped reading. That host has until the last hold to go on.
struct StopRule {
    enum Step {
        case wait
        case holdCalls
        case releaseCalls
        case endStreams
        /// Whatever is still running has failed to finish in time.
        case endCalls
        case close
    }

    /// The longest that a call is held, before the last hold.
    static let holdTime: Duration = .seconds(2)

    private var lastHold: Instant
    private var limit: Instant
    private let streamsEnd: Instant
    private var hasEndedStreams: Bool = false
    private var holdEnd: Instant?
    private var nextHold: Instant

    /// Every call has at least `callTime` to finish.
    init(now: Instant, streamGrace: Duration, callTime: Duration) {
        lastHold = now + max(callTime, streamGrace)
        limit = lastHold + callTime
        streamsEnd = now + streamGrace
        nextHold = now
    }

    var isHolding: Bool { holdEnd != nil }

    /// Makes the present hold the last.
    mutating func hurry(now: Instant, to instant: Instant) {
        lastHold = min(lastHold, now)
        limit = min(limit, instant)
    }

    /// Call it until it returns `wait` or `close`. It closes only while calls are held, so that none starts meanwhile.
    /// The counts leave out stalled hosts. Objects count as streams, and have the same grace.
    mutating func next(calls: Int, streams: Int, hasUnsentAnswers: Bool, hasStalledHost: Bool, now: Instant) -> Step {
        let isLate = limit <= now
        if streams > 0, streamsEnd <= now, !hasEndedStreams || calls == 0 && isHolding {
            hasEndedStreams = true
            return .endStreams
        }
        if hasStalledHost, now < lastHold { return holdEnd.take() == nil ? .wait : .releaseCalls }
        guard let end = holdEnd else {
            // Steady quick calls may never leave a gap, so it also tries now and then.
            guard
                lastHold <= now || nextHold <= now
                    || calls == 0 && (streams == 0 || streamsEnd <= now) && !hasUnsentAnswers
            else { return .wait }
            holdEnd = now + Self.holdTime
            return .holdCalls
        }
        if isLate { return calls > 0 || streams > 0 ? .endCalls : .close }
        if calls == 0, streams == 0, !hasUnsentAnswers { return .close }
        guard end <= now, now < lastHold else { return .wait }
        holdEnd = nil
        nextHold = now + Self.holdTime * 2
        return .releaseCalls
    }
}
