internal import BulkheadManifest

/// What Apple's systems had before ``AppExtensionPoint/Monitor``.
extension AppExtensionIdentity {
    /// The helpers of some points, as a sequence of lists.
    public struct Identities: AsyncSequence, Sendable {
        /// All that have been found.
        public typealias Element = [AppExtensionIdentity]

        fileprivate let found: Element

        /// Yields the list as it is. Helpers that ship with a host don't come and go, so it then ends.
        public func makeAsyncIterator() -> AsyncStream<Element>.Iterator { only(found).makeAsyncIterator() }
    }

    /// How many helpers there are, over all of this program's points.
    public struct Availability: CustomStringConvertible, Sendable {
        /// How many can be used.
        public let enabledCount: Int
        /// How many the user has turned off.
        public let disabledCount: Int
        /// How many are waiting for the user's approval.
        public let unapprovedCount: Int

        /// None.
        public init() { self.init(enabled: 0) }

        fileprivate init(enabled: Int) { (enabledCount, disabledCount, unapprovedCount) = (enabled, 0, 0) }

        /// The sum of the three.
        public var totalCount: Int { enabledCount + disabledCount + unapprovedCount }
        /// The three counts.
        public var description: String {
            "\(enabledCount) enabled, \(disabledCount) disabled, \(unapprovedCount) unapproved"
        }
    }

    /// Looks for the helpers of points that this program defines.
    public static func matching(appExtensionPointIDs: String...) throws -> Identities {
        Identities(found: try appExtensionPointIDs.flatMap { try HelperSearch(for: OwnManifest.point($0)).identities })
    }

    /// Yields the counts as they are, and ends.
    public static var availabilityUpdates: AsyncStream<Availability> {
        only(Availability(enabled: OwnManifest.points.flatMap { (try? HelperSearch(for: $0).identities) ?? [] }.count))
    }
}

private func only<Element: Sendable>(_ element: Element) -> AsyncStream<Element> {
    AsyncStream { continuation in
        continuation.yield(element)
        continuation.finish()
    }
}
