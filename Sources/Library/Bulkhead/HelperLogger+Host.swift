public import BulkheadHelper
internal import BulkheadLaunch
internal import BulkheadSystem

extension HelperLogger {
    /// A line of output from one of this host's helpers.
    public struct Entry: Sendable {
        /// The call that a helper was serving when it logged a line. The helper says so, and could say anything.
        public struct Call: Hashable, Sendable {
            /// The method's name with its argument labels, as in `wordCount(in:)`.
            public let method: String
            /// A number that tells the call from the others of the same process.
            public let number: Int
            /// The W3C `traceparent` in the call's metadata, or nil if there is none.
            public let traceParent: String?
        }

        /// The helper's name.
        public let helper: String
        /// The helper's process ID, as in ``HelperInstance/processID``.
        public let processID: Int32
        /// The call that the line is about, or nil unless a ``HelperLogger`` wrote the line in a handler.
        public let call: Call?
        /// The line's level, or nil if the helper printed the line without one.
        public let level: Level?
        /// The text of the line, with its control characters escaped.
        ///
        /// A line from a logger that has a category starts with that category.
        public let text: String

        fileprivate init(_ line: OutputLine) {
            var text = line.text
            let logged = line.level == nil ? nil : LoggedCall(takingFrom: &text)
            helper = line.helper
            processID = line.processID
            call = logged.map { Call(method: $0.method, number: $0.number, traceParent: $0.traceParent) }
            level = line.level.flatMap(Level.init)
            self.text = text
        }
    }

    /// Sends the output of this host's helpers to a closure, in place of the host's standard error.
    ///
    /// Call this method in the host. It affects only helpers that the host launches directly. Pass nil to send the
    /// output to standard error again. If that is the journal, the lines' levels become its priorities.
    ///
    /// Bulkhead may call `handler` on several threads at once. A slow handler holds up only the output of the helper
    /// whose line it is handling. The host queues up to 32 MiB of lines, which only the output of many exited helpers
    /// can fill. Beyond that, it drops lines, and later warns how many it dropped.
    public static func setHandler(_ handler: (@Sendable (Entry) -> Void)?) {
        let new = handler.map { handler -> @Sendable (OutputLine) -> Void in
            { @Sendable in handler(Entry($0)) }
        }
        _ = OutputLine.handler.withLock { exchange(&$0, with: new) }
    }
}
