public import BulkheadPeers
internal import BulkheadRuntime
public import Dispatch

extension XPCListener {
    /// A listener with a name, which `XPCSession(machService:)` reaches.
    ///
    /// It uses the socket that systemd has passed for that name, or else makes one that only this user can connect to.
    /// In a helper that a host has launched, the first listener serves that host instead, whatever its name.
    /// `incomingSessionHandler` is called for one request at a time, on `targetQueue`.
    ///
    /// - Throws: ``XPCRichError`` if another listener has the name.
    @preconcurrency
    public convenience init(
        service: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        incomingSessionHandler: @escaping @Sendable (IncomingSessionRequest) -> IncomingSessionRequest.Decision
    ) throws {
        try self.init(
            name: service, queue: targetQueue, options: options, requirement: nil, serveHost: Self.hostService(),
            handler: incomingSessionHandler)
    }

    /// The same, but peers that don't meet the requirement are rejected before the handler hears of them.
    @preconcurrency
    public convenience init(
        service: String, targetQueue: DispatchQueue? = nil, options: InitializationOptions = .none,
        requirement: XPCPeerRequirement,
        incomingSessionHandler: @escaping @Sendable (IncomingSessionRequest) -> IncomingSessionRequest.Decision
    ) throws {
        try self.init(
            name: service, queue: targetQueue, options: options, requirement: requirement,
            serveHost: Self.hostService(), handler: incomingSessionHandler)
    }

    private static func hostService() -> (@Sendable (DispatchQueue, @escaping RequestHandler) -> Void)? {
        guard let process = HelperProcess.ifUnserved() else { return nil }
        return { process.serve(on: $0, $1) }
    }
}
