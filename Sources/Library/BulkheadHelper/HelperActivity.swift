internal import BulkheadRuntime
internal import BulkheadSystem
internal import Synchronization

/// Keeps a helper from being stopped as idle while it has work that no call is waiting for.
///
/// ```swift
/// let activity = HelperActivity(reason: "indexing")
/// Task.detached {
///     defer { activity.end() }
///     await index()
/// }
/// ```
///
/// It lasts until ``end()`` or its release. It puts off nothing else: the helper can still be stopped or restarted, and
/// it ends with a host that owns it.
public final class HelperActivity: Sendable {
    private let reason: String
    private let hasEnded: Atomic<Bool> = Atomic(false)

    /// - Parameter reason: A few words for the host and for `bulkhead status`. Only the first 100 bytes are kept.
    public init(reason: String) {
        self.reason = String(decoding: reason.printableLine.utf8.prefix(100), as: UTF8.self)
        Activities.change(self.reason, by: 1)
    }

    deinit { end() }

    /// Calling it again does nothing.
    public func end() {
        if !hasEnded.exchange(true, ordering: .relaxed) { Activities.change(reason, by: -1) }
    }
}
