package import BulkheadSystem
internal import CBulkheadLinux
internal import Synchronization

/// Decides whether to poll for an event that is expected soon, rather than sleep until it.
///
/// Waking a sleeping core is most of a round trip, so polling pays when the other side answers quickly on another
/// core. After a poll finds nothing, the caller skips polling for twice as many calls as last time.
/// Each poll that succeeds takes a sixteenth off that number. So polling goes on wherever a dozen polls succeed for each
/// that fails, which is about what a failure costs, however badly it did before.
package struct SpinPolicy: Sendable {
    /// A peer takes longer over a larger message, so polling lasts from the first of these to the second.
    private static let leastNanoseconds: Int = 100_000
    private static let mostNanoseconds: Int = 400_000
    private static let nanosecondsPerByte: Int = 6
    private static let longestPause: Int = 512

    /// A new process answers slowly, and many get only one call. So polling starts only after so many chances.
    package static let firstCalls: Int = 3

    private let isEnabled: Bool
    private var pause: Int = 0
    private var skipsLeft: Int = 0

    package init(isEnabled: Bool = CurrentProcess.mayPoll, skipping skips: Int = 0) {
        self.isEnabled = isEnabled
        skipsLeft = skips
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
        repeat { if attempt() { return true } } while Instant.now < end
        return false
    }
}
