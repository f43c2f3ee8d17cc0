internal import BulkheadSystem

/// With `BULKHEAD_TRACE=1`, a line on standard error for each call. It never holds a value, nor an error's text, which
/// could quote one.
final class Trace: Sendable {
    static let isEnabled: Bool = CurrentProcess.environmentValue("BULKHEAD_TRACE") == "1"

    private let subject: String
    private let start: Instant

    init(_ verb: StaticString, _ header: CallHeader, bytes: Int) {
        let method = header.method.isEmpty ? "message" : header.method.split(separator: "\n").joined(separator: " ")
        subject = "\(verb) \(method) request=\(bytes)B"
        start = .now
    }

    func end(_ outcome: String, replyBytes: Int) {
        let microseconds = (Instant.now.nanoseconds - start.nanoseconds) / 1000
        CurrentProcess.warn("\(subject) reply=\(replyBytes)B time=\(microseconds)us outcome=\(outcome)")
    }

    func end(_ outcome: CallOutcome) {
        switch outcome {
        case .reply(let body): end("ok", replyBytes: body.count)
        case .failure(let failure, let body): end("\(failure.reason)", replyBytes: body.count)
        case .cancelled: end("cancelled", replyBytes: 0)
        case .error(let error): end("\(error.code)", replyBytes: 0)
        }
    }
}
