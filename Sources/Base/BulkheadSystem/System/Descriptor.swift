internal import CBulkheadLinux
internal import Glibc

/// An open file descriptor, which closes itself. It is kept off 0 to 2, which are the host's even while they are closed.
package struct Descriptor: ~Copyable, Sendable {
    package let number: Int32

    package init(owning number: Int32) { self.number = number > 2 ? number : bulkhead_off_standard(number) }

    /// `open(2)` for reading. It doesn't wait, even for a named pipe.
    package init(reading path: String) throws(SystemError) {
        let flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY
        self.init(owning: try systemCall("open \(path)") { open(path, flags) })
    }

    /// `memfd_create(2)`.
    package init(memoryFileNamed name: String) throws(SystemError) {
        self.init(owning: try systemCall("memfd_create") { bulkhead_memfd(name) })
    }

    deinit { close(number) }

    /// Leaves it to the caller to close.
    package consuming func release() -> Int32 {
        let number = number
        discard self
        return number
    }

    /// `read(2)`. Returns 0 at the end, and nil if a nonblocking descriptor has nothing yet.
    package func read(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Int? {
        try nonblockingCall("read") { Glibc.read(number, buffer.baseAddress, buffer.count) }
    }

    /// `pread(2)`. The result is shorter than `count` at the end of the file.
    package func read(_ count: Int, at offset: Int) throws(SystemError) -> [UInt8] {
        var bytes = [UInt8](repeating: 0, count: count)
        let length = try systemCall("pread") { pread(number, &bytes, count, offset) }
        bytes.removeLast(count - length)
        return bytes
    }

    /// The whole of a regular file.
    package func contents() throws(SystemError) -> [UInt8] { try read(status().size, at: 0) }

    /// `fstat(2)`.
    package func status() throws(SystemError) -> FileStatus { try FileStatus(descriptor: number) }

    /// `flock(2)`. The lock lasts until the descriptor closes. Returns false if another holds it.
    package func tryLock() throws(SystemError) -> Bool {
        try nonblockingCall("flock") { Int(flock(number, LOCK_EX | LOCK_NB)) } != nil
    }

    package func makeNonblocking() throws(SystemError) {
        let flags = try systemCall("fcntl") { fcntl(number, F_GETFL) }
        try systemCall("fcntl") { fcntl(number, F_SETFL, flags | O_NONBLOCK) }
    }
}

/// The two ends of a pipe or of a socket pair, which can be taken one at a time.
package struct DescriptorPair: ~Copyable, Sendable {
    /// Of a pipe, the end that reads.
    private var first: Descriptor?
    private var second: Descriptor?

    /// `pipe2(2)`.
    package static func pipe() throws(SystemError) -> DescriptorPair {
        var ends: [Int32] = [-1, -1]
        try systemCall("pipe2") { bulkhead_pipe(&ends) }
        return DescriptorPair(first: Descriptor(owning: ends[0]), second: Descriptor(owning: ends[1]))
    }

    /// `socketpair(2)`, for Unix stream sockets.
    package static func sockets() throws(SystemError) -> DescriptorPair {
        var ends: [Int32] = [-1, -1]
        let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue)
        try systemCall("socketpair") { socketpair(AF_UNIX, type, 0, &ends) }
        return DescriptorPair(first: Descriptor(owning: ends[0]), second: Descriptor(owning: ends[1]))
    }

    /// -1 for an end that has been taken.
    package var numbers: (first: Int32, second: Int32) { (Self.number(of: first), Self.number(of: second)) }

    package mutating func takeFirst() -> Descriptor { first.take()! }
    package mutating func takeSecond() -> Descriptor { second.take()! }

    private static func number(of end: borrowing Descriptor?) -> Int32 {
        switch end {
        case .some(let descriptor): descriptor.number
        case .none: -1
        }
    }
}
