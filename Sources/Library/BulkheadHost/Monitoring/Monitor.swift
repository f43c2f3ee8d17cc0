public import BulkheadDiscovery
internal import BulkheadSystem
internal import Dispatch
public import Observation

extension AppExtensionPoint {
    /// Lists the helpers that serve some of this program's extension points.
    ///
    /// For a point that accepts separate extensions, the monitor updates its list whenever any process installs,
    /// removes, approves or turns off an extension. It does so for as long as you keep the monitor.
    public final class Monitor: Sendable, Observable {
        /// A snapshot of the helpers that a monitor has found.
        public struct State: Equatable, Sendable {
            /// The helpers that can be used.
            public let identities: [AppExtensionIdentity]
            /// The separate extensions that are installed, whether or not they can be used.
            public let installedExtensions: [InstalledExtension]

            /// The number of extensions that are waiting for the user's approval.
            ///
            /// Helpers that ship with the host need no approval.
            public var unapprovedCount: Int { installedExtensions.count { $0.status == .unapproved } }
            /// The number of extensions that the user has turned off.
            public var disabledCount: Int { installedExtensions.count { $0.status == .disabled } }
        }

        private let found: Lock<[String: State]> = Lock([:])
        private let subscriptions: Lock<[String: PointWatcher.Subscription]> = Lock([:])
        private let registrar: ObservationRegistrar = ObservationRegistrar()

        /// Creates a monitor that has no points yet.
        public init() {}

        /// Creates a monitor for one point, and lists the point's helpers before it returns.
        ///
        /// - Throws: `AppExtensionPoint.Error` if this program carries no definition of the point.
        public convenience init(appExtensionPoint: AppExtensionPoint) async throws {
            self.init()
            try await addAppExtensionPoint(appExtensionPoint)
        }

        /// Adds a point to the monitor, and looks for the point's helpers.
        ///
        /// If the monitor already has the point, it searches again.
        ///
        /// - Throws: `AppExtensionPoint.Error` if this program carries no definition of the point.
        public func addAppExtensionPoint(_ appExtensionPoint: AppExtensionPoint) async throws {
            let id = appExtensionPoint.id
            let subscription = try PointWatcher.subscribe(to: appExtensionPoint.record()) { [weak self] in
                self?.set($0, for: id)
            }
            _ = subscriptions.withLock { $0.updateValue(subscription, forKey: id) }
        }

        /// Stops listing the point's helpers.
        public func removeAppExtensionPoint(_ appExtensionPoint: AppExtensionPoint) async throws {
            subscriptions.withLock { $0.removeValue(forKey: appExtensionPoint.id) }?.cancel()
            set(nil, for: appExtensionPoint.id)
        }

        /// The helpers and extensions that the monitor has found, as an observable property.
        public var state: State {
            registrar.access(self, keyPath: \.state)
            return State(joining: found.withLock { $0.sorted { $0.key < $1.key }.map(\.value) })
        }

        /// The helpers that can be used, as an observable property.
        public var identities: [AppExtensionIdentity] { state.identities }

        /// Observation expects changes on its observers' own thread, and these come on another. So observers are told after
        /// the change, or one could look again too early. And they are told once more in a moment, since one that has just
        /// read the old state is registered only after that read.
        private func set(_ state: State?, for point: String) {
            let old = found.withLock { exchange(&$0[point], with: state) }
            guard old != state else { return }
            notify()
            guard old != nil, state != nil else { return }
            DispatchQueue.global().asyncAfter(deadline: .now() + .milliseconds(250)) { [weak self] in self?.notify() }
        }

        private func notify() { registrar.withMutation(of: self, keyPath: \.state) {} }
    }
}

extension AppExtensionPoint.Monitor.State {
    init(joining states: [Self]) {
        self.init(identities: states.flatMap(\.identities), installedExtensions: states.flatMap(\.installedExtensions))
    }
}
