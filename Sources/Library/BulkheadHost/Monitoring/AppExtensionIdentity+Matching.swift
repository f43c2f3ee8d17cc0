public import BulkheadDiscovery
internal import BulkheadManifest
internal import BulkheadSystem

/// What Apple's systems had before ``AppExtensionPoint/Monitor``.
extension AppExtensionIdentity {
    /// An asynchronous sequence whose elements list the helpers of some points.
    public struct Identities: AsyncSequence, Sendable {
        /// A list of all the helpers that have been found.
        public typealias Element = [AppExtensionIdentity]

        fileprivate let points: [PointRecord]

        /// Returns an iterator that yields the current list, and a new list whenever the helpers change.
        ///
        /// If none of the points accepts separate extensions, the sequence ends after the first list.
        public func makeAsyncIterator() -> AsyncStream<Element>.Iterator {
            updates(of: points) { $0.identities }.makeAsyncIterator()
        }
    }

    /// The number of helpers in each state, across all of this program's points.
    public struct Availability: CustomStringConvertible, Equatable, Sendable {
        /// The number of helpers that can be used.
        public let enabledCount: Int
        /// The number of extensions that the user has turned off.
        public let disabledCount: Int
        /// The number of extensions that are waiting for the user's approval.
        public let unapprovedCount: Int

        /// Creates a value whose counts are all zero.
        public init() { self.init(AppExtensionPoint.Monitor.State(joining: [])) }

        fileprivate init(_ state: AppExtensionPoint.Monitor.State) {
            (enabledCount, disabledCount, unapprovedCount) = (
                state.identities.count, state.disabledCount, state.unapprovedCount
            )
        }

        /// The sum of the enabled, disabled and unapproved counts.
        public var totalCount: Int { enabledCount + disabledCount + unapprovedCount }
        /// The enabled, disabled and unapproved counts, as text.
        public var description: String {
            "\(enabledCount) enabled, \(disabledCount) disabled, \(unapprovedCount) unapproved"
        }
    }

    /// Returns a sequence that lists the helpers of the points with these identifiers.
    ///
    /// This is Apple's older alternative to ``AppExtensionPoint/Monitor``.
    ///
    /// - Throws: ``BulkheadError`` with the code `undefinedPoint` if this program doesn't define one of the points.
    public static func matching(appExtensionPointIDs: String...) throws -> Identities {
        Identities(points: try appExtensionPointIDs.map(OwnManifest.point))
    }

    /// A stream that yields the current counts of helpers, and new counts whenever they change.
    ///
    /// If none of this program's points accepts separate extensions, the stream ends after the first element.
    public static var availabilityUpdates: AsyncStream<Availability> {
        updates(of: OwnManifest.points, Availability.init)
    }
}

private func updates<Element: Equatable & Sendable>(
    of points: [PointRecord], _ summary: @escaping @Sendable (AppExtensionPoint.Monitor.State) -> Element
) -> AsyncStream<Element> {
    AsyncStream(bufferingPolicy: .bufferingNewest(1)) { continuation in
        // What each point's subscription has last said. Nothing is yielded until all have been made.
        let states = Lock([AppExtensionPoint.Monitor.State](repeating: .init(joining: []), count: points.count))
        let last: Lock<(isComplete: Bool, element: Element?)> = Lock((false, nil))
        @Sendable func yieldIfChanged() {
            last.withLock { last in
                guard last.isComplete else { return }
                let element = summary(AppExtensionPoint.Monitor.State(joining: states.withLock { $0 }))
                if exchange(&last.element, with: element) != element { continuation.yield(element) }
            }
        }
        let subscriptions = points.enumerated().compactMap { index, point in
            try? PointWatcher.subscribe(to: point) { state in
                states.withLock { $0[index] = state }
                yieldIfChanged()
            }
        }
        last.withLock { $0.isComplete = true }
        yieldIfChanged()
        continuation.onTermination = { _ in extendLifetime(subscriptions) }
        if !points.contains(where: { $0.scope == .open }) { continuation.finish() }
    }
}
