public import BulkheadDiscovery
internal import BulkheadManifest
public import BulkheadPeers
internal import BulkheadRuntime
internal import BulkheadSystem

/// Keeps a helper running, so that a host can talk to it through an ``XPCSession``.
///
/// If the helper is already running, this value reuses its process. The process ends when every `AppExtensionProcess`
/// for it has been invalidated, or has been released along with its sessions. If generated clients have also used the
/// process, it ends once they leave it idle.
///
/// You can't use this type with a `.pool` or `.perCall` point. It has no deadline, so it doesn't wait for a
/// `.perClient` point that is at its cap on processes, and fails at once with the code `overloaded`.
public struct AppExtensionProcess: Sendable {
    /// Which helper to run, and what to do if it dies.
    public struct Configuration {
        /// The helper to run, which you get from ``AppExtensionPoint/Monitor``.
        public var appExtensionIdentity: AppExtensionIdentity
        /// A closure that Bulkhead calls once if the helper's process ends while you hold it.
        ///
        /// The closure runs on the actor that made this configuration.
        public var onInterruption: () -> Void
        fileprivate let isolation: (any Actor)?

        /// Creates a configuration for a helper.
        ///
        /// Leave `isolation` at its default, which records the actor that `onInterruption` runs on.
        public init(
            appExtensionIdentity: AppExtensionIdentity, onInterruption: @escaping () -> Void = {},
            isolation: isolated (any Actor)? = #isolation
        ) {
            self.appExtensionIdentity = appExtensionIdentity
            self.onInterruption = onInterruption
            self.isolation = isolation
        }
    }

    private let hold: Hold

    /// Starts the helper if it isn't running, and waits until it is ready.
    ///
    /// - Throws: ``BulkheadError`` if the helper can't start, with the code `misuse` for a `.pool` or `.perCall` point.
    ///   Cancelling the task stops the wait, and throws `CancellationError`.
    public nonisolated(nonsending) init(configuration: Configuration) async throws {
        let route = try Hold.route(to: configuration.appExtensionIdentity)
        let interruption = Interruption(configuration)
        // The error is the report of a failed start.
        interruption.isEnabled = false
        let helper = try await route.claim(for: nil, purpose: .hold)
        hold = Hold(on: helper, by: route, interruption: interruption)
        if let error = try await helper.ready.value(for: nil) ?? helper.closed.current { throw error }
        interruption.isEnabled = true
    }

    /// Starts the helper if it isn't running, without waiting until it is ready.
    ///
    /// The initializer blocks the calling thread while it launches the process. Messages are queued until the helper is
    /// ready.
    ///
    /// - Throws: ``BulkheadError`` if the helper can't be launched, with the code `misuse` for a `.pool` or `.perCall`
    ///   point.
    @_disfavoredOverload
    public init(configuration: Configuration) throws {
        hold = try Hold(
            on: configuration.appExtensionIdentity, interruption: Interruption(configuration), purpose: .hold)
    }

    /// Opens an inactive session with the helper.
    ///
    /// Set the session's handlers, and then call ``XPCSession/activate()``.
    ///
    /// - Throws: ``BulkheadError`` if the session can't be opened. After ``invalidate()``, the code is `sessionClosed`.
    public func makeXPCSession() throws -> XPCSession {
        XPCSession(try hold.openSession(), isAccepted: false, lease: hold)
    }

    /// Releases the helper, and cancels the sessions that this value made.
    ///
    /// Bulkhead doesn't call `onInterruption` after this.
    public func invalidate() { hold.release() }
}

extension AppExtensionProcess {
    @available(*, unavailable, message: "NSXPCConnection needs Objective-C; use makeXPCSession()")
    public func makeXPCConnection() throws -> XPCSession { fatalError() }
}

extension Interruption {
    fileprivate convenience init(_ configuration: AppExtensionProcess.Configuration) {
        self.init(configuration.onInterruption, on: configuration.isolation)
    }
}

extension XPCSession {
    /// A session with a helper, which runs for as long as the session is kept, and then until it is idle.
    convenience init(toHelper name: String) throws(XPCRichError) {
        let (hold, session): (Hold, Session)
        do {
            let identity = try Upgrade.waitOutOwn { () throws(BulkheadError) in try HelperSearch.helper(named: name) }
            hold = try Hold(on: identity, interruption: Interruption({}, on: nil), purpose: .start)
            session = try hold.openSession()
        } catch {
            throw XPCRichError(error)
        }
        self.init(session, isAccepted: false, lease: hold)
    }
}

private final class Hold: Sendable {
    private let helper: RunningHelper
    /// Under `.perClient`, the helper ends with its route.
    private let route: HelperRoute
    private let observer: Int
    private let interruption: Interruption
    /// Nil once released.
    private let sessions: Lock<[Weak<Session>]?> = Lock([])

    static func route(to identity: AppExtensionIdentity) throws(BulkheadError) -> HelperRoute {
        let point = try OwnManifest.point(identity.extensionPointIdentifier)
        if point.policy.pool == nil { return HelperRoute(to: identity, point: point) }
        throw BulkheadError(
            code: .misuse,
            message:
                "'\(point.identifier)' gives each call a process to itself, so only its generated client can call it.")
    }

    /// Takes over a claim.
    init(on helper: RunningHelper, by route: HelperRoute, interruption: Interruption) {
        self.helper = helper
        self.route = route
        self.interruption = interruption
        observer = helper.closed.observe { _ in interruption.deliver() }
    }

    /// It blocks while a helper is launched.
    convenience init(on identity: AppExtensionIdentity, interruption: Interruption, purpose: ClaimPurpose)
        throws(BulkheadError)
    {
        let route = try Self.route(to: identity)
        self.init(on: try route.claimBlocking(purpose: purpose), by: route, interruption: interruption)
    }

    deinit { release() }

    func openSession() throws(BulkheadError) -> Session {
        try sessions.withLock { sessions throws(BulkheadError) in
            guard sessions != nil else { throw Self.invalidated }
            let session = try helper.openSession()
            sessions = sessions?.filter { $0.value != nil }
            sessions?.append(Weak(value: session))
            return session
        }
    }

    func release() {
        guard let open = sessions.withLock({ $0.take() }) else { return }
        interruption.isEnabled = false
        for entry in open { entry.value?.close(Self.invalidated) }
        helper.closed.removeObserver(observer)
        helper.supply.release(helper)
    }

    private static var invalidated: BulkheadError {
        BulkheadError(code: .sessionClosed, message: "The AppExtensionProcess was invalidated.")
    }
}
