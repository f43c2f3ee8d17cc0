internal import Glibc

/// How near this process is to its limit on open descriptors.
package struct DescriptorTable {
    private let limit: Int32
    /// How many should stay free for the rest of the program.
    package let reserve: Int
    /// With this many free, any one message fits too.
    package let ample: Int

    package init(largestMessage: Int) {
        var limits = rlimit()
        getrlimit(Int32(RLIMIT_NOFILE.rawValue), &limits)
        limit = Int32(clamping: limits.rlim_cur)
        reserve = min(Int(limit) / 4, 256)
        ample = max(reserve, largestMessage)
    }

    /// The kernel gives out the lowest number that is free, so a high one means that few are left.
    package func isNearItsEnd(_ number: Int32) -> Bool { Int(number) >= Int(limit) - ample }

    /// How many are free, counted no further than `ample`.
    package var room: Int {
        var free = 0
        for number in (0..<limit).suffix(4096).reversed() where free < ample && fcntl(number, F_GETFD) < 0 { free += 1 }
        return free
    }
}
