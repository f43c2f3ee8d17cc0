internal import BulkheadLinux
internal import BulkheadWire
internal import FoundationEssentials

/// Frames on their way to a socket. Small ones are joined, so that they share a write; a large body isn't copied.
struct Outbox: ~Copyable {
    private enum Chunk {
        /// Any descriptors must share a write with its first byte, which is then that of their frame.
        case bytes(Bytes, Range<Int>, [OpenFile] = [])
        case data(Data)
    }

    private static let largestJoinedBody: Int = 32 << 10
    private static let largestJoinedChunk: Int = 128 << 10

    private var sealed: Queue<Chunk> = Queue()
    /// The newest chunk, which is still growing.
    private var tail: ByteBuffer = ByteBuffer()
    /// How much of the oldest chunk has been written.
    private var offset: Int = 0
    private var bytesQueued: Int = 0
    private(set) var bytesSent: Int = 0
    private(set) var descriptorsSent: Int = 0
    private var frameEnds: Queue<Int> = Queue()
    private(set) var framesSent: Int = 0
    private(set) var unsentDescriptors: Int = 0

    var isEmpty: Bool { bytesSent == bytesQueued }
    var unsentBytes: Int { bytesQueued - bytesSent }
    var unsentFrames: Int { frameEnds.count }

    mutating func append(_ frame: Frame) {
        let body = frame.body
        if frame.descriptorCount > 0 { sealTail() }
        let before = tail.count
        frame.appendHead(to: &tail)
        bytesQueued += tail.count - before + body.count
        frameEnds.append(bytesQueued)
        // Letting go of a stream runs its owner's code, which must not happen here, under a lock.
        let isJoined = body.count <= Self.largestJoinedBody || frame.streamCount > 0
        if isJoined { body.append(to: &tail) }
        if !isJoined || frame.descriptorCount > 0 || tail.count > Self.largestJoinedChunk {
            sealTail(attaching: body.attachments?.descriptors ?? [])
        }
        guard !isJoined else { return }
        var start = 0
        for insertion in body.insertions ?? [] {
            sealed.append(.bytes(body, exchange(&start, with: insertion.offset)..<insertion.offset))
            sealed.append(.data(insertion.data))
        }
        let end = body.withOwnBytes { $0.count }
        if start < end { sealed.append(.bytes(body, start..<end)) }
    }

    private mutating func sealTail(attaching descriptors: [OpenFile] = []) {
        guard !tail.isEmpty else { return }
        unsentDescriptors += descriptors.count
        sealed.append(.bytes(Bytes(copying: tail.bytes), 0..<tail.count, descriptors))
        tail.removeAll(keeping: Self.largestJoinedChunk)
    }

    /// Offers the next bytes, and any descriptors that go with them, to `write`, which says how many bytes it took.
    /// Returns that number.
    mutating func send(_ write: (UnsafeRawBufferPointer, [OpenFile]) throws -> Int) rethrows -> Int {
        let start = offset
        func offer(_ chunk: UnsafeRawBufferPointer, _ descriptors: [OpenFile] = []) throws -> (taken: Int, size: Int) {
            (try write(UnsafeRawBufferPointer(rebasing: chunk[start...]), start == 0 ? descriptors : []), chunk.count)
        }
        let (taken, size) =
            switch sealed.first {
            case .bytes(let bytes, let range, let descriptors):
                try bytes.withOwnBytes { try offer(UnsafeRawBufferPointer(rebasing: $0[range]), descriptors) }
            case .data(let data): try data.withUnsafeBytes { try offer($0) }
            case nil: try offer(tail.bytes)
            }
        advance(by: taken, of: size)
        return taken
    }

    /// Offers all that is unsent to `put`, if that is whole frames in one piece.
    mutating func sendWhole(_ put: (UnsafeRawBufferPointer) -> Bool) {
        if sealed.isEmpty, offset == 0, !tail.isEmpty, put(tail.bytes) { advance(by: tail.count, of: tail.count) }
    }

    private mutating func advance(by taken: Int, of size: Int) {
        offset += taken
        bytesSent += taken
        if offset == size {
            offset = 0
            switch sealed.popFirst() {
            case .bytes(_, _, let descriptors):
                unsentDescriptors -= descriptors.count
                descriptorsSent += descriptors.count
            case .data: break
            case nil: tail.removeAll()
            }
        }
        while let end = frameEnds.first, end <= bytesSent {
            _ = frameEnds.popFirst()
            framesSent += 1
        }
    }

    mutating func discard() {
        let sent = framesSent
        self = Outbox()
        framesSent = sent
    }
}
