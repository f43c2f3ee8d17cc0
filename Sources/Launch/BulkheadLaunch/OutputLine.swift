package import BulkheadSystem
internal import CBulkheadLaunch

/// One line of a helper's output, with its control characters escaped so that it can't steer a terminal.
package struct OutputLine: Sendable {
    /// The names of syslog's levels from 2 on. The two above those would have the journal write to every terminal.
    private static let levelNames: [String] = ["fault", "error", "warning", "notice", "info", "debug"]

    /// Takes the lines in place of standard error.
    package static let handler: Lock<(@Sendable (OutputLine) -> Void)?> = Lock(nil)

    /// Whether this process's standard error is the journal, which reads levels.
    private static let isToJournal: Bool = {
        let inode = CurrentProcess.environmentValue("JOURNAL_STREAM")?.split(separator: ":").last.flatMap { UInt64($0) }
        return inode != nil && inode == (try? FileStatus(path: "/proc/self/fd/2").inode)
    }()

    package let helper: String
    package let processID: Int32
    /// From 2 to 7, if the line started with one as in `<4>`.
    package let level: Int?
    package let text: String

    /// `bulkhead_output_relay`.
    static func take(from output: inout bulkhead_output, isLast: Bool, helper: String, processID: Int32) -> [OutputLine]
    {
        typealias Lines = [(level: Int32, text: String)]
        var lines: Lines = []
        withUnsafeMutablePointer(to: &lines) { lines in
            bulkhead_output_relay(
                &output, isLast, { $2.assumingMemoryBound(to: Lines.self).pointee.append(($0, String(cString: $1))) },
                lines)
        }
        return lines.map {
            OutputLine(helper: helper, processID: processID, level: $0.level == 0 ? nil : Int($0.level), text: $0.text)
        }
    }

    /// All the lines in the end of a helper's standard error.
    static func all(in tail: [UInt8]) -> [OutputLine] {
        var bytes = tail.map { CChar(truncatingIfNeeded: $0) }
        return bytes.withUnsafeMutableBufferPointer { bytes in
            var output = bulkhead_output()
            output.bytes = bytes.baseAddress
            output.count = bytes.count
            return take(from: &output, isLast: true, helper: "", processID: 0)
        }
    }

    var labelledText: String { (level.map { Self.levelNames[$0 - 2] + ": " } ?? "") + text }

    static func deliver(_ lines: [OutputLine]) {
        guard let handler = handler.withLock({ $0 }) else {
            return CurrentProcess.writeToStandardError(lines.map(\.forStandardError).joined())
        }
        for line in lines { handler(line) }
    }

    /// It has the helper's name, so that a helper can't pass for its host.
    private var forStandardError: String {
        let source = "[\(helper) \(processID)]"
        return if let level, Self.isToJournal { "<\(level)>\(source) \(text)\n" } else { "\(source) \(labelledText)\n" }
    }
}
