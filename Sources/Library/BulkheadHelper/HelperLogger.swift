internal import BulkheadRuntime
internal import BulkheadSystem

/// Writes a helper's log messages, which go to its host or, under systemd, to the journal.
///
/// ```swift
/// let log = HelperLogger(category: "parser")
/// log.warning("Skipped \(count, privacy: .public) rows of \(name, privacy: .private(mask: .hash))")
/// ```
///
/// Interpolated values are hidden unless you mark them public, as ``LogMessage`` describes. Each message becomes one
/// line, which is cut to 4,000 bytes and names the call that is being served. Messages at the level `debug` are dropped unless `BULKHEAD_LOG=debug` is in the
/// environment of the host or the unit.
public struct HelperLogger: Sendable {
    /// The severity of a message, whose raw value is the syslog priority.
    @nonexhaustive public enum Level: Int, Comparable, Sendable {
        /// The program has a bug.
        case fault = 2
        /// Something has failed.
        case error
        /// Something may be wrong.
        case warning
        /// The event is normal, but worth noticing.
        case notice
        /// The event is routine.
        case info
        /// The message is useful only to the helper's developers.
        case debug

        /// Orders levels by severity, so that `debug` is the least and `fault` the greatest.
        public static func < (first: Level, second: Level) -> Bool { first.rawValue > second.rawValue }
    }

    /// A pipe takes this much in one piece, so that threads' lines don't mix, and no reader cuts a line in two.
    private static let longestLine: Int = 4000
    private static let least: Level = CurrentProcess.environmentValue("BULKHEAD_LOG") == "debug" ? .debug : .info

    private let category: String

    /// Creates a logger that puts `category`, unless it is empty, before each message.
    public init(category: String = "") { self.category = category.isEmpty ? "" : category + ": " }

    /// Logs a message at the given level.
    public func log(level: Level, _ message: @autoclosure () -> LogMessage) {
        guard level >= Self.least else { return }
        let call = Serving.call.map {
            LoggedCall(
                method: $0.method, number: $0.numberInLog, traceParent: CallContext.current?.metadata["traceparent"])
        }
        let start = String(
            decoding: ((call?.prefix ?? "") + category + message().text).utf8.prefix(Self.longestLine + 1),
            as: UTF8.self)
        var line = start.printableLine
        if line.utf8.count > Self.longestLine {
            line = String(decoding: line.utf8.prefix(Self.longestLine - 6), as: UTF8.self) + "…"
        }
        CurrentProcess.writeToStandardError("<\(level.rawValue)>\(line)\n")
    }

    /// Logs what only a developer wants to see.
    public func debug(_ message: @autoclosure () -> LogMessage) { log(level: .debug, message()) }
    /// Logs something that is good to know.
    public func info(_ message: @autoclosure () -> LogMessage) { log(level: .info, message()) }
    /// Logs something that is normal but stands out.
    public func notice(_ message: @autoclosure () -> LogMessage) { log(level: .notice, message()) }
    /// Logs something that may be wrong.
    public func warning(_ message: @autoclosure () -> LogMessage) { log(level: .warning, message()) }
    /// Logs a failure.
    public func error(_ message: @autoclosure () -> LogMessage) { log(level: .error, message()) }
    /// Logs a mistake in the program itself.
    public func fault(_ message: @autoclosure () -> LogMessage) { log(level: .fault, message()) }
}
