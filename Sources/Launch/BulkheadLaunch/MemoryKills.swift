internal import BulkheadSystem

/// How many processes the kernel has killed for want of memory. Such a kill looks like any other, so a rise in this
/// while a helper ran is the evidence. A launch reads it only for a helper with a memory limit.
package enum MemoryKills {
    package static var count: Int {
        let name = "\noom_kill "
        guard let bytes = try? Descriptor(reading: "/proc/vmstat").read(16 << 10, at: 0),
            let start = bytes.firstRange(of: name.utf8)?.upperBound
        else { return 0 }
        return Int(String(decoding: bytes[start...].prefix { $0 != 0x0A }, as: UTF8.self)) ?? 0
    }
}
