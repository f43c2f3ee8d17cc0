public import BulkheadRuntime
internal import BulkheadSystem

extension XPCListener.IncomingSessionRequest {
    /// Accepts the session and serves an interface on it, with a generated peer handler. Calls run concurrently.
    public func accept<Handler: InterfaceHandler>(_ inactiveSessionHandler: (XPCSession) -> Handler) -> Decision {
        acceptTypedCalls { InterfaceServer(handler: inactiveSessionHandler($0)) }
    }
}

extension BulkheadStub.Caller {
    /// Calls over one session.
    public init(point: String, session: XPCSession, errorTypes: BulkheadStub.ErrorTypes) {
        self.init(point, SessionDestination(session), errorTypes)
    }
}

/// One session, which never reconnects.
private final class SessionDestination: CallDestination {
    private let session: XPCSession

    init(_ session: XPCSession) { self.session = session }

    var liveSession: Session? { Serving.call == nil && (try? session.requireActive()) != nil ? session.session : nil }

    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        try session.requireActive()
        call.parentCall = call.parentCall ?? Serving.runningCall(on: session.session)
        return await session.session.call(call)
    }
}
