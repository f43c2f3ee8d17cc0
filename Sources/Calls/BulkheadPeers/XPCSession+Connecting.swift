internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
package import Dispatch

extension XPCSession {
    /// A session with a listener, on a connection of its own.
    package convenience init(toService name: String, options: InitializationOptions) throws(XPCRichError) {
        try self.init { () throws(BulkheadError) in
            try ServiceName(name).connect(isPrivileged: options.contains(.privileged))
        }
    }

    package convenience init(toEndpoint endpoint: XPCEndpoint) throws(XPCRichError) {
        try self.init { () throws(BulkheadError) in try endpoint.connect() }
    }

    private convenience init(connecting connect: () throws(BulkheadError) -> Socket) throws(XPCRichError) {
        let session: Session
        do {
            session = try Self.open(on: connect())
        } catch {
            throw XPCRichError(
                error as? BulkheadError
                    ?? BulkheadError(code: .systemFailure, message: "Can't connect: \(error).", cause: error))
        }
        self.init(session, isAccepted: false)
    }

    private static func open(on socket: consuming Socket) throws -> Session {
        var settings = Connection.Settings(limits: Limits())
        settings.limits.sessions = 0
        settings.trustsFirstSender = true
        let session = try Session.only(on: socket, settings: settings)
        session.closeConnectionAtEnd()
        return session
    }

    /// What all of the initializers do once they have a session.
    package func configure(
        _ queue: DispatchQueue?, _ options: InitializationOptions, _ requirement: XPCPeerRequirement?,
        _ messageHandler: MessageHandler?, _ cancellationHandler: (@Sendable (XPCRichError) -> Void)?
    ) {
        if let queue { setTargetQueue(queue) }
        if let messageHandler { setIncomingMessageHandler(messageHandler) }
        if let cancellationHandler { setCancellationHandler(cancellationHandler) }
        if let requirement { setPeerRequirement(requirement) }
        // A session that has been refused already reports that as it would have a moment later: to its handlers.
        if !options.contains(.inactive) { activate(serving: nil) {} }
    }
}
