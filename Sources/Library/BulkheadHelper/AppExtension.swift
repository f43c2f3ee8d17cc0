public import BulkheadPeers
internal import BulkheadRuntime
internal import Dispatch

/// The `@main` type of a helper that handles sessions itself, in Apple's terms.
///
/// It names its point in a property marked ``AppExtensionPoint/Bind``. A helper that implements an interface conforms
/// to the generated extension protocol instead.
public protocol AppExtension {
    /// Usually ``ConnectionHandler``.
    associatedtype Configuration: AppExtensionConfiguration

    /// What to do with the host's sessions. It is read once, at launch.
    @preconcurrency @MainActor var configuration: Configuration { get }

    /// Called once, at launch.
    @preconcurrency @MainActor init()
}

extension AppExtension {
    /// Serves the host until it goes or lets go, and then exits.
    @preconcurrency @MainActor
    public static func main() throws {
        let process = HelperProcess()
        let appExtension = Self()
        let configuration = appExtension.configuration
        process.serve { configuration.accept(request: $0) }
        withExtendedLifetime(appExtension) { dispatchMain() }
    }
}

/// Decides what happens to the sessions that a host opens.
@preconcurrency @MainActor
public protocol AppExtensionConfiguration: Sendable {
    /// Called for one session at a time, off the main actor.
    nonisolated func accept(
        request: XPCListener.IncomingSessionRequest
    ) -> XPCListener.IncomingSessionRequest.Decision
}

/// A configuration made from a closure.
@preconcurrency @MainActor
public struct ConnectionHandler: AppExtensionConfiguration {
    private let requestHandler: RequestHandler

    /// `requestHandler` is called for one session at a time, off the main actor.
    public init(
        onSessionRequest requestHandler:
            @escaping @Sendable (XPCListener.IncomingSessionRequest) -> XPCListener.IncomingSessionRequest.Decision
    ) {
        self.requestHandler = requestHandler
    }

    /// Calls the closure.
    public nonisolated func accept(
        request: XPCListener.IncomingSessionRequest
    ) -> XPCListener.IncomingSessionRequest.Decision {
        requestHandler(request)
    }
}

extension ConnectionHandler {
    @available(*, unavailable, message: "NSXPCConnection needs Objective-C; use init(onSessionRequest:)")
    public init(onConnection connectionHandler: @escaping @Sendable (XPCSession) -> Bool) { fatalError() }
}
