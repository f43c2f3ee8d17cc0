package import BulkheadLinux
package import BulkheadWire
internal import Synchronization

/// Frames over a Unix stream socket. Whichever thread has a frame writes it; the event loop reads.
package final class SocketTransport: FrameTransport {
    private struct Writer {
        var outbox: Outbox = Outbox()
        var watch: Poller.Watch?
        var isWaitingForRoom: Bool = false
        var isFlushDeferred: Bool = false
        var isClosed: Bool = false
        /// While a caller reads, the loop is not told of input.
        var isCallerReading: Bool = false
        var spinning: SpinPolicy = SpinPolicy()
        var spinsInARow: Int = 0
    }

    private struct Reader {
        var decoder: FrameDecoder
        let receiver: any FrameReceiver
        /// Its pages are touched only as far as they are used.
        var buffer: [UInt8] = Array(unsafeUninitializedCapacity: readBytes) { $1 = readBytes }
    }

    /// The most that is moved before the loop gets to look at its other descriptors.
    private static let bytesPerTurn: Int = 1 << 20
    private static let readBytes: Int = 64 << 10
    /// A call that is answered while its caller polls never suspends, so now and then one is made to, or a loop of
    /// calls would keep other tasks off its executor.
    private static let mostSpinsInARow: Int = 256

    private let socket: Socket
    private let largestBody: Int
    private let loop: EventLoop
    private let writer: Mutex<Writer> = Mutex(Writer())
    /// Nil before the start and after the end. It is held while delivering, which keeps frames in order.
    private let reader: Mutex<Reader?> = Mutex(nil)

    package init(_ socket: consuming Socket, largestBody: Int, loop: EventLoop) {
        self.socket = socket
        self.loop = loop
        self.largestBody = largestBody
    }

    package func start(delivering receiver: any FrameReceiver) throws {
        reader.withLock { $0 = Reader(decoder: FrameDecoder(largestBody: largestBody), receiver: receiver) }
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
        while !writer.outbox.isEmpty, budget > 0 {
            // After a failure the reader still has the peer's last frames to deliver, and then reports the end.
            guard let count = try? writer.outbox.send({ try socket.send($0) ?? 0 }) else {
                stopWriting(&writer)
                break
            }
            budget = count == 0 ? 0 : budget - count
        }
        guard writer.isWaitingForRoom == writer.outbox.isEmpty else { return }
        writer.isWaitingForRoom.toggle()
        updateInterest(writer)
    }

    private func updateInterest(_ writer: borrowing Writer) {
        guard let watch = writer.watch else { return }
        loop.poller.change(watch, reading: !writer.isCallerReading, writing: writer.isWaitingForRoom)
    }

    private func stopWriting(_ writer: inout Writer) {
        writer.isClosed = true
        writer.outbox.discard()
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
                ending = try read(with: &reader!)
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

    private func read(with reader: inout Reader) throws -> TransportEnding? {
        var received = Socket.Received.nothingYet
        func receive(into space: UnsafeMutableRawBufferPointer) throws -> Int {
            received = try socket.receive(into: space)
            guard case .bytes(let count) = received else { return 0 }
            return count
        }

        if reader.decoder.missingBodyBytes >= Self.readBytes {
            let frame = try reader.decoder.fillBody { try receive(into: .init(rebasing: $0.prefix(Self.bytesPerTurn))) }
            if let frame { reader.receiver.received(frame) }
        } else {
            try reader.buffer.withUnsafeMutableBytes { space in
                var input = UnsafeRawBufferPointer(rebasing: space.prefix(try receive(into: space)))
                while !input.isEmpty, let frame = try reader.decoder.next(from: &input) {
                    reader.receiver.received(frame)
                }
            }
        }
        switch received {
        case .bytes, .nothingYet:
            return nil
        case .unexpectedDescriptors:
            return .failed(.violation("it sent descriptors, and none were granted"))
        case .end:
            do { try reader.decoder.finish() } catch { return .hungUp(cutOff: error) }
            return .hungUp(cutOff: nil)
        }
    }
}
