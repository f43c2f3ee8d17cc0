package import BulkheadSystem
internal import CBulkheadLinux

package struct ProcessEnding: Sendable {
    /// What a supervisor or a broker may give as its reason for starting nothing.
    private static let refusals: [String: BulkheadError.Code] = [
        "sandbox": .sandboxUnavailable, "permission": .permissionDenied, "missing": .helperNotFound,
        "ambiguous": .ambiguousHelper, "approval": .notApproved, "invalid": .invalidExtension, "busy": .overloaded,
    ]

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

    init(status: ExitStatus, lastOutput: [UInt8]) {
        self.init(status: status)
        let mayHaveCrashed = if case .exited = status { false } else { true }
        (standardError, crashReport) = HelperOutput.ending(of: lastOutput, mayHaveCrashed: mayHaveCrashed)
    }

    /// Nil if it is no report. `refuser` starts the message of a refusal.
    init?(report: [UInt8], usage: ResourceUsage?, refuser: String) {
        let line = report.prefix { $0 != HelperOutput.lineFeed }
        let words = String(decoding: line, as: UTF8.self).split(separator: " ", maxSplits: 2).map(String.init)
        let rest = Array(report.dropFirst(line.count + 1))
        switch (words.first, words.dropFirst().first.flatMap { Int32($0) }) {
        case ("exit", let status?): self.init(status: .exited(status), lastOutput: rest)
        case ("signal", let signal?): self.init(status: .signalled(signal), lastOutput: rest)
        case ("refused", _):
            let text = HelperOutput.ending(of: rest).text
            self.init(
                failure: BulkheadError(code: Self.refusals[words.last!] ?? .launchFailed, message: "\(refuser) \(text)")
            )
        default: return nil
        }
        self.usage = usage
        if words.count == 3 { self.usage?.excess = words[2].printableLine }
    }
}
