package import BulkheadManifest
package import BulkheadSystem
internal import Synchronization

/// One socket to a peer, and the sessions that share it. It puts events to `ConnectionState` under its lock, and acts on
/// the answers once that is released.
///
/// Unchecked because `inbox` belongs to the thread that `ReadRule` has made the reader, and `sending` to the one that
/// `WriteRule` has made the writer.
///
/// Here and elsewhere in the runtime, the fields that every call touches are marked `@exclusivity(unchecked)`, since
/// each of Swift's run-time checks costs about 75 instructions. Each such field is guarded by the connection's lock, or
/// belongs to the connection's reader, its writer or one coder.
package final class Connection: @unchecked Sendable {
    package enum Side: Sendable {
        case host
        case helper
    }

    /// What the owner is told, often on the event loop. It must never wait.
    package enum Event: Sendable {
        /// The peer has said hello.
        case ready
        case sessionOpened(Session)
        /// A call is still unanswered well past its deadline or its cancellation.
        case overdue(method: String)
        /// No caller is waiting, no stream is being read and no object is held. It comes only when asked for.
        case unused
        /// The peer has gone. Calls stay pending, so that the owner can find out why before it calls `close`.
        case hungUp(BulkheadError)
        /// The connection can't go on, and the owner must call `close`.
        case failed(BulkheadError)
    }

    package struct Settings: Sendable {
        /// What this side receives.
        package var limits: Limits
        /// How long a peer has to finish a frame, so that it can't hold a place by sending slowly.
        package var frameTime: Duration?
        /// Whether this process is there only to serve this peer, and so can wait for it for ever.
        package var isOnlyPeer: Bool = false
        /// Whether the peer is whoever sends the first bytes, since someone else may have listened on its behalf. The
        /// socket must then be reporting its sender. Otherwise it is whoever connected or made the pair.
        package var trustsFirstSender: Bool = false
        /// For a helper, what its launcher has said of signatures.
        package var signers: String?

        package init(limits: Limits) { self.limits = limits }
    }

    /// What an owner needs to know to decide whether to end the connection.
    package struct Activity {
        package let isClosed: Bool
        /// Whether a call is unanswered, a stream open, an answer unsent or an object held.
        package let isBusy: Bool
        package let hasRunningHandlers: Bool
        /// When the first of those to be cancelled was, or `.never`.
        package let firstCancellation: Instant
        /// When the call came that has waited longest for its handler's actor, or `.never`.
        package let firstWaitingCall: Instant
        package let lastUse: Instant?

        /// Whether a handler has ignored its cancellation for too long, while a call is kept waiting.
        package static func isHeldUp(cancellation: Instant, waitingCall: Instant, now: Instant) -> Bool {
            cancellation + ConnectionState.cancellationGrace <= now && waitingCall + .seconds(1) <= now
        }
    }

    struct Guarded: ~Copyable {
        var state: ConnectionState
        var owner: (@Sendable (Event) -> Void)?
        var watch: Poller.Watch?
        /// What the poller, the timer and the handlers' queue were last told.
        var interest: (reading: Bool, writing: Bool) = (true, false)
        var armedFor: Instant = .never
        var backlog: HandlerQueue.Backlog = .none
        var reportsUnused: Bool = false
        var backlogObservers: [@Sendable () -> Void] = []
        var sender: Socket.Extras?
    }

    package let loop: EventLoop
    let side: Side
    package let settings: Settings
    let socket: Socket
    let handlers: HandlerQueue
    let nestedHandlers: HandlerQueue
    let guarded: Lock<Guarded>
    let mailboxes: MailboxSlot = MailboxSlot()
    let lastWriteBytes: Atomic<Int> = Atomic(0)
    @exclusivity(unchecked) var inbox: Inbox
    @exclusivity(unchecked) var sending: Outbox = Outbox()
    /// The reader's, for the effects of a batch of frames.
    @exclusivity(unchecked) var batchEffects: [ConnectionState.Effect] = []
    // The writer's.
    @exclusivity(unchecked) var socketBytes: Int = 0
    @exclusivity(unchecked) var writesBeforeMailboxes: Int?
    var mayOfferMailboxes: Bool = false
    var hasStoppedWriting: Bool = false
    private let timer: Alarm = Alarm()
    private let excessBytes: Lock<Int> = Lock(0)

    package init(_ side: Side, socket: consuming Socket, settings: Settings, loop: EventLoop) {
        self.loop = loop
        self.side = side
        self.settings = settings
        self.socket = socket
        handlers = HandlerQueue(loop: loop, isForNestedCalls: false)
        nestedHandlers = HandlerQueue(loop: loop, isForNestedCalls: true)
        inbox = Inbox(largestBody: settings.limits.messageBytes)
        // Mailboxes pay only for a host that makes one quick call after another.
        writesBeforeMailboxes = side == .host && CurrentProcess.mayPoll ? 10 : nil
        guarded = Lock(
            Guarded(state: ConnectionState(side: side, limits: settings.limits, mayPoll: CurrentProcess.mayPoll)))
    }

    deinit { socket.discard() }

    /// The connection keeps itself and `owner` until it is closed.
    package func start(owner: @escaping @Sendable (Event) -> Void) throws {
        try updateGuarded { guarded throws(SystemError) in
            guarded.watch = try loop.poller.watch(socket.descriptor) { [self] readiness in
                if readiness.isWritable { flush(retrying: true) }
                if readiness.isReadable { readOnLoop() }
            }
            guarded.owner = owner
        }
    }

    package var limits: Limits { settings.limits }
    package var sendLimits: Limits { guarded.withLock { $0.state.sendLimits } }
    package var awaitsPeer: Bool { guarded.withLock { $0.state.awaitsPeer } }

    /// Who is at the other end. It is known, if it can be, before the first frame is delivered.
    package var peer: Credentials? {
        settings.trustsFirstSender ? guarded.withLock { $0.sender?.sender } : socket.creator
    }

    package var peerProcess: PeerProcess? {
        settings.trustsFirstSender ? guarded.withLock { $0.sender?.senderProcess } : socket.creatorProcess
    }

    package var activity: Activity {
        guarded.withLock { guarded in
            let times = guarded.state.cancellationTimes
            return Activity(
                isClosed: guarded.state.isClosed, isBusy: !guarded.state.isClosed && !guarded.state.isIdle,
                hasRunningHandlers: !times.isEmpty, firstCancellation: times.min() ?? .never,
                firstWaitingCall: guarded.backlog == .none ? guarded.state.firstWaitingCall : .never,
                lastUse: guarded.state.lastUse)
        }
    }

    package func openSession() throws(BulkheadError) -> Session {
        try update { state throws(BulkheadError) in try state.openSession(on: self) }
    }

    /// Sends what it can without waiting, ends every session, and fails every call with `reason`.
    package func close(_ reason: BulkheadError) { update { $0.sayGoodbye(reason) } }

    /// Lets what the peer has sent be read, and then reports a hang-up even if another process holds the peer's end.
    package func hangUp() { socket.shutDown() }

    /// Sends what it can without waiting, and then lets the peer see the connection's end. No call or session ends.
    package func stopSending() {
        flush(retrying: true)
        socket.stopSending()
    }

    /// Has the owner told, once, when nobody is using the connection. That may be at once.
    package func reportWhenUnused() { updateGuarded { $0.reportsUnused = true } }

    /// If nothing has used the connection for `time`, retires its sessions and returns nil. Otherwise it returns when it
    /// was last in use. It calls nobody, so another lock may be held.
    package func retireIfIdle(for time: Duration, now: Instant) -> Instant? {
        guarded.withLock { guarded in
            guard guarded.state.isIdle else { return now }
            if let lastUse = guarded.state.lastUse, now < lastUse + time { return lastUse }
            for session in guarded.state.sessions.values { session.isRetired = true }
            return nil
        }
    }

    /// If the peer is a window behind with its reading, keeps `body` until it has caught up and returns true.
    package func deferUntilCaughtUp(_ body: @escaping @Sendable () -> Void) -> Bool {
        guarded.withLock { guarded in
            if guarded.backlog != .none { guarded.backlogObservers.append(body) }
            return guarded.backlog != .none
        }
    }

    /// Changes one call's share of what the running calls' arguments take beyond the ordinary. If they would then be over
    /// the message limit, it returns false and the call loses its whole share, so that one of several rivals always gets on.
    func changeExcess(from held: Int, to wanted: Int) -> Bool {
        excessBytes.withLock { total in
            total -= held
            guard total == 0 || total + wanted <= limits.messageBytes else { return false }
            total += wanted
            return true
        }
    }

    // MARK: Driving the state

    /// Puts an event to the state, and then does all that it calls for. A producer of a stream is `expectingMore`.
    @inline(__always)
    func update<Value, Failure>(expectingMore: Bool = false, _ event: (inout ConnectionState) throws(Failure) -> Value)
        throws(Failure) -> Value
    {
        try updateGuarded(expectingMore: expectingMore) { guarded throws(Failure) in try event(&guarded.state) }
    }

    @inline(__always)
    func updateGuarded<Value, Failure>(expectingMore: Bool = false, _ event: (inout Guarded) throws(Failure) -> Value)
        throws(Failure) -> Value
    {
        var effects: [ConnectionState.Effect]?
        var isWriter = false
        var isClosing = false
        defer {
            if isWriter { write(isClosing: isClosing) }
            if let effects { perform(effects) }
        }
        return try guarded.withLock { guarded throws(Failure) in
            defer {
                isWriter = settle(&guarded, expectingMore: expectingMore)
                isClosing = guarded.state.isClosed
                if !guarded.state.effects.isEmpty { effects = exchange(&guarded.state.effects, with: []) }
            }
            return try event(&guarded)
        }
    }

    /// Follows each event, under the lock. Returns whether this thread is now the writer.
    func settle(_ guarded: inout Guarded, expectingMore: Bool = false) -> Bool {
        var isWriter = false
        if guarded.state.isClosed {
            isWriter = guarded.state.writing.flush(hasFrames: guarded.state.phase == .closing, retrying: true)
        } else if !guarded.state.outbox.isEmpty, guarded.owner != nil {
            isWriter = guarded.state.writing.framesWereQueued(waitingBytes: guarded.state.outbox.byteCount) {
                loop.promiseFlush(of: self, evenIfIdle: expectingMore)
            }
        }
        if isWriter { takeFrames(&guarded.state) }
        if guarded.backlog != .none || guarded.state.output.unsentWindows(limits) > 0 { measureBacklog(&guarded) }
        let interest = (guarded.state.reading.isLoopWatching, guarded.state.writing.writer == .waitingForRoom)
        if interest != guarded.interest || guarded.state.phase != .open { changeInterest(to: interest, &guarded) }
        if guarded.state.alarm < guarded.armedFor { setTimer(&guarded) }
        if guarded.reportsUnused, !guarded.state.isInUse, guarded.state.objects.imported == 0 {
            guarded.reportsUnused = false
            guarded.state.effects.append(.tell(.unused))
        }
        return isWriter
    }

    private func changeInterest(to interest: (reading: Bool, writing: Bool), _ guarded: inout Guarded) {
        guard let watch = guarded.watch else { return }
        if guarded.state.phase == .awaitingHello || guarded.state.phase == .open {
            guard exchange(&guarded.interest, with: interest) != interest else { return }
            loop.poller.change(watch, reading: interest.reading, writing: interest.writing)
        } else {
            guarded.watch = nil
            loop.poller.cancel(watch)
        }
    }

    /// The timer keeps the connection until it closes. A weak reference would slow every retain and release of it.
    private func setTimer(_ guarded: inout Guarded) {
        guard !guarded.state.isClosed else { return }
        guarded.armedFor = guarded.state.alarm
        loop.timers.set(timer, at: guarded.armedFor) { [self] in
            // A follow-up may be late, or this side may be the one that has held up the peer.
            flush(retrying: true)
            updateGuarded { guarded in
                guarded.armedFor = .never
                guarded.state.timePassed(now: .now)
            }
        }
    }

    /// Handlers wait while the peer is a window behind, so that their results don't pile up. Other peers may need what a
    /// paused handler holds, such as an actor, so those that have begun don't wait for a stalled peer.
    private func measureBacklog(_ guarded: inout Guarded) {
        let isBehind = guarded.state.output.unsentWindows(limits) > 0
        let backlog: HandlerQueue.Backlog = !isBehind ? .none : guarded.state.output.isPeerStalled ? .stalled : .behind
        guard exchange(&guarded.backlog, with: backlog) != backlog else { return }
        handlers.setBacklog(backlog)
        nestedHandlers.setBacklog(backlog)
        if backlog == .behind, !settings.isOnlyPeer {
            guarded.state.output.watchForStall(now: .now)
            guarded.state.wake(at: guarded.state.output.nextStallCheck)
        } else if backlog == .none {
            guarded.state.output.peerCaughtUp()
            for observer in exchange(&guarded.backlogObservers, with: []) { loop.execute(observer) }
        }
    }

    /// For the last writer.
    func finishClosing() {
        loop.timers.cancel(timer)
        _ = updateGuarded { guarded in
            guarded.state.endAllSessions(now: .now)
            return guarded.owner.take()
        }
    }

    func perform(_ effects: borrowing [ConnectionState.Effect]) {
        for index in effects.indices {
            switch effects[index] {
            case .serve(let call, let handler):
                handler.receive(call)
            case .complete(let call, let outcome):
                call.complete(outcome)
            case .cancel(let call):
                call.cancel()
            case .tell(let event):
                guarded.withLock { $0.owner }?(event)
            case .releaseOnLoop(let objects):
                loop.execute { objects.drop() }
            case .releaseLeases(let stream):
                stream.releaseLeases(on: self)
            case .run(let action):
                action()
            }
        }
    }
}
