internal import CBulkheadLinux
internal import Synchronization

/// Decides whether to poll for an event that is expected soon, rather than sleep until it.
///
/// Waking a sleeping core is most of a round trip, so polling pays when the other side answers quickly on another
/// core. When it doesn't, each miss doubles the number of chances that are passed up.
package struct SpinPolicy: Sendable {
    /// Setting this to 0 in a host turns polling off, there and in its helpers.
    package static let variable: String = "BULKHEAD_POLL"
    /// On one core, or under a quota that is little more, polling would only keep the other side from running. A
    /// helper's launcher looks at the quota for it.
    package static let isAvailable: Bool =
        CurrentProcess.usableCores > 1 && CurrentProcess.environmentValue(variable) != "0"
        && (Thread.takeSignals.load(ordering: .relaxed) || !bulkhead_has_tight_quota(""))

    private static let budget: Duration = .microseconds(100)
    private static let longestPause: Int = 512

    private let isEnabled: Bool
    private var pause: Int = 0
    private var skipsLeft: Int = 0

    package init(isEnabled: Bool = isAvailable) { self.isEnabled = isEnabled }

    package mutating func shouldSpin() -> Bool {
        guard skipsLeft == 0 else {
            skipsLeft -= 1
            return false
        }
        return isEnabled
    }

    package mutating func record(hit: Bool) {
        skipsLeft = hit ? 0 : pause
        pause = hit ? pause / 2 : min(2 * pause + 1, Self.longestPause)
    }

    /// Where polling is not available: like `spin`, but the thread sleeps until there is input.
    package static func sleep(on descriptor: borrowing Descriptor, until attempt: () -> Bool) -> Bool {
        let end = Instant.now + .milliseconds(1)
        while bulkhead_wait_for_input(descriptor.number, 1) {
            if attempt() { return true }
            if end <= .now { break }
        }
        return false
    }

    /// Repeats `attempt` until it returns true, which is then the result, or the time for polling is used up.
    package static func spin(until attempt: () -> Bool) -> Bool {
        let end = Instant.now + budget
        repeat { if attempt() { return true } } while Instant.now < end
        return false
    }
}
