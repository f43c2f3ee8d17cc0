internal import BulkheadSystem
internal import Synchronization

/// Starts the handlers of one connection's calls, in order, and is the executor of their tasks.
///
/// Making a task costs as much as all the rest of a small call, so a task that has finished one call takes the next that
/// is waiting. Another is always on its way to those, in case a handler suspends or takes long.
final class HandlerQueue: TaskExecutor {
    /// How far the peer is with reading its answers.
    enum Backlog {
        case none
        /// It is a window behind. No handler starts, and each that has is held at its next suspension.
        case behind
        /// It seems to have stopped. No handler starts, but those that have may finish.
        case stalled
    }

    private struct State {
        var calls: Queue<IncomingCall> = Queue()
        var held: Queue<UnownedJob> = Queue()
        var backlog: Backlog = .none
        var isTaskOnItsWay: Bool = false

        /// Returns whether the caller must send a task on its way.
        mutating func claimTask() -> Bool {
            !calls.isEmpty && backlog == .none && !exchange(&isTaskOnItsWay, with: true)
        }
    }

    /// The calls that fill the limit on blocked handlers may be waiting for nested ones, so those have a queue of their
    /// own, which that limit doesn't stop.
    let isForNestedCalls: Bool
    private let loop: EventLoop
    private let state: Lock<State> = Lock(State())
    /// False while no job is held or is to be, so that a job then needs no lock.
    private let isHolding: Atomic<Bool> = Atomic(false)
    /// The thread that is making a task, whose first job must not wait behind handlers' other jobs.
    private let starter: Atomic<UInt> = Atomic(0)
    /// The thread that is in `makeUnstartedTask`, and the job that `enqueue` hands back to it.
    private let making: Lock<Void> = Lock(())
    private let maker: Atomic<UInt> = Atomic(0)
    private let unstarted: Lock<UnownedJob?> = Lock(nil)

    init(loop: EventLoop, isForNestedCalls: Bool) {
        self.loop = loop
        self.isForNestedCalls = isForNestedCalls
    }

    func add(_ call: IncomingCall) {
        let needsTask = state.withLock { state in
            state.calls.append(call)
            return state.claimTask()
        }
        if needsTask { startTask() }
    }

    /// It never waits, so the connection's lock may be held.
    func setBacklog(_ backlog: Backlog) {
        let needsTask = state.withLock { state in
            state.backlog = backlog
            releaseNext(&state)
            return state.claimTask()
        }
        if needsTask { startTaskIfStillNeeded() }
    }

    private func startTask() {
        starter.store(Thread.current, ordering: .relaxed)
        Task.detached(executorPreference: self) { [self] in
            let task = HandlerTask()
            var next = takeCall(isNewTask: true)
            var start = Instant.now
            while let call = next.take() {
                if await serve(call, in: task, from: &start) { next = takeCall(isNewTask: false) }
            }
        }
    }

    /// Moves `start` on to the call's end, and returns whether the task may serve another.
    @inline(__always)
    nonisolated(nonsending) func serve(_ call: IncomingCall, in task: HandlerTask, from start: inout Instant) async
        -> Bool
    {
        // Otherwise each call of a method that blocks would hold up the loop until the watchdog noticed.
        if call.selector.hasBlocked.load(ordering: .relaxed) { loop.giveUpPlace() }
        if let server = call.server.take(), call.attach(to: task) {
            await server.serve(call)
        } else {
            call.fail(.cancelledBeforeStart)
        }
        let end = Instant.now
        let hasBlocked = loop.hasBlocked(from: exchange(&start, with: end), to: end)
        call.selector.hasBlocked.store(hasBlocked, ordering: .relaxed)
        // A thread that was blocked goes back to the loop, where older work may be waiting for it.
        return call.detach() && task.isAsNew && !hasBlocked
    }

    /// Makes a task with the current one's task-local values, and returns its first job for `start`.
    func makeUnstartedTask(_ body: @escaping @Sendable () async -> Void) -> UnownedJob {
        making.withLock { _ in
            maker.store(Thread.current, ordering: .relaxed)
            Task(executorPreference: self, operation: body)
            maker.store(0, ordering: .relaxed)
            return unstarted.withLock { $0.take()! }
        }
    }

    func start(_ task: UnownedJob) { loop.enqueue(task, for: self, isFirst: true) }

    private func takeCall(isNewTask: Bool) -> IncomingCall? {
        let (call, needsTask) = state.withLock { state in
            if isNewTask { state.isTaskOnItsWay = false }
            return (state.backlog == .none ? state.calls.popFirst() : nil, state.claimTask())
        }
        if needsTask { startTaskIfStillNeeded() }
        return call
    }

    private func startTaskIfStillNeeded() {
        loop.execute { [self] in
            let needsTask = state.withLock { state in
                state.isTaskOnItsWay = false
                return state.claimTask()
            }
            if needsTask { startTask() }
        }
    }

    // MARK: The executor

    func enqueue(_ job: consuming ExecutorJob) {
        let (job, thread) = (UnownedJob(job), Thread.current)
        if maker.load(ordering: .relaxed) == thread { return unstarted.withLock { $0 = job } }
        let isFirst = starter.compareExchange(expected: thread, desired: 0, ordering: .relaxed).exchanged
        loop.enqueue(job, for: self, isFirst: isFirst)
    }

    /// For the loop, when the job's turn has come.
    func run(_ job: UnownedJob) {
        if isHolding.load(ordering: .relaxed), hold(job) { return }
        job.runSynchronously(on: asUnownedTaskExecutor())
    }

    private func hold(_ job: UnownedJob) -> Bool {
        state.withLock { state in
            if state.backlog == .behind { state.held.append(job) }
            releaseNext(&state)
            return state.backlog == .behind
        }
    }

    /// Each job that runs releases one more, since the first few may well cause another pause.
    private func releaseNext(_ state: inout State) {
        let job = state.backlog == .behind ? nil : state.held.popFirst()
        isHolding.store(state.backlog == .behind || !state.held.isEmpty, ordering: .relaxed)
        if let job { loop.enqueue(job, for: self, isFirst: false) }
    }
}
