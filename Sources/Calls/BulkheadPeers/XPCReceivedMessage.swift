internal import BulkheadRuntime
internal import BulkheadSystem
public import Dispatch

/// An incoming message that you can decode and reply to.
///
/// A handler may keep the message and reply later. If the sender expects a reply, and the last copy of the message is
/// released without one, the sender gets an error.
public struct XPCReceivedMessage: Sendable {
    private let body: Bytes
    private let connection: Connection
    /// Nil if this is itself a reply.
    private let pending: PendingReply?

    init(_ body: Bytes, on connection: Connection, pending: PendingReply? = nil) {
        (self.body, self.connection, self.pending) = (body, connection, pending)
    }

    var call: IncomingCall? { pending?.call }

    /// Returns whether the process on the other side of the session meets the requirement.
    ///
    /// The session stays open whatever the answer is.
    public func senderSatisfies(_ requirement: XPCPeerRequirement) -> Bool {
        requirement.refusal(ofPeerOn: connection) == nil
    }

    /// Whether the sender is waiting for a reply.
    public var expectsReply: Bool { call?.isOneWay == false }

    /// Whether the sender used `sendSync`.
    public var isSync: Bool { call?.isBlocking == true }

    /// Decodes the message as a type, or throws if the message is not of that type.
    ///
    /// You can call this method again to try another type.
    public func decode<T: Decodable>(as type: T.Type = T.self) throws -> T {
        try BodyDecoder.decode(type, from: body, limits: connection.limits)
    }

    /// Sends the reply to this message.
    ///
    /// If the reply can't be encoded, the sender gets an error instead. A second reply, or a reply that the sender
    /// doesn't expect, is dropped with a warning on standard error.
    public func reply<Message: Encodable>(_ object: Message) {
        guard let call, expectsReply else { return CurrentProcess.warn("Dropped a reply that nobody expects.") }
        defer { extendLifetime(pending) }
        let isFirst: Bool
        do {
            isFirst = call.reply(try BodyEncoder.encode(object, limits: call.sendLimits))
        } catch {
            isFirst = call.fail(FailureHeader(encodingReply: "the reply", cause: error))
        }
        if !isFirst { CurrentProcess.warn("Dropped a second reply to one message.") }
    }

    /// Runs `continuation` on `queue`, so that you can reply from that queue.
    ///
    /// This method always returns nil, which your message handler should return. The message stays alive until
    /// `continuation` has returned.
    @preconcurrency
    public func handoffReply(
        to queue: DispatchQueue, _ continuation: @escaping @Sendable () -> Void
    ) -> (any Encodable)? {
        queue.async { withExtendedLifetime(self, continuation) }
        return nil
    }
}

/// Fails a message's call if it is dropped without a reply.
final class PendingReply: Sendable {
    let call: IncomingCall

    init(_ call: IncomingCall) { self.call = call }

    deinit { call.fail(FailureHeader(.thrown, text: "The handler finished without replying.")) }
}

/// A handler of any form, as one that takes the undecoded message.
package typealias MessageHandler = @Sendable (XPCReceivedMessage) -> (any Encodable)?

package func decoding<Message: Decodable>(
    _ handler: @escaping @Sendable (Message) -> (any Encodable)?
) -> MessageHandler {
    // Besides the Sendable handler it captures only the type, which Apple's signatures don't require to be Sendable.
    nonisolated(unsafe) let run: (XPCReceivedMessage) -> (any Encodable)? = { received in
        received.refusingUnless { try $0.decode() as Message }.flatMap(handler)
    }
    return { run($0) }
}

package func untyped(_ handler: @escaping @Sendable (XPCDictionary) -> XPCDictionary?) -> MessageHandler {
    { received in received.refusingUnless { try $0.dictionary() }.flatMap(handler).map { CodedValue(.dictionary($0)) } }
}

extension XPCReceivedMessage {
    /// If `decode` throws, this tells the sender and returns nil.
    fileprivate func refusingUnless<Value>(_ decode: (XPCReceivedMessage) throws -> Value) -> Value? {
        do {
            return try decode(self)
        } catch {
            let failure = FailureHeader(decodingArguments: "the message", cause: error)
            if !expectsReply { CurrentProcess.warn(failure.text) }
            call?.fail(failure)
            return nil
        }
    }
}
