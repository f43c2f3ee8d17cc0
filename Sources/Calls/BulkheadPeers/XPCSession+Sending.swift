internal import BulkheadRuntime
internal import BulkheadSystem

/// Each of these methods fails with ``XPCRichError`` if the session is inactive or has ended, if the message can't be
/// encoded, or if 64 MiB of earlier messages are still waiting to be sent. A message has no timeout.
extension XPCSession {
    /// Sends a message that expects no reply.
    ///
    /// - Throws: ``XPCRichError`` if the session is inactive or has ended, or if the message can't be encoded.
    public func send<Message: Encodable>(_ message: Message) throws {
        // The session is kept until the message has been handled, or releasing it could drop one that is still queued.
        countUnhandled(1)
        do {
            try start(message, CallHeader(isOneWay: true)) { _ in self.enqueue { $0.countUnhandled(-1) } }
        } catch {
            countUnhandled(-1)
            throw error
        }
    }

    /// Sends a dictionary that expects no reply.
    ///
    /// - Throws: ``XPCRichError`` if the session is inactive or has ended, or if the dictionary can't be encoded.
    public func send(message: XPCDictionary) throws { try send(CodedValue(.dictionary(message))) }

    /// Sends a dictionary, and passes the reply to `replyHandler` on the session's queue.
    ///
    /// `replyHandler` also gets every error, including a failure to send. There is no timeout.
    @preconcurrency
    public func send(
        message: XPCDictionary, replyHandler: @escaping @Sendable (Result<XPCDictionary, XPCRichError>) -> Void
    ) {
        do throws(XPCRichError) {
            try start(CodedValue(.dictionary(message)), CallHeader()) { outcome in
                self.enqueue { replyHandler($0.result(of: outcome).flatMap(Self.dictionary)) }
            }
        } catch {
            enqueue { _ in replyHandler(.failure(error)) }
        }
    }

    /// Sends a dictionary, and blocks the calling thread until the reply arrives.
    ///
    /// There is no timeout. Don't call this method on the session's queue, where it throws because it could deadlock.
    ///
    /// - Throws: ``XPCRichError`` if the dictionary can't be sent, if the session ends first, if the other side answers
    ///   with an error, or if the reply is not a dictionary.
    public func sendSync(message: XPCDictionary) throws -> XPCDictionary {
        try Self.dictionary(in: sendSync(CodedValue(.dictionary(message)))).get()
    }

    private static func dictionary(in reply: XPCReceivedMessage) -> Result<XPCDictionary, XPCRichError> {
        Result { try reply.dictionary() }.mapError { XPCRichError(BulkheadError(decoding: "the reply", cause: $0)) }
    }

    /// Sends a message, and passes the undecoded reply to `replyHandler` on the session's queue.
    ///
    /// `replyHandler` gets any error that happens after this method returns. There is no timeout.
    ///
    /// - Throws: ``XPCRichError`` if the session is inactive or has ended, or if the message can't be encoded.
    @preconcurrency
    public func send<Message: Encodable>(
        _ message: Message, replyHandler: @escaping @Sendable (Result<XPCReceivedMessage, XPCRichError>) -> Void
    ) throws {
        try start(message, CallHeader()) { outcome in self.enqueue { replyHandler($0.result(of: outcome)) } }
    }

    /// Sends a message, and passes the decoded reply to `replyHandler` on the session's queue.
    ///
    /// `replyHandler` gets any error that happens after this method returns, including a failure to decode the reply.
    /// There is no timeout.
    ///
    /// - Throws: ``XPCRichError`` if the session is inactive or has ended, or if the message can't be encoded.
    @preconcurrency
    public func send<Message: Encodable, Reply: Decodable>(
        _ message: Message, replyHandler: @escaping @Sendable (Result<Reply, any Error>) -> Void
    ) throws {
        // Besides the Sendable handler it captures only the type, which Apple's signatures don't require to be Sendable.
        nonisolated(unsafe) let run: (Result<XPCReceivedMessage, XPCRichError>) -> Void = { result in
            replyHandler(Result { try result.get().decode() })
        }
        try send(message) { (result: Result<XPCReceivedMessage, XPCRichError>) in run(result) }
    }

    /// Sends a message, blocks the calling thread until the reply arrives, and returns the reply undecoded.
    ///
    /// There is no timeout. Don't call this method on the session's queue, where it throws because it could deadlock.
    ///
    /// - Throws: ``XPCRichError`` if the message can't be sent, if the session ends first, or if the other side answers
    ///   with an error.
    public func sendSync<Message: Encodable>(_ message: Message) throws -> XPCReceivedMessage {
        guard !queue.isCurrent else {
            let text = "sendSync was called on the session's own queue. Use send(_:replyHandler:) there."
            throw XPCRichError(BulkheadError(code: .misuse, message: text))
        }
        return try result(of: session.callAndWait(CallHeader(isBlocking: true), body: body(of: message))).get()
    }

    /// Sends a message, blocks the calling thread until the reply arrives, and decodes the reply.
    ///
    /// There is no timeout. Don't call this method on the session's queue, where it throws because it could deadlock.
    ///
    /// - Throws: ``XPCRichError`` if the message can't be sent, if the session ends first, or if the other side answers
    ///   with an error. If the reply is of another type, this method throws the decoder's error.
    public func sendSync<Message: Encodable, Reply: Decodable>(_ message: Message) throws -> Reply {
        try (sendSync(message) as XPCReceivedMessage).decode()
    }

    private func start(
        _ message: some Encodable, _ header: CallHeader, action: @escaping @Sendable (CallOutcome) -> Void
    ) throws(XPCRichError) {
        let call = OutgoingCall(header, body: try body(of: message), action: action)
        do { try session.start(call) } catch { throw XPCRichError(error) }
    }

    /// It also throws if the session can't send.
    private func body(of message: some Encodable) throws(XPCRichError) -> Bytes {
        do { try requireActive() } catch { throw XPCRichError(error) }
        do { return try BodyEncoder.encode(message, limits: session.connection.sendLimits) } catch {
            throw XPCRichError(BulkheadError(encoding: "the message", cause: error))
        }
    }

    private func result(of outcome: CallOutcome) -> Result<XPCReceivedMessage, XPCRichError> {
        switch outcome {
        case .reply(let body): .success(XPCReceivedMessage(body, on: session.connection))
        case .failure(let failure, _): .failure(XPCRichError(BulkheadError(failure)))
        case .error(let error): .failure(XPCRichError(error))
        case .cancelled: preconditionFailure("nothing cancels a single XPC message")
        }
    }
}
