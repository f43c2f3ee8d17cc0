internal import Synchronization

/// Input that can arrive without waking the loop, but only between `beginPolling` and `endPolling`.
package protocol PolledSource: AnyObject, Sendable {
    func beginPolling()
    /// Handles what there is, as a poller's callback does. Returns whether there may have been anything.
    @discardableResult func poll() -> Bool
    func endPolling()
}

/// The process's epoll loop, which is also the executor of the tasks that handle calls. `Scheduler` has its rules.
package final class EventLoop: TaskExecutor {
    private enum Work: Sendable {
        case job(UnownedJob)
        case pausableJob(UnownedJob, PausableExecutor)
        case closure(@Sendable () -> Void)
    }

    private struct State {
        var scheduler: Scheduler<Work>
        var endOfTurn: [@Sendable () -> Void] = []
        var afterJob: [@Sendable () -> Void] = []
        /// Where the next call most likely comes from, and where the leader has begun polling.
        var preferred: (any PolledSource)?
        var polled: (any PolledSource)?
        var hasWatchdog: Bool = false
    }

    private final class Held: Sendable {
        let object: Lock<(any Sendable)?>

        init(_ object: consuming any Sendable) { self.object = Lock(object) }
    }

    /// While one peer is polled, the others are heard this often, however busy it is.
    private static let timeBetweenLooks: Duration = .microseconds(30)
    private static let instance: Lock<EventLoop?> = Lock(nil)

    package let poller: Poller
    package let timers: Timers
    private let state: Lock<State>
    private let hasWorkAfterJob: Atomic<Bool> = Atomic(false)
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

    private init() throws(SystemError) {
        poller = try Poller()
        timers = try Timers(poller: poller)
        let cores = CurrentProcess.usableCores
        state = Lock(State(scheduler: Scheduler(cores: cores, maximumWorkers: max(64, 2 * cores))))
    }

    package func enqueue(_ job: consuming ExecutorJob) { addJob(.job(UnownedJob(job))) }

    func enqueue(_ job: UnownedJob, for executor: PausableExecutor) { addJob(.pausableJob(job, executor)) }

    private func addJob(_ work: Work) { rouse(state.withLock { $0.scheduler.addJob(work, from: Thread.current) }) }

    /// Runs `body` soon. Unlike a poller's callback, it may compute or wait for as long as it likes.
    package func execute(_ body: @escaping @Sendable () -> Void) {
        rouse(state.withLock { $0.scheduler.addUrgent(.closure(body), from: Thread.current) })
    }

    /// Lets go of an object where its `deinit` may take its time.
    package func release(_ object: consuming some AnyObject & Sendable) {
        let held = Held(consume object)
        execute { _ = held.object.withLock { $0.take() } }
    }

    /// If this thread is partway through a batch of work, keeps `body` until the batch ends and returns true.
    /// The body must never wait.
    package func deferToEndOfTurn(_ body: @autoclosure () -> @Sendable () -> Void) -> Bool {
        state.withLock { state in
            guard state.scheduler.isMidTurn(Thread.current) else { return false }
            state.endOfTurn.append(body())
            return true
        }
    }

    /// For code in one of the loop's jobs: runs `body`, which must never wait, no later than when that job ends.
    package func afterJob(_ body: @escaping @Sendable () -> Void) {
        state.withLock { $0.afterJob.append(body) }
        hasWorkAfterJob.store(true, ordering: .releasing)
    }

    /// For a poller's callback: the leader polls this source in place of its descriptor, until it next sleeps.
    package func prefer(_ source: any PolledSource) { _ = state.withLock { exchange(&$0.preferred, with: source) } }

    private func rouse(_ summons: Scheduler<Work>.Summons) {
        if summons.isEmpty { return }
        if summons.contains(.leader) { poller.wake() }
        if summons.contains(.parkedThread) { parkedThreads.signal() }
        if summons.contains(.watchdog) { wakeWatchdog() }
        if summons.contains(.newThread), (try? startThread()) == nil {
            rouse(state.withLock { $0.scheduler.threadFailedToStart() })
        }
    }

    private func startThread() throws(SystemError) { try Thread.start(name: "bulkhead") { self.serve() } }

    private func serve() {
        let thread = Thread.current
        var role = state.withLock { $0.scheduler.arrive(thread) }
        while true {
            switch consume role {
            case .lead:
                lead(as: thread)
            case .work(let work):
                run(work)
            case .park:
                parkedThreads.wait()
                role = state.withLock { $0.scheduler.arrive(thread) }
                continue
            }
            role = state.withLock { $0.scheduler.finishWork(thread) }
        }
    }

    private func lead(as thread: UInt) {
        // The last leader may have left replies unwritten, and the next work may be long.
        finishTurn()
        _ = endPolling()
        poller.poll(waiting: false) {}
        var nextLook = Instant.now
        var spinning = SpinPolicy()
        var hasWorked = false
        while true {
            switch state.withLock({ $0.scheduler.leaderStep(thread, now: .now) }) {
            case .run(let work, let summons):
                rouse(summons)
                run(work)
                hasWorked = true
            case .poll(let waiting):
                finishTurn()
                // A caller that has just been answered often calls again at once.
                if exchange(&hasWorked, with: false), waiting, spinning.shouldSpin() {
                    let hit = spin(nextLook: &nextLook)
                    spinning.record(hit: hit)
                    if hit { continue }
                }
                // Ending may deliver something, which is then work to do.
                if endPolling() { continue }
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
        return SpinPolicy.spin {
            if case let now = Instant.now, nextLook <= now {
                nextLook = now + Self.timeBetweenLooks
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

    /// It goes on while the leader works, since the watchdog has another take over that stays away.
    private func beginPolling() -> (any PolledSource)? {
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

    private func finishTurn() {
        while let body = state.withLock({ $0.endOfTurn.popLast() }) { body() }
    }

    private func run(_ work: Work) {
        switch work {
        case .job(let job): job.runSynchronously(on: asUnownedTaskExecutor())
        case .pausableJob(let job, let executor): executor.run(job)
        case .closure(let body): body()
        }
        guard hasWorkAfterJob.load(ordering: .relaxed), hasWorkAfterJob.exchange(false, ordering: .acquiring) else {
            return
        }
        for body in state.withLock({ exchange(&$0.afterJob, with: []) }) { body() }
    }

    private func wakeWatchdog() {
        if state.withLock({ exchange(&$0.hasWatchdog, with: true) }) { return parkedWatchdog.signal() }
        guard (try? Thread.start(name: "bulkhead-watch") { self.watch() }) == nil else { return }
        state.withLock { state in
            state.hasWatchdog = false
            state.scheduler.watchdogFailedToStart()
        }
    }

    private func watch() {
        while true {
            switch state.withLock({ $0.scheduler.watchdogStep(now: .now) }) {
            case .sleep(let instant, let summons):
                rouse(summons)
                Thread.sleep(until: instant)
            case .park:
                parkedWatchdog.wait()
            }
        }
    }
}
