package import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc
internal import Synchronization

/// Decides whether to poll for an event that is expected soon, rather than sleep until it.
///
/// Waking a sleeping core is most of a round trip, so polling pays when the other side answers quickly.
/// After a poll finds nothing, the caller skips polling for twice as many calls as last time.
/// Each poll that succeeds takes a sixteenth off that number. So polling goes on wherever a dozen polls succeed for each
/// that fails, which is about what a failure costs, however badly it did before.
package struct SpinPolicy: Sendable {
    /// A peer takes longer over a larger message, so polling lasts from the first of these to the second.
    private static let leastNanoseconds: Int = 100_000
    private static let mostNanoseconds: Int = 400_000
    private static let nanosecondsPerByte: Int = 6
    private static let longestPause: Int = 512
    /// The other side can then answer only if this one gives way, which still costs less than sleeping on a socket.
    private static let hasOneCore: Bool = CurrentProcess.usableCores == 1

    /// A new process answers slowly, and many get only one call. So polling starts only after so many chances.
    package static let firstCalls: Int = 3

    private let isEnabled: Bool
    /// On one core a poll gives way, and a third process that is busy then keeps the core for milliseconds. That costs as
    /// much as hundreds of polls save.
    private let isCostly: Bool
    private var pause: Int = 0
    private var skipsLeft: Int = 0

    package init(isEnabled: Bool, isCostly: Bool = false, skipping skips: Int = 0) {
        self.isEnabled = isEnabled
        self.isCostly = isCostly
        skipsLeft = skips
    }

    /// For `spin`.
    static func polling(isEnabled: Bool, skipping skips: Int) -> SpinPolicy {
        SpinPolicy(isEnabled: isEnabled, isCostly: hasOneCore, skipping: skips)
    }

    package mutating func shouldSpin() -> Bool {
        guard skipsLeft == 0 else {
            skipsLeft -= 1
            return false
        }
        return isEnabled
    }

    package mutating func record(hit: Bool) {
        skipsLeft = hit ? 0 : pause
        if isCostly {
            pause = hit ? max(pause - 1, 0) : min(2 * pause + Self.longestPause, 32 * Self.longestPause)
            return
        }
        pause = hit ? pause * 15 / 16 : min(2 * pause + 1, Self.longestPause)
    }

    /// Like `spin`, but the thread sleeps until there is input.
    package static func sleep(on descriptor: borrowing Descriptor, until attempt: () -> Bool) -> Bool {
        let end = Instant.now + .milliseconds(1)
        while bulkhead_wait_for_input(descriptor.number, 1) {
            if attempt() { return true }
            if end <= .now { break }
        }
        return false
    }

    /// Repeats `attempt` until it returns true, which is then the result, or the time for polling is used up.
    package static func spin(afterSending bytes: Int, until attempt: () -> Bool) -> Bool {
        let time = min(leastNanoseconds + bytes * nanosecondsPerByte, mostNanoseconds)
        let end = Instant.now.adding(nanoseconds: Int64(time))
        while !attempt() {
            if hasOneCore { sched_yield() }
            guard Instant.now < end else { return false }
        }
        return true
    }
}
