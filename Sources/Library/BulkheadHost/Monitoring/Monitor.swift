public import BulkheadDiscovery
internal import BulkheadManifest
internal import BulkheadSystem
internal import Dispatch
public import Observation

extension AppExtensionPoint {
    /// Lists the helpers that serve some of this program's extension points. For a point that is open to others, it
    /// follows the extensions as they are installed, removed, approved and turned off, by any process.
    public final class Monitor: Sendable, Observable {
        /// What has been found.
        public struct State: Equatable, Sendable {
            /// The helpers that can be used.
            public let identities: [AppExtensionIdentity]
            /// The extensions that were installed separately, whether they can be used or not.
            public let installedExtensions: [InstalledExtension]

            /// How many are waiting for the user's approval. A host's own helpers need none.
            public var unapprovedCount: Int { installedExtensions.count { $0.status == .unapproved } }
            /// How many the user has turned off.
            public var disabledCount: Int { installedExtensions.count { $0.status == .disabled } }
        }

        private let found: Lock<[String: State]> = Lock([:])
        private let subscriptions: Lock<[String: PointWatcher.Subscription]> = Lock([:])
        private let registrar: ObservationRegistrar = ObservationRegistrar()

        /// Monitors nothing yet.
        public init() {}

        /// Monitors one point. Its helpers are listed by the time this returns.
        public convenience init(appExtensionPoint: AppExtensionPoint) async throws {
            self.init()
            try await addAppExtensionPoint(appExtensionPoint)
        }

        /// Looks for the point's helpers, afresh if it has been added before.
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

        /// What has been found. It is observable.
        public var state: State {
            registrar.access(self, keyPath: \.state)
            return State(joining: found.withLock { $0.sorted { $0.key < $1.key }.map(\.value) })
        }

        /// The helpers that can be used. It is observable.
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
