package import BulkheadSystem

/// Decides which of the event loop's threads does what. It holds no lock and starts no thread.
///
/// One thread, the leader, polls and then runs what arrived, so a quick call never changes threads. Workers run the jobs
/// that the leader would otherwise have to run one after another, such as child tasks, with one worker to a core.
///
/// A job that has taken a millisecond is taken to be blocked, and its thread gives up its place, as leader or on a core,
/// to another. The watchdog notices that. Jobs start in the order in which they came.
///
/// The leader's jobs and the workers' wait in separate lanes. Each lane may occupy 64 threads, or two for each core if
/// that is more, and one more for each core. While the leader's lane has no free thread, only new calls wait in it, and
/// its other jobs and nested calls move to the workers' lane.
///
/// Under `ThreadLimit` or `ProcessLimit`, the loop takes at most half of the limit. If no more threads can be had, the
/// leader runs both lanes. While the leader is blocked too, the watchdog polls, so that replies and cancellations still
/// reach the blocked threads.
package struct Scheduler<Work: Sendable>: Sendable {
    /// Threads to wake once the lock is released.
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

    private struct Job {
        let number: UInt64
        let work: Work
        /// Whether it starts a call, and so has to wait while the urgent lane has no free thread.
        let startsCall: Bool
    }

    /// Waiting jobs of one kind. Each kind has a limit of its own on threads, so that neither can starve the other.
    private struct Lane {
        var jobs: Queue<Job> = Queue()
        var freeThreads: Int

        var canStart: Bool { !jobs.isEmpty && freeThreads > 0 }
    }

    private struct Worker {
        let since: Instant
        var isUrgent: Bool = true
    }

    /// How long a job may keep its thread's place.
    package static var blockedTime: Duration { .milliseconds(1) }
    /// How long the watchdog keeps ticking after steady work, so that calls don't each have to wake it.
    private static var watchdogLinger: Duration { .milliseconds(8) }
    /// How much work the leader runs between polls.
    private static var turnLength: Int { 256 }

    private static var guestNanoseconds: Int64 { 200_000 }

    private let linger: Int64 = Self.watchdogLinger.nanoseconds
    private let cores: Int
    private let mostThreads: Int?

    /// New calls, and jobs that follow from what the leader has just done. The leader runs these.
    private var urgent: Lane
    private var shared: Lane
    private var lastJob: UInt64 = 0

    private var leader: UInt?
    private var activity: LeaderActivity = .polling
    private var turnRemaining: Int = Self.turnLength
    private var leaderHasContinuation: Bool = false

    private var guest: (thread: UInt, end: Instant)?
    private var guests: SpinPolicy = SpinPolicy(isEnabled: true)

    private var ownThreads: Set<UInt> = []
    private var workers: [UInt: Worker] = [:]
    /// The workers that are not taken to be blocked.
    private var onCores: [UInt] = []
    private var threads: Int = 1
    private var parked: Int = 0
    /// Threads that have been woken and have not yet asked for a role.
    private var waking: Int = 1
    /// Set from when a thread couldn't be had until the watchdog tries again.
    private var lacksThreads: Bool = false

    private var watchdogIsAwake: Bool = false
    private var lastActivity: Instant = Instant(nanoseconds: 0)
    private var isWorkSteady: Bool = false

    /// The caller starts the first thread. Other work has all of the cores beside `mostBlocked` blocked jobs, unless
    /// `mostThreads` is too low for that. Calls then leave a leader and one worker, and other jobs leave half.
    package init(cores: Int, mostBlocked: Int, mostThreads: Int? = nil) {
        self.cores = cores
        self.mostThreads = mostThreads
        urgent = Lane(freeThreads: min(mostBlocked + cores, max((mostThreads ?? .max) - 2, 1)))
        shared = Lane(freeThreads: min(mostBlocked + cores, max((mostThreads ?? .max) / 2, 1)))
    }

    // MARK: Adding work

    /// Adds work that starts at once, however busy the workers are.
    package mutating func addUrgent(_ work: Work, startsCall: Bool = false, from thread: UInt) -> Wakeups {
        guard startsCall || urgent.freeThreads > 0 else { return addShared(work) }
        lastJob &+= 1
        urgent.jobs.append(Job(number: lastJob, work: work, startsCall: startsCall))
        if thread == guest?.thread { return wakeWatchdog() }
        return thread == leader ? wakeLeader().subtracting(.leader) : wakeLeader()
    }

    package mutating func addJob(_ work: Work, from thread: UInt) -> Wakeups {
        // The first job that the leader's current work produces is most likely its continuation.
        let isContinuation = thread == leader && !exchange(&leaderHasContinuation, with: true)
        // A task that something outside has woken is not part of the backlog that keeps the workers busy.
        let wouldWait = !shared.jobs.isEmpty || onCores.count + waking >= cores
        return isContinuation || wouldWait && !ownThreads.contains(thread)
            ? addUrgent(work, from: thread) : addShared(work)
    }

    private mutating func addShared(_ work: Work) -> Wakeups {
        lastJob &+= 1
        shared.jobs.append(Job(number: lastJob, work: work, startsCall: false))
        return fillPlaces()
    }

    /// Whether `thread` is the leader and has more to do before it next waits.
    package func isMidTurn(_ thread: UInt) -> Bool { thread == leader && urgent.canStart }

    /// Nil unless `thread` is sure to come back to the loop, with more to write meanwhile.
    package mutating func promiseFlush(from thread: UInt, evenIfIdle: Bool) -> Wakeups? {
        isMidTurn(thread) || evenIfIdle && ownThreads.contains(thread) ? wakeWatchdog() : nil
    }

    // MARK: Threads

    /// For a thread that has just started or been unparked.
    package mutating func arrive(_ thread: UInt, now: Instant) -> (Role, Wakeups) {
        waking -= 1
        ownThreads.insert(thread)
        return (role(for: thread, now: now), fillPlaces())
    }

    /// For a worker that has run its work, or a leader that has been deposed.
    package mutating func finishWork(_ thread: UInt, now: Instant) -> (Role, Wakeups) {
        addFreeThreads(1, toLaneOf: thread)
        workers[thread] = nil
        onCores.removeAll { $0 == thread }
        return (role(for: thread, now: now), fillPlaces())
    }

    /// For a thread whose job is about to block, so that nothing has to wait for the watchdog to notice.
    ///
    /// One that `waitsForJobs` counts towards no lane's limit until `endWaiting`, or those jobs might never start. If the
    /// threads are few it goes on counting, so that new calls can't take those that the jobs need.
    package mutating func giveUpPlace(_ thread: UInt, waitsForJobs: Bool = false) -> Wakeups {
        if thread == leader { deposeLeader() }
        onCores.removeAll { $0 == thread }
        if waitsForJobs, mostThreads == nil { addFreeThreads(1, toLaneOf: thread) }
        return fillPlaces()
    }

    package mutating func endWaiting(_ thread: UInt) -> Wakeups {
        if mostThreads == nil { addFreeThreads(-1, toLaneOf: thread) }
        return fillPlaces()
    }

    /// Whether the job that this thread is running had begun by then.
    package func hasBeenBusy(_ thread: UInt, since instant: Instant) -> Bool {
        if thread == leader, case .running(let since) = activity { return since <= instant }
        return workers[thread]?.since ?? .never <= instant
    }

    package mutating func threadFailedToStart() -> Wakeups {
        waking -= 1
        threads -= 1
        return doWithoutThread()
    }

    private mutating func doWithoutThread() -> Wakeups {
        lacksThreads = true
        return wakeLeader().union(wakeWatchdog())
    }

    package mutating func watchdogFailedToStart() { watchdogIsAwake = false }

    private mutating func role(for thread: UInt, now: Instant) -> Role {
        if leader == nil {
            leader = thread
            return .lead
        }
        guard onCores.count < cores, let (work, isUrgent) = takeOldestJob() else {
            parked += 1
            return .park
        }
        workers[thread] = Worker(since: now, isUrgent: isUrgent)
        onCores.append(thread)
        addFreeThreads(-1, toLaneOf: thread)
        return .work(work)
    }

    private mutating func takeOldestJob() -> (work: Work, isUrgent: Bool)? {
        if urgent.canStart, !shared.canStart || urgent.jobs.first!.number < shared.jobs.first!.number {
            return (urgent.jobs.popFirst()!.work, true)
        }
        return shared.canStart ? (shared.jobs.popFirst()!.work, false) : nil
    }

    private mutating func addFreeThreads(_ count: Int, toLaneOf thread: UInt) {
        guard let worker = workers[thread] else { return }
        if worker.isUrgent { urgent.freeThreads += count } else { shared.freeThreads += count }
        guard worker.isUrgent, count < 0, urgent.freeThreads == 0 else { return }
        // Only new calls may wait for the blocked ones, which could themselves be waiting for any other job.
        for job in exchange(&urgent.jobs, with: Queue()).elements {
            if job.startsCall { urgent.jobs.append(job) } else { shared.jobs.append(job) }
        }
    }

    /// Wakes a thread if there is no leader, or a core is free for a job. If none is, the watchdog has to free one.
    private mutating func fillPlaces() -> Wakeups {
        if leader == nil { return wakeWatchdog().union(waking == 0 ? wakeThread() : []) }
        guard shared.canStart, waking < shared.jobs.count else { return wakeLeader() }
        return wakeLeader().union(onCores.count + waking < cores ? wakeThread() : wakeWatchdog())
    }

    private mutating func wakeThread() -> Wakeups {
        if parked > 0 {
            parked -= 1
            waking += 1
            return .parkedThread
        }
        guard !lacksThreads, threads < mostThreads ?? .max else { return doWithoutThread() }
        threads += 1
        waking += 1
        return .newThread
    }

    // MARK: The leader

    /// The leader runs the workers' jobs too only if there can't be enough workers.
    private var leaderHasWork: Bool { urgent.canStart || lacksThreads && shared.canStart }

    private mutating func wakeLeader() -> Wakeups {
        guard activity == .waiting, leaderHasWork else { return [] }
        activity = .polling
        return .leader
    }

    /// It carries on as a worker.
    private mutating func deposeLeader() {
        guard case .running(let since) = activity, let thread = leader.take() else { return }
        activity = .polling
        workers[thread] = Worker(since: since)
        addFreeThreads(-1, toLaneOf: thread)
    }

    /// False if work has come since the leader was told to wait.
    package var mayLeaderWait: Bool { activity == .waiting }

    package mutating func leaderAwoke() { activity = .polling }

    package mutating func leaderStep(_ thread: UInt, now: @autoclosure () -> Instant) -> LeaderStep {
        guard thread == leader else { return .deposed }
        leaderHasContinuation = false
        guard turnRemaining > 0, leaderHasWork else {
            turnRemaining = Self.turnLength
            activity = leaderHasWork ? .polling : .waiting
            return .poll(waiting: activity == .waiting)
        }
        turnRemaining -= 1
        if activity == .polling || activity == .waiting {
            noteActivity(now: now())
            activity = .running(since: lastActivity)
        }
        return .run(lacksThreads ? takeOldestJob()!.work : urgent.jobs.popFirst()!.work, wakeWatchdog())
    }

    private mutating func noteActivity(now: Instant) {
        isWorkSteady = now < exchange(&lastActivity, with: now).adding(nanoseconds: linger)
    }

    // MARK: A guest

    /// A guest is another's thread that runs the urgent work which it adds, so that the leader needn't be woken. If the
    /// guest blocks, the watchdog wakes the leader for the rest. There is one at a time, and after each that has stayed
    /// too long, twice as many are turned away. So blocking work can take only one of those threads, and seldom does.
    package mutating func admitGuest(_ thread: UInt, now: Instant) -> Bool {
        guard guest == nil, guests.shouldSpin() else { return false }
        guest = (thread, now.adding(nanoseconds: Self.guestNanoseconds))
        noteActivity(now: now)
        return true
    }

    /// Nil when the guest is to leave.
    package mutating func guestStep(now: Instant) -> Work? {
        let isInTime = now < guest!.end
        if isInTime, urgent.canStart { return urgent.jobs.popFirst()!.work }
        guests.record(hit: isInTime)
        return nil
    }

    package mutating func dismissGuest() -> Wakeups {
        guest = nil
        return wakeLeader()
    }

    // MARK: The watchdog

    package mutating func watchdogStep(now: Instant, owesFlush: Bool = false) -> WatchdogStep {
        var next = now + Self.blockedTime
        if case .running(let since) = activity {
            lastActivity = now
            if since + Self.blockedTime <= now { deposeLeader() } else { next = since + Self.blockedTime }
        }
        onCores.removeAll { [workers] in workers[$0]!.since + Self.blockedTime <= now }
        if owesFlush || leader == nil || shared.canStart || guest != nil && urgent.canStart { lastActivity = now }
        lacksThreads = false
        guard now == lastActivity || isWorkSteady && now < lastActivity + Self.watchdogLinger else {
            watchdogIsAwake = false
            return .park
        }
        return .sleep(until: next, fillPlaces())
    }

    /// Returns whether the watchdog is now the leader, for one poll, because every other thread is blocked.
    package mutating func beginStandingIn(_ watchdog: UInt) -> Bool {
        guard leader == nil, lacksThreads else { return false }
        leader = watchdog
        return true
    }

    package mutating func endStandingIn() -> Wakeups {
        leader = nil
        return fillPlaces()
    }

    private mutating func wakeWatchdog() -> Wakeups { exchange(&watchdogIsAwake, with: true) ? [] : .watchdog }
}
