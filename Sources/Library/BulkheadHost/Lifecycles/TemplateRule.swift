internal import BulkheadSystem

/// Decides when a template needs a successor, and when that may be started. It reads no clock.
///
/// Forks share their template's addresses, and each crash could be a guess at those. So a crash calls for a successor, and so
/// do age and use. A set-up can be slow, so successors are spaced out, and the old template serves meanwhile.
struct TemplateRule {
    private static let longestLife: Duration = .seconds(600)
    private static let mostForks: Int = 10_000
    /// Guessing even one byte takes more tries than this, on average.
    private static let mostCrashes: Int = 64
    /// The pause after a successor's start is at least this long, and at least so many times as long as that took.
    private static let leastPause: Duration = .seconds(1)
    private static let pauseFactor: Int64 = 4

    private var readyAt: Instant = .never
    private var forks: Int = 0
    private(set) var crashes: Int = 0
    private var wantsSuccessor: Bool = false
    private var pauseEnd: Instant = Instant(nanoseconds: 0)

    /// If not, new helpers wait for the successor, which is then started at once.
    var mayFork: Bool { crashes < Self.mostCrashes }
    var successorIsDue: Instant { wantsSuccessor ? pauseEnd : .never }

    mutating func templateBecameReady(now: Instant) {
        readyAt = now
        forks = 0
        crashes = 0
        wantsSuccessor = false
    }

    mutating func forkBegan(now: Instant) {
        forks += 1
        if crashes > 0 || forks >= Self.mostForks || readyAt + Self.longestLife <= now { wantsSuccessor = true }
    }

    mutating func forkCrashed() {
        crashes += 1
        wantsSuccessor = true
    }

    /// Whether it has become ready or has failed. After a failure, only another fork or crash asks for a new try.
    mutating func successorsStartEnded(since began: Instant, now: Instant) {
        wantsSuccessor = false
        let pause = Self.pauseFactor * (now.nanoseconds - began.nanoseconds)
        pauseEnd = max(now + Self.leastPause, now.adding(nanoseconds: pause))
    }
}
