internal import Glibc

/// How near this process is to its limit on open descriptors.
package struct DescriptorTable {
    private let limit: Int32

    package init() {
        var limits = rlimit()
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &limits)
        limit = Int32(clamping: limits.rlim_cur)
    }

    /// How many should stay free: enough for any one message, unless the limit is very low.
    package var reserve: Int { min(Int(limit) / 4, 256) }

    /// The kernel gives out the lowest number that is free, so a high one means that few are left.
    package func isNearItsEnd(_ number: Int32) -> Bool { Int(number) >= Int(limit) - reserve }

    /// How many are free, counted no further than `reserve`.
    package var room: Int {
        var free = 0
        for number in (0..<limit).suffix(4096).reversed() where free < reserve && fcntl(number, F_GETFD) < 0 {
            free += 1
        }
        return free
    }
}
