package import BulkheadLinux
package import BulkheadManifest
package import BulkheadTrust
internal import Synchronization

/// Frames over a Unix stream socket. Whichever thread has a frame writes it; the event loop reads.
package final class SocketTransport: Sendable {
    /// How the kernel can tell who the peer is.
    package enum PeerEvidence: Sendable {
        /// The peer connected, or made the pair.
        case creator
        /// Someone else may have listened on its behalf, so it is whoever sends the first bytes. The socket must be
        /// reporting its sender.
        case firstSender
    }

    struct Writer: ~Copyable {
        var outbox: Outbox = Outbox()
        var watch: Poller.Watch?
        var isWaitingForRoom: Bool = false
        /// The user has as many descriptors in flight as the kernel allows, and nothing says when that ends.
        var isWaitingToRetry: Bool = false
        var isFlushDeferred: Bool = false
        var isFlushScheduled: Bool = false
        var socketBytes: Int = 0
        var drainObservers: [@Sendable () -> Void] = []
        var backlogObservers: [@Sendable () -> Void] = []
        var isClosed: Bool = false
        /// While a caller reads, the loop is not told of input.
        var isCallerReading: Bool = false
        var spinning: SpinPolicy = SpinPolicy(isEnabled: true)
        var isHoldLimited: Bool = false
        var isTimingBacklog: Bool = false
        var isPeerStalled: Bool = false
        /// Before this, reading doesn't wait for descriptors to be freed.
        var nextWaitForDescriptors: Instant = Instant(nanoseconds: 0)
    }

    struct Reader: ~Copyable {
        var inbox: Inbox
        let receiver: Connection
        /// The number of the frame that a timer is waiting for the end of.
        var timedFrame: Int?
    }

    /// Callers that have been answered and have yet to wake.
    let wakingCallers: Atomic<Int> = Atomic(0)
    let mailboxes: AtomicLazyReference<Mailboxes> = AtomicLazyReference()
    let socket: Socket
    let limits: Limits
    let frameTime: Duration?
    /// How many whole windows of bytes or descriptors are unsent.
    let backlog: Atomic<Int> = Atomic(0)
    let handlerExecutor: PausableExecutor
    /// Whether this process is there only to serve this peer, and so can wait for it for ever.
    let isOnlyPeer: Bool
    /// Set while reading waits for this process to close some descriptors.
    let isWaitingForDescriptors: Atomic<Bool> = Atomic(false)
    /// For a helper, what its launcher has said of the peer.
    let signers: Signers?
    let loop: EventLoop
    let writer: Lock<Writer> = Lock(Writer())
    /// Nil before the start and after the end. It is held while delivering, which keeps frames in order.
    let reader: Lock<Reader?> = Lock(nil)
    private let evidence: PeerEvidence
    let sender: Lock<(credentials: Credentials, process: PeerProcess?)?> = Lock(nil)

    /// With `frameTime`, a peer has that long to finish a frame, and as long again for each 10 MiB of it.
    package init(
        _ socket: consuming Socket, peer: PeerEvidence, signers: Signers? = nil, limits: Limits,
        frameTime: Duration? = nil, isOnlyPeer: Bool = false, loop: EventLoop
    ) {
        handlerExecutor = PausableExecutor(loop: loop)
        self.signers = signers
        self.isOnlyPeer = isOnlyPeer
        evidence = peer
        self.socket = socket
        self.loop = loop
        (self.limits, self.frameTime) = (limits, frameTime)
    }

    deinit { socket.discard() }

    /// Who is at the other end. It is known, if it can be, before the first frame is delivered.
    var peer: Credentials? { evidence == .creator ? socket.creator : sender.withLock { $0?.credentials } }
    var peerProcess: PeerProcess? { evidence == .creator ? socket.creatorProcess : sender.withLock { $0?.process } }

    /// It keeps `receiver` until it is closed, and calls it from one thread at a time, usually the event loop's.
    func start(delivering receiver: Connection) throws {
        reader.withLock { $0 = Reader(inbox: Inbox(largestBody: limits.messageBytes), receiver: receiver) }
        try writer.withLock { writer in
            writer.watch = try loop.poller.watch(socket.descriptor) { [self] readiness in
                if readiness.isWritable { self.writer.withLock { write(&$0) } }
                guard readiness.isReadable else { return }
                read()
                if mailboxes.load() != nil { loop.prefer(self) }
            }
        }
    }
}
