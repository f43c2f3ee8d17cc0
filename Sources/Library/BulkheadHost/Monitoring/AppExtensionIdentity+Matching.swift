public import BulkheadDiscovery
internal import BulkheadManifest
internal import BulkheadSystem

/// What Apple's systems had before ``AppExtensionPoint/Monitor``.
extension AppExtensionIdentity {
    /// The helpers of some points, as a sequence of lists.
    public struct Identities: AsyncSequence, Sendable {
        /// All that have been found.
        public typealias Element = [AppExtensionIdentity]

        fileprivate let points: [PointRecord]

        /// Yields the list as it is, and again whenever it changes. If none of the points is open to others, its helpers
        /// don't come and go, so it then ends.
        public func makeAsyncIterator() -> AsyncStream<Element>.Iterator {
            updates(of: points) { $0.identities }.makeAsyncIterator()
        }
    }

    /// How many helpers there are, over all of this program's points.
    public struct Availability: CustomStringConvertible, Equatable, Sendable {
        /// How many can be used.
        public let enabledCount: Int
        /// How many the user has turned off.
        public let disabledCount: Int
        /// How many are waiting for the user's approval.
        public let unapprovedCount: Int

        /// None.
        public init() { self.init(AppExtensionPoint.Monitor.State(joining: [])) }

        fileprivate init(_ state: AppExtensionPoint.Monitor.State) {
            (enabledCount, disabledCount, unapprovedCount) = (
                state.identities.count, state.disabledCount, state.unapprovedCount
            )
        }

        /// The sum of the three.
        public var totalCount: Int { enabledCount + disabledCount + unapprovedCount }
        /// The three counts.
        public var description: String {
            "\(enabledCount) enabled, \(disabledCount) disabled, \(unapprovedCount) unapproved"
        }
    }

    /// Looks for the helpers of points that this program defines.
    public static func matching(appExtensionPointIDs: String...) throws -> Identities {
        Identities(points: try appExtensionPointIDs.map(OwnManifest.point))
    }

    /// Yields the counts as they are and, if a point is open to others, again whenever they change.
    public static var availabilityUpdates: AsyncStream<Availability> {
        updates(of: OwnManifest.points, Availability.init)
    }
}

private func updates<Element: Equatable & Sendable>(
    of points: [PointRecord], _ summary: @escaping @Sendable (AppExtensionPoint.Monitor.State) -> Element
) -> AsyncStream<Element> {
    AsyncStream(bufferingPolicy: .bufferingNewest(1)) { continuation in
        let tally = Tally<Element>()
        let subscriptions = points.enumerated().compactMap { index, point in
            try? PointWatcher.subscribe(to: point) { state in
                tally.update(summary, into: continuation) { $0.states[index] = state }
            }
        }
        tally.update(summary, into: continuation) { $0.isComplete = true }
        continuation.onTermination = { _ in extendLifetime(subscriptions) }
        if !points.contains(where: { $0.scope == .open }) { continuation.finish() }
    }
}

/// Joins what each point's subscription has last said.
private final class Tally<Element: Equatable & Sendable>: Sendable {
    struct State {
        var states: [Int: AppExtensionPoint.Monitor.State] = [:]
        var isComplete: Bool = false
        var last: Element?
    }

    private let state: Lock<State> = Lock(State())

    func update(
        _ summary: (AppExtensionPoint.Monitor.State) -> Element, into continuation: AsyncStream<Element>.Continuation,
        _ change: (inout State) -> Void
    ) {
        state.withLock { state in
            change(&state)
            let element = summary(
                AppExtensionPoint.Monitor.State(joining: state.states.sorted { $0.key < $1.key }.map(\.value)))
            if state.isComplete, exchange(&state.last, with: element) != element { continuation.yield(element) }
        }
    }
}
