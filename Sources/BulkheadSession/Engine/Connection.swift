package import BulkheadLinux
package import BulkheadManifest
internal import BulkheadWire
internal import Synchronization

/// The sessions that share one transport. It puts events to `ConnectionState` under a lock, and acts on the answers
/// once that is released.
package final class Connection: Sendable {
    package enum Side: Sendable {
        case host
        case helper
    }

    /// What the owner is told, on the event loop. It must never wait.
    package enum Event: Sendable {
        /// The peer has said hello.
        case ready
        case sessionOpened(Session)
        /// A call is still unanswered well past its deadline.
        case overdue(method: String)
        /// The peer has gone. Calls stay pending, so that the owner can find out why before it calls `close`.
        case hungUp(BulkheadError)
        /// The connection can't go on, and the owner must call `close`.
        case failed(BulkheadError)
    }

    /// What a service needs to know to decide whether to exit.
    package struct Activity {
        package let isClosed: Bool
        /// Whether a call is unanswered, or an answer unsent.
        package let isBusy: Bool
        package let handlers: [Cancellation]
        package let lastAnswer: Instant?
    }

    private struct Guarded {
        var state: ConnectionState
        var sessions: NumberedTable<SessionID, Session> = NumberedTable()
        var lastAnswer: Instant?
        var owner: (@Sendable (Event) -> Void)?
    }

    private static let callsBeforeMailboxes: Int = 8

    package let loop: EventLoop
    /// What this side receives.
    package let limits: Limits
    let transport: SocketTransport
    private let timer: Timers.ID
    private let guarded: Lock<Guarded>
    private let callsAlone: Atomic<Int> = Atomic(0)
    private let excessBytes: Atomic<Int> = Atomic(0)
    private let greeted: Atomic<Bool> = Atomic(false)

    package init(_ side: Side, transport: SocketTransport, limits: Limits, loop: EventLoop) {
        self.loop = loop
        self.limits = limits
        self.transport = transport
        timer = loop.timers.makeID()
        guarded = Lock(
            Guarded(
                state: ConnectionState(
                    side: side, limits: limits, takesMailboxes: side == .helper && SpinPolicy.isAvailable)))
    }

    /// The connection keeps itself and `owner` until it is closed.
    package func start(owner: @escaping @Sendable (Event) -> Void) throws {
        guarded.withLock { $0.owner = owner }
        do {
            try transport.start(delivering: self)
        } catch {
            guarded.withLock { $0.owner = nil }
            throw error
        }
        update { _ in }
    }

    package var sendLimits: Limits { guarded.withLock { $0.state.sendLimits } }
    package var hasUnansweredCalls: Bool { guarded.withLock { $0.state.hasUnansweredCalls } }
    package var awaitsPeer: Bool { guarded.withLock { $0.state.awaitsPeer } }
    var isGreeted: Bool { greeted.load(ordering: .sequentiallyConsistent) }

    package func openSession() throws(BulkheadError) -> Session {
        try updateGuarded { guarded throws(BulkheadError) in
            let id = try guarded.state.openSession()
            let session = Session(id: id, connection: self)
            guarded.sessions.add(session, forKey: id)
            return session
        }
    }

    /// Ends every session and fails every call with `reason`.
    package func close(_ reason: BulkheadError) {
        if update({ $0.sayGoodbye(reason) }) { finishClosing(reason) }
    }

    /// Closes the connection, unless that would cut short a call or its answer.
    package func closeIfIdle(_ reason: BulkheadError) {
        if update({ isIdle($0) && $0.sayGoodbye(reason) }) { finishClosing(reason) }
    }

    package func stopAcceptingCalls() { update { $0.isAcceptingCalls = false } }

    package var activity: Activity {
        guarded.withLock {
            Activity(
                isClosed: $0.state.isClosed, isBusy: !$0.state.isClosed && !isIdle($0.state),
                handlers: $0.state.runningHandlers, lastAnswer: $0.lastAnswer)
        }
    }

    /// Whether the peer is so far behind with its reading that no more of its calls should start.
    package var isBacklogged: Bool { transport.unsentWindows > 0 }

    /// For the tasks that handle the peer's calls. They wait while it is behind, so that their results don't pile up.
    package var handlerExecutor: PausableExecutor { transport.handlerExecutor }

    /// Returns once the peer has caught up, or the connection has ended.
    package func waitForPeer() async {
        while isBacklogged { await withUnsafeContinuation { waiter in transport.whenCaughtUp { waiter.resume() } } }
    }

    /// Returns false, and takes nothing, if the running calls' arguments would then be over the message limit in what
    /// they take beyond the ordinary. A negative number gives it back.
    func takeExcess(_ bytes: Int) -> Bool {
        let (old, new) = excessBytes.add(bytes, ordering: .relaxed)
        if bytes < 0 || old == 0 || new <= limits.messageBytes { return true }
        excessBytes.subtract(bytes, ordering: .relaxed)
        return false
    }

    func answer(_ call: CallID, in session: SessionID, failure: FailureHeader?, body: Bytes) {
        guard body.count == 0 || transport.unsentWindows < Limits.windowsOfAnswers || !transport.isPeerStalled else {
            let text =
                "More than \(Limits.windowsOfAnswers) call windows of answers are waiting for the caller to read."
            return answer(call, in: session, failure: FailureHeader(.replyOverloaded, text: text), body: .empty)
        }
        updateGuarded { guarded in
            guarded.state.answerCall(call, in: session, failure: failure, body: body)
            guarded.lastAnswer = .now
        }
    }

    /// Mailboxes pay only for a host that makes one quick call after another, so they aren't made for the first few.
    func noteCallAlone() {
        guard callsAlone.load(ordering: .relaxed) < Self.callsBeforeMailboxes, isGreeted,
            callsAlone.add(1, ordering: .relaxed).newValue == Self.callsBeforeMailboxes, SpinPolicy.isAvailable,
            guarded.withLock({ $0.state.peerTakesMailboxes }), !transport.offerMailboxes()
        else { return }
        callsAlone.store(0, ordering: .relaxed)
    }

    /// Returns false if the producer should wait for the transport to drain.
    func sendItem(_ body: Bytes, of stream: StreamID) -> Bool {
        guarded.withLock { !$0.state.countItem(of: stream) || transport.sendSoon(Frame(.item(stream), body: body)) }
    }

    func endStream(_ stream: StreamID, failure: FailureHeader?, body: Bytes) {
        updateGuarded { guarded in
            let now = Instant.now
            guarded.state.endStream(stream, failure: failure, body: body, now: now)
            guarded.lastAnswer = now
        }
    }

    private func isIdle(_ state: ConnectionState) -> Bool {
        !state.hasUnansweredCalls && transport.framesSent == state.frames.count
    }

    private func finishClosing(_ reason: BulkheadError) {
        transport.close()
        loop.timers.cancel(timer)
        let framesSent = transport.framesSent
        for ending in update({ $0.endAllSessions(reason, framesSent: framesSent) }) { finish(ending) }
        _ = guarded.withLock { $0.owner.take() }
    }

    // MARK: Driving the state

    @inline(__always)
    func update<Value, Failure>(flushing: Bool = true, _ event: (inout ConnectionState) throws(Failure) -> Value)
        throws(Failure) -> Value
    {
        try updateGuarded(flushing: flushing) { guarded throws(Failure) in try event(&guarded.state) }
    }

    @inline(__always)
    private func updateGuarded<Value, Failure>(
        flushing: Bool = true, _ event: (inout Guarded) throws(Failure) -> Value
    ) throws(Failure) -> Value {
        var hasFrames = false
        var stopping: [Outlet] = []
        defer {
            if hasFrames, flushing { transport.flush() }
            for outlet in stopping { outlet.stop(on: self) }
        }
        return try guarded.withLock { guarded throws(Failure) in
            let alarm = guarded.state.alarm
            defer {
                hasFrames = !guarded.state.frames.pending.isEmpty
                if hasFrames { handOver(&guarded.state) }
                if !guarded.state.streams.stopping.isEmpty { swap(&stopping, &guarded.state.streams.stopping) }
                while let end = guarded.state.justEnded.popLast() { guarded.sessions[end.session]?.noteEnd(end.reason) }
                if guarded.state.alarm != alarm, !guarded.state.isClosed { setTimer(at: guarded.state.alarm) }
            }
            return try event(&guarded)
        }
    }

    /// It is called under the lock, so that frames leave in the order in which they were decided.
    private func handOver(_ state: inout ConnectionState) {
        for index in state.frames.pending.indices { state.streams.willSend(state.frames.pending[index]) }
        transport.enqueue(state.frames.pending)
        state.frames.pending.removeAll(keepingCapacity: true)
    }

    /// The timer keeps the connection until it closes. A weak reference would slow every retain and release of it.
    private func setTimer(at alarm: Instant) { loop.timers.set(timer, at: alarm) { self.expire() } }

    func finish(_ ending: ConnectionState.Ending) {
        let session = guarded.withLock { $0.sessions.removeValue(forKey: ending.session) }
        for cancellation in ending.cancellations { cancellation.cancel() }
        for outlet in ending.streams.outlets { outlet.stop(on: self) }
        for inlet in ending.streams.inlets { inlet.end(.error(ending.reason.marked(mayHaveRun: true))) }
        for completion in ending.completions { completion.deliver() }
        session?.ended(ending.reason)
    }

    private func tellOwner(_ event: Event) { guarded.withLock { $0.owner }?(event) }

    private func expire() {
        let expiry = update { $0.expire(at: .now) }
        for completion in expiry.completions { completion.deliver() }
        if let method = expiry.overdueMethod { tellOwner(.overdue(method: method)) }
    }

    // MARK: Receiving

    func received(_ frame: Frame) {
        let action: ConnectionState.ReceiveAction
        let session: Session?
        if case .hello = frame.envelope {
            // Before the hello lets any call go to a peer that its session would refuse.
            greeted.store(true, ordering: .sequentiallyConsistent)
            for session in guarded.withLock({ $0.sessions.values }) { session.holdUntilPeerIsChecked() }
        }
        do {
            (action, session) = try updateGuarded { guarded throws(BulkheadError) in
                let action = try guarded.state.received(frame) { transport.framesSent }
                if case .offerSession(let id) = action {
                    guarded.sessions.add(Session(id: id, connection: self), forKey: id)
                    return (action, guarded.sessions[id])
                }
                guard case .serve = action, case .call(let id, _, _) = frame.envelope else { return (action, nil) }
                return (action, guarded.sessions[id])
            }
        } catch {
            return transportEnded(.failed(error))
        }
        if frame.streamCount > 0, let attachments = frame.body.attachments {
            attachments.streams = attachments.streams.map { ArrivedStream($0 as! Inlet, connection: self) }
        }
        switch action {
        case .nothing:
            break
        case .ready(let completions):
            for completion in completions { completion.deliver() }
            tellOwner(.ready)
        case .offerSession:
            if let session { tellOwner(.sessionOpened(session)) }
        case .serve(let cancellation):
            // The state and the table of sessions change under one lock, and the table lets go last.
            guard let session, case .call(_, let id, let header) = frame.envelope else {
                preconditionFailure("a call has a session")
            }
            session.received(
                IncomingCall(id, in: session, header: header, body: frame.body, cancellation: cancellation))
        case .adoptMailboxes:
            // If they can't be had, the socket carries everything.
            let mailboxes = frame.body.attachments?.descriptors.first.flatMap { Mailboxes(mapping: $0, isMaker: false) }
            if let mailboxes { transport.adopt(mailboxes) }
        case .deliverItem(let inlet):
            do { try inlet.receive(frame.body) } catch { transportEnded(.failed(error)) }
        case .grant(let outlet, let credit):
            outlet.grant(credit, on: self)
        case .endStream(let inlet, let outcome):
            inlet.end(outcome)
        case .complete(let completion):
            completion.deliver()
        case .cancel(let cancellation):
            cancellation.cancel()
        case .endSession(let ending):
            finish(ending)
        case .endConnection(let reason):
            transportEnded(.failed(reason))
        }
    }

    func transportEnded(_ ending: TransportEnding) {
        update { $0.interrupt() }
        switch ending {
        case .failed(let error):
            tellOwner(.failed(error))
        case .hungUp(let cutOff?):
            tellOwner(.hungUp(.violation(cutOff.description)))
        case .hungUp(nil):
            tellOwner(.hungUp(BulkheadError(code: .sessionClosed, message: "The other side closed the connection.")))
        }
    }
}
