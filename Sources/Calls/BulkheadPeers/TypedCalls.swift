public import BulkheadRuntime

extension XPCListener.IncomingSessionRequest {
    /// Accepts the session, and serves an interface on it with a generated peer handler.
    ///
    /// `inactiveSessionHandler` gets the new session, and returns the peer handler. The session's calls run
    /// concurrently, unlike XPC messages.
    public func accept<Handler: InterfaceHandler>(_ inactiveSessionHandler: (XPCSession) -> Handler) -> Decision {
        acceptTypedCalls { InterfaceServer.serving(inactiveSessionHandler($0)) }
    }
}

extension BulkheadStub.Caller {
    /// Creates a caller that sends its calls over one session, and never reconnects.
    public init(point: String, session: XPCSession, errorTypes: BulkheadStub.ErrorTypes) {
        self.init(point, SessionDestination(session), errorTypes)
    }
}

/// One session, which never reconnects.
private final class SessionDestination: CallDestination {
    private let session: XPCSession

    init(_ session: XPCSession) {
        self.session = session
        session.session.leaseToObjects(session)
    }

    var liveSession: Session? { Serving.call == nil && (try? session.requireActive()) != nil ? session.session : nil }

    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        try session.requireActive()
        call.parentCall = call.parentCall ?? Serving.runningCall(on: session.session)
        return await session.session.call(call)
    }
}
