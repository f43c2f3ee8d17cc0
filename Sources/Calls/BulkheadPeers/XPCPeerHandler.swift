/// A type that handles the messages of one accepted session, one at a time and in order.
@preconcurrency
public protocol XPCPeerHandler: Sendable {
    /// The type of an incoming message: a `Decodable` type, ``XPCReceivedMessage`` or ``XPCDictionary``.
    associatedtype Input
    /// The type of a reply: `any Encodable`, or ``XPCDictionary`` if the input is a dictionary.
    associatedtype Output

    /// Handles one message, and returns the reply, or nil to return no reply.
    func handleIncomingRequest(_: Input) -> Output?

    /// Handles the end of the session.
    ///
    /// The session calls this method once, after the last message. `error` says why the session ended.
    func handleCancellation(error: XPCRichError)
}

extension XPCPeerHandler {
    /// Does nothing, for a handler that has nothing to do when its session ends.
    public func handleCancellation(error: XPCRichError) {}
}
