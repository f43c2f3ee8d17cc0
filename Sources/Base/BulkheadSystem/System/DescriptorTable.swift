internal import Glibc

/// How near this process is to its limit on open descriptors.
package struct DescriptorTable {
    package let limit: Int

    package init() {
        var limits = rlimit()
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &limits)
        limit = Int(Int32(clamping: limits.rlim_cur))
    }

    /// How many should stay free for the rest of the program.
    package var reserve: Int { min(limit / 4, 256) }

    /// The kernel gives out the lowest number that is free, so a high one means that few are left.
    package func isNearItsEnd(_ number: Int32) -> Bool { Int(number) >= limit - reserve }

    /// Whether all of those high numbers are free.
    package var isEndFree: Bool { (limit - reserve..<limit).allSatisfy { fcntl(Int32($0), F_GETFD) < 0 } }

    /// How many of the last 4,096 numbers are free.
    package var room: Int { (0..<Int32(limit)).suffix(4096).count { fcntl($0, F_GETFD) < 0 } }
}
