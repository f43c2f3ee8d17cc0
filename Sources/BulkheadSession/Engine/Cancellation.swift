internal import Dispatch
internal import Synchronization

/// Carries a caller's cancellation to the task that handles its call.
package final class Cancellation: Sendable {
    /// Unchecked because the task is used only under the lock, which `run` takes before it lets the task end.
    private struct RunningTask: @unchecked Sendable {
        let task: UnsafeCurrentTask
    }

    /// Cancelling runs the user's cancellation handlers, so it can't happen while polling. A queue of its own gets a
    /// thread even when every one of the loop's is busy with a handler that is waiting to be cancelled.
    private static let queue: DispatchQueue = DispatchQueue(label: "bulkhead.cancel")

    private let flag: Atomic<Bool> = Atomic(false)
    private let running: Mutex<RunningTask?> = Mutex(nil)

    package var isCancelled: Bool { flag.load(ordering: .sequentiallyConsistent) }

    func cancel() {
        guard !flag.exchange(true, ordering: .sequentiallyConsistent) else { return }
        Self.queue.async { self.running.withLock { $0?.task.cancel() } }
    }

    /// Has cancellation reach the current task during `body`. The handle that `Task.immediate` returns would come too
    /// late for a handler that computes without suspending. Returns nil if the call was cancelled before it began.
    package nonisolated(nonsending) func run<Value>(_ body: nonisolated(nonsending) () async -> Value) async -> Value? {
        let current = withUnsafeCurrentTask { $0.map(RunningTask.init) }
        running.withLock { $0 = current }
        defer { running.withLock { $0 = nil } }
        return isCancelled ? nil : await body()
    }
}
