package import BulkheadSystem
internal import Glibc

/// An open file, pipe or socket, which can be anywhere inside a call's arguments, result or error.
///
/// The receiver gets the access that it was opened with, whatever its sandbox, and shares its offset with the sender.
/// It closes when its last copy goes, or earlier with ``close()``. A call keeps its files open until it ends.
public struct SharedFile: Codable, Sendable {
    private final class Holder: Sendable {
        let file: Lock<OpenFile?>

        init(_ file: OpenFile) { self.file = Lock(file) }
    }

    private let holder: Holder

    /// Opens a file for reading.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` and a `POSIXError` as its cause, as do the others.
    public init(reading path: String) throws {
        try self.init("open '\(path)'") { () throws(SystemError) in try OpenFile(path: path, flags: O_RDONLY) }
    }

    /// Creates a file, or empties one that exists, and opens it for writing only.
    public init(writing path: String, mode: UInt32 = 0o666) throws {
        try self.init("create '\(path)'") { () throws(SystemError) in
            try OpenFile(path: path, flags: O_WRONLY | O_CREAT | O_TRUNC, mode: mode)
        }
    }

    /// Copies a descriptor, which remains the caller's to close.
    public init(duplicating descriptor: Int32) throws {
        try self.init("share descriptor \(descriptor)") { () throws(SystemError) in
            try OpenFile(duplicating: descriptor)
        }
    }

    /// The two ends of a new pipe.
    public static func pipe() throws -> (reading: SharedFile, writing: SharedFile) {
        do {
            var ends = try DescriptorPair.pipe()
            return (SharedFile(OpenFile(ends.takeFirst())), SharedFile(OpenFile(ends.takeSecond())))
        } catch {
            throw BulkheadError(failedTo: "make a pipe", cause: error)
        }
    }

    package init(_ file: OpenFile) { holder = Holder(file) }

    private init(_ action: @autoclosure () -> String, open: () throws(SystemError) -> OpenFile) throws(BulkheadError) {
        do throws(SystemError) {
            let file = try open()
            // A folder would give the names in it, and a way to all that is beneath it.
            if try file.status().isDirectory { throw SystemError(call: "open", number: EISDIR) }
            self.init(file)
        } catch {
            throw BulkheadError(failedTo: action(), cause: error)
        }
    }

    /// Lends the descriptor, which `body` must neither close nor keep. After ``close()`` it is -1.
    public func withDescriptor<Result, Failure>(_ body: (Int32) throws(Failure) -> Result) throws(Failure) -> Result {
        let file = holder.file.withLock { $0 }
        defer { extendLifetime(file) }
        return try body(file?.number ?? -1)
    }

    /// Closes it for every copy in this process, as the writer of a pipe must for its reader to see the end.
    public func close() { _ = holder.file.withLock { $0.take() } }

    /// Throws `DecodingError` unless the decoder is Bulkhead's.
    public init(from decoder: any Decoder) throws {
        let file = try decoder.attachment(.file)
        guard (try? file.status())?.isDirectory == false else {
            throw decoder.corruption("A SharedFile must be a file, a pipe or a socket.")
        }
        self.init(file)
    }

    /// Throws `EncodingError` unless the encoder is Bulkhead's.
    public func encode(to encoder: any Encoder) throws {
        guard let file = holder.file.withLock({ $0 }) else {
            throw EncodingError.invalidValue(
                self, .init(codingPath: encoder.codingPath, debugDescription: "The SharedFile has been closed."))
        }
        try encoder.attach(file, as: .file, for: self)
        file.forbidReopeningWithMoreAccess()
    }

    package func opened() throws(BulkheadError) -> OpenFile {
        if let file = holder.file.withLock({ $0 }) { return file }
        throw BulkheadError(code: .misuse, message: "The SharedFile has been closed.")
    }

    package func isSame(as other: SharedFile) -> Bool { holder === other.holder }
}
