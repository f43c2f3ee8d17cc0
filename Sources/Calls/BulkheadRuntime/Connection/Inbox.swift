internal import BulkheadSystem

/// Turns what a socket and its mailbox deliver into frames, each with its descriptors. It is the reader's alone.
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
    private var frameCount: Int = 0
    private var isMailboxOpen: Bool = false

    /// Those that have been read, until the reader delivers them.
    var frames: Queue<Frame> = Queue()
    /// Who sent the first bytes, if the socket was reporting that.
    var sender: Socket.Extras?
    /// The newest descriptor that has come other than in a call.
    var resultDescriptor: Int32?
    /// Nil until there has been such a descriptor.
    var pacing: DescriptorPacing?

    init(largestBody: Int) { decoder = FrameDecoder(largestBody: largestBody) }

    deinit {
        socketSpace.deallocate()
        mailboxSpace.deallocate()
    }

    /// The frame that has only partly arrived, with how much of its body is known to be missing.
    var unfinishedFrame: (number: Int, missingBytes: Int)? {
        decoder.isEmpty ? nil : (frameCount, decoder.missingBodyBytes)
    }

    /// Reads the socket once. With `room`, it leaves a message there whose descriptors don't fit, and returns nil.
    mutating func read(from socket: borrowing Socket, _ mailboxes: Mailboxes?, room: Int?) throws -> Socket.Received? {
        var received: Socket.Received? = .nothingYet
        var extras: Socket.Extras?
        func receive(into space: UnsafeMutableRawBufferPointer, room: Int? = nil) throws -> Int {
            if let room {
                received = try socket.receive(into: space, extras: &extras, ifWithin: room)
            } else {
                received = try socket.receive(into: space, extras: &extras)
            }
            if case .bytes(let count) = received { return count } else { return 0 }
        }

        var finished: Frame?
        var input = UnsafeRawBufferPointer(start: nil, count: 0)
        if decoder.missingBodyBytes >= Self.readBytes {
            finished = try decoder.fillBody { try receive(into: .init(rebasing: $0.prefix(Self.largestRead))) }
        } else {
            input = UnsafeRawBufferPointer(
                start: socketSpace.baseAddress, count: try receive(into: socketSpace, room: room))
            // Whatever is in the mailbox was put there before these bytes were sent.
            if let mailboxes { try take(from: mailboxes) }
        }
        if case .bytes(let count) = received {
            socketBytes += count
            mailboxes?.noteRead(socketBytes: socketBytes)
            if extras?.sender != nil { sender = extras?.onlySender }
            if let extras, !extras.descriptors.isEmpty || extras.hasLostDescriptors { batches.append(extras) }
        }
        if let finished { try add(finished) }
        try decode(input)
        guard batches.isEmpty || (batches.count == 1 && decoder.mayAwaitDescriptors) else {
            throw BulkheadError.violation("it sent descriptors that no frame counts")
        }
        return received
    }

    mutating func reasonForHangUp() -> BulkheadError {
        do { try decoder.finish() } catch { return .violation(error.description) }
        return BulkheadError(code: .sessionClosed, message: "The other side closed the connection.")
    }

    /// Lets the peer use the mailbox. Whoever opens it must look in it until it is closed.
    mutating func open(_ mailboxes: Mailboxes) {
        guard !exchange(&isMailboxOpen, with: true) else { return }
        mailboxes.noteRead(socketBytes: socketBytes)
        mailboxes.open()
    }

    mutating func take(from mailboxes: Mailboxes) throws {
        let count = mailboxes.take(into: mailboxSpace, stayingOpen: isMailboxOpen)
        try decode(UnsafeRawBufferPointer(start: mailboxSpace.baseAddress, count: count))
    }

    mutating func close(_ mailboxes: Mailboxes) throws {
        if exchange(&isMailboxOpen, with: false), !mailboxes.close() { try take(from: mailboxes) }
    }

    private mutating func decode(_ bytes: UnsafeRawBufferPointer) throws {
        var input = bytes
        while !input.isEmpty, let frame = try decoder.next(from: &input) { try add(frame) }
    }

    @inline(__always)
    private mutating func add(_ frame: consuming Frame) throws(BulkheadError) {
        if frame.descriptorCount > 0 { try attachDescriptors(to: frame) }
        frameCount &+= 1
        frames.append(frame)
    }

    private mutating func attachDescriptors(to frame: Frame) throws(BulkheadError) {
        let batch = batches.popFirst()
        let count = batch?.descriptors.count ?? 0
        guard let batch, batch.hasLostDescriptors ? count < frame.descriptorCount : count == frame.descriptorCount
        else {
            throw .violation("a frame counts \(frame.descriptorCount) descriptors, and \(count) came with it")
        }
        let attachments = Attachments()
        attachments.descriptors = batch.descriptors
        attachments.lostDescriptors = frame.descriptorCount - count
        frame.body.attachments = attachments
        if case .call = frame.envelope {} else { resultDescriptor = batch.descriptors.last?.number }
    }
}
