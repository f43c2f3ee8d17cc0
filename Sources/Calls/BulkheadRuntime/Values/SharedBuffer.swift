internal import BulkheadSystem
public import FoundationEssentials
internal import Glibc

/// Immutable bytes in shared memory, which reach another process without being copied.
///
/// Use a buffer for a large argument or result, such as an image's pixels. Its bytes don't count towards the message
/// limit. They count towards the memory limit of the process that makes the buffer.
///
/// A buffer holds a file descriptor for as long as it lives, and making a buffer costs a few system calls. `Data` is
/// therefore quicker for less than about a mebibyte.
public struct SharedBuffer: Codable, Sendable {
    private let memory: SealedMemory

    /// Creates a buffer of `count` zero bytes, and lets `fill` write to it.
    ///
    /// When `fill` returns, the buffer is sealed against changes and the pointer is no longer valid.
    ///
    /// - Throws: The error that `fill` throws, or ``BulkheadError`` with the code `systemFailure` if the buffer can't
    ///   be made, as when it would take a helper over its memory limit.
    public init(count: Int, filledBy fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws {
        var result: Result<Void, any Error> = .success(())
        do {
            memory = try SealedMemory(count: count) { space in result = Result { try fill(space) } }
        } catch {
            let advice = error.number == ENOMEM ? "A helper's buffers count towards its MemoryLimit." : ""
            throw BulkheadError(failedTo: "make a SharedBuffer of \(count) bytes", cause: error, advice: advice)
        }
        try result.get()
    }

    /// Copies bytes into a new buffer.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` if the buffer can't be made.
    public init(copying bytes: some ContiguousBytes) throws {
        self = try bytes.withUnsafeBytes { source in
            try SharedBuffer(count: source.count) { $0.copyMemory(from: source) }
        }
    }

    /// Decodes a buffer that another process sent.
    ///
    /// The decoder checks that the sender can no longer change the buffer's bytes or size, that the sender has
    /// paid for its memory, and that the message's buffers are within the buffer limit.
    ///
    /// - Throws: An error if a check fails, or `DecodingError` if the decoder is not Bulkhead's.
    public init(from decoder: any Decoder) throws {
        let file = try decoder.attachment(.buffer)
        guard file.isSealed else {
            throw decoder.corruption("A SharedBuffer must be a memfd that is sealed against writing and resizing.")
        }
        let count = try file.status().size
        try decoder.countBuffer(bytes: count)
        memory = try SealedMemory(mapping: file, count: count)
        guard !memory.hasHoles else {
            throw decoder.corruption("A SharedBuffer must have no holes: its sender has to write every page.")
        }
    }

    /// Attaches the buffer to a message, without copying its bytes.
    ///
    /// - Throws: `EncodingError` if the encoder is not Bulkhead's. For example, `JSONEncoder` can't encode a buffer.
    public func encode(to encoder: any Encoder) throws {
        try encoder.attach(memory.file, as: .buffer, bytes: count, for: self)
    }
}

extension SharedBuffer: RandomAccessCollection, ContiguousBytes {
    /// The position of the first byte, which is always zero.
    public var startIndex: Int { 0 }
    /// The position after the last byte, which equals the number of bytes.
    public var endIndex: Int { memory.bytes.count }

    /// The byte at a position, which must be within the buffer.
    public subscript(position: Int) -> UInt8 {
        precondition(indices.contains(position), "Index out of range")
        return withUnsafeBytes { $0[position] }
    }

    /// Calls `body` with a pointer to the bytes, which `body` must not keep.
    public func withUnsafeBytes<Result>(_ body: (UnsafeRawBufferPointer) throws -> Result) rethrows -> Result {
        defer { extendLifetime(memory) }
        return try body(memory.bytes)
    }

    /// Calls `body` with a pointer to the bytes, which lets `Data(buffer)` and `Array(buffer)` copy them all at once.
    public func withContiguousStorageIfAvailable<Result>(
        _ body: (UnsafeBufferPointer<UInt8>) throws -> Result
    ) rethrows -> Result? {
        try withUnsafeBytes { try body($0.assumingMemoryBound(to: UInt8.self)) }
    }
}

extension SharedBuffer: Equatable {
    /// Returns whether two buffers hold the same bytes.
    public static func == (left: SharedBuffer, right: SharedBuffer) -> Bool {
        left.memory.hasSameBytes(as: right.memory)
    }
}
