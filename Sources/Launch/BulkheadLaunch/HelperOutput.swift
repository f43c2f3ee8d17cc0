internal import BulkheadSystem
internal import CBulkheadLinux

/// Turns what a helper has written into text that is safe to show.
enum HelperOutput {
    static let lineFeed: UInt8 = 0x0A
    private static let endingLength: Int = 2000
    private static let mostReportLines: Int = 80
    private static let longestReportLine: Int = 400

    /// The last lines, and apart from them the report of a crash, which would otherwise crowd them out.
    static func ending(of tail: [UInt8], mayHaveCrashed: Bool = false) -> (text: String, crashReport: String?) {
        var lines = lines(in: tail[...]).map { OutputLine($0, from: "") }
        guard mayHaveCrashed, let start = lines.lastIndex(where: { $0.text.hasPrefix(BULKHEAD_CRASH_HEADING) }) else {
            return (ending(of: lines), nil)
        }
        // Its other threads may have gone on writing.
        let isReported = { (line: OutputLine) in line.text.hasPrefix("  ") && line.level == lines[start].level }
        let (report, others) = (
            [lines[start]] + lines[start...].filter(isReported), lines[start...].dropFirst().filter { !isReported($0) }
        )
        lines.replaceSubrange(start..., with: others)
        let bounded = report.prefix(mostReportLines).map { Substring($0.text.unicodeScalars.prefix(longestReportLine)) }
        return (ending(of: lines), bounded.joined(separator: "\n"))
    }

    /// It leaves out the stack trace that Swift prints after a fatal error.
    private static func ending(of all: [OutputLine]) -> String {
        var kept: [String] = []
        var room = endingLength
        var isInTrace = false
        let lines = all.map(\.labelledText).filter { line in
            isInTrace = line == "Current stack trace:" || isInTrace && line.first?.isNumber == true
            return !isInTrace && !line.isEmpty
        }
        for line in lines.reversed() {
            guard kept.isEmpty || line.count <= room else { break }
            kept.append(line.count > room ? line.prefix(room) + "…" : line)
            room -= line.count + 1
        }
        return kept.reversed().joined(separator: "\n")
    }

    static func lines(in bytes: ArraySlice<UInt8>) -> [String] {
        guard !bytes.isEmpty else { return [] }
        return (bytes.last == lineFeed ? bytes.dropLast() : bytes).split(
            separator: lineFeed, omittingEmptySubsequences: false
        )
        .map { String(decoding: $0.last == 0x0D ? $0.dropLast() : $0, as: UTF8.self).printable }
    }
}
