// Apple's API has overloads that differ only in their closures.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

package import BulkheadRuntime
internal import BulkheadSystem

extension XPCListener {
    /// Another process's request to open a session with a listener.
    ///
    /// The listener's handler must call one of the request's `accept` methods or `reject(reason:)`, and return the
    /// decision.
    public final class IncomingSessionRequest {
        /// The result of accepting or rejecting a request, which the listener's handler returns.
        public struct Decision {
            fileprivate enum Verdict {
                case accept(XPCSession, server: (any SessionHandler)?)
                case reject(reason: String)
            }

            fileprivate let verdict: Verdict
        }

        private let session: XPCSession

        private init(_ session: Session) { self.session = XPCSession(session, isAccepted: true) }

        /// Asks `handler` about a session that the peer has opened, and carries out its decision. Returns whether it was
        /// accepted. If so, `whenFinished` is called once the session has ended and its last handler has returned.
        static func offer(
            _ session: Session, to handler: (IncomingSessionRequest) -> Decision,
            whenFinished: @escaping @Sendable () -> Void
        ) -> Bool {
            let request = IncomingSessionRequest(session)
            defer { extendLifetime(request) }
            switch handler(request).verdict {
            case .accept(let accepted, let server):
                accepted.activate(serving: server, whenFinished: whenFinished)
                return true
            case .reject(let reason):
                session.close(BulkheadError(code: .sessionClosed, message: "The session was rejected: \(reason)"))
                return false
            }
        }

        /// Refuses the session unless its peer meets the requirement.
        func screen(_ requirement: XPCPeerRequirement?, then handler: RequestHandler) -> Decision {
            requirement?.refusal(ofPeerOn: session.session.connection).map { reject(reason: $0.message) }
                ?? handler(self)
        }

        /// Rejects the session.
        ///
        /// The other side gets an error that includes `reason`.
        public func reject(reason: String) -> Decision { Decision(verdict: .reject(reason: reason)) }

        /// Accepts the session with a handler for undecoded messages, and also returns the session so that you can send
        /// on it.
        ///
        /// The value that `incomingMessageHandler` returns is the reply. `cancellationHandler` is called once, when the
        /// session ends.
        @preconcurrency
        public func accept(
            incomingMessageHandler: @escaping @Sendable (XPCReceivedMessage) -> (any Encodable)?,
            cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
        ) -> (Decision, XPCSession) {
            session.setIncomingMessageHandler(incomingMessageHandler)
            if let cancellationHandler { session.setCancellationHandler(cancellationHandler) }
            session.allowSending()
            return (Decision(verdict: .accept(session, server: nil)), session)
        }

        /// Accepts the session with a handler for undecoded messages.
        ///
        /// The value that `incomingMessageHandler` returns is the reply. `cancellationHandler` is called once, when the
        /// session ends.
        @preconcurrency
        public func accept(
            incomingMessageHandler: @escaping @Sendable (XPCReceivedMessage) -> (any Encodable)?,
            cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
        ) -> Decision {
            accept(incomingMessageHandler: incomingMessageHandler, cancellationHandler: cancellationHandler).0
        }

        /// Accepts the session with a handler for one type of message, and also returns the session so that you can
        /// send on it.
        ///
        /// The value that `incomingMessageHandler` returns is the reply. `cancellationHandler` is called once, when the
        /// session ends.
        @preconcurrency
        public func accept<Message: Decodable>(
            incomingMessageHandler: @escaping @Sendable (Message) -> (any Encodable)?,
            cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
        ) -> (Decision, XPCSession) {
            accept(incomingMessageHandler: decoding(incomingMessageHandler), cancellationHandler: cancellationHandler)
        }

        /// Accepts the session with a handler for one type of message.
        ///
        /// The value that `incomingMessageHandler` returns is the reply. `cancellationHandler` is called once, when the
        /// session ends.
        @preconcurrency
        public func accept<Message: Decodable>(
            incomingMessageHandler: @escaping @Sendable (Message) -> (any Encodable)?,
            cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
        ) -> Decision {
            accept(incomingMessageHandler: decoding(incomingMessageHandler), cancellationHandler: cancellationHandler)
        }

        /// Accepts the session with a handler for dictionaries, and also returns the session so that you can send on
        /// it.
        ///
        /// The dictionary that `incomingMessageHandler` returns is the reply. `cancellationHandler` is called once,
        /// when the session ends.
        @preconcurrency
        public func accept(
            incomingMessageHandler: @escaping @Sendable (XPCDictionary) -> XPCDictionary?,
            cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
        ) -> (Decision, XPCSession) {
            accept(incomingMessageHandler: untyped(incomingMessageHandler), cancellationHandler: cancellationHandler)
        }

        /// Accepts the session with a handler for dictionaries.
        ///
        /// The dictionary that `incomingMessageHandler` returns is the reply. `cancellationHandler` is called once,
        /// when the session ends.
        @preconcurrency
        public func accept(
            incomingMessageHandler: @escaping @Sendable (XPCDictionary) -> XPCDictionary?,
            cancellationHandler: (@Sendable (XPCRichError) -> Void)? = nil
        ) -> Decision {
            accept(incomingMessageHandler: untyped(incomingMessageHandler), cancellationHandler: cancellationHandler)
        }

        /// Accepts the session with a peer handler for dictionaries.
        ///
        /// `inactiveSessionHandler` gets the new session, and returns the peer handler. The session keeps the peer
        /// handler until the session ends.
        public func accept<Handler: XPCPeerHandler>(_ inactiveSessionHandler: (XPCSession) -> Handler) -> Decision
        where Handler.Input == XPCDictionary, Handler.Output == XPCDictionary {
            let handler = inactiveSessionHandler(session)
            return accept(
                incomingMessageHandler: { (message: XPCDictionary) in handler.handleIncomingRequest(message) },
                cancellationHandler: { handler.handleCancellation(error: $0) })
        }

        /// Accepts the session with a peer handler for one type of message.
        ///
        /// `inactiveSessionHandler` gets the new session, and returns the peer handler. The session keeps the peer
        /// handler until the session ends.
        public func accept<Handler: XPCPeerHandler>(_ inactiveSessionHandler: (XPCSession) -> Handler) -> Decision
        where Handler.Input: Decodable, Handler.Output == any Encodable {
            let handler = inactiveSessionHandler(session)
            return accept(
                incomingMessageHandler: { (message: Handler.Input) in handler.handleIncomingRequest(message) },
                cancellationHandler: { handler.handleCancellation(error: $0) })
        }

        /// Accepts the session with a peer handler for undecoded messages.
        ///
        /// `inactiveSessionHandler` gets the new session, and returns the peer handler. The session keeps the peer
        /// handler until the session ends.
        public func accept<Handler: XPCPeerHandler>(_ inactiveSessionHandler: (XPCSession) -> Handler) -> Decision
        where Handler.Input == XPCReceivedMessage, Handler.Output == any Encodable {
            let handler = inactiveSessionHandler(session)
            return accept(
                incomingMessageHandler: { (message: XPCReceivedMessage) in handler.handleIncomingRequest(message) },
                cancellationHandler: { handler.handleCancellation(error: $0) })
        }

        /// Accepts the session for typed calls.
        package func acceptTypedCalls(_ makeServer: (XPCSession) -> any SessionHandler) -> Decision {
            Decision(verdict: .accept(session, server: makeServer(session)))
        }
    }
}
