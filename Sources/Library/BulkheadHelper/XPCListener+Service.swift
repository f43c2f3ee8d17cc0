public import BulkheadPeers
public import Dispatch

extension XPCListener {
    /// Creates a named listener, which peers reach with `XPCSession(machService:)`.
    ///
    /// The listener uses the socket that systemd has passed for that name. If there is none, it creates a socket that
    /// only this user can connect to. In a helper that a host has launched, the first listener serves that host
    /// instead, whatever the listener's name.
    ///
    /// Bulkhead calls `incomingSessionHandler` for one request at a time, on `targetQueue`. An active listener stays
    /// alive until you cancel it.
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

    /// Creates a named listener that accepts only peers that meet a requirement.
    ///
    /// Bulkhead rejects other peers without calling `incomingSessionHandler`. In all other ways, the listener behaves
    /// like a named listener without a requirement.
    ///
    /// - Throws: ``XPCRichError`` if another listener has the name.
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
