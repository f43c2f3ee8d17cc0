internal import Glibc

/// A connected Unix stream socket. No call on it waits, and none raises SIGPIPE.
package struct Socket: ~Copyable, Sendable {
    package enum Received: Equatable {
        case bytes(Int)
        case nothingYet
        case end
        /// The peer attached descriptors, which the kernel has closed.
        case unexpectedDescriptors
    }

    package let descriptor: Descriptor

    package init(_ descriptor: consuming Descriptor) { self.descriptor = descriptor }

    /// Takes over a socket that this process inherited, and keeps it from the programs that it runs.
    package init(inherited number: Int32) throws(SystemError) {
        var type: Int32 = 0
        var length = socklen_t(MemoryLayout<Int32>.size)
        try systemCall("getsockopt") { getsockopt(number, SOL_SOCKET, SO_TYPE, &type, &length) }
        try systemCall("fcntl") { fcntl(number, F_SETFD, FD_CLOEXEC) }
        descriptor = Descriptor(owning: number)
    }

    /// `recvmsg(2)`.
    package func receive(into buffer: UnsafeMutableRawBufferPointer) throws(SystemError) -> Received {
        var vector = iovec(iov_base: buffer.baseAddress, iov_len: buffer.count)
        var message = msghdr()
        let count: Int?
        do {
            count = try nonblockingCall("recvmsg") {
                withUnsafeMutablePointer(to: &vector) { vector in
                    message.msg_iov = vector
                    message.msg_iovlen = 1
                    return recvmsg(descriptor.number, &message, Int32(MSG_DONTWAIT))
                }
            }
        } catch  where error.number == ECONNRESET {
            // The peer closed with bytes unread. All that it sent has been delivered before this.
            return .end
        }
        guard let count else { return .nothingYet }
        if message.msg_flags & Int32(MSG_CTRUNC) != 0 { return .unexpectedDescriptors }
        return count == 0 ? .end : .bytes(count)
    }

    /// `send(2)`. Returns how many bytes the kernel took, or nil if it has no room.
    package func send(_ bytes: UnsafeRawBufferPointer) throws(SystemError) -> Int? {
        try nonblockingCall("send") {
            Glibc.send(descriptor.number, bytes.baseAddress, bytes.count, Int32(MSG_DONTWAIT | MSG_NOSIGNAL))
        }
    }

    /// `shutdown(2)` in both directions. What has arrived can still be read, and is followed by the end.
    package func shutDown() { shutdown(descriptor.number, Int32(SHUT_RDWR)) }
}
