package import BulkheadLinux
package import BulkheadWire
internal import Glibc
internal import Synchronization

/// Frames over a Unix stream socket. Whichever thread has a frame writes it; the event loop reads.
package final class SocketTransport: FrameTransport {
    /// How the kernel can tell who the peer is.
    package enum PeerEvidence {
        /// The peer connected, or made the pair.
        case creator
        /// Someone else may have listened on its behalf, so it is whoever sends the first bytes. The socket must be
        /// reporting its sender.
        case firstSender
    }

    private struct Writer: ~Copyable {
        var outbox: Outbox = Outbox()
        var watch: Poller.Watch?
        var isWaitingForRoom: Bool = false
        /// The user has as many descriptors in flight as the kernel allows, and nothing says when that ends.
        var isWaitingToRetry: Bool = false
        var isFlushDeferred: Bool = false
        var isFlushScheduled: Bool = false
        var drainObservers: [@Sendable () -> Void] = []
        var isClosed: Bool = false
        /// While a caller reads, the loop is not told of input.
        var isCallerReading: Bool = false
        var spinning: SpinPolicy = SpinPolicy()
        var spinsInARow: Int = 0
    }

    private struct Reader {
        var inbox: Inbox
        let receiver: any FrameReceiver
    }

    /// The most that is moved before the loop gets to look at its other descriptors.
    private static let bytesPerTurn: Int = 1 << 20
    /// With this much unsent, nothing is gained by waiting for more to share the write.
    private static let fullWriteBytes: Int = 32 << 10
    /// With this much unsent, streams pause, whatever credit a peer that doesn't read has given them.
    private static let congestedBytes: Int = 1 << 20
    /// A call that is answered while its caller polls never suspends, so now and then one is made to, or a loop of
    /// calls would keep other tasks off its executor.
    private static let mostSpinsInARow: Int = 256

    private let socket: Socket
    private let largestBody: Int
    private let loop: EventLoop
    private let writer: Mutex<Writer> = Mutex(Writer())
    /// Nil before the start and after the end. It is held while delivering, which keeps frames in order.
    private let reader: Mutex<Reader?> = Mutex(nil)
    private let credentials: Mutex<Credentials?>

    package init(_ socket: consuming Socket, peer: PeerEvidence, largestBody: Int, loop: EventLoop) {
        credentials = Mutex(peer == .creator ? socket.creator : nil)
        self.socket = socket
        self.loop = loop
        self.largestBody = largestBody
    }

    deinit {
        socket.shutDown()
        socket.disposeOfUnread()
    }

    package var peer: Credentials? { credentials.withLock { $0 } }

    package func start(delivering receiver: any FrameReceiver) throws {
        reader.withLock { $0 = Reader(inbox: Inbox(largestBody: largestBody), receiver: receiver) }
        try writer.withLock { writer in
            writer.watch = try loop.poller.watch(socket.descriptor) { [self] readiness in
                if readiness.isWritable { self.writer.withLock { write(&$0) } }
                if readiness.isReadable { read() }
            }
        }
    }

    // MARK: Writing

    package var framesSent: Int { writer.withLock { $0.outbox.framesSent } }

    package func enqueue(_ frame: Frame) {
        writer.withLock { if !$0.isClosed { $0.outbox.append(frame) } }
    }

    package func flush() {
        writer.withLock { writer in
            guard !writer.isWaitingForRoom, !writer.isFlushDeferred, !writer.outbox.isEmpty else { return }
            writer.isFlushDeferred = loop.deferToEndOfTurn({ [self] in
                self.writer.withLock { writer in
                    writer.isFlushDeferred = false
                    write(&writer)
                }
            })
            if !writer.isFlushDeferred { write(&writer) }
        }
    }

    package func flushSoon() -> Bool {
        writer.withLock { writer in
            if writer.outbox.unsentBytes >= Self.fullWriteBytes, !writer.isWaitingForRoom {
                write(&writer)
            } else if !writer.isWaitingForRoom, !exchange(&writer.isFlushScheduled, with: true) {
                loop.execute { [self] in
                    self.writer.withLock { writer in
                        writer.isFlushScheduled = false
                        write(&writer)
                    }
                }
            }
            return writer.outbox.unsentBytes < Self.congestedBytes
        }
    }

    package func whenDrained(_ body: @escaping @Sendable () -> Void) {
        writer.withLock { writer in
            writer.drainObservers.append(body)
            reportDraining(&writer)
        }
    }

    private func reportDraining(_ writer: inout Writer) {
        guard !writer.drainObservers.isEmpty, writer.outbox.unsentBytes < Self.congestedBytes / 2 else { return }
        for observer in exchange(&writer.drainObservers, with: []) { loop.execute(observer) }
    }

    /// Lets what the peer has sent be read, and then reports a hang-up even if another process holds the peer's end.
    package func hangUp() { socket.shutDown() }

    package func close() {
        let watch = writer.withLock { writer in
            write(&writer)
            stopWriting(&writer)
            return writer.watch.take()
        }
        if let watch { loop.poller.cancel(watch) }
        // This may be running inside a delivery, so the receiver is let go afterwards.
        loop.execute { _ = self.reader.withLock { exchange(&$0, with: nil)?.receiver } }
    }

    /// The lock is held across the system call, which never waits, so that `framesSent` is exact.
    private func write(_ writer: inout Writer) {
        var budget = Self.bytesPerTurn
        while !writer.outbox.isEmpty, !writer.isWaitingToRetry, budget > 0 {
            do {
                let count = try writer.outbox.send { try socket.send($0, attaching: $1) ?? 0 }
                budget = count == 0 ? 0 : budget - count
            } catch let error as SystemError where error.number == ETOOMANYREFS {
                retryLater(&writer)
            } catch {
                // The reader still has the peer's last frames to deliver, and then reports the end.
                stopWriting(&writer)
            }
        }
        reportDraining(&writer)
        let needsRoom = !writer.outbox.isEmpty && !writer.isWaitingToRetry
        if exchange(&writer.isWaitingForRoom, with: needsRoom) != needsRoom { updateInterest(writer) }
    }

    private func retryLater(_ writer: inout Writer) {
        writer.isWaitingToRetry = true
        loop.timers.set(loop.timers.makeID(), at: .now + .milliseconds(5)) { [self] in
            self.writer.withLock { writer in
                writer.isWaitingToRetry = false
                write(&writer)
            }
        }
    }

    private func updateInterest(_ writer: borrowing Writer) {
        guard let watch = writer.watch else { return }
        loop.poller.change(watch, reading: !writer.isCallerReading, writing: writer.isWaitingForRoom)
    }

    private func stopWriting(_ writer: inout Writer) {
        writer.isClosed = true
        writer.outbox.discard()
        reportDraining(&writer)
        socket.shutDown()
    }

    // MARK: Reading

    package func poll(until isAnswered: () -> Bool) {
        let maySpin = writer.withLock { writer in
            guard !writer.isCallerReading, writer.outbox.isEmpty, writer.spinning.shouldSpin() else { return false }
            writer.spinsInARow = (writer.spinsInARow + 1) % Self.mostSpinsInARow
            guard writer.spinsInARow > 0 else { return false }
            writer.isCallerReading = true
            updateInterest(writer)
            return true
        }
        guard maySpin else { return }
        let hit = SpinPolicy.spin {
            read()
            return isAnswered()
        }
        writer.withLock { writer in
            writer.spinning.record(hit: hit)
            writer.isCallerReading = false
            updateInterest(writer)
        }
    }

    private func read() {
        let end = reader.withLock { reader -> (any FrameReceiver, TransportEnding)? in
            guard reader != nil else { return nil }
            let ending: TransportEnding?
            do {
                let receiver = reader!.receiver
                ending = try reader!.inbox.read(from: socket, noteSender: note, deliver: receiver.received)
            } catch let error as BulkheadError {
                ending = .failed(error)
            } catch let error as WireError {
                ending = .failed(.violation(error.description))
            } catch {
                ending = .failed(BulkheadError(code: .sessionClosed, message: "Can't read: \(error).", cause: error))
            }
            return ending.map { (reader.take()!.receiver, $0) }
        }
        guard let (receiver, ending) = end else { return }
        if let watch = writer.withLock({ $0.watch.take() }) { loop.poller.cancel(watch) }
        receiver.transportEnded(ending)
    }

    private func note(sender: Credentials) {
        credentials.withLock { $0 = $0 ?? sender }
        socket.reportSender(false)
    }
}
