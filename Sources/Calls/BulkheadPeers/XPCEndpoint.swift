internal import BulkheadRuntime
internal import BulkheadSystem

/// A reference to a listener, which you can send to another process in a message.
///
/// The receiver can use the endpoint to open any number of sessions with the listener, even from inside a sandbox.
public struct XPCEndpoint: Hashable, Codable, Sendable, CustomDebugStringConvertible {
    /// A socket that the listener reads. A session begins by sending it one end of a new pair.
    private let socket: Result<OpenFile, SystemError>
    /// The same in every process that has this endpoint.
    private let inode: UInt64

    init(_ socket: Result<OpenFile, SystemError>) {
        self.socket = socket
        inode = (try? socket.get().status().inode) ?? 0
    }

    /// Decodes an endpoint that another process sent.
    ///
    /// - Throws: `DecodingError` if the decoder is not Bulkhead's, or if what was sent is not a Unix stream socket.
    public init(from decoder: any Decoder) throws {
        let file = try decoder.attachment(.endpoint)
        guard file.isUnixStream else { throw decoder.corruption("An XPCEndpoint must be a Unix stream socket.") }
        self.init(.success(file))
    }

    /// Attaches the endpoint to a message.
    ///
    /// - Throws: `EncodingError` if the encoder is not Bulkhead's.
    public func encode(to encoder: any Encoder) throws { try encoder.attach(socket.get(), as: .endpoint, for: self) }

    /// A description with a number that tells endpoints apart.
    public var debugDescription: String { "XPCEndpoint(\(inode))" }

    /// Returns whether two endpoints lead to the same listener.
    public static func == (left: XPCEndpoint, right: XPCEndpoint) -> Bool { left.inode == right.inode }

    /// Hashes the identity of the endpoint's listener.
    public func hash(into hasher: inout Hasher) { hasher.combine(inode) }

    func connect() throws(BulkheadError) -> Socket {
        do {
            var ends = try DescriptorPair.sockets()
            let own = Socket(ends.takeFirst())
            own.reportSender(true)
            try Socket(received: socket.get()).send("c", attaching: [ends.numbers.second])
            extendLifetime(ends)
            return own
        } catch {
            throw BulkheadError(
                failedTo: "reach the endpoint's listener", cause: error, code: .serviceUnavailable,
                advice: "It may have been cancelled, or its process may have ended.")
        }
    }
}
