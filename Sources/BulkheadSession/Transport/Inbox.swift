internal import BulkheadLinux
internal import BulkheadWire

/// Turns what a socket delivers into frames, each with its descriptors.
struct Inbox {
    static let readBytes: Int = 64 << 10
    private static let largestRead: Int = 1 << 20

    private var decoder: FrameDecoder
    /// Its pages are touched only as far as they are used.
    private var buffer: [UInt8] = Array(unsafeUninitializedCapacity: readBytes) { $1 = readBytes }
    /// Descriptors come with their frame's first byte, or with earlier bytes of the same read.
    private var batches: Queue<Socket.Extras> = Queue()

    init(largestBody: Int) { decoder = FrameDecoder(largestBody: largestBody) }

    /// Reads once, and delivers the frames that this completes. Returns how the connection ended, if it has.
    mutating func read(
        from socket: borrowing Socket, noteSender: (Credentials) -> Void, deliver: (Frame) -> Void
    ) throws -> TransportEnding? {
        var batches = exchange(&self.batches, with: Queue())
        defer { self.batches = batches }
        var received = Socket.Received.nothingYet
        func receive(into space: UnsafeMutableRawBufferPointer) throws -> Int {
            var extras: Socket.Extras?
            received = try socket.receive(into: space, extras: &extras)
            guard case .bytes(let count) = received else { return 0 }
            guard let extras else { return count }
            if let sender = extras.sender { noteSender(sender) }
            if !extras.descriptors.isEmpty || extras.hasLostDescriptors { batches.append(extras) }
            return count
        }
        func complete(_ frame: Frame) throws {
            if frame.descriptorCount > 0 { try Self.attach(batches.popFirst(), to: frame) }
            deliver(frame)
        }

        if decoder.missingBodyBytes >= Self.readBytes {
            let frame = try decoder.fillBody { try receive(into: .init(rebasing: $0.prefix(Self.largestRead))) }
            if let frame { try complete(frame) }
        } else {
            try buffer.withUnsafeMutableBytes { space in
                var input = UnsafeRawBufferPointer(rebasing: space.prefix(try receive(into: space)))
                while !input.isEmpty, let frame = try decoder.next(from: &input) { try complete(frame) }
            }
        }
        guard batches.isEmpty || (batches.count == 1 && decoder.mayAwaitDescriptors) else {
            throw BulkheadError.violation("it sent descriptors that no frame counts")
        }
        guard received == .end else { return nil }
        do { try decoder.finish() } catch { return .hungUp(cutOff: error) }
        return .hungUp(cutOff: nil)
    }

    private static func attach(_ batch: Socket.Extras?, to frame: Frame) throws(BulkheadError) {
        let count = batch?.descriptors.count ?? 0
        guard let batch, batch.hasLostDescriptors ? count < frame.descriptorCount : count == frame.descriptorCount
        else {
            throw .violation("a frame counts \(frame.descriptorCount) descriptors, and \(count) came with it")
        }
        let attachments = Attachments()
        (attachments.descriptors, attachments.lostDescriptors) = (batch.descriptors, frame.descriptorCount - count)
        frame.body.attachments = attachments
    }
}
