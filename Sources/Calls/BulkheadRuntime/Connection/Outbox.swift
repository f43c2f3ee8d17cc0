internal import BulkheadSystem
internal import FoundationEssentials

/// Frames on their way to a socket. They are joined, so that they share a write, but a large body isn't copied.
struct Outbox: ~Copyable {
    /// Something that belongs before the byte of `joined` at `offset`.
    private struct Insertion {
        enum Content {
            /// They must share a write with the first byte of their frame.
            case descriptors([OpenFile])
            case bytes(Bytes, Range<Int>)
            case data(Data)
        }

        let offset: Int
        let content: Content
    }

    private static let largestJoinedBody: Int = 32 << 10

    private var joined: ByteBuffer = ByteBuffer()
    private var insertions: Queue<Insertion> = Queue()
    /// How much of `joined`, and of the first insertion, has been written.
    private var offset: Int = 0
    private var insertionOffset: Int = 0
    /// They go with the next byte.
    private var descriptors: [OpenFile] = []
    private(set) var frames: Int = 0
    /// What is unsent.
    private(set) var byteCount: Int = 0
    private(set) var descriptorCount: Int = 0

    var isEmpty: Bool { byteCount == 0 }

    /// `envelope` appends the envelope's fields. Returns the frame's size.
    @inline(__always)
    mutating func append(body: borrowing Bytes, envelope: (inout ByteBuffer) -> Void) -> Int {
        let start = joined.count
        if body.descriptorCount > 0 { attach(body.attachments!.descriptors) }
        joined.appendHead(bodyBytes: body.count, envelope)
        let size = joined.count &- start &+ body.count
        if body.count < Self.largestJoinedBody { body.append(to: &joined) } else { insert(copy body) }
        frames &+= 1
        byteCount &+= size
        return size
    }

    private mutating func attach(_ files: [OpenFile]) {
        insertions.append(Insertion(offset: joined.count, content: .descriptors(files)))
        descriptorCount += files.count
    }

    private mutating func insert(_ body: Bytes) {
        var start = 0
        for insertion in body.insertions ?? [] {
            add(exchange(&start, with: insertion.offset)..<insertion.offset, of: body)
            insertions.append(Insertion(offset: joined.count, content: .data(insertion.data)))
        }
        add(start..<body.storage.count, of: body)
    }

    private mutating func add(_ range: Range<Int>, of body: Bytes) {
        guard range.count < Self.largestJoinedBody else {
            return insertions.append(Insertion(offset: joined.count, content: .bytes(body, range)))
        }
        body.withOwnBytes { joined.append(UnsafeRawBufferPointer(rebasing: $0[range])) }
    }

    /// Offers the next bytes, in two parts, and any descriptors that go with them. `write` says how many it took.
    mutating func send(
        _ write: (UnsafeRawBufferPointer, UnsafeRawBufferPointer, [OpenFile]) throws -> Int
    ) rethrows -> Int {
        if let next = insertions.first, next.offset == offset, case .descriptors(let files) = next.content {
            descriptors = files
            _ = insertions.popFirst()
        }
        let head = UnsafeRawBufferPointer(rebasing: joined.bytes[offset..<(insertions.first?.offset ?? joined.count)])
        var insertionSize = -1
        func offer(_ insertion: UnsafeRawBufferPointer) throws -> Int {
            insertionSize = insertion.count
            return try write(head, UnsafeRawBufferPointer(rebasing: insertion[insertionOffset...]), descriptors)
        }
        let taken =
            switch insertions.first?.content {
            case .bytes(let body, let range): try body.withOwnBytes { try offer(.init(rebasing: $0[range])) }
            case .data(let data): try data.withUnsafeBytes(offer)
            case .descriptors, nil: try write(head, UnsafeRawBufferPointer(start: nil, count: 0), descriptors)
            }
        if taken > 0, !descriptors.isEmpty { descriptorCount -= exchange(&descriptors, with: []).count }
        offset += min(taken, head.count)
        insertionOffset += max(taken - head.count, 0)
        if insertionOffset == insertionSize {
            insertionOffset = 0
            _ = insertions.popFirst()
        }
        byteCount -= taken
        if isEmpty { reset() }
        return taken
    }

    /// Offers all that is unsent to `put`, if that is whole frames in one piece.
    mutating func sendWhole(_ put: (UnsafeRawBufferPointer) -> Bool) {
        if offset == 0, !isEmpty, insertions.isEmpty, descriptorCount == 0, put(joined.bytes) { reset() }
    }

    private mutating func reset() {
        joined.removeAll(keeping: 128 << 10)
        offset = 0
        frames = 0
        byteCount = 0
    }
}
