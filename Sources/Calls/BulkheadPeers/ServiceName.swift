internal import BulkheadSystem
internal import Glibc

/// Where a named listener's socket is: `bulkhead/services/NAME` in the user's runtime folder, or in the system's.
struct ServiceName {
    private static let systemFolder: String = "/run"
    private static let firstActivated: Int32 = 3

    private let name: String

    init(_ name: String) throws(BulkheadError) {
        guard !name.isEmpty, !name.hasPrefix("."), !name.utf8.contains(where: { $0 == 0x2F || $0 < 0x20 }) else {
            throw BulkheadError(
                code: .misuse,
                message:
                    "\(name.debugDescription.printable) can't name a service. Use a name such as org.example.notes.")
        }
        self.name = name
    }

    /// A user who has no runtime folder, as in a container, gets one in /tmp.
    private static var userFolder: String {
        if let folder = CurrentProcess.environmentValue("XDG_RUNTIME_DIR"), folder.hasPrefix("/") { return folder }
        let user = CurrentProcess.user
        if user == 0 { return systemFolder }
        return (try? FileStatus(path: "/run/user/\(user)")) != nil ? "/run/user/\(user)" : makeshiftFolder
    }

    private static var makeshiftFolder: String { "/tmp/bulkhead-\(CurrentProcess.user)" }

    /// In /tmp, another user could have made it first.
    private static func isTrusted(_ folder: String) -> Bool {
        guard folder == makeshiftFolder else { return true }
        guard let status = try? FileStatus(path: folder, followingLinks: false) else { return false }
        return status.isDirectory && status.owner == CurrentProcess.user && status.permissions & 0o022 == 0
    }

    private func path(in folder: String) -> String { "\(folder)/bulkhead/services/\(name)" }

    func connect(isPrivileged: Bool) throws(BulkheadError) -> Socket {
        let user = Self.userFolder
        let folders =
            (isPrivileged || user == Self.systemFolder || !Self.isTrusted(user) ? [] : [user]) + [Self.systemFolder]
        var failure = SystemError(call: "connect", number: ENOENT)
        for folder in folders where failure.number == ENOENT || failure.number == ECONNREFUSED {
            do { return try Socket(connectingTo: path(in: folder), reportingSender: true) } catch { failure = error }
        }
        throw BulkheadError(
            failedTo: "connect to the service '\(name)'", cause: failure, code: .serviceUnavailable,
            advice: "Its socket would be \(folders.map { "'\(path(in: $0).printable)'" }.joined(separator: " or ")).")
    }

    /// The sockets that systemd has passed for this name, or else a new one.
    func listen() throws(BulkheadError) -> [NamedSocket] {
        do throws(SystemError) {
            var sockets: [NamedSocket] = []
            for number in activatedDescriptors { sockets.append(NamedSocket(try ListeningSocket(inherited: number))) }
            return sockets.isEmpty ? [try bind()] : sockets
        } catch {
            let advice =
                switch error.number {
                case EADDRINUSE: "Another listener has that name."
                case ENAMETOOLONG: "Its path, '\(path(in: Self.userFolder).printable)', may have at most 107 bytes."
                case EPROTOTYPE: "Its socket unit must have ListenStream= with a path, and Accept=no."
                default: "It failed at \(error.call.printable)."
                }
            throw BulkheadError(failedTo: "listen as '\(name)'", cause: error, advice: advice)
        }
    }

    /// Those whose `FileDescriptorName=` or whose file has this name, by the protocol of sd_listen_fds(3).
    private var activatedDescriptors: [Int32] {
        guard CurrentProcess.environmentValue("LISTEN_PID") == String(CurrentProcess.id),
            let count = CurrentProcess.environmentValue("LISTEN_FDS").flatMap({ UInt16($0) })
        else { return [] }
        let names = (CurrentProcess.environmentValue("LISTEN_FDNAMES") ?? "").split(separator: ":")
        return (0..<Int(count)).compactMap { index in
            let number = Self.firstActivated + Int32(index)
            let isNamed = names.indices.contains(index) && names[index] == name
            return isNamed || ListeningSocket.path(of: number)?.hasSuffix("/\(name)") == true ? number : nil
        }
    }

    private func bind() throws(SystemError) -> NamedSocket {
        let base = Self.userFolder
        try Files.makeDirectory(base, mode: 0o700)
        guard Self.isTrusted(base) else {
            throw SystemError(call: "\(base), which is not this user's alone", number: EACCES)
        }
        for folder in ["bulkhead", "bulkhead/services"] { try Files.makeDirectory("\(base)/\(folder)", mode: 0o755) }
        // One listener at a time decides whether a socket that it finds there is stale.
        let path = path(in: base)
        let lock = try OpenFile(path: "\(Files.parent(of: path))/.lock", flags: O_RDONLY | O_CREAT, mode: 0o600)
        try lock.waitForLock()
        defer { extendLifetime(lock) }
        do { _ = try Socket(connectingTo: path) } catch { if error.number == ECONNREFUSED { unlink(path) } }
        return NamedSocket(try ListeningSocket(path: path), path: path)
    }
}

/// A listening socket, and its file if this process made that.
final class NamedSocket: Sendable {
    let socket: ListeningSocket
    private let path: String?

    fileprivate init(_ socket: consuming ListeningSocket, path: String? = nil) {
        self.socket = socket
        self.path = path
    }

    /// Frees the name. It must be called at most once, since the name may then be another's.
    func withdraw() { if let path { unlink(path) } }
}
