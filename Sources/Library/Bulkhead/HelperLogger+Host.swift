public import BulkheadHelper
internal import BulkheadLaunch
internal import BulkheadSystem

extension HelperLogger {
    /// A line from one of this process's helpers.
    public struct Entry: Sendable {
        /// The helper's name.
        public let helper: String
        /// Nil for a line that it merely printed.
        public let level: Level?
        /// With its control characters escaped. A logger's starts with the category.
        public let text: String
    }

    /// For a host: has `handler` take the output of the helpers that it launches directly, in place of its standard
    /// error. It may be called on several threads at once. While it runs, only that helper's output waits.
    public static func setHandler(_ handler: (@Sendable (Entry) -> Void)?) {
        let new = handler.map { handler -> @Sendable (OutputLine) -> Void in
            { @Sendable in handler(Entry(helper: $0.helper, level: $0.level.flatMap(Level.init), text: $0.text)) }
        }
        _ = OutputLine.handler.withLock { exchange(&$0, with: new) }
    }
}
