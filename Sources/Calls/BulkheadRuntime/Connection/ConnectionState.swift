internal import BulkheadManifest
internal import BulkheadSystem

/// The rules of a connection, with a method for each event. It reads no clock, does no I/O and calls nobody: frames to
/// send gather in `outbox`, and all else that is to be done in `effects`.
///
/// The records of its sessions, calls and streams are part of it, so the connection's lock guards those too.
struct ConnectionState: ~Copyable {
    /// Something to do once the lock is released.
    enum Effect {
        case serve(IncomingCall, any SessionHandler)
        case complete(OutgoingCall, CallOutcome)
        case cancel(IncomingCall)
        case tell(Connection.Event)
        /// For objects whose `deinit` may take its time.
        case releaseOnLoop(Released)
        case releaseLeases(IncomingStream)
        case run(@Sendable () -> Void)
    }

    enum Phase {
        case awaitingHello
        case open
        /// Nothing more will arrive, and the owner is finding out why. Calls wait unsent.
        case interrupted
        /// The goodbye is queued. Sessions end when the writer has finished, and so knows which calls never left.
        case closing
        case closed
    }

    /// What this side receives.
    let limits: Limits
    /// What both sides allow. A peer can't make this side hold more by granting more.
    var sendLimits: Limits
    var phase: Phase = .awaitingHello
    var effects: [Effect] = []
    /// When `timePassed` must next be called. It is often early, since a call that ends doesn't move it.
    private(set) var alarm: Instant = .never

    var outbox: Outbox = Outbox()
    var output: OutputProgress = OutputProgress()
    var writing: WriteRule = WriteRule()
    var reading: ReadRule

    var sessions: NumberedTable<SessionID, Session> = NumberedTable()
    /// Ended sessions whose handlers still run. They count as open, or reopening would get round the windows.
    var draining: [SessionID: Session] = [:]
    var incomingStreams: [StreamID: IncomingStream] = [:]
    /// The one that the last item was for, which spares hashing.
    var latestStream: IncomingStream?
    /// How many of the peer's streams may run ahead of their readers, or have items left from doing so.
    var streamsWithWindows: Int = 0
    var outgoingStreams: [StreamID: OutgoingStream] = [:]
    var hasCongestedProducer: Bool = false
    var objects: ObjectCounts = ObjectCounts()
    var oneWay: OneWayBacklog = OneWayBacklog()
    /// The peer's calls that are running, in all sessions.
    var incomingLoad: Load = Load()
    /// This side's calls whose callers are waiting, in all sessions.
    var waitingCalls: Int = 0
    /// When a call or a stream last ended, if any has.
    var lastUse: Instant?

    var nextOwnSession: SessionID
    var lastPeerSession: SessionID = 0
    var framesReceived: UInt = 0
    /// Whether the peer has said goodbye to the connection, and so to every session that it knew of.
    var peerHasLeft: Bool = false
    /// While this is set, new calls wait unserved. A goodbye tells the peer to send them elsewhere.
    var isHoldingCalls: Bool = false
    /// Whether a service that is stopping has stopped waiting for its objects to be released.
    var isObjectGraceOver: Bool = false
    /// Whether a message is waiting in the socket because this process has no room for its descriptors.
    var lacksDescriptors: Bool = false
    var callsDelivered: Int = 0
    var takesMailboxes: Bool
    var peerTakesMailboxes: Bool = false
    private var closeReason: BulkheadError?
    private var nextExpiry: Instant = .never
    private var nextLoanCheck: Instant = .never
    private var unfinishedFrame: (number: Int, deadline: Instant)?

    init(side: Connection.Side, limits: Limits, mayPoll: Bool = false) {
        self.limits = limits
        sendLimits = limits
        takesMailboxes = side == .helper && mayPoll
        nextOwnSession = side == .host ? 1 : 2
        // A helper's own tasks run on the event loop, so a follow-up would not be queued behind them.
        reading = ReadRule(
            allowsFollowUps: side == .host && !CurrentProcess.isHelper, mayPoll: mayPoll,
            skippingPolls: SpinPolicy.firstCalls)
        send(.hello(limits, takesMailboxes: takesMailboxes, mostObjects: objects.ownLimit))
    }

    var isClosed: Bool { phase == .closing || phase == .closed }
    var hasStreams: Bool { !incomingStreams.isEmpty || !outgoingStreams.isEmpty }
    /// Whether the peer is still at work on one of this side's calls, or a stream is open.
    var awaitsPeer: Bool { hasStreams || waitingCalls > 0 || sessions.values.contains { !$0.sent.isEmpty } }
    /// Whether closing would cut short no call, stream, answer, activity or object.
    var isIdle: Bool {
        !awaitsPeer && output.unsentBytes == 0
            && sessions.values.allSatisfy { $0.running.isEmpty && $0.activities.isEmpty && !holdsObjects(in: $0) }
    }
    /// Whether a caller is waiting or a stream is being read. Calls that have been given up don't count.
    var isInUse: Bool { waitingCalls > 0 || incomingStreams.values.contains { $0.overdue == .never } }

    /// For each handler and producer that is running, when it was cancelled, or `.never`.
    var cancellationTimes: [Instant] {
        (sessions.values + draining.values).flatMap { $0.running.values }.map(\.cancelledAt)
            + outgoingStreams.values.map(\.cancelledAt)
    }

    var firstWaitingCall: Instant {
        sessions.values.flatMap { $0.running.values }.filter(\.isWaitingToBegin).map(\.acceptedAt).min() ?? .never
    }

    mutating func send(_ envelope: Envelope, body: Bytes = .empty) {
        send(body: body) { envelope.put(into: &$0, counts: FrameCounts(descriptors: body.descriptorCount)) }
    }

    /// Queues a frame whose fields `envelope` appends. Its end is then at `output.queuedBytes`.
    @inline(__always)
    mutating func send(body: Bytes, envelope: (inout ByteBuffer) -> Void) {
        output.queuedBytes &+= outbox.append(body: body, envelope: envelope)
        output.queuedDescriptors &+= body.descriptorCount
    }

    /// Whether the peer may have read the frame that ends at this position.
    func mayHaveLeft(_ end: Int) -> Bool { end <= (writing.writer == .thread ? output.takenBytes : output.sentBytes) }

    /// Lets go of something whose `deinit` may take locks.
    mutating func release(_ value: some Sendable) { effects.append(.run { extendLifetime(value) }) }

    // MARK: Time

    mutating func wake(at instant: Instant) { alarm = min(alarm, instant) }

    /// For the deadline of a call or a stream.
    mutating func expire(at instant: Instant) {
        nextExpiry = min(nextExpiry, instant)
        wake(at: instant)
    }

    /// Follows each change to `reading` that can begin a loan.
    mutating func limitLoan(now: Instant) {
        guard reading.needsLoanCheck, nextLoanCheck == .never else { return }
        nextLoanCheck = now.adding(nanoseconds: ReadRule.loanTime)
        wake(at: nextLoanCheck)
    }

    /// A peer has `time` to finish a frame, and as long again for each 10 MiB of it.
    mutating func limitFrame(_ frame: (number: Int, missingBytes: Int)?, to time: Duration, now: Instant) {
        guard frame?.number != unfinishedFrame?.number else { return }
        unfinishedFrame = frame.map { ($0.number, now + time * (1 + $0.missingBytes / (10 << 20))) }
        wake(at: unfinishedFrame?.deadline ?? .never)
    }

    mutating func timePassed(now: Instant) {
        alarm = .never
        guard !isClosed else { return }
        if nextLoanCheck <= now {
            nextLoanCheck = .never
            reading.checkLoan()
            limitLoan(now: now)
        }
        if nextExpiry <= now {
            nextExpiry = .never
            expireStreams(now: now)
            for session in sessions.values { expireCalls(in: session, now: now) }
            // Each expiry looks at every call, so deadlines that fall close together are taken together.
            nextExpiry = max(nextExpiry, now + .milliseconds(1))
        }
        if reading.isPaused { unfinishedFrame?.deadline = now + .seconds(1) }
        if unfinishedFrame?.deadline.endsGrace(at: now) == true {
            unfinishedFrame = nil
            interrupt(.failed(.violation("it took too long to send a frame")))
        }
        output.checkForStall(now: now, limits: limits)
        let retry = writing.writer == .waitingToRetry ? now + .milliseconds(5) : .never
        alarm = min(nextExpiry, nextLoanCheck, unfinishedFrame?.deadline ?? .never, output.nextStallCheck, retry)
    }

    // MARK: Sessions

    func isOwn(_ session: SessionID) -> Bool { session % 2 == nextOwnSession % 2 }

    mutating func openSession(on connection: Connection) throws(BulkheadError) -> Session {
        if let closeReason { throw closeReason }
        guard nextOwnSession < .max - 2 else {
            throw BulkheadError(code: .sessionClosed, message: "This connection has used all of its session numbers.")
        }
        let session = Session(id: nextOwnSession, connection: connection, sendLimits: sendLimits)
        nextOwnSession += 2
        sessions.add(session, forKey: session.id)
        send(.open(session.id))
        return session
    }

    /// Tells the peer why, fails this side's calls and cancels the peer's.
    mutating func close(_ session: Session, reason: BulkheadError, now: Instant) {
        if session.reason == nil {
            if !isClosed { send(.goodbye(session.id, lastAccepted: session.lastAccepted, reason: reason.message)) }
            end(session, reason: reason, lastRun: .max, now: now)
        }
        let early = exchange(&session.early, with: [])
        for call in early { answer(call, failure: .cancelledBeforeStart, body: .empty, now: now) }
        release(early)
    }

    /// The peer has run none of this side's calls after `lastRun`, nor any whose frame ends beyond `sent`.
    mutating func end(_ session: Session, reason: BulkheadError, lastRun: CallID, sent: Int = .max, now: Instant) {
        sessions.removeValue(forKey: session.id)
        session.reason = reason
        for call in session.held { incomingLoad -= call.load }
        _ = dropHeldCalls(of: session)
        if !session.running.isEmpty { draining[session.id] = session }
        for call in session.running.values { cancel(call, now: now) }
        endStreams(in: session.id, reason: reason, now: now)
        endObjects(in: session, reason: reason)
        for call in exchange(&session.sent, with: NumberedTable()).values.sorted(by: { $0.id < $1.id }) {
            let error = reason.marked(mayHaveRun: call.id <= lastRun && call.frameEnd <= sent)
            if isClosed { session.noteLoss(error, failing: call) }
            complete(call, .error(error))
        }
        for call in session.unsent.elements where isClosed {
            session.noteLoss(reason.marked(mayHaveRun: false), failing: call)
        }
        failUnsent(in: session) { _ in reason.marked(mayHaveRun: false) }
        if session.ownsConnection { effects.append(.run { session.connection.close(reason) }) }
        if session.holds == 0, let handler = session.handler.take() {
            effects.append(.run { handler.sessionEnded(reason) })
        }
        release(session)
    }

    // MARK: The end

    /// Nothing more will be read. The owner is told why.
    mutating func interrupt(_ event: Connection.Event) {
        guard phase == .awaitingHello || phase == .open else { return }
        phase = .interrupted
        effects.append(.tell(event))
    }

    /// The first half of closing.
    mutating func sayGoodbye(_ reason: BulkheadError) {
        guard !isClosed else { return }
        phase = .closing
        closeReason = reason
        for session in sessions.values.sorted(by: { $0.id < $1.id }) {
            let last = dropHeldCalls(of: session)
            send(.goodbye(session.id, lastAccepted: last, reason: "", isClosing: true))
        }
        send(.goodbye(0, lastAccepted: 0, reason: reason.message))
    }

    /// The second half, once nothing more will be written.
    mutating func endAllSessions(now: Instant) {
        guard phase == .closing, let closeReason else { return }
        phase = .closed
        for session in sessions.values.sorted(by: { $0.id < $1.id }) {
            let lastRun = session.lastAcceptedByPeer ?? (peerHasLeft ? 0 : .max)
            end(session, reason: closeReason, lastRun: lastRun, sent: output.sentBytes, now: now)
        }
    }
}
