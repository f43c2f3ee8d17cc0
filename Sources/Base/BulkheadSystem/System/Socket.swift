internal import CBulkheadLinux
internal import Glibc

/// Who a process runs as, according to the kernel.
package struct Credentials: Equatable, Sendable {
    package let user: UInt32
    package let group: UInt32

    /// What the kernel reports for a user whom this process's namespace can't name.
    package static let unmapped: UInt32 = 65534
}

/// A connected Unix stream socket. No call on it waits, and none raises SIGPIPE.
package struct Socket: ~Copyable, Sendable {
    package enum Received: Equatable {
        case bytes(Int)
        case nothingYet
        case end
    }

    /// What came with some bytes.
    package struct Extras: Sendable {
        package var descriptors: [OpenFile] = []
        /// More were sent than this process had room for.
        package var hasLostDescriptors: Bool = false
        /// Only while `reportSender` is on.
        package var sender: Credentials?
        package var senderProcess: PeerProcess?

        /// The same, with no descriptors.
        package var onlySender: Extras { Extras(sender: sender, senderProcess: senderProcess) }
    }

    /// The most that one write can carry.
    package static let mostDescriptors: Int = Int(bulkhead_most_descriptors)

    package let descriptor: Descriptor

    package init(_ descriptor: consuming Descriptor) { self.descriptor = descriptor }

    /// Takes over a socket that this process inherited, and keeps it from the programs that it runs.
    package init(inherited number: Int32) throws(SystemError) {
        _ = try socketOption(SO_TYPE, of: number)
        try systemCall("fcntl") { fcntl(number, F_SETFD, FD_CLOEXEC) }
        descriptor = Descriptor(owning: number)
    }

    /// A copy of a descriptor that a peer sent, if it is the right kind of socket.
    package init(received file: OpenFile) throws(SystemError) {
        guard file.isUnixStream else { throw SystemError(call: "getsockopt", number: EPROTOTYPE) }
        descriptor = Descriptor(owning: try file.duplicate())
    }

    /// `connect(2)`. It doesn't wait, so it fails if the listener's queue is full.
    package init(connectingTo path: String, reportingSender: Bool = false) throws(SystemError) {
        let socket = Socket(try Descriptor.unixSocket())
        if reportingSender { socket.reportSender(true) }
        let number = socket.descriptor.number
        try withUnixAddress(path, "connect") { connect(number, $0, $1) }
        self = socket
    }

    /// Who connected, listened or made the pair. That is the peer only on the side that accepted or was handed it.
    package var creator: Credentials? {
        var raw = bulkhead_credentials()
        return bulkhead_peer_credentials(descriptor.number, &raw) == 0 ? Credentials(raw) : nil
    }

    /// That same process, if the kernel can say.
    package var creatorProcess: PeerProcess? { PeerProcess(owning: bulkhead_peer_process(descriptor.number)) }

    /// Has what is read say who sent it. A confined process is refused that.
    package func reportSender(_ isOn: Bool) { bulkhead_report_sender(descriptor.number, isOn) }

    /// Sends a short message, with copies of any descriptors.
    package func send(_ text: String, attaching others: [Int32] = []) throws(SystemError) {
        try systemCall("sendmsg") { bulkhead_send(descriptor.number, text, text.utf8.count, others, others.count) }
    }

    /// `sendmsg(2)`. Returns how many bytes the kernel took, or nil if it has no room. The files go with the first.
    package func send(
        _ bytes: UnsafeRawBufferPointer, then more: UnsafeRawBufferPointer = .init(start: nil, count: 0),
        attaching files: [OpenFile]
    ) throws(SystemError) -> Int? {
        let numbers = files.isEmpty ? [] : files.map(\.number)
        defer { extendLifetime(files) }
        return try nonblockingCall("sendmsg") {
            bulkhead_send_both(
                descriptor.number, bytes.baseAddress, bytes.count, more.baseAddress, more.count, numbers, numbers.count)
        }
    }

    /// `recvmsg(2)`. `extras` is set only if there are any.
    package func receive(
        into buffer: UnsafeMutableRawBufferPointer, extras: inout Extras?, peekingAtMost peek: Int = -1
    ) throws(SystemError) -> Received {
        let count: Int?
        do {
            count = try nonblockingCall("recvmsg") {
                withUnsafeTemporaryAllocation(of: Int32.self, capacity: Self.mostDescriptors) { numbers in
                    var raw = bulkhead_extras()
                    let count = bulkhead_receive(
                        descriptor.number, buffer.baseAddress, buffer.count, numbers.baseAddress!, &raw, Int32(peek))
                    let process = PeerProcess(owning: raw.sender_process, id: raw.sender_id)
                    guard raw.descriptor_count > 0 || raw.lost_descriptors || raw.has_sender else { return count }
                    extras = Extras(
                        descriptors: numbers.prefix(raw.descriptor_count).map { OpenFile(owning: $0, isPeers: true) },
                        hasLostDescriptors: raw.lost_descriptors,
                        sender: raw.has_sender ? Credentials(raw.sender) : nil,
                        senderProcess: process
                    )
                    return count
                }
            }
        } catch  where error.number == ECONNRESET {
            // The peer closed with bytes unread. All that it sent has been delivered before this.
            return .end
        }
        return count.map { $0 == 0 ? .end : .bytes($0) } ?? .nothingYet
    }

    /// The same, but it returns nil, and leaves the message in the socket, unless all of its descriptors fit in
    /// `room` and in this process's table.
    package func receive(into buffer: UnsafeMutableRawBufferPointer, extras: inout Extras?, ifWithin room: Int)
        throws(SystemError) -> Received?
    {
        let received = try receive(into: buffer, extras: &extras, peekingAtMost: min(room, Self.mostDescriptors))
        guard case .bytes(let count) = received else { return received }
        guard extras?.hasLostDescriptors != true else {
            extras = nil
            return nil
        }
        // Peeking has given this process the descriptors, so the kernel's copies are dropped.
        try systemCall("recv") { recv(descriptor.number, buffer.baseAddress, count, Int32(MSG_DONTWAIT)) }
        return received
    }

    /// One byte, and the first descriptor that came with it.
    package func receive(byte: inout UInt8, attached: inout OpenFile?) throws(SystemError) -> Received {
        var extras: Extras?
        defer { attached = extras?.descriptors.first }
        return try withUnsafeMutableBytes(of: &byte) { buffer throws(SystemError) in
            try receive(into: buffer, extras: &extras)
        }
    }

    /// `shutdown(2)` for writing. The peer reads the end, and can still answer.
    package func stopSending() { shutdown(descriptor.number, Int32(SHUT_WR)) }

    /// `shutdown(2)` in both directions. What has arrived can still be read, and is followed by the end.
    package func shutDown() { shutdown(descriptor.number, Int32(SHUT_RDWR)) }

    /// For a socket that is about to be closed, and that nobody else should go on using.
    package func discard() {
        shutDown()
        disposeOfUnread()
    }

    /// For a socket that has been shut down and is about to be closed. Unread bytes may hold a descriptor that is slow
    /// to close, so they are put beyond the reach of this thread's `close`.
    package func disposeOfUnread() {
        guard bulkhead_unread_bytes(descriptor.number) > 0 else { return }
        let copy = fcntl(descriptor.number, F_DUPFD_CLOEXEC, 3)
        guard copy >= 0 else { return }
        // The number is pointed at something harmless first, so that the copy is the last to close.
        if let harmless = try? Descriptor(reading: "/dev/null") { bulkhead_replace(descriptor.number, harmless.number) }
        BlockingPool.run(.close) { close(copy) }
    }
}

extension OpenFile {
    package var isUnixStream: Bool {
        (try? socketOption(SO_DOMAIN, of: number)) == AF_UNIX
            && (try? socketOption(SO_TYPE, of: number)) == Int32(SOCK_STREAM.rawValue)
    }
}

extension Credentials {
    fileprivate init(_ raw: bulkhead_credentials) { self.init(user: raw.user, group: raw.group) }
}

extension Descriptor {
    static func unixSocket() throws(SystemError) -> Descriptor {
        let type = Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue | SOCK_NONBLOCK.rawValue)
        return Descriptor(owning: try systemCall("socket") { socket(AF_UNIX, type, 0) })
    }
}

func socketOption(_ option: Int32, of number: Int32) throws(SystemError) -> Int32 {
    var value: Int32 = 0
    var length = socklen_t(MemoryLayout<Int32>.size)
    try systemCall("getsockopt") { getsockopt(number, SOL_SOCKET, option, &value, &length) }
    return value
}

func withUnixAddress(
    _ path: String, _ name: String, _ call: (UnsafePointer<sockaddr>, socklen_t) -> Int32
) throws(SystemError) {
    var address = sockaddr_un()
    address.sun_family = sa_family_t(AF_UNIX)
    guard path.utf8.count < MemoryLayout.size(ofValue: address.sun_path) else {
        throw SystemError(call: "\(name) \(path)", number: ENAMETOOLONG)
    }
    withUnsafeMutableBytes(of: &address.sun_path) { $0.copyBytes(from: path.utf8) }
    try systemCall("\(name) \(path)") {
        withUnsafeBytes(of: address) {
            call($0.baseAddress!.assumingMemoryBound(to: sockaddr.self), socklen_t($0.count))
        }
    }
}
