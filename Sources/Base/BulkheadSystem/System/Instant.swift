internal import Glibc

/// A reading of `CLOCK_MONOTONIC`, which means the same to every process on the machine. Arithmetic saturates.
@usableFromInline
package struct Instant: Comparable, Sendable {
    @usableFromInline package var nanoseconds: Int64

    @inlinable package static var never: Instant { Instant(nanoseconds: .max) }

    @inlinable package init(nanoseconds: Int64) { self.nanoseconds = nanoseconds }

    package static var now: Instant { reading(CLOCK_MONOTONIC) }

    /// It is quicker to read, and can be a few milliseconds behind.
    package static var roughlyNow: Instant { reading(CLOCK_MONOTONIC_COARSE) }

    private static func reading(_ clock: clockid_t) -> Instant {
        var time = timespec()
        clock_gettime(clock, &time)
        return Instant(nanoseconds: Int64(time.tv_sec) * 1_000_000_000 + Int64(time.tv_nsec))
    }

    @inlinable
    package static func + (instant: Instant, duration: Duration) -> Instant {
        instant.adding(nanoseconds: duration.nanoseconds)
    }

    @inlinable
    package func adding(nanoseconds more: Int64) -> Instant {
        Instant(nanoseconds: Int64(clamping: Int128(nanoseconds) + Int128(more)))
    }

    /// For the end of the time that another process has been given: whether it is over. A process that comes to look long
    /// afterwards has itself been stopped, perhaps with the other, which then gets one more second.
    package mutating func endsGrace(at now: Instant) -> Bool {
        if self + .milliseconds(500) < now { self = now + .seconds(1) }
        return self <= now
    }

    @inlinable package static func < (left: Instant, right: Instant) -> Bool { left.nanoseconds < right.nanoseconds }
}

extension Duration {
    /// It saturates.
    @inlinable package var nanoseconds: Int64 {
        let (seconds, attoseconds) = components
        return Int64(clamping: Int128(seconds) * 1_000_000_000 + Int128(attoseconds / 1_000_000_000))
    }
}
