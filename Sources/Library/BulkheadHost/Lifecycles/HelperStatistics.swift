public import BulkheadSystem

/// What this process's helpers for one point have done since it started.
public struct HelperStatistics: Sendable {
    /// What one helper used, from its start to its end.
    public struct Usage: Sendable, Hashable {
        /// In user and system mode, with the programs that it has waited for.
        public let cpuTime: Duration
        /// The most that it or one of its programs had resident. Nil if that could not be learned, as when a helper that is
        /// smaller than its host has crashed.
        public let peakMemoryBytes: Int?
    }

    /// The calls that typed clients have made. One that is sent again to another helper counts once.
    public internal(set) var calls: Int = 0
    /// Those that have failed, by code. An error of the interface's own counts as `remote`.
    public internal(set) var failures: [BulkheadError.Code: Int] = [:]
    /// Those that their callers have cancelled.
    public internal(set) var cancellations: Int = 0
    /// Those that have a helper, and no result yet.
    public internal(set) var callsInFlight: Int = 0
    /// Those that are waiting for a helper to be launched, or to be free.
    public internal(set) var callsQueued: Int = 0
    /// How long calls have waited in that way, added up.
    public internal(set) var timeWaiting: Duration = .zero
    /// How many helpers have been started. For a shared service, it is how often this process has connected.
    public internal(set) var launches: Int = 0
    /// How many of those have ended unasked, by a signal or an exit.
    public internal(set) var crashes: Int = 0
    /// The last 1,024 helpers to have ended, oldest first. A shared service is here only if it ended while connected.
    public internal(set) var endedHelpers: [Usage] = []
}
