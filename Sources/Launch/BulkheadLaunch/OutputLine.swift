package import BulkheadSystem

/// One line of a helper's output, with its control characters escaped.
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
    /// From 2 to 7, if the line started with one as in `<4>`.
    package let level: Int?
    package let text: String

    init(_ line: String, from helper: String) {
        let start = Array(line.utf8.prefix(3))
        let hasLevel = start.count == 3 && start[0] == 0x3C && (0x30...0x37).contains(start[1]) && start[2] == 0x3E
        self.helper = helper
        level = hasLevel ? max(Int(start[1] - 0x30), 2) : nil
        text = hasLevel ? String(decoding: line.utf8.dropFirst(3), as: UTF8.self) : line
    }

    var labelledText: String { (level.map { Self.levelNames[$0 - 2] + ": " } ?? "") + text }

    static func deliver(_ lines: [OutputLine]) {
        guard let handler = handler.withLock({ $0 }) else {
            return CurrentProcess.writeToStandardError(lines.map(\.forStandardError).joined())
        }
        for line in lines { handler(line) }
    }

    private var forStandardError: String {
        let start = level.map { Self.isToJournal ? "<\($0)>[\(helper)] " : "[\(helper)] \(Self.levelNames[$0 - 2]): " }
        // The journal cuts a line of 48 KiB in two, and the second part would have no name, so a long one is cut here.
        var (rest, result) = (text.unicodeScalars[...], "")
        repeat {
            let part = rest.prefix(8 << 10)
            result += "\(start ?? "[\(helper)] ")\(Substring(part))\n"
            rest = rest[part.endIndex...]
        } while !rest.isEmpty
        return result
    }
}
