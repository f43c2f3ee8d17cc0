package import BulkheadSystem

package struct ProcessEnding: Sendable {
    /// What a supervisor or a broker may give as its reason for starting nothing.
    private static let refusals: [String: BulkheadError.Code] = [
        "sandbox": .sandboxUnavailable, "permission": .permissionDenied, "missing": .helperNotFound,
        "ambiguous": .ambiguousHelper, "approval": .notApproved, "invalid": .invalidExtension, "busy": .overloaded,
    ]

    package var status: ExitStatus
    /// The end of its standard error, with control characters escaped.
    package var standardError: String = ""
    /// Set if the launcher knows better than `status` why there is no helper.
    package var failure: BulkheadError?

    /// As a supervisor or a broker sends it: a line that says how it ended, and then text.
    package var report: String {
        if let failure {
            return "refused \(Self.refusals.first { $0.value == failure.code }?.key ?? "launch")\n\(failure.message)"
        }
        return switch status {
        case .exited(let status): "exit \(status)\n\(standardError)"
        case .signalled(let signal): "signal \(signal)\n\(standardError)"
        case .unknown: ""
        }
    }
}

extension ProcessEnding {
    package init(failure: BulkheadError) { self.init(status: .unknown, failure: failure) }

    /// Nil if it is no report. `refuser` starts the message of a refusal.
    init?(report: [UInt8], refuser: String) {
        let line = report.prefix { $0 != HelperOutput.lineFeed }
        let words = String(decoding: line, as: UTF8.self).split(separator: " ").map(String.init)
        let text = HelperOutput.ending(of: Array(report.dropFirst(line.count + 1)))
        switch (words.first, words.last.flatMap { Int32($0) }) {
        case ("exit", let status?): self.init(status: .exited(status), standardError: text)
        case ("signal", let signal?): self.init(status: .signalled(signal), standardError: text)
        case ("refused", _):
            self.init(
                failure: BulkheadError(code: Self.refusals[words.last!] ?? .launchFailed, message: "\(refuser) \(text)")
            )
        default: return nil
        }
    }
}
