internal import BulkheadSystem

/// How long to wait before starting a helper again that has died at start. It reads no clock.
struct Backoff {
    private static let firstDelay: Duration = .milliseconds(100)
    private static let longestDelay: Duration = .seconds(10)

    private var failures: Int = 0
    private var last: (error: BulkheadError, at: Instant)?

    /// One failure may be chance, and is retried at once.
    private var delay: Duration {
        failures < 2 ? .zero : min(Self.firstDelay * (1 << min(failures - 2, 16)), Self.longestDelay)
    }

    /// Helpers that were starting together count as one attempt.
    mutating func noteFailure(_ error: BulkheadError, ofStartAt began: Instant, now: Instant) {
        if last.map({ $0.at <= began }) ?? true { failures += 1 }
        last = (error, now)
    }

    /// Whether the last failure is too long ago to count towards another.
    func isStale(at now: Instant) -> Bool { last.map { $0.at + .seconds(600) <= now } ?? true }

    func refusal(at now: Instant) -> BulkheadError? {
        guard let last, now < last.at + delay else { return nil }
        let milliseconds = ((last.at + delay).nanoseconds - now.nanoseconds) / 1_000_000 + 1
        return BulkheadError(
            code: last.error.code,
            message: "The helper has failed to start \(failures) times in a row, and is not tried again for "
                + "\(milliseconds) ms. \(last.error.message)",
            cause: last.error.cause, helperExit: last.error.helperExit)
    }
}
