internal import CBulkheadLinux
internal import Glibc

/// A Unix stream socket that takes connections.
package struct ListeningSocket: ~Copyable, Sendable {
    package let descriptor: Descriptor

    /// `bind(2)` and `listen(2)`. Only this user can connect.
    package init(path: String) throws(SystemError) {
        let descriptor = try Descriptor.unixSocket()
        let number = descriptor.number
        try withUnixAddress(path, "bind") { bind(number, $0, $1) }
        try systemCall("chmod \(path)") { chmod(path, 0o600) }
        try systemCall("listen") { listen(number, SOMAXCONN) }
        self.descriptor = descriptor
    }

    /// A copy of one that this process inherited, which is kept from the programs that it runs.
    package init(inherited number: Int32) throws(SystemError) {
        guard try socketOption(SO_ACCEPTCONN, of: number) == 1, try socketOption(SO_DOMAIN, of: number) == AF_UNIX,
            try socketOption(SO_TYPE, of: number) == Int32(SOCK_STREAM.rawValue)
        else { throw SystemError(call: "getsockopt", number: EPROTOTYPE) }
        try systemCall("fcntl") { fcntl(number, F_SETFD, FD_CLOEXEC) }
        let descriptor = Descriptor(owning: try systemCall("fcntl") { fcntl(number, F_DUPFD_CLOEXEC, 3) })
        try descriptor.makeNonblocking()
        self.descriptor = descriptor
    }

    /// `getsockname(2)`.
    package static func path(of number: Int32) -> String? {
        var address = sockaddr_un()
        var length = socklen_t(MemoryLayout<sockaddr_un>.size)
        let result = withUnsafeMutableBytes(of: &address) {
            getsockname(number, $0.baseAddress!.assumingMemoryBound(to: sockaddr.self), &length)
        }
        guard result == 0, address.sun_family == AF_UNIX else { return nil }
        return withUnsafeBytes(of: address.sun_path) { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) }
    }

    /// `accept(2)`. Nil if nobody is waiting.
    package func accept() throws(SystemError) -> Socket? {
        guard let number = try nonblockingCall("accept", { Int(bulkhead_accept(descriptor.number)) }) else {
            return nil
        }
        return Socket(Descriptor(owning: Int32(number)))
    }
}
