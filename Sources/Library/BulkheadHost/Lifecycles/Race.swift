internal import BulkheadRuntime
internal import BulkheadSystem

/// Gives a caller who waits for a helper's start the first of a result, its deadline and its cancellation.
final class Race<Value: Sendable>: Sendable {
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

    /// With no call, there is no deadline.
    nonisolated(nonsending) func value(for call: CallHeader?, timers: Timers) async throws -> Value {
        let timer = Alarm()
        defer { timers.cancel(timer) }
        if let call {
            timers.set(timer, at: Instant(nanoseconds: call.deadline)) { [method = call.method] in
                let message = "'\(method)' timed out while its helper was being started."
                self.settle(.failure(BulkheadError(code: .timedOut, message: message)))
            }
        }
        return try await withTaskCancellationHandler {
            try await withUnsafeThrowingContinuation { (waiter: Waiter) in
                let result = state.withLock { state in
                    if !state.isSettled { state.waiter = waiter }
                    return state.result.take()
                }
                if let result { waiter.resume(with: result) }
            }
        } onCancel: {
            settle(.failure(CancellationError()))
        }
    }
}
