internal import BulkheadRuntime
internal import BulkheadSystem
internal import Synchronization

/// Keeps a helper from being stopped as idle while it does work that no call is waiting for.
///
/// ```swift
/// let activity = HelperActivity(reason: "indexing")
/// Task.detached {
///     defer { activity.end() }
///     await index()
/// }
/// ```
///
/// The activity lasts until you call ``end()`` or release the last reference to it, so keep a reference while the work
/// runs.
///
/// An activity postpones only the idle timeout. The helper can still be stopped or restarted, and it still ends with a
/// host that owns it.
public final class HelperActivity: Sendable {
    private let reason: String
    private let hasEnded: Atomic<Bool> = Atomic(false)

    /// Begins an activity.
    ///
    /// - Parameter reason: A few words that describe the work, which the host and `bulkhead status` can show. Only the
    ///   first 100 bytes are kept.
    public init(reason: String) {
        self.reason = String(decoding: reason.printableLine.utf8.prefix(100), as: UTF8.self)
        Activities.change(self.reason, by: 1)
    }

    deinit { end() }

    /// Ends the activity, so that it no longer keeps the helper running.
    ///
    /// Calling this method again does nothing.
    public func end() {
        if !hasEnded.exchange(true, ordering: .relaxed) { Activities.change(reason, by: -1) }
    }
}
