internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Glibc

/// One client's socket, on which each message is JSON that ends with a null byte. Its methods block.
final class VarlinkConnection: Sendable {
    struct Message {
        var bytes: [UInt8] = []
        var files: [SharedFile] = []
    }

    private let socket: Socket
    private let limits: Limits
    /// What has been read beyond the last message.
    private let unread: Lock<Message> = Lock(Message())
    private let lastHeard: Lock<Instant?> = Lock(.now)

    init(_ socket: consuming Socket, limits: Limits) {
        self.socket = socket
        self.limits = limits
    }

    /// Room for the largest message as base64.
    private var mostBytes: Int { limits.messageBytes / 3 * 4 + (64 << 10) }

    /// When the client last sent anything or had its answer. Nil while it has a call in progress.
    var idleSince: Instant? { lastHeard.withLock { $0 } }

    /// Calls that have arrived are still answered, and the client fails to send any other. So none is cut short.
    func stopReceiving() { shutdown(socket.descriptor.number, Int32(SHUT_RD)) }

    /// It also returns when its task is cancelled.
    func waitForHangUp() async {
        while (try? await Task.sleep(for: .milliseconds(100))) != nil, !wait(for: 0, milliseconds: 0) {}
    }

    /// Nil once the client has finished. It throws as soon as a message is seen to be over the limits.
    func next() throws -> Message? {
        var message = unread.withLock { exchange(&$0, with: Message()) }
        var searched = 0
        defer { lastHeard.withLock { $0 = nil } }
        // A read ends with the bytes that brought descriptors, so those belong to the message that its last byte is in.
        var latest = exchange(&message.files, with: [])
        while true {
            if let end = message.bytes[searched...].firstIndex(of: 0) {
                let rest = Array(message.bytes[(end + 1)...])
                message.bytes.removeSubrange(end...)
                if rest.isEmpty { message.files += exchange(&latest, with: []) }
                unread.withLock { [latest] in $0 = Message(bytes: rest, files: latest) }
                return message
            }
            searched = message.bytes.count
            message.files += exchange(&latest, with: [])
            guard searched <= mostBytes, message.files.count <= limits.descriptors else {
                throw BulkheadError(
                    code: .messageTooLarge,
                    message:
                        "The call is over the point's limit of \(limits.messageBytes) bytes or \(limits.descriptors) files."
                )
            }
            var extras: Socket.Extras?
            lastHeard.withLock { $0 = .now }
            _ = wait(for: POLLIN, milliseconds: -1)
            // An idle client costs no buffer.
            let received = try withUnsafeTemporaryAllocation(byteCount: 64 << 10, alignment: 1) { piece in
                let received = try socket.receive(into: piece, extras: &extras)
                if case .bytes(let count) = received { message.bytes += piece[..<count] }
                return received
            }
            if received == .end { return nil }
            latest = (extras?.descriptors ?? []).map(SharedFile.init)
        }
    }

    /// `parameters` writes the record of that name.
    func send(
        error: String? = nil, continues: Bool = false, files: [SharedFile] = [],
        parameters: (inout JSONWriter) throws -> Void
    ) throws {
        var json = JSONWriter(isCompact: true)
        try json.record { json in
            if continues { json.write(.boolean(true), named: "continues") }
            if let error { json.write(.text(error), named: "error") }
            json.startField("parameters")
            try parameters(&json)
        }
        var attached = try files.map { try $0.opened() }
        var rest = json.endMessage()[...]
        while !rest.isEmpty {
            _ = wait(for: POLLOUT, milliseconds: -1)
            guard let count = try rest.withUnsafeBytes({ try socket.send($0, attaching: attached) }) else { continue }
            rest = rest.dropFirst(count)
            attached = []
        }
    }

    private func wait(for events: Int32, milliseconds: Int32) -> Bool {
        var readiness = pollfd(fd: socket.descriptor.number, events: Int16(events), revents: 0)
        return poll(&readiness, 1, milliseconds) > 0
    }
}
