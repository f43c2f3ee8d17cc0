package import BulkheadSystem
internal import Synchronization

/// The process's epoll loop, which is also the executor of the tasks that handle calls. `Scheduler` has its rules.
package final class EventLoop: TaskExecutor, EventDispatcher {
    private enum Work: Sendable {
        case job(UnownedJob)
        case handlerJob(UnownedJob, HandlerQueue)
        case closure(@Sendable () -> Void)
    }

    private struct State {
        var scheduler: Scheduler<Work>
        /// The connections that have been promised a flush.
        var unflushed: [Connection] = []
        /// Where the next call most likely comes from, and where the leader has begun polling.
        var preferred: Connection?
        var polled: Connection?
        var hasWatchdog: Bool = false
    }

    /// While one peer is polled, the others are heard this often, however busy it is.
    private static let nanosecondsBetweenLooks: Int64 = 30_000
    private static let instance: Lock<EventLoop?> = Lock(nil)

    package let poller: Poller
    package let timers: Timers
    private let blockedNanoseconds: Int64 = Scheduler<Work>.blockedTime.nanoseconds
    private let state: Lock<State>
    private let hasUnflushed: Atomic<Bool> = Atomic(false)
    private let parkedThreads: Semaphore = Semaphore()
    private let parkedWatchdog: Semaphore = Semaphore()

    /// The loop, started on first use. It never stops, and makes no wake-ups of its own while it has nothing to do.
    package static func shared() throws(SystemError) -> EventLoop {
        try instance.withLock { instance throws(SystemError) in
            if let instance { return instance }
            let loop = try EventLoop()
            try loop.startThread()
            instance = loop
            return loop
        }
    }

    /// For a process that has no loop yet. The caller must go on to call `serve`.
    package static func sharedWithoutThread() throws(SystemError) -> EventLoop {
        let loop = try EventLoop()
        instance.withLock { $0 = loop }
        return loop
    }

    /// A loop apart from the shared one, which does its work only in `runUntilIdle`.
    static func withNoThreads() throws(SystemError) -> EventLoop {
        let loop = try EventLoop(mostThreads: 1)
        loop.state.withLock { state in
            state.hasWatchdog = true
            _ = state.scheduler.arrive(Thread.current, now: .now)
        }
        return loop
    }

    func runUntilIdle() {
        while true {
            if case .run(let work, _) = state.withLock({ $0.scheduler.leaderStep(Thread.current, now: .now) }) {
                run(work)
                continue
            }
            flushPromised()
            let isBusy = poller.poll(waiting: false, awake: leaderAwoke) || endPolling()
            if !isBusy, state.withLock({ $0.scheduler.mayLeaderWait }) { return }
        }
    }

    private init(mostThreads: Int? = nil) throws(SystemError) {
        poller = try Poller()
        timers = try Timers(poller: poller)
        let cores = CurrentProcess.usableCores
        // Half of a helper's threads are left for Swift's own, and for those of its libraries and programs.
        let mostThreads =
            mostThreads ?? CurrentProcess.environmentValue(Handover.threadsVariable).flatMap { Int($0) }.map { $0 / 2 }
        state = Lock(
            State(scheduler: Scheduler(cores: cores, mostBlocked: max(64, 2 * cores), mostThreads: mostThreads)))
    }

    package func enqueue(_ job: UnownedJob) { addJob(.job(job)) }

    func enqueue(_ job: UnownedJob, for queue: HandlerQueue, isFirst: Bool) {
        let work = Work.handlerJob(job, queue)
        if isFirst { addUrgent(work, startsCall: !queue.isForNestedCalls) } else { addJob(work) }
    }

    private func addUrgent(_ work: Work, startsCall: Bool = false) {
        rouse(state.withLock { $0.scheduler.addUrgent(work, startsCall: startsCall, from: Thread.current) })
    }

    private func addJob(_ work: Work) { rouse(state.withLock { $0.scheduler.addJob(work, from: Thread.current) }) }

    /// Runs `body` soon, as it would a handler. Work that is likely to wait for long belongs in `BlockingPool`.
    package func execute(startsCall: Bool = false, _ body: @escaping @Sendable () -> Void) {
        addUrgent(.closure(body), startsCall: startsCall)
    }

    /// For a job that is likely to block: another thread takes this one's place now.
    func giveUpPlace() { rouse(state.withLock { $0.scheduler.giveUpPlace(Thread.current) }) }

    /// For any thread that is about to wait for something that may need the loop's threads.
    package func whileWaiting<Value>(_ wait: () -> Value) -> Value {
        rouse(state.withLock { $0.scheduler.giveUpPlace(Thread.current, waitsForJobs: true) })
        defer { rouse(state.withLock { $0.scheduler.endWaiting(Thread.current) }) }
        return wait()
    }

    /// Returns whether this thread, which is not the loop's, is now its guest. `workAsGuest` or `dismissGuest` must follow.
    func admitGuest() -> Bool { state.withLock { $0.scheduler.admitGuest(Thread.current, now: .now) } }

    func workAsGuest() {
        while let work = state.withLock({ $0.scheduler.guestStep(now: .now) }) { run(work) }
        dismissGuest()
    }

    func dismissGuest() { rouse(state.withLock { $0.scheduler.dismissGuest() }) }

    /// Whether this thread has been running one job from `start` until `end`, and that is long enough to count as blocked.
    func hasBlocked(from start: Instant, to end: Instant) -> Bool {
        end.nanoseconds - start.nanoseconds >= blockedNanoseconds
            && state.withLock { $0.scheduler.hasBeenBusy(Thread.current, since: start) }
    }

    /// Returns whether the loop will flush the connection: when this thread runs out of work, or at the watchdog's next
    /// tick. It does if this is the leader with more to do or, with `evenIfIdle`, any of the loop's threads.
    func promiseFlush(of connection: Connection, evenIfIdle: Bool) -> Bool {
        let wakeups = state.withLock { state in
            let wakeups = state.scheduler.promiseFlush(from: Thread.current, evenIfIdle: evenIfIdle)
            guard wakeups != nil else { return wakeups }
            state.unflushed.append(connection)
            hasUnflushed.store(true, ordering: .relaxed)
            return wakeups
        }
        wakeups.map(rouse)
        return wakeups != nil
    }

    /// For a poller's callback: the leader polls this source in place of its descriptor, until it next sleeps.
    func prefer(_ source: Connection) { _ = state.withLock { exchange(&$0.preferred, with: source) } }

    private func rouse(_ wakeups: Scheduler<Work>.Wakeups) {
        if wakeups.isEmpty { return }
        if wakeups.contains(.leader) { poller.wake() }
        if wakeups.contains(.parkedThread) { parkedThreads.signal() }
        if wakeups.contains(.watchdog) { wakeWatchdog() }
        if wakeups.contains(.newThread), (try? startThread()) == nil {
            rouse(state.withLock { $0.scheduler.threadFailedToStart() })
        }
    }

    private func startThread() throws(SystemError) { try Thread.start(name: "bulkhead") { self.serve() } }

    /// The life of each of the loop's threads. It never returns.
    package func serve() {
        let thread = Thread.current
        var hasWorked = false
        while true {
            let now = Instant.now
            let (role, wakeups) = state.withLock {
                hasWorked ? $0.scheduler.finishWork(thread, now: now) : $0.scheduler.arrive(thread, now: now)
            }
            rouse(wakeups)
            hasWorked = true
            switch consume role {
            case .lead: lead(as: thread)
            case .work(let work): run(work)
            case .park:
                parkedThreads.wait()
                hasWorked = false
            }
            flushPromised()
        }
    }

    private func lead(as thread: UInt) {
        _ = endPolling()
        poller.poll(waiting: false) {}
        var nextLook = Instant.now
        var spinning = SpinPolicy.polling(isEnabled: CurrentProcess.mayPoll, skipping: SpinPolicy.firstCalls)
        var hasWorked = false
        while true {
            switch state.withLock({ $0.scheduler.leaderStep(thread, now: .now) }) {
            case .run(let work, let wakeups):
                rouse(wakeups)
                run(work)
                hasWorked = true
            case .poll(let waiting):
                flushPromised()
                // A caller that has just been answered often calls again at once.
                if exchange(&hasWorked, with: false), waiting, spinning.shouldSpin() {
                    let hit = spin(nextLook: &nextLook)
                    spinning.record(hit: hit)
                    if hit { continue }
                }
                // Ending may deliver a call, and flushing may let paused handlers go on. Neither wakes this thread.
                if endPolling() || waiting && !state.withLock({ $0.scheduler.mayLeaderWait }) { continue }
                poller.poll(waiting: waiting, awake: leaderAwoke)
            case .deposed:
                return
            }
        }
    }

    /// Returns whether anything happened. The next call most likely comes from where the last did.
    private func spin(nextLook: inout Instant) -> Bool {
        let source = beginPolling()
        // Leaving another source may have delivered something.
        if state.withLock({ $0.scheduler.isMidTurn(Thread.current) }) { return true }
        return SpinPolicy.spin(afterSending: source?.lastWriteBytes.load(ordering: .relaxed) ?? 0) {
            if case let now = Instant.now, nextLook <= now {
                nextLook = now.adding(nanoseconds: Self.nanosecondsBetweenLooks)
                if poller.poll(waiting: false, awake: leaderAwoke) { return true }
            }
            if let source {
                guard source.poll() else { return false }
            } else {
                poller.retryLast()
            }
            return state.withLock { $0.scheduler.isMidTurn(Thread.current) }
        }
    }

    /// Polling continues while a handler runs: if the leader is busy for a millisecond, the watchdog starts another.
    private func beginPolling() -> Connection? {
        let (old, new) = state.withLock { state in
            let old = state.polled
            if let preferred = state.preferred.take() { state.polled = preferred }
            return (old, state.polled)
        }
        guard old !== new else { return new }
        old?.endPolling()
        new?.beginPolling()
        return new
    }

    /// Returns whether it had begun.
    private func endPolling() -> Bool {
        let (polled, _) = state.withLock { ($0.polled.take(), $0.preferred.take()) }
        polled?.endPolling()
        return polled != nil
    }

    private func leaderAwoke() { state.withLock { $0.scheduler.leaderAwoke() } }

    private func flushPromised() {
        while hasUnflushed.load(ordering: .relaxed) {
            let connection = state.withLock { state in
                hasUnflushed.store(state.unflushed.count > 1, ordering: .relaxed)
                return state.unflushed.popLast()
            }
            connection?.flush()
        }
    }

    private func run(_ work: Work) {
        switch work {
        case .job(let job): job.runSynchronously(on: asUnownedTaskExecutor())
        case .handlerJob(let job, let queue): queue.run(job)
        case .closure(let body): body()
        }
    }

    private func wakeWatchdog() {
        if state.withLock({ exchange(&$0.hasWatchdog, with: true) }) { return parkedWatchdog.signal() }
        guard (try? Thread.start(name: "bulkhead-watch") { self.watch() }) == nil else { return }
        state.withLock { state in
            state.hasWatchdog = false
            state.scheduler.watchdogFailedToStart()
        }
    }

    /// Under a limit on threads, the blocked ones may be waiting for a reply, a timer or a cancellation.
    private func pollIfNobodyCan() {
        guard state.withLock({ $0.scheduler.beginStandingIn(Thread.current) }) else { return }
        _ = endPolling()
        poller.poll(waiting: false) {}
        rouse(state.withLock { $0.scheduler.endStandingIn() })
    }

    private func watch() {
        while true {
            switch state.withLock({ $0.scheduler.watchdogStep(now: .now, owesFlush: !$0.unflushed.isEmpty) }) {
            case .sleep(let instant, let wakeups):
                rouse(wakeups)
                pollIfNobodyCan()
                Thread.sleep(until: instant)
                flushPromised()
            case .park:
                parkedWatchdog.wait()
            }
        }
    }
}
