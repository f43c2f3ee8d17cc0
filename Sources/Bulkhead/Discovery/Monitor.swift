internal import BulkheadManifest
public import Observation
internal import Synchronization

extension AppExtensionPoint {
    /// Lists the helpers that serve some of this program's extension points.
    public final class Monitor: Sendable, Observable {
        /// What has been found.
        public struct State: Equatable, Sendable {
            /// The helpers that can be used.
            public let identities: [AppExtensionIdentity]
            /// How many are waiting for the user's approval. A host's own helpers need none.
            public let unapprovedCount: Int
            /// How many the user has turned off.
            public let disabledCount: Int
        }

        private let found: Mutex<[String: [AppExtensionIdentity]]> = Mutex([:])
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
            set(try HelperSearch(for: appExtensionPoint.record()).identities, for: appExtensionPoint)
        }

        /// Stops listing the point's helpers.
        public func removeAppExtensionPoint(_ appExtensionPoint: AppExtensionPoint) async throws {
            set(nil, for: appExtensionPoint)
        }

        /// What has been found. It is observable.
        public var state: State {
            registrar.access(self, keyPath: \.state)
            let identities = found.withLock { $0.sorted { $0.key < $1.key }.flatMap(\.value) }
            return State(identities: identities, unapprovedCount: 0, disabledCount: 0)
        }

        /// The helpers that can be used. It is observable.
        public var identities: [AppExtensionIdentity] { state.identities }

        private func set(_ identities: [AppExtensionIdentity]?, for point: AppExtensionPoint) {
            registrar.withMutation(of: self, keyPath: \.state) { found.withLock { $0[point.id] = identities } }
        }
    }
}
