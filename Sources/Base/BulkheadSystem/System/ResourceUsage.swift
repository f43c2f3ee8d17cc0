internal import CBulkheadLinux
internal import Glibc

/// What a process that has ended had used.
package struct ResourceUsage: Sendable {
    package var processorMicroseconds: Int
    package var peakBytes: Int?
    /// A sentence, if it was killed for using too much.
    package var excess: String?

    package init(processorMicroseconds: Int, peakBytes: Int?) {
        self.processorMicroseconds = processorMicroseconds
        self.peakBytes = peakBytes
    }

    /// The kernel starts a child's peak at its parent's, so one that is no higher than that says nothing.
    init(ofChild usage: bulkhead_usage) {
        var own = rusage()
        if !usage.is_peak_its_own { getrusage(RUSAGE_SELF.rawValue, &own) }
        let peak = Int(usage.peak_bytes)
        self.init(
            processorMicroseconds: Int(usage.processor_microseconds), peakBytes: peak > own.ru_maxrss << 10 ? peak : nil
        )
        let cause = withUnsafeBytes(of: usage.cause) { String(decoding: $0.prefix { $0 != 0 }, as: UTF8.self) }
        excess = cause.isEmpty ? nil : cause
    }

    /// The most that a running process has had resident.
    package static func peakBytes(of process: Int32) -> Int? {
        Files.number(after: "\nVmHWM:", inProc: "/proc/\(process)/status").map { $0 << 10 }
    }
}
