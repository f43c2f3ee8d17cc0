public import BulkheadPeers
internal import Dispatch

/// The `@main` type of a helper that handles XPC sessions itself, as in Apple's API.
///
/// The type names its point in a property that is marked with ``AppExtensionPoint/Bind``. If your helper implements an
/// interface, conform it to the generated extension protocol instead.
public protocol AppExtension {
    /// The type that accepts the host's sessions, which is usually ``ConnectionHandler``.
    associatedtype Configuration: AppExtensionConfiguration

    /// The configuration that accepts or rejects the host's sessions.
    ///
    /// Bulkhead reads this property once, at launch.
    @preconcurrency @MainActor var configuration: Configuration { get }

    /// Creates the helper's one instance, at launch.
    @preconcurrency @MainActor init()
}

extension AppExtension {
    /// Serves sessions until the host exits or releases the helper, and then exits the process.
    @preconcurrency @MainActor
    public static func main() throws {
        nonisolated(unsafe) let type = self
        let process = HelperProcess.start {
        } inFork: { fork in
            Task { @MainActor in type.serve(in: fork) }
        }
        serve(in: process)
        dispatchMain()
    }

    @MainActor private static func serve(in process: HelperProcess) {
        let appExtension = Self()
        let configuration = appExtension.configuration
        runningExtension = appExtension
        process.serve { configuration.accept(request: $0) }
    }
}

/// Keeps the helper's one instance alive.
@MainActor private var runningExtension: (any AppExtension)?

/// Decides what happens to the sessions that a host opens.
@preconcurrency @MainActor
public protocol AppExtensionConfiguration: Sendable {
    /// Accepts or rejects a session that the host has opened.
    ///
    /// Bulkhead calls this method for one session at a time, off the main actor.
    nonisolated func accept(
        request: XPCListener.IncomingSessionRequest
    ) -> XPCListener.IncomingSessionRequest.Decision
}

/// A configuration that passes each session request to a closure.
@preconcurrency @MainActor
public struct ConnectionHandler: AppExtensionConfiguration {
    private let requestHandler: RequestHandler

    /// Creates a configuration from a closure that accepts or rejects each session.
    ///
    /// Bulkhead calls `requestHandler` for one session at a time, off the main actor.
    public init(
        onSessionRequest requestHandler:
            @escaping @Sendable (XPCListener.IncomingSessionRequest) -> XPCListener.IncomingSessionRequest.Decision
    ) {
        self.requestHandler = requestHandler
    }

    /// Passes the request to the closure, and returns the closure's decision.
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
