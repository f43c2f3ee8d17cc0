internal import BulkheadSystem
internal import Synchronization

/// Lets a host's caller run the callbacks that arrive while it polls for its reply, which spares waking the event loop.
///
/// A callback may block, and the call must still end at its deadline or when it is cancelled. So the caller's task must not
/// be on the thread's stack meanwhile. The task hops to an actor with this executor, which suspends it and hands its job to
/// `enqueue`, on the same thread. Whoever ends the call while a callback is running resumes that job elsewhere.
///
/// A caller on an actor, or on an executor of the user's, never lends its thread.
final class CallersThread: SerialExecutor {
    private actor Stop {
        private let executor: CallersThread
        /// Only so that the optimiser keeps the hop.
        private var visits: Int = 0

        init(_ executor: CallersThread) { self.executor = executor }

        nonisolated var unownedExecutor: UnownedSerialExecutor { executor.asUnownedSerialExecutor() }

        @inline(never) func visit() { visits += 1 }
    }

    /// After this many turns, the thread goes back to its other tasks and the loop serves the rest.
    private static let mostTurns: Int = 256
    /// A task that is resumed inside `enqueue` runs deeper in the stack, so now and then it starts afresh.
    private static let mostNested: Int = 64
    private static let nested: Atomic<Int> = Atomic(0)

    private let call: OutgoingCall
    private let connection: Connection

    private init(_ call: OutgoingCall, on connection: Connection) {
        self.call = call
        self.connection = connection
    }

    /// Whether the current task, which has no actor, is on a thread of Swift's global pool.
    static var canBeLent: Bool { !Thread.isMain && withUnsafeCurrentTask { $0?.unownedTaskExecutor == nil } }

    /// For a caller whose turn has made it the loop's guest. The call may not have ended when this returns.
    static nonisolated(nonsending) func lend(during call: OutgoingCall, on connection: Connection) async {
        await Stop(CallersThread(call, on: connection)).visit()
    }

    static func resumeElsewhere(_ task: UnownedJob) { Task.detached { resume(task) } }

    /// As a job of the global pool's, so that leaving the actor needs no hop.
    private static func resume(_ task: UnownedJob) {
        task.runSynchronously(on: globalConcurrentExecutor.asUnownedTaskExecutor())
    }

    func enqueue(_ job: consuming ExecutorJob) {
        let task = UnownedJob(job)
        guard Self.serveCallbacks(during: call, of: task, on: connection) else { return }
        let isShallow = Self.nested.add(1, ordering: .relaxed).oldValue < Self.mostNested
        if isShallow { Self.resume(task) } else { Self.resumeElsewhere(task) }
        Self.nested.subtract(1, ordering: .relaxed)
    }

    /// Returns false if another thread has resumed the task, which may have freed this executor. Hence the parameters.
    private static func serveCallbacks(
        during call: consuming OutgoingCall, of task: UnownedJob, on connection: consuming Connection
    )
        -> Bool
    {
        for turn in 1...mostTurns {
            guard call.beginCallback(suspending: task) else { break }
            connection.loop.workAsGuest()
            guard call.endCallback() else {
                connection.queueFollowUp()
                return false
            }
            guard connection.followUp(until: call, mayLendThread: turn < mostTurns) else { return true }
        }
        connection.loop.dismissGuest()
        connection.queueFollowUp()
        return true
    }
}
