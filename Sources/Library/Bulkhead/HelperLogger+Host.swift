public import BulkheadHelper
internal import BulkheadLaunch
internal import BulkheadSystem

extension HelperLogger {
    /// A line of output from one of this host's helpers.
    public struct Entry: Sendable {
        /// The helper's name.
        public let helper: String
        /// The line's level, or nil if the helper printed the line without one.
        public let level: Level?
        /// The text of the line, with its control characters escaped.
        ///
        /// A line from a logger that has a category starts with that category.
        public let text: String
    }

    /// Sends the output of this host's helpers to a closure, in place of the host's standard error.
    ///
    /// Call this method in the host. It affects only helpers that the host launches directly. Pass nil to send the
    /// output to standard error again.
    ///
    /// Bulkhead may call `handler` on several threads at once. A slow handler holds up only the output of the helper
    /// whose line it is handling.
    public static func setHandler(_ handler: (@Sendable (Entry) -> Void)?) {
        let new = handler.map { handler -> @Sendable (OutputLine) -> Void in
            { @Sendable in handler(Entry(helper: $0.helper, level: $0.level.flatMap(Level.init), text: $0.text)) }
        }
        _ = OutputLine.handler.withLock { exchange(&$0, with: new) }
    }
}
