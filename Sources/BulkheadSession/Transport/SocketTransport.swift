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
    }

    /// The most that is moved before the loop gets to look at its other descriptors.
    private static let bytesPerTurn: Int = 1 << 20
    private static let readBytes: Int = 64 << 10
    /// One serves every socket, since the loop reads one at a time and the decoder keeps nothing of it.
    private static let readBuffer: Mutex<[UInt8]> = Mutex([UInt8](repeating: 0, count: readBytes))

    private let socket: Socket
    private let loop: EventLoop
    private let writer: Mutex<Writer> = Mutex(Writer())
    /// Nil once reading has ended.
    private let decoder: Mutex<FrameDecoder?>

    package init(_ socket: consuming Socket, largestBody: Int, loop: EventLoop) {
        self.socket = socket
        self.loop = loop
        decoder = Mutex(FrameDecoder(largestBody: largestBody))
    }

    package func start(delivering receiver: any FrameReceiver) throws {
        try writer.withLock { writer in
            writer.watch = try loop.poller.watch(socket.descriptor) { [self] readiness in
                if readiness.contains(.writable) { self.writer.withLock { write(&$0) } }
                if readiness.contains(.readable) { read(for: receiver) }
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
        guard writer.isWaitingForRoom == writer.outbox.isEmpty, let watch = writer.watch else { return }
        writer.isWaitingForRoom.toggle()
        loop.poller.change(watch, to: writer.isWaitingForRoom ? [.readable, .writable] : .readable)
    }

    private func stopWriting(_ writer: inout Writer) {
        writer.isClosed = true
        writer.outbox.discard()
        socket.shutDown()
    }

    // MARK: Reading

    private func read(for receiver: any FrameReceiver) {
        // Only the loop's leader comes here, and nothing else takes this lock, so it can be held while delivering.
        let ending = decoder.withLock { decoder -> TransportEnding? in
            guard decoder != nil else { return nil }
            let ending: TransportEnding?
            do {
                ending = try read(into: &decoder!, for: receiver)
            } catch let error as WireError {
                ending = .failed(.violation(error.description))
            } catch {
                ending = .failed(BulkheadError(code: .sessionClosed, message: "Can't read: \(error).", cause: error))
            }
            if ending != nil { decoder = nil }
            return ending
        }
        guard let ending else { return }
        if let watch = writer.withLock({ $0.watch.take() }) { loop.poller.cancel(watch) }
        receiver.transportEnded(ending)
    }

    private func read(into decoder: inout FrameDecoder, for receiver: any FrameReceiver) throws -> TransportEnding? {
        var received = Socket.Received.nothingYet
        func receive(into space: UnsafeMutableRawBufferPointer) throws -> Int {
            received = try socket.receive(into: space)
            guard case .bytes(let count) = received else { return 0 }
            return count
        }

        if decoder.missingBodyBytes >= Self.readBytes {
            let frame = try decoder.fillBody { try receive(into: .init(rebasing: $0.prefix(Self.bytesPerTurn))) }
            if let frame { receiver.received(frame) }
        } else {
            try Self.readBuffer.withLock { buffer in
                try buffer.withUnsafeMutableBytes { space in
                    var input = UnsafeRawBufferPointer(rebasing: space.prefix(try receive(into: space)))
                    while let frame = try decoder.next(from: &input) { receiver.received(frame) }
                }
            }
        }
        switch received {
        case .bytes, .nothingYet:
            return nil
        case .unexpectedDescriptors:
            return .failed(.violation("it sent descriptors, and none were granted"))
        case .end:
            do { try decoder.finish() } catch { return .hungUp(cutOff: error) }
            return .hungUp(cutOff: nil)
        }
    }
}
