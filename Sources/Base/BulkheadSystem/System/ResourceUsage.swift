internal import CBulkheadLinux
internal import Glibc

/// What a process that has ended had used.
package struct ResourceUsage: Sendable {
    package var processorMicroseconds: Int
    package var peakBytes: Int?

    package init(processorMicroseconds: Int, peakBytes: Int?) {
        self.processorMicroseconds = processorMicroseconds
        self.peakBytes = peakBytes
    }

    /// The kernel starts a child's peak at its parent's, so one that is no higher than that says nothing.
    init(ofChild usage: bulkhead_usage) {
        var own = rusage()
        getrusage(RUSAGE_SELF.rawValue, &own)
        let peak = Int(usage.peak_bytes)
        self.init(
            processorMicroseconds: Int(usage.processor_microseconds), peakBytes: peak > own.ru_maxrss << 10 ? peak : nil
        )
    }

    /// The most that a running process has had resident.
    package static func peakBytes(of process: Int32) -> Int? {
        let name = "\nVmHWM:"
        guard let bytes = try? Descriptor(reading: "/proc/\(process)/status").read(4096, at: 0),
            let start = bytes.firstRange(of: name.utf8)?.upperBound
        else { return nil }
        let digits = bytes[start...].prefix { $0 != 0x0A }.filter { (0x30...0x39).contains($0) }
        return Int(String(decoding: digits, as: UTF8.self)).map { $0 << 10 }
    }
}
