internal import Dispatch
internal import Synchronization

/// Carries a caller's cancellation to the task that handles its call.
package final class Cancellation: Sendable {
    /// Unchecked because the task is used only under the lock, which `run` takes before it lets the task end.
    private struct RunningTask: @unchecked Sendable {
        let task: UnsafeCurrentTask
        var answerEarly: (@Sendable () -> Void)?
    }

    /// Cancelling runs the user's cancellation handlers, so it can't happen while polling. A queue of its own gets a
    /// thread even when every one of the loop's is busy with a handler that is waiting to be cancelled.
    private static let queue: DispatchQueue = DispatchQueue(label: "bulkhead.cancel")

    private let flag: Atomic<Bool> = Atomic(false)
    private let running: Mutex<RunningTask?> = Mutex(nil)

    package var isCancelled: Bool { flag.load(ordering: .sequentiallyConsistent) }

    func cancel() {
        guard !flag.exchange(true, ordering: .sequentiallyConsistent) else { return }
        Self.queue.async {
            let answer = self.running.withLock { running in
                running?.task.cancel()
                return running?.answerEarly.take()
            }
            answer?()
        }
    }

    /// Has cancellation reach the current task during `body`. The handle that `Task.immediate` returns would come too
    /// late for a handler that computes without suspending.
    ///
    /// Until `begin`, a cancellation also calls `answerEarly`, so that a call which is only waiting for its turn isn't
    /// taken for a stuck one.
    package nonisolated(nonsending) func run(
        answerEarly: @escaping @Sendable () -> Void, _ body: nonisolated(nonsending) () async -> Void
    ) async {
        let current = withUnsafeCurrentTask { $0.map { RunningTask(task: $0, answerEarly: answerEarly) } }
        running.withLock { $0 = current }
        defer { running.withLock { $0 = nil } }
        if isCancelled { answerEarly() } else { await body() }
    }

    /// The same for a body that has to run in any case, in a cancelled task if need be.
    nonisolated(nonsending) func runEvenIfCancelled(_ body: nonisolated(nonsending) () async -> Void) async {
        let current = withUnsafeCurrentTask { $0.map { RunningTask(task: $0) } }
        running.withLock { $0 = current }
        defer { running.withLock { $0 = nil } }
        if isCancelled { withUnsafeCurrentTask { $0?.cancel() } }
        await body()
    }

    /// Returns whether the handler may start.
    package func begin() -> Bool {
        running.withLock { $0?.answerEarly = nil }
        return !isCancelled
    }
}
