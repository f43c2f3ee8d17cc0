internal import BulkheadSystem

/// How many processes the kernel has killed for want of memory. Such a kill looks like any other, so a rise in this
/// while a helper ran is the evidence. A launch reads it only for a helper with a memory limit.
package enum MemoryKills {
    package static var count: Int { Files.number(after: "\noom_kill ", inProc: "/proc/vmstat") ?? 0 }
}
