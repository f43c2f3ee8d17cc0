internal import BulkheadLinux
internal import BulkheadWire

/// Frames on their way to a socket. Small ones are joined, so that they share a write; a large body isn't copied.
struct Outbox {
    private enum Chunk {
        case joined([UInt8])
        case body(Bytes)
        /// The start of a frame, which its descriptors must share a write with.
        case head([UInt8], [OpenFile])
    }

    private static let largestJoinedBody: Int = 32 << 10
    private static let largestJoinedChunk: Int = 256 << 10

    private var sealed: Queue<Chunk> = Queue()
    /// The newest chunk, which is still growing.
    private var tail: [UInt8] = []
    /// How much of the oldest chunk has been written.
    private var offset: Int = 0
    private var bytesQueued: Int = 0
    private var bytesSent: Int = 0
    private var frameEnds: Queue<Int> = Queue()
    private(set) var framesSent: Int = 0

    var isEmpty: Bool { bytesSent == bytesQueued }
    var unsentBytes: Int { bytesQueued - bytesSent }

    mutating func append(_ frame: Frame) {
        let descriptors = frame.body.attachments?.descriptors ?? []
        if !descriptors.isEmpty, !tail.isEmpty { sealed.append(.joined(exchange(&tail, with: []))) }
        let before = tail.count
        frame.appendHead(to: &tail)
        bytesQueued += tail.count - before + frame.body.count
        frameEnds.append(bytesQueued)
        // Letting go of a stream runs its owner's code, which must not happen here, under a lock.
        let isJoined = frame.body.count <= Self.largestJoinedBody || frame.streamCount > 0
        if isJoined { frame.body.withUnsafeBytes { tail.append(contentsOf: $0) } }
        if !descriptors.isEmpty {
            sealed.append(.head(exchange(&tail, with: []), descriptors))
        } else if !isJoined || tail.count > Self.largestJoinedChunk {
            sealed.append(.joined(exchange(&tail, with: [])))
        }
        if !isJoined { sealed.append(.body(frame.body)) }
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
            case .joined(let bytes): try bytes.withUnsafeBytes { try offer($0) }
            case .head(let bytes, let descriptors): try bytes.withUnsafeBytes { try offer($0, descriptors) }
            case .body(let bytes): try bytes.withUnsafeBytes { try offer($0) }
            case nil: try tail.withUnsafeBytes { try offer($0) }
            }
        offset += taken
        bytesSent += taken
        if offset == size {
            offset = 0
            if sealed.popFirst() == nil { tail.removeAll(keepingCapacity: true) }
        }
        while let end = frameEnds.first, end <= bytesSent {
            _ = frameEnds.popFirst()
            framesSent += 1
        }
        return taken
    }

    mutating func discard() {
        let sent = framesSent
        self = Outbox()
        framesSent = sent
    }
}
