internal import BulkheadLinux
internal import BulkheadManifest
internal import BulkheadWire

/// The rules of a connection, with a method for each event. It reads no clock, does no I/O and calls nobody: frames to
/// send gather in `frames`, and all else is returned.
struct ConnectionState {
    /// All that is left to do when a session has ended.
    struct Ending {
        let session: SessionID
        let reason: BulkheadError
        let completions: [Completion]
        let cancellations: [Cancellation]
        let streams: (inlets: [Inlet], outlets: [Outlet])
    }

    enum ReceiveAction {
        case nothing
        /// The handshake is done. The completions are of calls that are too large for the peer.
        case ready([Completion])
        case offerSession(SessionID)
        case serve(Cancellation)
        case complete(Completion)
        case cancel(Cancellation)
        case adoptMailboxes
        case deliverItem(Inlet)
        indirect case grant(Outlet, Credit)
        indirect case endStream(Inlet, CallOutcome)
        indirect case endSession(Ending)
        indirect case endConnection(BulkheadError)
    }

    private struct OpenSession {
        var outgoing: OutgoingCalls
        var incoming: IncomingCalls = IncomingCalls()
        var lastAcceptedByPeer: CallID?
        /// While this is set, its calls wait unsent.
        var isHeld: Bool = false
    }

    private enum Phase {
        case awaitingHello
        case open
        /// Nothing more will arrive, and the owner is finding out why. Calls wait unsent.
        case interrupted
        indirect case closed(BulkheadError)
    }

    /// What this side receives.
    let limits: Limits
    /// What both sides allow. A peer can't make this side hold more by granting more.
    private(set) var sendLimits: Limits
    var frames: FrameQueue = FrameQueue()
    var streams: OpenStreams = OpenStreams()
    /// When `expire` must next be called. It is often early, since a call that ends doesn't move it.
    private(set) var alarm: Instant = .never

    /// The owner empties this after each event.
    var justEnded: [(session: SessionID, reason: BulkheadError)] = []

    private var takesMailboxes: Bool
    private(set) var peerTakesMailboxes: Bool = false
    private var phase: Phase = .awaitingHello
    private var sessions: NumberedTable<SessionID, OpenSession> = NumberedTable()
    /// Ended sessions whose handlers still run. They count as open, or reopening would get round the windows.
    private var draining: [SessionID: IncomingCalls] = [:]
    /// The peer's calls that are running, in all sessions.
    private var incomingLoad: Load = Load()
    /// At least this many frames have left.
    private var framesKnownSent: Int = 0
    private var framesReceived: UInt = 0
    private var nextOwnSession: SessionID
    private var lastPeerSession: SessionID = 0
    /// Whether the peer has said goodbye to the connection, and so to every session that it knew of.
    private var peerHasLeft: Bool = false
    /// While this is false, new calls are dropped. The goodbye that follows tells the peer to send them elsewhere.
    var isAcceptingCalls: Bool = true

    init(side: Connection.Side, limits: Limits, takesMailboxes: Bool = false) {
        self.takesMailboxes = takesMailboxes
        self.limits = limits
        sendLimits = limits
        nextOwnSession = side == .host ? 1 : 2
        frames.send(.hello(limits, takesMailboxes: takesMailboxes))
    }

    /// A stream counts as a call.
    var hasUnansweredCalls: Bool { awaitsPeer || sessions.values.contains { !$0.incoming.isEmpty } }

    /// Whether the peer is still at work on one of this side's calls, or a stream is open.
    var awaitsPeer: Bool { !streams.isEmpty || sessions.values.contains { !$0.outgoing.isEmpty } }

    /// Of the handlers that are running, also in sessions that have ended.
    var runningHandlers: [Cancellation] {
        sessions.values.flatMap(\.incoming.cancellations) + draining.values.flatMap(\.cancellations)
            + streams.producers
    }

    var isClosed: Bool { if case .closed = phase { true } else { false } }

    private var window: Limits? {
        switch phase {
        case .open: sendLimits
        case .awaitingHello, .interrupted, .closed: nil
        }
    }

    private func isOwn(_ session: SessionID) -> Bool { session % 2 == nextOwnSession % 2 }

    // MARK: This side's events

    mutating func openSession() throws(BulkheadError) -> SessionID {
        if case .closed(let reason) = phase { throw reason }
        guard nextOwnSession < .max - 2 else {
            throw BulkheadError(code: .sessionClosed, message: "This connection has used all of its session numbers.")
        }
        let id = nextOwnSession
        nextOwnSession += 2
        sessions.add(OpenSession(outgoing: OutgoingCalls(session: id)), forKey: id)
        frames.send(.open(id))
        return id
    }

    /// Returns nil if the session has ended.
    mutating func startCall(
        in session: SessionID, _ header: CallHeader, body: Bytes, waiter: Waiter
    ) throws(BulkheadError) -> StartedCall? {
        if let error = Self.sizeError(body, limits: sendLimits) { throw error }
        guard let index = sessions.index(of: session) else { return nil }
        let window = sessions[at: index].isHeld ? nil : window
        let call = try sessions[at: index].outgoing.start(
            header, body: body, waiter: waiter, window: window, frames: &frames)
        alarm = min(alarm, Instant(nanoseconds: header.deadline))
        return call
    }

    mutating func setHeld(_ isHeld: Bool, session: SessionID) {
        sessions[session]?.isHeld = isHeld
        sendWaiting(in: session)
    }

    mutating func cancelCall(_ started: CallID, in session: SessionID, now: Instant) -> Completion? {
        guard let id = sessions[session]?.outgoing.current(started),
            let waiter = sessions[session]?.outgoing.abandon(id, frames: &frames)
        else { return nil }
        // Without a deadline, its handler could run for ever unnoticed.
        limitCall(id, in: session, to: now + OutgoingCalls.cancelledCallTime)
        sendWaiting(in: session)
        return Completion(waiter: waiter, outcome: .cancelled)
    }

    mutating func answerCall(_ id: CallID, in session: SessionID, failure: FailureHeader?, body: Bytes) {
        guard streams.hasRoom(forOutgoing: body.streamCount) else {
            let failure = FailureHeader(.replyOverloaded, text: Self.tooManyStreams)
            return answerCall(id, in: session, failure: failure, body: .empty)
        }
        if let index = sessions.index(of: session) {
            let number = frames.send(failure.map { .failure(session, id, $0) } ?? .reply(session, id), body: body)
            incomingLoad -= sessions[at: index].incoming.finish(id, frameNumber: number)
        } else {
            incomingLoad -= draining[session]?.finish(id, frameNumber: nil) ?? Load()
            if draining[session]?.isEmpty == true { draining[session] = nil }
        }
    }

    /// Returns whether the stream is still open. If so, the caller must send one item before any other event.
    mutating func countItem(of stream: StreamID) -> Bool {
        guard streams.hasOutlet(stream) else { return false }
        frames.countDirectFrame()
        return true
    }

    mutating func endStream(_ id: StreamID, failure: FailureHeader?, body: Bytes, now: Instant) {
        guard streams.hasOutlet(id) else { return }
        frames.send(.end(id, failure), body: body)
        if let time = streams.removeOutlet(id) { limitCall(id.call, in: id.session, to: now + time) }
    }

    mutating func grant(_ credit: Credit, to stream: StreamID) {
        if streams.inlet(stream) != nil { frames.send(.credit(stream, credit)) }
    }

    mutating func stopStream(_ id: StreamID, now: Instant) {
        let overdue = now + OutgoingCalls.cancelledCallTime
        guard streams.stopInlet(id, overdue: overdue) else { return }
        frames.send(.stop(id))
        alarm = min(alarm, overdue)
    }

    mutating func expire(at now: Instant) -> OutgoingCalls.Expiry {
        var expiry = OutgoingCalls.Expiry()
        streams.expire(at: now, into: &expiry)
        for session in sessions.keys {
            sessions[session]?.outgoing.expire(at: now, into: &expiry, frames: &frames)
            sendWaiting(in: session)
        }
        // Each expiry looks at every call, so deadlines that fall close together are taken together.
        alarm = max(expiry.next, now + .milliseconds(1))
        return expiry
    }

    mutating func withdrawUnsentCalls(in session: SessionID, with error: BulkheadError) -> [Completion] {
        sessions[session]?.outgoing.failUnsent { _ in error } ?? []
    }

    mutating func closeSession(_ id: SessionID, reason: BulkheadError) -> Ending? {
        guard let session = sessions[id] else { return nil }
        frames.send(.goodbye(id, lastAccepted: session.incoming.lastAccepted, reason: reason.message))
        return end(id, reason: reason) { _, _ in true }
    }

    mutating func interrupt() {
        switch phase {
        case .awaitingHello, .open: phase = .interrupted
        case .interrupted, .closed: break
        }
    }

    /// The first half of closing. Returns false if that has already begun.
    mutating func sayGoodbye(_ reason: BulkheadError) -> Bool {
        if isClosed { return false }
        phase = .closed(reason)
        for (id, session) in sessions.sorted(by: { $0.key < $1.key }) {
            frames.send(.goodbye(id, lastAccepted: session.incoming.lastAccepted, reason: "", isClosing: true))
        }
        frames.send(.goodbye(0, lastAccepted: 0, reason: reason.message))
        return true
    }

    /// The second half, once the transport has stopped and it is known which calls never left.
    mutating func endAllSessions(_ reason: BulkheadError, framesSent: Int) -> [Ending] {
        alarm = .never
        return sessions.keys.sorted().compactMap { session in
            let lastAccepted = sessions[session]?.lastAcceptedByPeer ?? (peerHasLeft ? 0 : .max)
            return end(session, reason: reason) { id, frame in frame < framesSent && id <= lastAccepted }
        }
    }

    // MARK: The peer's events

    /// It attaches an `Inlet` to the frame's body for each stream that the frame opens.
    @inline(__always)
    mutating func received(_ frame: Frame, framesSent: () -> Int) throws(BulkheadError) -> ReceiveAction {
        guard frame.descriptorCount <= limits.descriptors else {
            throw .violation(
                "a message has \(frame.descriptorCount) descriptors, and the limit is \(limits.descriptors)")
        }
        framesReceived &+= 1
        if framesReceived.isMultiple(of: 4096), isOverdueToRead(frames.count - framesSent() - Self.mostStreamFrames) {
            throw .violation("it sends and does not read")
        }
        switch (phase, frame.envelope) {
        case (.interrupted, _), (.closed, _):
            return .nothing
        case (.awaitingHello, .hello(let granted, let takesMailboxes)):
            peerTakesMailboxes = takesMailboxes
            return .ready(helloArrived(granting: granted))
        case (.awaitingHello, _):
            throw .violation("its first frame was not a hello")
        case (.open, .hello):
            throw .violation("it sent a second hello")
        case (.open, .mailboxes):
            guard exchange(&takesMailboxes, with: false) else {
                throw .violation("it sent mailboxes, which were not wanted")
            }
            return .adoptMailboxes
        case (.open, .open(let session)):
            return try openArrived(session, unsentFrames: frames.count - framesSent())
        case (.open, .call(let session, let id, let header)):
            guard let index = try index(of: session), isAcceptingCalls else { return .nothing }
            let cancellation = try sessions[at: index].incoming.accept(
                id, load: Load(frame.body), isNested: header.parent != 0, window: limits, framesSent: framesSent)
            incomingLoad += Load(frame.body)
            guard incomingLoad.fitsConnection(limits), streams.hasRoom(forIncoming: frame.streamCount) else {
                let text = incomingLoad.fitsConnection(limits) ? Self.tooManyStreams : Self.tooManyWindows
                answerCall(id, in: session, failure: FailureHeader(.overloaded, text: text), body: .empty)
                return .nothing
            }
            streams.openInlets(of: frame, window: streamWindow)
            return .serve(cancellation)
        case (.open, .reply(let session, let id)) where !streams.hasRoom(forIncoming: frame.streamCount):
            let outcome = CallOutcome.failure(FailureHeader(.replyOverloaded, text: Self.tooManyStreams), .empty)
            let action = try finalFrameArrived(for: id, in: session, outcome, framesSent: framesSent)
            // They get no credit, so no item can come.
            let first = StreamID(session: session, call: id, isOfReply: true)
            for index in 0..<frame.streamCount where sessions.index(of: session) != nil {
                frames.send(.stop(first[index]))
            }
            return action
        case (.open, .reply(let session, let id)):
            let action = try finalFrameArrived(for: id, in: session, .reply(frame.body), framesSent: framesSent)
            if frame.streamCount > 0, sessions.index(of: session) != nil {
                streams.openInlets(of: frame, window: streamWindow)
            }
            return action
        case (.open, .failure(let session, let id, let failure)):
            streams.stopArguments(of: id, in: session)
            return try finalFrameArrived(for: id, in: session, .failure(failure, frame.body), framesSent: framesSent)
        case (.open, .item(let id)):
            if let inlet = streams.inlet(id) { return .deliverItem(inlet) }
            guard try index(of: id.session) == nil else {
                throw .violation("it sent an item of a stream that is not open")
            }
            return .nothing
        case (.open, .end(let id, let failure)):
            let outcome: CallOutcome = failure.map { .failure($0, frame.body) } ?? .reply(.empty)
            return streams.removeInlet(id).map { .endStream($0, outcome) } ?? .nothing
        case (.open, .credit(let id, let credit)):
            guard let outlet = streams.outlet(id) else { return .nothing }
            if streams.noteCredit(for: outlet) { sessions[id.session]?.outgoing.liftDeadline(of: id.call) }
            return .grant(outlet, credit)
        case (.open, .stop(let id)):
            if let outlet = streams.outlet(id) { streams.stopping.append(outlet) }
            return .nothing
        case (.open, .cancel(let session, let id)):
            guard let index = try index(of: session) else { return .nothing }
            return sessions[at: index].incoming.cancellation(of: id).map { .cancel($0) } ?? .nothing
        case (.open, .goodbye(let session, let lastAccepted, let text, let isClosing)):
            let reason = BulkheadError(
                code: .sessionClosed, message: "The other side ended the session: \(text.printable)")
            guard session != 0 else {
                peerHasLeft = true
                return .endConnection(reason)
            }
            guard let index = try index(of: session) else { return .nothing }
            guard !isClosing else {
                // Its calls end with the connection, when their callers can see that another is needed.
                sessions[at: index].lastAcceptedByPeer = lastAccepted
                return .nothing
            }
            return end(session, reason: reason) { id, _ in id <= lastAccepted }.map { .endSession($0) } ?? .nothing
        }
    }

    private mutating func helloArrived(granting granted: Limits) -> [Completion] {
        phase = .open
        sendLimits = limits.intersection(granted)
        // A hello says nothing of buffers.
        sendLimits.bufferBytes = limits.bufferBytes
        let sendLimits = sendLimits
        return sessions.keys.sorted().flatMap { session in
            defer { sendWaiting(in: session) }
            return sessions[session]!.outgoing.failUnsent { Self.sizeError($0, limits: sendLimits) }
        }
    }

    private mutating func openArrived(_ id: SessionID, unsentFrames: Int) throws(BulkheadError) -> ReceiveAction {
        guard !isOwn(id), id > lastPeerSession else { throw .violation("it may not open session \(id)") }
        guard !isOverdueToRead(unsentFrames - (streams.isEmpty ? 0 : Self.mostStreamFrames)) else {
            throw .violation("it opens sessions and does not read")
        }
        lastPeerSession = id
        guard (sessions.keys + draining.keys).count(where: { !isOwn($0) }) < limits.sessions else {
            frames.send(.goodbye(id, lastAccepted: 0, reason: "It takes at most \(limits.sessions) sessions at once."))
            return .nothing
        }
        sessions.add(OpenSession(outgoing: OutgoingCalls(session: id)), forKey: id)
        return .offerSession(id)
    }

    private mutating func finalFrameArrived(
        for id: CallID, in session: SessionID, _ outcome: CallOutcome, framesSent: () -> Int
    ) throws(BulkheadError) -> ReceiveAction {
        guard let index = try index(of: session) else { return .nothing }
        var known = framesKnownSent
        let waiter = try sessions[at: index].outgoing.finalFrameArrived(for: id) { number in
            if number >= known { known = framesSent() }
            return number < known
        }
        framesKnownSent = known
        sessions[at: index].outgoing.sendWaiting(window: sendLimits, frames: &frames)
        return waiter.map { .complete(Completion(waiter: $0, outcome: outcome)) } ?? .nothing
    }

    // MARK: Shared steps

    /// Nil for a session that has ended, since frames can cross its goodbye.
    private func index(of session: SessionID) throws(BulkheadError) -> Int? {
        if let index = sessions.index(of: session) { return index }
        guard session != 0, isOwn(session) ? session < nextOwnSession : session <= lastPeerSession else {
            throw .violation("it used session \(session), which was never opened")
        }
        return nil
    }

    /// Each call in a full window, with its cancel and the answers going the other way, is all that can be waiting.
    private func isOverdueToRead(_ unsentFrames: Int) -> Bool {
        unsentFrames / (3 * limits.windowCalls + 2) > sessions.count + limits.sessions
    }

    private static let tooManyWindows: String =
        "The calls in this connection's sessions would fill more than \(Limits.windowsOfCalls) call windows."
    private static let tooManyStreams: String = "More than \(Limits.mostOpenStreams) streams would be open at once."
    /// More than streams can have queued, since they pause while a mebibyte is unsent.
    private static let mostStreamFrames: Int = 1 << 17

    private var streamWindow: Credit { Credit(items: limits.streamItems, bytes: limits.streamBytes) }

    private mutating func limitCall(_ id: CallID, in session: SessionID, to limit: Instant) {
        if sessions[session]?.outgoing.limit(id, to: limit) == true { alarm = min(alarm, limit) }
    }

    private mutating func sendWaiting(in session: SessionID) {
        guard let window, let index = sessions.index(of: session), !sessions[at: index].isHeld else { return }
        sessions[at: index].outgoing.sendWaiting(window: window, frames: &frames)
    }

    private mutating func end(
        _ id: SessionID, reason: BulkheadError, mayHaveRun: (CallID, _ frameNumber: Int) -> Bool
    ) -> Ending? {
        guard var session = sessions.removeValue(forKey: id) else { return nil }
        if !session.incoming.isEmpty { draining[id] = session.incoming }
        justEnded.append((id, reason))
        return Ending(
            session: id, reason: reason, completions: session.outgoing.failAll(with: reason, mayHaveRun: mayHaveRun),
            cancellations: session.incoming.cancellations, streams: streams.removeAll(in: id))
    }

    private static func sizeError(_ body: Bytes, limits: Limits) -> BulkheadError? {
        if body.descriptorCount > limits.descriptors {
            return BulkheadError(encoding: "the call", cause: WireError.tooManyDescriptors(limit: limits.descriptors))
        }
        guard body.count > limits.messageBytes else { return nil }
        return BulkheadError(encoding: "the call", cause: WireError.tooLarge(body.count, limit: limits.messageBytes))
    }
}
