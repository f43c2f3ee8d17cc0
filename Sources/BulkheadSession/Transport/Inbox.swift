internal import BulkheadLinux
internal import BulkheadWire

/// Turns what a socket and its mailbox deliver into frames, each with its descriptors.
struct Inbox: ~Copyable {
    private static let readBytes: Int = 64 << 10
    private static let largestRead: Int = 1 << 20

    private var decoder: FrameDecoder
    /// Their pages are touched only as far as they are used.
    private let socketSpace: UnsafeMutableRawBufferPointer = .allocate(byteCount: readBytes, alignment: 16)
    private let mailboxSpace: UnsafeMutableRawBufferPointer = .allocate(byteCount: Mailboxes.capacity, alignment: 16)
    /// Descriptors come with their frame's first byte, or with earlier bytes of the same read.
    private var batches: Queue<Socket.Extras> = Queue()
    private var socketBytes: Int = 0
    private var frames: Int = 0
    /// How many threads have opened the mailbox, and will look in it before they close it.
    private var pollers: Int = 0
    /// The newest descriptor that has come other than in a call, until the owner takes it.
    var resultDescriptor: Int32?

    init(largestBody: Int) { decoder = FrameDecoder(largestBody: largestBody) }

    deinit {
        socketSpace.deallocate()
        mailboxSpace.deallocate()
    }

    /// The frame that has only partly arrived, with how much of its body is known to be missing.
    var unfinishedFrame: (number: Int, missingBytes: Int)? {
        decoder.isEmpty ? nil : (frames, decoder.missingBodyBytes)
    }

    /// Reads once, and delivers the frames that this completes. Returns how the connection ended, if it has.
    mutating func read(
        from socket: borrowing Socket, _ mailboxes: Mailboxes?, to receiver: Connection,
        noteSender: (Credentials, PeerProcess?) -> Void
    ) throws -> TransportEnding? {
        var (received, extras): (Socket.Received, Socket.Extras?) = (.nothingYet, nil)
        func receive(into space: UnsafeMutableRawBufferPointer) throws -> Int {
            received = try socket.receive(into: space, extras: &extras)
            if case .bytes(let count) = received { return count } else { return 0 }
        }

        var (frame, input): (Frame?, UnsafeRawBufferPointer) = (nil, UnsafeRawBufferPointer(start: nil, count: 0))
        if decoder.missingBodyBytes >= Self.readBytes {
            frame = try decoder.fillBody { try receive(into: .init(rebasing: $0.prefix(Self.largestRead))) }
        } else {
            input = UnsafeRawBufferPointer(start: socketSpace.baseAddress, count: try receive(into: socketSpace))
            // Whatever is in the mailbox was put there before these bytes were sent.
            if let mailboxes { try take(from: mailboxes, to: receiver) }
        }
        if case .bytes(let count) = received {
            socketBytes += count
            mailboxes?.noteRead(socketBytes: socketBytes)
            if let sender = extras?.sender { noteSender(sender, extras?.senderProcess) }
            if let extras, !extras.descriptors.isEmpty || extras.hasLostDescriptors { batches.append(extras) }
        }
        if let frame { try deliver(frame, to: receiver) }
        try decode(input, to: receiver)
        guard batches.isEmpty || (batches.count == 1 && decoder.mayAwaitDescriptors) else {
            throw BulkheadError.violation("it sent descriptors that no frame counts")
        }
        guard received == .end else { return nil }
        do { try decoder.finish() } catch { return .hungUp(cutOff: error) }
        return .hungUp(cutOff: nil)
    }

    mutating func open(_ mailboxes: Mailboxes) {
        pollers += 1
        mailboxes.noteRead(socketBytes: socketBytes)
        mailboxes.open()
    }

    mutating func take(from mailboxes: Mailboxes, to receiver: Connection) throws {
        let count = mailboxes.take(into: mailboxSpace, stayingOpen: pollers > 0)
        try decode(UnsafeRawBufferPointer(start: mailboxSpace.baseAddress, count: count), to: receiver)
    }

    mutating func close(_ mailboxes: Mailboxes, to receiver: Connection) throws {
        pollers -= 1
        if pollers == 0, !mailboxes.close() { try take(from: mailboxes, to: receiver) }
    }

    private mutating func decode(_ bytes: UnsafeRawBufferPointer, to receiver: Connection) throws {
        var input = bytes
        while !input.isEmpty, let frame = try decoder.next(from: &input) { try deliver(frame, to: receiver) }
    }

    private mutating func deliver(_ frame: borrowing Frame, to receiver: Connection) throws(BulkheadError) {
        if frame.descriptorCount > 0 {
            let batch = batches.popFirst()
            try attach(batch, to: frame)
            if case .call = frame.envelope {} else { resultDescriptor = batch?.descriptors.last?.number }
        }
        frames &+= 1
        receiver.received(frame)
    }

    private func attach(_ batch: Socket.Extras?, to frame: Frame) throws(BulkheadError) {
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

// It owns its buffers, as it would arrays.
extension Inbox: @unchecked Sendable {}

enum TransportEnding: Sendable {
    /// The peer closed its end, perhaps in the middle of a frame.
    case hungUp(cutOff: WireError?)
    case failed(BulkheadError)
}
