public import BulkheadDiscovery
internal import BulkheadManifest
public import BulkheadPeers
internal import BulkheadRuntime
internal import BulkheadSystem

/// A hold on a running helper, for talking to it through ``XPCSession``.
///
/// It reuses the helper's process if one is running. The process ends when every holder has been invalidated or
/// released, along with its sessions. If typed clients have used the process too, it ends once they leave it idle.
public struct AppExtensionProcess: Sendable {
    /// Which helper to run, and what to do if it dies.
    public struct Configuration {
        /// The helper, from ``AppExtensionPoint/Monitor``.
        public var appExtensionIdentity: AppExtensionIdentity
        /// Called once if the process ends while it is held, on the actor that made this configuration.
        public var onInterruption: () -> Void
        fileprivate let isolation: (any Actor)?

        /// Leave `isolation` to its default.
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

    /// Starts the helper if need be, and waits until it is ready.
    public nonisolated(nonsending) init(configuration: Configuration) async throws {
        let (slot, interruption) = (try Hold.slot(for: configuration.appExtensionIdentity), Interruption(configuration))
        // The error is the report of a failed start.
        interruption.isEnabled = false
        hold = try await slot.claimInQueue(for: nil) {
            try Hold(on: slot, interruption: interruption)
        } undo: {
            $0.release()
        }
        try await hold.waitUntilReady()
    }

    /// Starts the helper if need be, without waiting. Messages are queued until it is ready.
    @_disfavoredOverload
    public init(configuration: Configuration) throws {
        hold = try Hold(
            on: Hold.slot(for: configuration.appExtensionIdentity), interruption: Interruption(configuration))
    }

    /// Opens a session with the helper. Set its handlers, then call ``XPCSession/activate()``.
    public func makeXPCSession() throws -> XPCSession {
        XPCSession(try hold.openSession(), isAccepted: false, lease: hold)
    }

    /// Lets go of the helper, and cancels the sessions made here. `onInterruption` is not called after this.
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
            hold = try Hold(on: Hold.slot(for: identity), interruption: Interruption({}, on: nil), staysUntilIdle: true)
            session = try hold.openSession()
        } catch {
            throw XPCRichError(error)
        }
        self.init(session, isAccepted: false, lease: hold)
    }
}

private final class Hold: Sendable {
    private struct WeakSession {
        weak var session: Session?
    }

    private let helper: RunningHelper
    /// Under `.perClient`, it is this hold's own.
    private let slot: HelperSlot
    private let number: UInt64
    private let interruption: Interruption
    /// Nil once released.
    private let sessions: Lock<[WeakSession]?> = Lock([])

    static func slot(for identity: AppExtensionIdentity) throws(BulkheadError) -> HelperSlot {
        let point = try OwnManifest.point(identity.extensionPointIdentifier)
        guard let slot = HelperStarter.of(identity, point: point).supply() as? HelperSlot else {
            throw BulkheadError(
                code: .misuse,
                message:
                    "'\(point.identifier)' gives each call a process to itself, so only its generated client can call it."
            )
        }
        return slot
    }

    /// It blocks while a helper is launched.
    init(on slot: HelperSlot, interruption: Interruption, staysUntilIdle: Bool = false) throws(BulkheadError) {
        self.slot = slot
        self.interruption = interruption
        (helper, number) = try slot.claim { $0.hold(staysUntilIdle: staysUntilIdle) { _ in interruption.deliver() } }
    }

    deinit { release() }

    func waitUntilReady() async throws {
        try await helper.waitUntilReady(for: nil)
        if let reason = helper.endReason { throw reason }
        interruption.isEnabled = true
    }

    func openSession() throws(BulkheadError) -> Session {
        try sessions.withLock { sessions throws(BulkheadError) in
            guard sessions != nil else { throw Self.invalidated }
            let session = try helper.openSession()
            sessions = sessions?.filter { $0.session != nil }
            sessions?.append(WeakSession(session: session))
            return session
        }
    }

    func release() {
        guard let open = sessions.withLock({ $0.take() }) else { return }
        interruption.isEnabled = false
        for entry in open { entry.session?.close(Self.invalidated) }
        helper.release(number)
    }

    private static var invalidated: BulkheadError {
        BulkheadError(code: .sessionClosed, message: "The AppExtensionProcess was invalidated.")
    }
}
