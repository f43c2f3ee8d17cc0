/// What launching needs of the runtime's event loop: to hear of descriptors and times, and to run work.
package protocol EventDispatcher: AnyObject, Sendable {
    var poller: Poller { get }
    var timers: Timers { get }

    /// Runs `body` soon. Unlike a poller's callback, it may compute or wait for as long as it likes.
    func execute(_ body: @escaping @Sendable () -> Void)
}

extension EventDispatcher {
    /// Runs `body`, which may wait, off the caller's thread. Cancellation doesn't stop it.
    package nonisolated(nonsending) func perform<Value: Sendable>(_ body: @escaping @Sendable () throws -> Value)
        async throws -> Value
    {
        try await withUnsafeThrowingContinuation { waiter in execute { waiter.resume(with: Result(catching: body)) } }
    }
}
