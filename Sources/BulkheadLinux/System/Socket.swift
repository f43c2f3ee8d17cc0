internal import CBulkheadLinux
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

    /// `connect(2)`. It doesn't wait, so it fails if the listener's queue is full.
    package init(connectingTo path: String) throws(SystemError) {
        var address = sockaddr_un()
        address.sun_family = sa_family_t(AF_UNIX)
        guard path.utf8.count < MemoryLayout.size(ofValue: address.sun_path) else {
            throw SystemError(call: "connect \(path)", number: ENAMETOOLONG)
        }
        withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path.utf8) }
        let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue)
        let descriptor = Descriptor(owning: try systemCall("socket") { socket(AF_UNIX, type, 0) })
        try systemCall("connect \(path)") {
            withUnsafeBytes(of: address) {
                connect(descriptor.number, $0.baseAddress!.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
            }
        }
        self.descriptor = descriptor
    }

    /// `sendmsg(2)` of a short message, with a copy of a descriptor if one is given.
    package func send(_ text: String, attaching other: Int32 = -1) throws(SystemError) {
        try systemCall("sendmsg") { bulkhead_send_descriptor(descriptor.number, text, text.utf8.count, other) }
    }

    /// `recvmsg(2)` of one byte, and of the descriptor that came with it if there is one.
    package func receive(byte: inout UInt8, attached: inout Descriptor?) throws(SystemError) -> Received {
        var number: Int32 = -1
        let count = try nonblockingCall("recvmsg") { bulkhead_receive_descriptor(descriptor.number, &byte, 1, &number) }
        if number >= 0 { attached = Descriptor(owning: number) }
        return count.map { $0 == 0 ? .end : .bytes($0) } ?? .nothingYet
    }

    /// `shutdown(2)` for writing. The peer reads the end, and can still answer.
    package func stopSending() { shutdown(descriptor.number, Int32(SHUT_WR)) }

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
