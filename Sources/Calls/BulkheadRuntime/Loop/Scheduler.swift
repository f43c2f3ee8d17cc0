package import BulkheadSystem

/// Decides which of the event loop's threads does what. It holds no lock and starts no thread.
///
/// One thread, the leader, polls and then runs what arrived, so a quick call never changes threads. A watchdog has
/// another thread take over when the leader stays away from polling; the old leader carries on as a worker. Workers
/// also run the jobs that the leader would otherwise have to run one after another, such as child tasks.
package struct Scheduler<Work> {
    /// Threads to rouse once the lock is released.
    package struct Wakeups: OptionSet {
        package let rawValue: UInt8

        package init(rawValue: UInt8) { self.rawValue = rawValue }

        package static var leader: Wakeups { Wakeups(rawValue: 1) }
        package static var parkedThread: Wakeups { Wakeups(rawValue: 2) }
        package static var newThread: Wakeups { Wakeups(rawValue: 4) }
        package static var watchdog: Wakeups { Wakeups(rawValue: 8) }
    }

    package enum Role {
        case lead
        case work(Work)
        case park
    }

    package enum LeaderStep {
        case run(Work, Wakeups)
        case poll(waiting: Bool)
        case deposed
    }

    package enum WatchdogStep {
        case sleep(until: Instant, Wakeups)
        case park
    }

    private enum LeaderActivity: Equatable {
        case waiting
        case polling
        case running(since: Instant)
    }

    /// How long the leader may stay away from polling.
    package static var takeoverDelay: Duration { .milliseconds(1) }
    /// How long jobs wait behind busy workers before there are more workers than cores.
    package static var starvationDelay: Duration { .milliseconds(5) }
    /// How long the watchdog keeps ticking after steady work, so that calls don't each have to wake it.
    package static var watchdogLinger: Duration { .milliseconds(8) }
    /// How much work the leader runs between polls.
    private static var turnLength: Int { 256 }

    private let linger: Int64 = Self.watchdogLinger.nanoseconds
    private let cores: Int
    private let maximumWorkers: Int

    private var urgent: Queue<Work> = Queue()
    private var shared: Queue<Work> = Queue()

    private var leader: UInt?
    private var activity: LeaderActivity = .polling
    private var turnRemaining: Int = Self.turnLength
    private var leaderHasContinuation: Bool = false
    private var leaderIsOverdue: Bool = false

    private var threads: Int = 1
    private var ownThreads: Set<UInt> = []
    private var workers: Int = 0
    private var parked: Int = 0
    /// Threads that have been roused and have not yet asked for a role.
    private var waking: Int = 1

    private var watchdogIsAwake: Bool = false
    private var lastActivity: Instant = Instant(nanoseconds: 0)
    private var isWorkSteady: Bool = false
    private var sharedStalledSince: Instant?
    private var sharedIsStarved: Bool = false

    /// The caller starts the first thread.
    package init(cores: Int, maximumWorkers: Int) {
        self.cores = cores
        self.maximumWorkers = maximumWorkers
    }

    /// Half of the workers are kept for new calls, so that one call's child tasks can't take them all.
    private var hasWorkersToSpare: Bool { workers < maximumWorkers / 2 }

    // MARK: Adding work

    /// Adds work that starts at once, however busy the workers are.
    package mutating func addUrgent(_ work: Work, from thread: UInt) -> Wakeups {
        urgent.append(work)
        guard activity == .waiting else { return [] }
        activity = .polling
        return thread == leader ? [] : .leader
    }

    /// Adds a task's job. The first that the leader's current work produces is most likely its continuation, and stays
    /// on that thread.
    package mutating func addJob(_ work: Work, from thread: UInt) -> Wakeups {
        if thread == leader, !leaderHasContinuation {
            leaderHasContinuation = true
            return addUrgent(work, from: thread)
        }
        // A task that something outside has woken is not part of the backlog that keeps the workers busy.
        if workers + waking >= cores, hasWorkersToSpare, !ownThreads.contains(thread) {
            return addUrgent(work, from: thread)
        }
        shared.append(work)
        return workers + waking < cores ? wakeThread() : wakeWatchdog()
    }

    /// Whether `thread` is the leader and has more to do before it next waits.
    package func isMidTurn(_ thread: UInt) -> Bool { thread == leader && !urgent.isEmpty }

    /// Nil unless `thread` is sure to come back to the loop, with more to write meanwhile.
    package mutating func promiseFlush(from thread: UInt, evenIfIdle: Bool) -> Wakeups? {
        isMidTurn(thread) || evenIfIdle && ownThreads.contains(thread) ? wakeWatchdog() : nil
    }

    // MARK: Threads

    /// For a thread that has just started or been unparked.
    package mutating func arrive(_ thread: UInt) -> Role {
        waking -= 1
        ownThreads.insert(thread)
        return role(for: thread)
    }

    /// For a worker that has run its work, or a leader that has been deposed.
    package mutating func finishWork(_ thread: UInt) -> Role {
        workers -= 1
        return role(for: thread)
    }

    package mutating func threadFailedToStart() -> Wakeups {
        threads -= 1
        waking -= 1
        return wakeWatchdog()
    }

    package mutating func watchdogFailedToStart() { watchdogIsAwake = false }

    private mutating func role(for thread: UInt) -> Role {
        if leader == nil || (leaderIsOverdue && workers < maximumWorkers) {
            if leader != nil { workers += 1 }
            leader = thread
            leaderIsOverdue = false
            activity = .polling
            return .lead
        }
        guard let work = takeWork() else {
            parked += 1
            return .park
        }
        workers += 1
        return .work(work)
    }

    private mutating func takeWork() -> Work? {
        // A leader waits while there is urgent work only when no thread was left to take over from it.
        if workers < cores || activity == .waiting, let work = urgent.popFirst() { return work }
        guard workers < cores || sharedIsStarved else { return nil }
        sharedStalledSince = nil
        defer { sharedIsStarved = false }
        // The newest job is the least likely to belong to the backlog that keeps the workers busy.
        return sharedIsStarved ? shared.popLast() : shared.popFirst()
    }

    private mutating func wakeThread() -> Wakeups {
        if parked > 0 {
            parked -= 1
            waking += 1
            return .parkedThread
        }
        guard threads <= maximumWorkers else { return [] }
        threads += 1
        waking += 1
        return .newThread
    }

    // MARK: The leader

    package mutating func leaderAwoke() { activity = .polling }

    package mutating func leaderStep(_ thread: UInt, now: @autoclosure () -> Instant) -> LeaderStep {
        guard thread == leader else { return .deposed }
        leaderHasContinuation = false
        let mayRun = workers < maximumWorkers
        if mayRun, turnRemaining > 0, let work = urgent.popFirst() {
            turnRemaining -= 1
            if activity == .polling {
                let previous = exchange(&lastActivity, with: now())
                isWorkSteady = lastActivity < previous.adding(nanoseconds: linger)
                activity = .running(since: lastActivity)
            }
            return .run(work, wakeWatchdog())
        }
        turnRemaining = Self.turnLength
        leaderIsOverdue = false
        activity = mayRun && !urgent.isEmpty ? .polling : .waiting
        return .poll(waiting: activity == .waiting)
    }

    // MARK: The watchdog

    package mutating func watchdogStep(now: Instant, owesFlush: Bool = false) -> WatchdogStep {
        if owesFlush { lastActivity = now }
        var next = now + Self.takeoverDelay
        if case .running(let since) = activity {
            lastActivity = now
            let limit = since + Self.takeoverDelay
            if limit <= now { leaderIsOverdue = true } else { next = limit }
        }
        if shared.isEmpty {
            sharedStalledSince = nil
            sharedIsStarved = false
        } else {
            lastActivity = now
            let since = sharedStalledSince ?? now
            sharedStalledSince = since
            sharedIsStarved = hasWorkersToSpare && since + Self.starvationDelay <= now
        }
        guard now == lastActivity || isWorkSteady && now < lastActivity + Self.watchdogLinger else {
            watchdogIsAwake = false
            return .park
        }
        return .sleep(until: next, (leaderIsOverdue || sharedIsStarved) && waking == 0 ? wakeThread() : [])
    }

    private mutating func wakeWatchdog() -> Wakeups {
        defer { watchdogIsAwake = true }
        return watchdogIsAwake ? [] : .watchdog
    }
}

extension Scheduler: Sendable where Work: Sendable {}
