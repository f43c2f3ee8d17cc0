internal import BulkheadSystem
public import FoundationEssentials

/// Bytes that can't change, and that reach another process without being copied.
///
/// They don't count towards the message limit. A buffer holds a descriptor for as long as it lives, and making one costs
/// a few system calls, so `Data` is quicker for less than about a mebibyte.
public struct SharedBuffer: Codable, Sendable {
    private let memory: SealedMemory

    /// Makes a buffer of zeros, and lets `fill` write to it before it is sealed. The pointer is good only until then.
    ///
    /// - Throws: What `fill` throws, or ``BulkheadError`` with the code `systemFailure`.
    public init(count: Int, filledBy fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws {
        var result: Result<Void, any Error> = .success(())
        do {
            memory = try SealedMemory(count: count) { space in result = Result { try fill(space) } }
        } catch {
            throw BulkheadError(failedTo: "make a SharedBuffer of \(count) bytes", cause: error)
        }
        try result.get()
    }

    /// Copies bytes into a new buffer.
    public init(copying bytes: some ContiguousBytes) throws {
        self = try bytes.withUnsafeBytes { source in
            try SharedBuffer(count: source.count) { $0.copyMemory(from: source) }
        }
    }

    /// Checks that the sender can no longer change the buffer or its size, and that it is within the limit.
    ///
    /// Throws `DecodingError` unless the decoder is Bulkhead's.
    public init(from decoder: any Decoder) throws {
        let file = try decoder.attachment(.buffer)
        guard file.isSealed else {
            throw decoder.corruption("A SharedBuffer must be a memfd that is sealed against writing and resizing.")
        }
        let count = try file.status().size
        try decoder.countBuffer(bytes: count)
        memory = try SealedMemory(mapping: file, count: count)
    }

    /// Throws `EncodingError` unless the encoder is Bulkhead's.
    public func encode(to encoder: any Encoder) throws {
        try encoder.attach(memory.file, as: .buffer, bytes: count, for: self)
    }
}

extension SharedBuffer: RandomAccessCollection, ContiguousBytes {
    /// Zero.
    public var startIndex: Int { 0 }
    /// The number of bytes.
    public var endIndex: Int { memory.bytes.count }

    /// One byte.
    public subscript(position: Int) -> UInt8 {
        precondition(indices.contains(position), "Index out of range")
        return withUnsafeBytes { $0[position] }
    }

    /// Lends the bytes, which `body` must not keep.
    public func withUnsafeBytes<Result>(_ body: (UnsafeRawBufferPointer) throws -> Result) rethrows -> Result {
        defer { extendLifetime(memory) }
        return try body(memory.bytes)
    }

    /// Lends the bytes, which lets `Data(buffer)` and `Array(buffer)` copy them all at once.
    public func withContiguousStorageIfAvailable<Result>(
        _ body: (UnsafeBufferPointer<UInt8>) throws -> Result
    ) rethrows -> Result? {
        try withUnsafeBytes { try body($0.assumingMemoryBound(to: UInt8.self)) }
    }
}

extension SharedBuffer: Equatable {
    /// Compares the bytes.
    public static func == (left: SharedBuffer, right: SharedBuffer) -> Bool {
        left.memory.hasSameBytes(as: right.memory)
    }
}
