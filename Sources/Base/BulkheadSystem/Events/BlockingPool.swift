/// The threads for work that may wait for long, which therefore can't use up the event loop's. They start when needed.
///
/// Dispatch would hang, and give no error, in a process that can start no more threads.
package enum BlockingPool {
    /// Each kind runs up to 64 jobs at once and starts them in order, so one kind that is stuck holds up no other.
    package enum Kind: Int, CaseIterable, Sendable {
        /// Finding and starting a helper waits for files and for systemd.
        case launch
        /// Clearing up after a process waits while the kernel takes its namespaces apart.
        case reap
        /// A helper's output waits for the host's standard error or log handler.
        case output
        /// `close` waits for a lingering socket or a stalled file system, and a peer can send either.
        case close
        /// Cancelling a task runs the user's cancellation handlers.
        case cancel
        case files
    }

    package typealias Job = @Sendable () -> Void

    private struct State {
        var queues: [Queue<Job>] = Kind.allCases.map { _ in Queue() }
        var running: [Int] = Kind.allCases.map { _ in 0 }
        var parkedThreads: Int = 0
        /// Threads are woken one at a time, each by the last, so that a burst of quick jobs needs few of them.
        var isWakingThread: Bool = false
        var hasThreads: Bool = false

        var startableKind: Int? { queues.indices.first { !queues[$0].isEmpty && running[$0] < 64 } }
    }

    private static let state: Lock<State> = Lock(State())
    private static let arrivals: Semaphore = Semaphore()

    /// If the pool has no thread and can't start one, the caller runs the job, so the caller must hold no lock that the
    /// job takes.
    package static func run(_ kind: Kind, _ job: @escaping Job) {
        let hasThreads = state.withLock { state in
            state.queues[kind.rawValue].append(job)
            wakeThreadIfNeeded(&state)
            if !state.hasThreads { _ = state.queues[kind.rawValue].popFirst() }
            return state.hasThreads
        }
        if !hasThreads { job() }
    }

    /// Runs `body` in the pool, and waits for its result. Cancelling the task doesn't stop it.
    package nonisolated(nonsending) static func perform<Value: Sendable>(
        _ kind: Kind, _ body: @escaping @Sendable () throws -> Value
    ) async throws -> Value {
        try await withUnsafeThrowingContinuation { waiter in run(kind) { waiter.resume(with: Result(catching: body)) } }
    }

    private static func wakeThreadIfNeeded(_ state: inout State) {
        guard !state.isWakingThread, state.startableKind != nil else { return }
        if state.parkedThreads > 0 {
            state.parkedThreads -= 1
            arrivals.signal()
        } else if (try? Thread.start(name: "bulkhead-pool") { serve() }) == nil {
            return
        }
        state.isWakingThread = true
        state.hasThreads = true
    }

    private static func serve() {
        var finishedKind: Int?
        while true {
            let next = state.withLock { state -> (kind: Int, job: Job)? in
                if let finishedKind { state.running[finishedKind] -= 1 } else { state.isWakingThread = false }
                guard let kind = state.startableKind, let job = state.queues[kind].popFirst() else {
                    state.parkedThreads += 1
                    return nil
                }
                state.running[kind] += 1
                wakeThreadIfNeeded(&state)
                return (kind, job)
            }
            finishedKind = next?.kind
            if let next { next.job() } else { arrivals.wait() }
        }
    }
}
