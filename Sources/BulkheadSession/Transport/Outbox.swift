internal import BulkheadLinux
internal import BulkheadWire

/// Frames on their way to a socket. Small ones are joined, so that they share a write; a large body isn't copied.
struct Outbox {
    private enum Chunk {
        case joined([UInt8])
        case body(Bytes)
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

    mutating func append(_ frame: Frame) {
        let before = tail.count
        frame.appendHead(to: &tail)
        bytesQueued += tail.count - before + frame.body.count
        frameEnds.append(bytesQueued)
        if frame.body.count > Self.largestJoinedBody {
            sealed.append(.joined(exchange(&tail, with: [])))
            sealed.append(.body(frame.body))
        } else {
            frame.body.withUnsafeBytes { tail.append(contentsOf: $0) }
            if tail.count > Self.largestJoinedChunk { sealed.append(.joined(exchange(&tail, with: []))) }
        }
    }

    /// Offers the next bytes to `write`, which says how many it took. Returns that number.
    mutating func send(_ write: (UnsafeRawBufferPointer) throws -> Int) rethrows -> Int {
        let start = offset
        func offer(_ chunk: UnsafeRawBufferPointer) throws -> (taken: Int, size: Int) {
            (try write(UnsafeRawBufferPointer(rebasing: chunk[start...])), chunk.count)
        }
        let (taken, size) =
            switch sealed.first {
            case .joined(let bytes): try bytes.withUnsafeBytes(offer)
            case .body(let bytes): try bytes.withUnsafeBytes(offer)
            case nil: try tail.withUnsafeBytes(offer)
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
