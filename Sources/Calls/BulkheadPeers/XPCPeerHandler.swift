/// Handles the messages of one accepted session, one at a time and in order.
@preconcurrency
public protocol XPCPeerHandler: Sendable {
    /// A `Decodable` type, ``XPCReceivedMessage`` or ``XPCDictionary``.
    associatedtype Input
    /// `any Encodable`, or ``XPCDictionary`` if that is the input.
    associatedtype Output

    /// Returns the reply, or nil for none.
    func handleIncomingRequest(_: Input) -> Output?

    /// Called once, after the last message, when the session has ended.
    func handleCancellation(error: XPCRichError)
}

extension XPCPeerHandler {
    /// Does nothing.
    public func handleCancellation(error: XPCRichError) {}
}
