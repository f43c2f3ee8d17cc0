internal import Dispatch

/// A value that arrives once, and that any number of closures, tasks and threads can wait for.
package final class Promise<Value: Sendable>: Sendable {
    private struct State {
        var value: Value?
        var observers: [Int: @Sendable (Value) -> Void] = [:]
        var lastObserver: Int = 0
    }

    private let state: Lock<State> = Lock(State())

    package init() {}

    /// Nil until the promise has been fulfilled.
    package var current: Value? { state.withLock { $0.value } }

    /// Runs the observers on this thread, oldest first. Returns false, and does nothing, if there is a value already.
    @discardableResult
    package func fulfill(_ value: Value) -> Bool {
        let observers = state.withLock { state -> [Int: @Sendable (Value) -> Void]? in
            guard case .none = state.value else { return nil }
            state.value = value
            return exchange(&state.observers, with: [:])
        }
        guard let observers else { return false }
        guard !observers.isEmpty else { return true }
        for number in observers.keys.sorted() { observers[number]?(value) }
        return true
    }

    /// Calls `observer` with the value, at once if there is one. An observer must never wait. Returns its number.
    @discardableResult
    package func observe(_ observer: @escaping @Sendable (Value) -> Void) -> Int {
        let (value, number) = state.withLock { state in
            state.lastObserver += 1
            if case .none = state.value { state.observers[state.lastObserver] = observer }
            return (state.value, state.lastObserver)
        }
        value.map(observer)
        return number
    }

    package func removeObserver(_ number: Int) { _ = state.withLock { $0.observers.removeValue(forKey: number) } }

    /// Waits for the value. Cancelling the task doesn't shorten the wait.
    package nonisolated(nonsending) func value() async -> Value {
        await withUnsafeContinuation { waiter in observe { waiter.resume(returning: $0) } }
    }

    /// Waits for the value, and returns nil if the deadline comes first.
    package nonisolated(nonsending) func value(by deadline: Instant, timers: Timers) async throws(CancellationError)
        -> Value?
    {
        if let current { return current }
        let first = Promise<Result<Value?, CancellationError>>()
        let observer = observe { first.fulfill(.success($0)) }
        let alarm = Alarm()
        timers.set(alarm, at: deadline) { first.fulfill(.success(nil)) }
        defer {
            timers.cancel(alarm)
            removeObserver(observer)
        }
        return try await withTaskCancellationHandler {
            await first.value()
        } onCancel: {
            first.fulfill(.failure(CancellationError()))
        }.get()
    }

    /// Blocks this thread until there is a value.
    package func wait() -> Value { wait(by: .never)! }

    /// Blocks this thread until there is a value, and returns nil if the deadline comes first.
    package func wait(by deadline: Instant) -> Value? {
        let arrival = DispatchSemaphore(value: 0)
        observe { _ in arrival.signal() }
        let limit = deadline == .never ? .distantFuture : DispatchTime(uptimeNanoseconds: UInt64(deadline.nanoseconds))
        _ = arrival.wait(timeout: limit)
        return current
    }
}
