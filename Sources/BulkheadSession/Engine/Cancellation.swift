internal import BulkheadLinux
package import BulkheadWire
internal import Dispatch
internal import Synchronization

/// Carries a caller's cancellation to the task that handles its call.
package final class Cancellation: Sendable {
    /// Unchecked because the task is used only under the lock, which `detach` takes before the task ends.
    private struct RunningTask: @unchecked Sendable {
        let task: UnsafeCurrentTask
        var unstarted: IncomingCall?
    }

    /// Cancelling runs the user's cancellation handlers, so it can't happen while polling. A queue of its own gets a
    /// thread even when every one of the loop's is busy with a handler that is waiting to be cancelled.
    private static let queue: DispatchQueue = DispatchQueue(label: "bulkhead.cancel")

    private let flag: Atomic<Bool> = Atomic(false)
    private let running: Lock<RunningTask?> = Lock(nil)

    package var isCancelled: Bool { flag.load(ordering: .sequentiallyConsistent) }

    func cancel() {
        guard !flag.exchange(true, ordering: .sequentiallyConsistent) else { return }
        Self.queue.async {
            let unstarted = self.running.withLock { running in
                running?.task.cancel()
                return running?.unstarted.take()
            }
            unstarted?.fail(.cancelledBeforeStart)
        }
    }

    /// Has cancellation reach the current task, which must call `detach` before it ends. The handle that
    /// `Task.immediate` returns would come too late for a handler that computes without suspending.
    ///
    /// Until `begin`, a cancellation also answers `call`, so that one which is only waiting for its turn isn't taken
    /// for a stuck one. Returns false if it has been cancelled already, and then the caller must answer.
    @discardableResult
    package func attach(for call: IncomingCall? = nil) -> Bool {
        withUnsafeCurrentTask { task in
            guard let task else { return !isCancelled }
            let current = RunningTask(task: task, unstarted: call)
            running.withLock { $0 = current }
            guard isCancelled else { return true }
            task.cancel()
            return false
        }
    }

    package func detach() { _ = running.withLock { $0.take() } }

    /// Returns whether the handler may start.
    package func begin() -> Bool {
        running.withLock { $0?.unstarted = nil }
        return !isCancelled
    }
}

extension FailureHeader {
    package static let cancelledBeforeStart: FailureHeader = FailureHeader(
        .cancelled, text: "The call was cancelled before it started.")
}
