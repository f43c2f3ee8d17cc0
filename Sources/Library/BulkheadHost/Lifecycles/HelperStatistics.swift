internal import BulkheadRuntime
public import BulkheadSystem

/// Counts of what one point's helpers have done for this process since the process started.
///
/// Get a snapshot from ``HelperControl/statistics``.
public struct HelperStatistics: Hashable, Sendable {
    /// The resources that one helper used, from its start to its end.
    public struct Usage: Sendable, Hashable {
        /// The helper's user and system CPU time, including that of the programs that it waited for.
        public let cpuTime: Duration
        /// The peak resident memory of the helper or of one of its programs, whichever was larger.
        ///
        /// The value is nil if Bulkhead could not measure it, as when a helper that is smaller than its host has
        /// crashed.
        public let peakMemoryBytes: Int?
    }

    /// How long the calls of one method have taken, from being made until they returned or threw.
    public struct Latency: Sendable, Hashable, CustomStringConvertible {
        let times: TimeHistogram

        /// The number of calls that have ended.
        public var count: Int { times.count }
        /// The time of all those calls together.
        public var total: Duration { Duration(attoseconds: times.total * 1_000_000_000) }
        /// The count, the median and the longest time, for a log.
        public var description: String { "\(count) calls, median \(percentile(50)), longest \(percentile(100))" }

        /// Returns the time within which this percentage of the calls have ended.
        ///
        /// Pass 50 for the median, and 100 for the longest call. The result may be too long by up to an eighth.
        public func percentile(_ percent: Double) -> Duration {
            let share = percent < 100 ? max(percent, 0) / 100 : 1
            return .nanoseconds(times.nanoseconds(covering: max(Int((Double(count) * share).rounded(.up)), 1)))
        }
    }

    /// The number of calls that generated clients have made.
    ///
    /// A call that Bulkhead sends again to another helper counts once.
    public internal(set) var calls: Int = 0
    /// The number of failed calls for each error code.
    ///
    /// An error of one of the interface's own types counts as `remote`.
    public internal(set) var failures: [BulkheadError.Code: Int] = [:]
    /// The number of calls that their callers have cancelled.
    public internal(set) var cancellations: Int = 0
    /// The number of calls that have a helper and are waiting for their result.
    public internal(set) var callsInFlight: Int = 0
    /// The number of calls that are waiting for a helper to become free, or to launch and finish its `init()`.
    public internal(set) var callsQueued: Int = 0
    /// The total time that calls have waited for a helper to become free, or to launch and finish its `init()`.
    public internal(set) var timeWaiting: Duration = .zero
    /// The latency of each method that has been called, by its name with its labels, as in `wordCount(in:)`.
    ///
    /// It includes any wait for a helper, and leaves out the reading of a stream.
    public internal(set) var latencies: [String: Latency] = [:]
    /// The number of helpers that have been started.
    ///
    /// For a shared service, this is the number of times that this process has connected.
    public internal(set) var launches: Int = 0
    /// The number of templates that have been started, for a point that has ``AppExtensionPoint/ForkFromTemplate``.
    ///
    /// Their forks count as `launches`.
    public internal(set) var templates: Int = 0
    /// The number of helpers that have ended without being asked to, whether by a signal or by exiting.
    public internal(set) var crashes: Int = 0
    /// The resources used by each of the last 1,024 helpers that ended, oldest first.
    ///
    /// A shared service is listed only if it ended while this process was connected to it.
    public internal(set) var recentUsage: [Usage] = []
}
