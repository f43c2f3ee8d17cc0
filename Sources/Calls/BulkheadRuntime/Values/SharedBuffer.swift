internal import BulkheadSystem
public import FoundationEssentials
internal import Glibc

/// Immutable bytes in shared memory, which reach another process without being copied.
///
/// Use a buffer for bytes that are over the message limit, or that you send more than once. Its bytes don't count towards
/// the message limit. They count towards the memory limit of the process that makes the buffer.
///
/// A buffer holds a file descriptor for as long as it lives, and each needs new pages from the kernel. So `Data` is quicker
/// for bytes that are sent once, and a ``ReusableBuffer`` for a series of results.
public struct SharedBuffer: Codable, Sendable {
    private let memory: SharedMemory

    /// Creates a buffer of `count` zero bytes, and lets `fill` write to it.
    ///
    /// When `fill` returns, the buffer is sealed against changes and the pointer is no longer valid.
    ///
    /// - Throws: The error that `fill` throws, or ``BulkheadError`` with the code `systemFailure` if the buffer can't
    ///   be made, as when it would take a helper over its memory limit.
    public init(count: Int, filledBy fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws {
        var result: Result<Void, any Error> = .success(())
        do {
            memory = try SharedMemory(count: count) { space in result = Result { try fill(space) } }
        } catch {
            throw BulkheadError(makingBufferOf: count, cause: error)
        }
        try result.get()
    }

    /// Copies bytes into a new buffer.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` if the buffer can't be made.
    public init(copying bytes: some ContiguousBytes) throws {
        memory = try bytes.withUnsafeBytes { source in
            do throws(SystemError) { return try SharedMemory(copying: source) } catch {
                throw BulkheadError(makingBufferOf: source.count, cause: error)
            }
        }
    }

    /// Decodes a buffer that another process sent.
    ///
    /// The decoder checks that the sender can no longer change the buffer's bytes or size, that the sender has
    /// paid for its memory, and that the message's buffers are within the buffer limit.
    ///
    /// - Throws: An error if a check fails, or `DecodingError` if the decoder is not Bulkhead's.
    public init(from decoder: any Decoder) throws { memory = try decoder.sharedMemory(isWritable: false) }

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

extension BulkheadError {
    init(makingBufferOf count: Int, cause: SystemError) {
        let advice = cause.number == ENOMEM ? "A helper's buffers count towards its MemoryLimit." : ""
        self.init(failedTo: "make a shared buffer of \(count) bytes", cause: cause, advice: advice)
    }
}

extension Decoder {
    func sharedMemory(isWritable: Bool) throws -> SharedMemory {
        let file = try attachment(.buffer)
        guard isWritable ? file.hasSealedSize && !file.isSealed : file.isSealed else {
            throw corruption(
                isWritable
                    ? "A ReusableBuffer must be a writable memfd that is sealed against resizing."
                    : "A SharedBuffer must be a memfd that is sealed against writing and resizing.")
        }
        let count = try file.status().size
        try countBuffer(bytes: count)
        let memory = try SharedMemory(mapping: file, count: count, isWritable: isWritable)
        guard !memory.hasHoles else {
            throw corruption("A buffer must have no holes: its sender has to write every page.")
        }
        return memory
    }
}
