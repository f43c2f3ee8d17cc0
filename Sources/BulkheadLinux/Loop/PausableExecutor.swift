internal import Synchronization

/// Runs some tasks on the event loop, and can hold them all at their next suspension.
package final class PausableExecutor: TaskExecutor {
    private struct State {
        var isPaused: Bool = false
        var held: Queue<UnownedJob> = Queue()
    }

    private let loop: EventLoop
    private let state: Lock<State> = Lock(State())
    /// False while it is not paused and holds no job, so that a job then needs no lock.
    private let isHolding: Atomic<Bool> = Atomic(false)

    package init(loop: EventLoop) { self.loop = loop }

    package func enqueue(_ job: consuming ExecutorJob) { loop.enqueue(UnownedJob(job), for: self) }

    /// It never waits, so a lock may be held.
    package func setPaused(_ isPaused: Bool) {
        state.withLock { state in
            state.isPaused = isPaused
            releaseNext(&state)
        }
    }

    /// For the loop, when the job's turn has come.
    func run(_ job: UnownedJob) {
        if isHolding.load(ordering: .relaxed), hold(job) { return }
        job.runSynchronously(on: asUnownedTaskExecutor())
    }

    private func hold(_ job: UnownedJob) -> Bool {
        state.withLock { state in
            if state.isPaused { state.held.append(job) }
            releaseNext(&state)
            return state.isPaused
        }
    }

    /// Each job that runs releases one more, since the first few may well cause another pause.
    private func releaseNext(_ state: inout State) {
        let job = state.isPaused ? nil : state.held.popFirst()
        isHolding.store(state.isPaused || !state.held.isEmpty, ordering: .relaxed)
        if let job { loop.enqueue(job, for: self) }
    }
}
