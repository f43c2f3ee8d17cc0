package import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc

/// An open file, pipe or socket that you can pass to another process in a call.
///
/// Use a `SharedFile` to let a sandboxed helper read or write a file that the helper can't open by itself. The value
/// can be anywhere inside a call's arguments, result or error.
///
/// The receiver gets the access that the file was opened with, whatever the receiver's sandbox. The receiver and the
/// sender share the file offset, so a read on one side moves the offset on the other.
///
/// Copies of the value share one file descriptor. The descriptor closes when the last copy is released, or earlier if
/// you call ``close()``. A call keeps its files open until the call ends.
public struct SharedFile: Codable, Sendable {
    private final class Holder: Sendable {
        let file: Lock<OpenFile?>

        init(_ file: OpenFile) { self.file = Lock(file) }
    }

    private let holder: Holder
    /// Whether ``pipe()`` made it, so that no other program depends on its mode.
    private var isOwnPipe: Bool = false

    /// Opens a file for reading.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` and a `POSIXError` as its cause, if the file can't be
    ///   opened or is a folder.
    public init(reading path: String) throws {
        try self.init("open '\(path)'") { () throws(SystemError) in try OpenFile(path: path, flags: O_RDONLY) }
    }

    /// Creates a file, or truncates the existing file, and opens it for writing only.
    ///
    /// A new file gets the permissions `mode`, less the process's umask.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` and a `POSIXError` as its cause, if the file can't be
    ///   created or opened.
    public init(writing path: String, mode: UInt32 = 0o666) throws {
        try self.init("create '\(path)'") { () throws(SystemError) in
            try OpenFile(path: path, flags: O_WRONLY | O_CREAT | O_TRUNC, mode: mode)
        }
    }

    /// Duplicates an open file descriptor.
    ///
    /// You still own the original descriptor, and must close it yourself.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` and a `POSIXError` as its cause, if the descriptor
    ///   can't be duplicated or refers to a folder.
    public init(duplicating descriptor: Int32) throws {
        try self.init("share descriptor \(descriptor)") { () throws(SystemError) in
            try OpenFile(duplicating: descriptor)
        }
    }

    /// Creates a pipe, and returns its two ends.
    ///
    /// The reader sees the end of the data only after the writing end has been closed in every process that has it.
    ///
    /// Sending one end stops every process from opening the other by a path, such as `/dev/stdin`. To join a helper to
    /// a program that does that, make the pipe yourself and use ``init(duplicating:)``.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` and a `POSIXError` as its cause, if the pipe can't be
    ///   made.
    public static func pipe() throws -> (reading: SharedFile, writing: SharedFile) {
        do {
            var ends = try DescriptorPair.pipe()
            var reading = SharedFile(OpenFile(ends.takeFirst()))
            var writing = SharedFile(OpenFile(ends.takeSecond()))
            reading.isOwnPipe = true
            writing.isOwnPipe = true
            return (reading, writing)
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

    /// Calls `body` with the file descriptor, which `body` must neither close nor keep.
    ///
    /// After ``close()``, the descriptor that `body` gets is -1.
    public func withDescriptor<Result, Failure>(_ body: (Int32) throws(Failure) -> Result) throws(Failure) -> Result {
        let file = holder.file.withLock { $0 }
        defer { extendLifetime(file) }
        return try body(file?.number ?? -1)
    }

    /// Closes the file for every copy of this value in this process.
    ///
    /// A process that has already received the file can still use it. Close the writing end of a pipe when you have
    /// finished writing, so that the reader sees the end of the data.
    public func close() { _ = holder.file.withLock { $0.take() } }

    /// Decodes a file that another process sent.
    ///
    /// - Throws: `DecodingError` if the decoder is not Bulkhead's, or if the file descriptor refers to a folder.
    public init(from decoder: any Decoder) throws {
        let file = try decoder.attachment(.file)
        guard (try? file.status())?.isDirectory == false else {
            throw decoder.corruption("A SharedFile must be a file, a pipe or a socket.")
        }
        self.init(file)
    }

    /// Attaches the file to a message.
    ///
    /// - Throws: `EncodingError` if the file has been closed, or if the encoder is not Bulkhead's. For example,
    ///   `JSONEncoder` can't encode a file.
    public func encode(to encoder: any Encoder) throws {
        guard let file = holder.file.withLock({ $0 }) else {
            throw EncodingError.invalidValue(
                self, .init(codingPath: encoder.codingPath, debugDescription: "The SharedFile has been closed."))
        }
        guard try isOthersPipe(file) else {
            try encoder.attach(file, as: .file, for: self)
            file.forbidReopeningWithMoreAccess()
            return file.markAsSendersMemory()
        }
        try encoder.attach(Self.opensBothWays(file) ? PipeRelay.standIn(for: file) : file, as: .file, for: self)
    }

    /// Whether it is a pipe whose mode other programs may depend on, as they can't on one that is narrowed already. A
    /// helper never relays, because the receiver may go on using the pipe after the helper has been stopped.
    private func isOthersPipe(_ file: OpenFile) throws(SystemError) -> Bool {
        guard !isOwnPipe, !Inheritance.isHelper, bulkhead_is_pipe(file.number) else { return false }
        return try file.status().permissions & 0o600 == 0o600
    }

    /// Whether a helper could open a pipe in the direction that this descriptor lacks.
    private static func opensBothWays(_ pipe: OpenFile) throws(SystemError) -> Bool {
        let (status, access) = (try pipe.status(), fcntl(pipe.number, F_GETFL) & O_ACCMODE)
        let allowed = status.permissions & (status.owner == geteuid() ? 0o777 : 0o077)
        return access != O_RDWR && allowed & (access == O_RDONLY ? 0o222 : 0o444) != 0
    }

    package func opened() throws(BulkheadError) -> OpenFile {
        if let file = holder.file.withLock({ $0 }) { return file }
        throw BulkheadError(code: .misuse, message: "The SharedFile has been closed.")
    }

    package func isSame(as other: SharedFile) -> Bool { holder === other.holder }
}
