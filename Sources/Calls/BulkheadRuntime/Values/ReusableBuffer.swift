internal import BulkheadSystem
public import FoundationEssentials
internal import Synchronization

/// Memory that two processes share and use again and again, such as a canvas for each frame of a video.
///
/// Make a buffer, and send it once to a process that keeps it. Either side can then write to it, and say in a call how
/// much it has written. That spares the new pages that a ``SharedBuffer`` needs each time.
///
/// The other process can change the bytes at any moment. So ``read(_:)`` returns a copy, which you can check and then
/// trust. A buffer can be sent only once, so that no third process sees what those two have put in it.
public final class ReusableBuffer: Codable, Sendable {
    private let memory: SharedMemory
    private let isShared: Atomic<Bool>

    /// The size of the buffer in bytes, which neither process can change.
    public var count: Int { memory.bytes.count }

    /// Creates a buffer of `count` zero bytes.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` if the buffer can't be made.
    public init(count: Int) throws {
        do { memory = try SharedMemory(count: count, isWritable: true) { _ in } } catch {
            throw BulkheadError(makingBufferOf: count, cause: error)
        }
        isShared = Atomic(false)
    }

    /// Lets `fill` write to the buffer. It must not keep the pointer, nor rely on anything that it reads there.
    public func write<Result, Failure>(_ fill: (UnsafeMutableRawBufferPointer) throws(Failure) -> Result)
        throws(Failure) -> Result
    {
        defer { extendLifetime(memory) }
        return try fill(UnsafeMutableRawBufferPointer(mutating: memory.bytes))
    }

    /// Returns a copy of some of the bytes.
    ///
    /// - Throws: ``BulkheadError`` with the code `misuse` if the range is not within the buffer.
    public func read(_ range: Range<Int>) throws -> Data {
        guard range.lowerBound >= 0, range.upperBound <= count else {
            throw BulkheadError(code: .misuse, message: "\(range) is not within a ReusableBuffer of \(count) bytes.")
        }
        defer { extendLifetime(memory) }
        return range.isEmpty ? Data() : Data(bytes: memory.bytes.baseAddress! + range.lowerBound, count: range.count)
    }

    /// Decodes a buffer that another process sent, with the same checks as a ``SharedBuffer`` but for its being writable.
    ///
    /// - Throws: An error if a check fails, or `DecodingError` if the decoder is not Bulkhead's.
    public init(from decoder: any Decoder) throws {
        memory = try decoder.sharedMemory(isWritable: true)
        isShared = Atomic(true)
    }

    /// Attaches the buffer to a message.
    ///
    /// - Throws: `EncodingError` if the buffer has been sent or received before, or if the encoder is not Bulkhead's.
    public func encode(to encoder: any Encoder) throws {
        guard !isShared.exchange(true, ordering: .relaxed) else {
            let text = "A ReusableBuffer can be sent only once. Have its receiver keep it."
            throw EncodingError.invalidValue(self, .init(codingPath: encoder.codingPath, debugDescription: text))
        }
        try encoder.attach(memory.file, as: .buffer, bytes: count, for: self)
        memory.file.markAsSendersMemory()
    }
}
