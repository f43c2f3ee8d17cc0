internal import BulkheadRuntime
internal import BulkheadSystem

/// Finds or starts helpers for async callers, one at a time. That waits for files and for systemd, so it has threads of
/// its own, and a caller waits for it only until its deadline or its cancellation.
struct LaunchQueue {
    /// Gives a caller the first of the results that are offered for it.
    private final class Race<Value: Sendable>: Sendable {
        private typealias Waiter = UnsafeContinuation<Value, any Error>

        private struct State {
            var isSettled: Bool = false
            var result: Result<Value, any Error>?
            var waiter: Waiter?
        }

        private let state: Lock<State> = Lock(State())

        /// Returns whether it was the first.
        @discardableResult
        func settle(_ result: Result<Value, any Error>) -> Bool {
            let (isFirst, waiter) = state.withLock { state -> (Bool, Waiter?) in
                guard !exchange(&state.isSettled, with: true) else { return (false, nil) }
                if state.waiter == nil { state.result = result }
                return (true, state.waiter.take())
            }
            waiter?.resume(with: result)
            return isFirst
        }

        nonisolated(nonsending) func value() async throws -> Value {
            try await withUnsafeThrowingContinuation { (waiter: Waiter) in
                let result = state.withLock { state in
                    if !state.isSettled { state.waiter = waiter }
                    return state.result.take()
                }
                if let result { waiter.resume(with: result) }
            }
        }
    }

    private static let threads: WaitingThreads = WaitingThreads(name: "bulkhead-launch")

    private let queue: WorkQueue = WorkQueue(on: threads)

    func add(or loop: EventLoop, _ work: @escaping @Sendable () -> Void) { queue.add(or: loop, work) }

    /// The work is done even if the caller gives up, since the next caller may need it. `undo` then gets its result.
    nonisolated(nonsending) func run<Value: Sendable>(
        for call: CallHeader?, _ work: @escaping @Sendable () throws -> Value,
        undo: @escaping @Sendable (Value) -> Void = { _ in }
    ) async throws -> Value {
        let (loop, race) = (try EventLoop.forLaunching(), Race<Value>())
        let timer = loop.timers.makeID()
        defer { loop.timers.cancel(timer) }
        if let call {
            loop.timers.set(timer, at: Instant(nanoseconds: call.deadline)) { [method = call.method] in
                let message = "'\(method)' timed out while its helper was being started."
                race.settle(.failure(BulkheadError(code: .timedOut, message: message)))
            }
        }
        queue.add(or: loop) {
            let result = Result(catching: work)
            if !race.settle(result), case .success(let value) = result { undo(value) }
        }
        return try await withTaskCancellationHandler {
            try await race.value()
        } onCancel: {
            race.settle(.failure(CancellationError()))
        }
    }
}

extension EventLoop {
    static func forLaunching() throws(BulkheadError) -> EventLoop {
        do { return try shared() } catch {
            throw BulkheadError(failedTo: "start a helper", cause: error, code: .launchFailed)
        }
    }
}
