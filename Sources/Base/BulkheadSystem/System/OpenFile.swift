internal import CBulkheadLinux
internal import Glibc

/// A descriptor with several owners, which closes when the last lets go.
package final class OpenFile: Sendable {
    package let number: Int32
    private let isPeers: Bool

    /// Closing a peer's file can take as long as the peer likes, so that is left to `BlockingPool`.
    package init(owning number: Int32, isPeers: Bool = false) {
        self.number = Descriptor(owning: number).release()
        self.isPeers = isPeers
    }

    package convenience init(_ descriptor: consuming Descriptor) { self.init(owning: descriptor.release()) }

    /// `open(2)`.
    package convenience init(path: String, flags: Int32, mode: UInt32 = 0) throws(SystemError) {
        guard !path.utf8.contains(0) else { throw SystemError(call: "open", number: EINVAL) }
        self.init(owning: try systemCall("open") { open(path, flags | O_CLOEXEC | O_NOCTTY, mode) })
    }

    package convenience init(duplicating other: Int32) throws(SystemError) {
        self.init(owning: try systemCall("fcntl") { fcntl(other, F_DUPFD_CLOEXEC, 3) })
    }

    /// A sealed memfd.
    package static func holding(_ text: String) throws(SystemError) -> OpenFile {
        try SharedMemory(count: text.utf8.count) { $0.copyBytes(from: text.utf8) }.file
    }

    deinit {
        let number = number
        if isPeers, !bulkhead_is_pipe_or_memory(number) {
            BlockingPool.run(.close) { close(number) }
        } else {
            close(number)
        }
    }

    /// Returns a copy, for the caller to close.
    package func duplicate() throws(SystemError) -> Int32 {
        try systemCall("fcntl") { fcntl(number, F_DUPFD_CLOEXEC, 3) }
    }

    /// `fstat(2)`.
    package func status() throws(SystemError) -> FileStatus { try FileStatus(descriptor: number) }

    /// `flock(2)`. The lock lasts until the file closes.
    package func waitForLock() throws(SystemError) { try systemCall("flock") { flock(number, LOCK_EX) } }

    package var isSealed: Bool { bulkhead_is_sealed(number) }

    package func seal() throws(SystemError) { try systemCall("fcntl(F_ADD_SEALS)") { bulkhead_seal(number) } }

    package var hasSealedSize: Bool { bulkhead_has_sealed_size(number) }

    package func sealSize() throws(SystemError) { try systemCall("fcntl(F_ADD_SEALS)") { bulkhead_seal_size(number) } }

    /// Marks a memfd that this process sends, so that a helper's gate doesn't count it as that helper's memory.
    package func markAsSendersMemory() {
        guard !Inheritance.isHelper, bulkhead_is_nameless(number), !bulkhead_is_pipe(number),
            let mode = try? status().permissions
        else { return }
        fchmod(number, mode | S_ISVTX)
    }

    /// Whoever has a pipe or a memfd can open it again through /proc, in any direction that its mode allows. So this
    /// takes from its mode what this descriptor can't do. If that is refused, either the file is another user's, and so
    /// closed to a helper too, or this process is the confined one.
    package func forbidReopeningWithMoreAccess() {
        let access = fcntl(number, F_GETFL) & O_ACCMODE
        guard access != O_RDWR, bulkhead_is_nameless(number), let mode = try? status().permissions else { return }
        let narrowed = mode & (access == O_RDONLY ? ~0o222 : ~0o444)
        if narrowed != mode { fchmod(number, narrowed) }
    }
}
