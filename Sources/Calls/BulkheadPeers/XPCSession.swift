package import BulkheadRuntime
package import BulkheadSystem
public import Dispatch

/// A two-way channel for messages to and from another process, with the API of Apple's `XPCSession`.
///
/// The session's handlers run one at a time on the session's queue, in the order in which the messages arrived. A
/// session that has ended never reconnects, so make a new session to try again.
///
/// Keep a reference to a session that you made. Releasing it cancels the session, as soon as no reply is awaited. A
/// session that a listener accepted stays alive until it ends, whether or not you keep it.
public final class XPCSession: CustomDebugStringConvertible, Sendable {
    /// Options for creating a session.
    public struct InitializationOptions: OptionSet, Sendable {
        /// The options as a bit mask.
        public let rawValue: UInt64

        /// Creates options from a bit mask.
        public init(rawValue: UInt64) { self.rawValue = rawValue }

        /// The session is active as soon as it is created.
        public static let none: InitializationOptions = []
        /// The session neither sends nor receives messages until you call ``XPCSession/activate()``.
        public static let inactive: InitializationOptions = InitializationOptions(rawValue: 1)
        /// The session looks for a `machService` only among the system's services, and not among the user's.
        public static let privileged: InitializationOptions = InitializationOptions(rawValue: 2)
    }

    private struct State {
        var isActive: Bool = false
        var maySend: Bool = false
        var unhandledMessages: Int = 0
        /// Set by `cancel`, which may have to wait for those.
        var cancellation: BulkheadError?
        var messageHandler: MessageHandler?
        var cancellationHandler: (@Sendable (XPCRichError) -> Void)?
    }

    /// Hands typed calls to their server, if there is one, and all else to the session's queue.
    private final class Receiver: SessionHandler {
        private weak let owner: XPCSession?
        /// An accepted session lives until it ends, whether or not the user keeps it.
        private let retained: XPCSession?
        private let server: (any SessionHandler)?
        private let whenFinished: @Sendable () -> Void

        init(owner: XPCSession, server: (any SessionHandler)?, whenFinished: @escaping @Sendable () -> Void) {
            self.owner = owner
            self.server = server
            self.whenFinished = whenFinished
            retained = owner.isAccepted ? owner : nil
        }

        func receive(_ call: IncomingCall) {
            if let server, !call.method.isEmpty { return server.receive(call) }
            let pending = PendingReply(call)
            guard let owner else { return }
            owner.queue.add(startsCall: true) { owner.handle(pending) }
        }

        func sessionEnded(_ reason: BulkheadError) {
            owner?.enqueue { [whenFinished] owner in
                owner.handleEnd(reason)
                whenFinished()
            }
        }
    }

    /// How long `cancel` waits for the other side to take the messages that were sent before it.
    private static let cancelGrace: Duration = .seconds(1)

    package let session: Session
    private let isAccepted: Bool
    /// Keeps the peer's process from being stopped while this session exists.
    private let lease: (any Sendable)?
    private let state: Lock<State> = Lock(State())
    let queue: SessionQueue

    package init(_ session: Session, isAccepted: Bool, lease: (any Sendable)? = nil) {
        self.session = session
        self.isAccepted = isAccepted
        self.lease = lease
        queue = SessionQueue(loop: session.connection.loop)
    }

    deinit { session.close(BulkheadError(code: .sessionClosed, message: "The session was released.")) }

    /// A description that says whether the session is inactive, active or ended.
    public var debugDescription: String {
        let phase = session.endReason.map { "ended: \($0)" } ?? (state.withLock { $0.isActive } ? "active" : "inactive")
        return "XPCSession(\(phase))"
    }

    // MARK: Setting up

    /// Sets the handler for incoming messages of one `Decodable` type.
    ///
    /// The value that the handler returns is the reply. A message that can't be decoded doesn't reach the handler, and
    /// a sender that expects a reply gets an error.
    @preconcurrency
    public func setIncomingMessageHandler<Message: Decodable>(
        _ incomingMessageHandler: @escaping @Sendable (Message) -> (any Encodable)?
    ) {
        setIncomingMessageHandler(decoding(incomingMessageHandler))
    }

    /// Sets the handler for incoming messages, which gets each message undecoded.
    ///
    /// The handler replies by returning a value. It can instead return nil, and call the message's `reply(_:)` then or
    /// later.
    @preconcurrency
    public func setIncomingMessageHandler(
        _ incomingMessageHandler: @escaping @Sendable (XPCReceivedMessage) -> (any Encodable)?
    ) {
        _ = state.withLock { exchange(&$0.messageHandler, with: incomingMessageHandler) }
    }

    /// Sets the handler for incoming messages, which gets each message as a dictionary.
    ///
    /// The dictionary that the handler returns is the reply.
    @preconcurrency
    public func setIncomingMessageHandler(
        _ incomingMessageHandler: @escaping @Sendable (XPCDictionary) -> XPCDictionary?
    ) {
        setIncomingMessageHandler(untyped(incomingMessageHandler))
    }

    /// Requires the other side of the session to meet a requirement.
    ///
    /// If the other side doesn't meet it, the session ends with the code `peerRefused` before any further message
    /// passes.
    public func setPeerRequirement(_ requirement: XPCPeerRequirement) { session.restrictPeer(by: requirement.refusal) }

    /// Sets the handler that is called when the session ends for any reason.
    ///
    /// The handler is called once, on the session's queue, after the last message.
    @preconcurrency
    public func setCancellationHandler(_ cancellationHandler: @escaping @Sendable (XPCRichError) -> Void) {
        _ = state.withLock { exchange(&$0.cancellationHandler, with: cancellationHandler) }
    }

    /// Sets the queue that the session's handlers run on.
    ///
    /// Call this method before `activate()`. A later call is ignored, with a warning on standard error.
    public func setTargetQueue(_ targetQueue: DispatchQueue) {
        guard state.withLock({ $0.isActive }) else { return queue.setTarget(targetQueue) }
        CurrentProcess.warn("Ignored setTargetQueue: call it before activate().")
    }

    /// Activates the session, so that it sends and receives messages.
    ///
    /// Activating a session that is already active does nothing.
    ///
    /// - Throws: ``XPCRichError`` if the session has ended.
    public func activate() throws {
        if let reason = session.endReason { throw XPCRichError(reason) }
        // An accepted session is activated when the handler of its request returns.
        if isAccepted { allowSending() } else { activate(serving: nil) {} }
    }

    /// With `server`, the typed calls go to it.
    func activate(serving server: (any SessionHandler)?, whenFinished: @escaping @Sendable () -> Void) {
        guard !state.withLock({ exchange(&$0.isActive, with: true) }) else { return }
        session.serve(with: Receiver(owner: self, server: server, whenFinished: whenFinished))
    }

    /// Ends the session.
    ///
    /// Messages that are waiting for a reply fail, and a handler that is running is left to finish. If you have sent
    /// messages that expect no reply, the session first waits up to a second for them to be delivered. This method
    /// doesn't block during that wait.
    public func cancel(reason: String) {
        let error = BulkheadError(code: .sessionClosed, message: "The session was cancelled: \(reason)")
        let mustWait = state.withLock { state in
            state.cancellation = state.cancellation ?? error
            return state.unhandledMessages > 0
        }
        guard mustWait else {
            session.close(error)
            // One that was never activated has a cancellation handler to call too.
            if !isAccepted { activate(serving: nil) {} }
            return
        }
        let timers = session.connection.loop.timers
        timers.set(at: .now + Self.cancelGrace) { [session] in session.close(error) }
    }

    /// Counts messages that expect no reply, until they have been handled.
    func countUnhandled(_ change: Int) {
        let cancellation = state.withLock { state in
            state.unhandledMessages += change
            return state.unhandledMessages == 0 ? state.cancellation : nil
        }
        if let cancellation { session.close(cancellation) }
    }

    // MARK: The queue

    /// An accepted session can send at once, though it receives only when the request's handler has returned.
    func allowSending() { state.withLock { $0.maySend = true } }

    package func requireActive() throws(BulkheadError) {
        let (maySend, cancellation) = state.withLock { ($0.isActive || $0.maySend, $0.cancellation) }
        if let cancellation { throw cancellation }
        if maySend { return }
        throw BulkheadError(code: .misuse, message: "The session is not active. Call activate() first.")
    }

    func enqueue(_ body: @escaping @Sendable (XPCSession) -> Void) {
        queue.add(startsCall: false) {
            body(self)
            return false
        }
    }

    /// Returns true if further messages must wait until the peer has read the replies to these.
    private func handle(_ pending: PendingReply) -> Bool {
        let call = pending.call
        defer { extendLifetime(pending) }
        guard call.method.isEmpty else {
            call.fail(FailureHeader(.unknownMethod, text: "This session takes XPC messages, not typed calls."))
            return false
        }
        guard let handler = state.withLock({ $0.messageHandler }) else {
            call.fail(FailureHeader(.unknownMethod, text: "This side of the session has no handler for XPC messages."))
            return false
        }
        guard session.endReason?.code != .peerRefused else { return false }
        let message = XPCReceivedMessage(call.body, on: session.connection, pending: pending)
        let reply = handler(message)
        if call.isOneWay {
            call.reply(.empty)
        } else if let reply {
            message.reply(reply)
        }
        return session.connection.deferUntilCaughtUp { [queue] in queue.resume() }
    }

    private func handleEnd(_ reason: BulkheadError) {
        // Handlers often capture their session, so they are let go.
        let (_, handler) = state.withLock { ($0.messageHandler.take(), $0.cancellationHandler.take()) }
        handler?(XPCRichError(reason))
    }
}
