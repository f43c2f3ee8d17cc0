internal import BulkheadRuntime
internal import BulkheadSystem

/// The way to a listener. Send it in a message, and its receiver can open any number of sessions with that listener,
/// even from inside a sandbox.
public struct XPCEndpoint: Hashable, Codable, Sendable, CustomDebugStringConvertible {
    /// A socket that the listener reads. A session begins by sending it one end of a new pair.
    private let socket: Result<OpenFile, SystemError>
    /// The same in every process that has this endpoint.
    private let inode: UInt64

    init(_ socket: Result<OpenFile, SystemError>) {
        self.socket = socket
        inode = (try? socket.get().status().inode) ?? 0
    }

    /// Throws `DecodingError` unless the decoder is Bulkhead's.
    public init(from decoder: any Decoder) throws {
        let file = try decoder.attachment(.endpoint)
        guard file.isUnixStream else { throw decoder.corruption("An XPCEndpoint must be a Unix stream socket.") }
        self.init(.success(file))
    }

    /// Throws `EncodingError` unless the encoder is Bulkhead's.
    public func encode(to encoder: any Encoder) throws { try encoder.attach(socket.get(), as: .endpoint, for: self) }

    /// A number that tells endpoints apart.
    public var debugDescription: String { "XPCEndpoint(\(inode))" }

    /// Whether they lead to the same listener.
    public static func == (left: XPCEndpoint, right: XPCEndpoint) -> Bool { left.inode == right.inode }

    /// Hashes which listener it leads to.
    public func hash(into hasher: inout Hasher) { hasher.combine(inode) }

    func connect() throws(BulkheadError) -> Socket {
        do {
            var ends = try DescriptorPair.sockets()
            let own = Socket(ends.takeFirst())
            own.reportSender(true)
            try Socket(received: socket.get()).send("c", attaching: ends.numbers.second)
            extendLifetime(ends)
            return own
        } catch {
            throw BulkheadError(
                failedTo: "reach the endpoint's listener", cause: error, code: .serviceUnavailable,
                advice: "It may have been cancelled, or its process may have ended.")
        }
    }
}
