internal import BulkheadRuntime
internal import BulkheadSystem
internal import Dispatch

/// Runs the handlers of one `XPCSession` one at a time, in order.
///
/// They run on the event loop, as the handlers of typed calls do, so a quick one changes no thread. If the user has chosen
/// a target queue, they run there.
final class SessionQueue: Sendable {
    /// It returns true to hold up the later ones until `resume`.
    typealias Job = @Sendable () -> Bool

    private struct State {
        var jobs: Queue<(run: Job, startsCall: Bool)> = Queue()
        /// Whether a job is running, on its way, or holding up the rest.
        var isBusy: Bool = false
        /// The thread that is running a job.
        var thread: UInt?
        /// Whether the running job has been resumed before it has returned.
        var isResumedEarly: Bool = false
        var target: DispatchQueue?
    }

    private let loop: EventLoop
    private let state: Lock<State> = Lock(State())
    private let mark: DispatchSpecificKey<Bool> = DispatchSpecificKey()

    init(loop: EventLoop) { self.loop = loop }

    deinit { state.withLock { $0.target }?.setSpecific(key: mark, value: nil) }

    /// Whether blocking this thread would hold up the session's handlers.
    var isCurrent: Bool {
        let (thread, hasTarget) = state.withLock { ($0.thread, $0.target != nil) }
        return thread == Thread.current || hasTarget && DispatchQueue.getSpecific(key: mark) != nil
    }

    func setTarget(_ queue: DispatchQueue) {
        state.withLock { exchange(&$0.target, with: queue) }?.setSpecific(key: mark, value: nil)
        // Blocking one thread of a global queue holds up nothing else.
        if !queue.label.hasPrefix("com.apple.root.") { queue.setSpecific(key: mark, value: true) }
    }

    /// A job that `startsCall` waits while the loop has its limit of blocked handlers. Any other may be what those wait for.
    func add(startsCall: Bool, _ job: @escaping Job) {
        let wasBusy = state.withLock { state in
            state.jobs.append((job, startsCall))
            return exchange(&state.isBusy, with: true)
        }
        if !wasBusy { schedule() }
    }

    func resume() {
        let hasReturned = state.withLock { state in
            state.isResumedEarly = state.thread != nil
            return state.thread == nil
        }
        if hasReturned { schedule() }
    }

    private func schedule() {
        let (target, startsCall) = state.withLock { ($0.target, $0.jobs.first?.startsCall == true) }
        guard let target else { return loop.execute(startsCall: startsCall, runNext) }
        target.async(execute: runNext)
    }

    /// Each job has a turn of its own, so that a busy session holds up no other work.
    @Sendable private func runNext() {
        var job = state.withLock { state in
            state.thread = Thread.current
            return state.jobs.popFirst()?.run
        }
        let holdsUp = job.take()?() == true
        let hasMore = state.withLock { state in
            state.thread = nil
            guard exchange(&state.isResumedEarly, with: false) || !holdsUp else { return false }
            state.isBusy = !state.jobs.isEmpty
            return state.isBusy
        }
        if hasMore { schedule() }
    }
}
