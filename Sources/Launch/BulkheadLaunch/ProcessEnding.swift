package import BulkheadSystem
internal import CBulkheadLinux

package struct ProcessEnding: Sendable {
    /// What a supervisor or a broker may give as its reason for starting nothing.
    private static let refusals: [String: BulkheadError.Code] = [
        "sandbox": .sandboxUnavailable, "permission": .permissionDenied, "missing": .helperNotFound,
        "ambiguous": .ambiguousHelper, "approval": .notApproved, "invalid": .invalidExtension, "busy": .overloaded,
    ]

    private static let endingLength: Int = 2000
    private static let mostReportLines: Int = 80
    private static let longestReportLine: Int = 400

    package var status: ExitStatus
    /// The end of its standard error, with control characters escaped.
    package var standardError: String = ""
    /// What it said of its crash, escaped in the same way.
    package var crashReport: String?
    package var usage: ResourceUsage?
    /// Set if the launcher knows better than `status` why there is no helper.
    package var failure: BulkheadError?

    /// Whether an allocation had failed, by the words of Swift, C++, GLib, Rust or glibc, or by its crash report.
    package var showsFailedAllocation: Bool {
        let signs = [
            "could not allocate memory", "failed to allocate", "cannot allocate memory", "out of memory", "bad_alloc",
            "memory allocation of",
        ]
        let text = standardError.lowercased()
        return status != .exited(0) && signs.contains { text.firstRange(of: $0) != nil }
            || crashReport?.firstRange(of: BULKHEAD_CRASH_NO_MEMORY) != nil
    }

    /// As a supervisor or a broker sends it: a line that says how it ended, and then text.
    package var report: String {
        if let failure {
            return "refused \(Self.refusals.first { $0.value == failure.code }?.key ?? "launch")\n\(failure.message)"
        }
        let used = usage.map { "used \($0.processorMicroseconds) \($0.peakBytes ?? 0)\n" } ?? ""
        let excess = usage?.excess.map { " " + $0 } ?? ""
        return switch status {
        case .exited(let status): used + "exit \(status)\n\(standardError)"
        case .signalled(let signal):
            used + "signal \(signal)\(excess)\n\(standardError)" + (crashReport.map { "\n" + $0 } ?? "")
        case .unknown: ""
        }
    }
}

extension ProcessEnding {
    package init(failure: BulkheadError) { self.init(status: .unknown, failure: failure) }

    /// The report of a crash is kept apart from the other last lines, which it would otherwise crowd out.
    init(status: ExitStatus, lastOutput: [UInt8]) {
        self.init(status: status)
        var lines = OutputLine.all(in: lastOutput)
        let mayHaveCrashed = if case .exited = status { false } else { true }
        if mayHaveCrashed, let start = lines.lastIndex(where: { $0.text.hasPrefix(BULKHEAD_CRASH_HEADING) }) {
            // Its other threads may have gone on writing.
            let heading = lines[start]
            let isReported = { (line: OutputLine) in line.text.hasPrefix("  ") && line.level == heading.level }
            crashReport = ([heading] + lines[start...].filter(isReported)).prefix(Self.mostReportLines)
                .map { Substring($0.text.unicodeScalars.prefix(Self.longestReportLine)) }.joined(separator: "\n")
            lines.replaceSubrange(start..., with: lines[start...].dropFirst().filter { !isReported($0) })
        }
        standardError = Self.summary(of: lines)
    }

    /// Nil if it is no report. `refuser` starts the message of a refusal.
    init?(report: [UInt8], usage: ResourceUsage?, refuser: String) {
        let line = report.prefix { $0 != UInt8(ascii: "\n") }
        let words = String(decoding: line, as: UTF8.self).split(separator: " ", maxSplits: 2).map(String.init)
        let rest = Array(report.dropFirst(line.count + 1))
        switch (words.first, words.dropFirst().first.flatMap { Int32($0) }) {
        case ("exit", let status?): self.init(status: .exited(status), lastOutput: rest)
        case ("signal", let signal?): self.init(status: .signalled(signal), lastOutput: rest)
        case ("refused", _):
            let text = Self.summary(of: OutputLine.all(in: rest))
            self.init(
                failure: BulkheadError(code: Self.refusals[words.last!] ?? .launchFailed, message: "\(refuser) \(text)")
            )
        default: return nil
        }
        self.usage = usage
        if words.count == 3 { self.usage?.excess = words[2].printableLine }
    }

    /// The last lines, without the stack trace that Swift prints after a fatal error.
    private static func summary(of all: [OutputLine]) -> String {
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
}
