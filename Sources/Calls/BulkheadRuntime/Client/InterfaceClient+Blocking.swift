internal import BulkheadSystem

extension InterfaceClient {
    /// Makes calls from code that isn't async, and blocks the calling thread until `body` returns.
    ///
    /// ```swift
    /// let count = try AnalyzerClient().blocking { try await $0.wordCount(in: text) }
    /// ```
    ///
    /// Each call has its usual timeout and errors. `body` runs on the calling thread, so it needs no thread from
    /// Swift's concurrency pool or from Bulkhead. If you block the main thread, `body` must not wait for the main actor, or it will
    /// deadlock.
    ///
    /// A client that takes callbacks can't block the main thread or a task, because a callback could need the actor
    /// that is blocked.
    ///
    /// - Throws: The error that `body` throws, or ``BulkheadError`` with the code `misuse` if a client that takes
    ///   callbacks would block the main thread or a task.
    @available(*, noasync, message: "call the client's methods with await")
    public func blocking<Value: Sendable>(_ body: @escaping @Sendable (Self) async throws -> Value) throws -> Value {
        try _caller.checkThatItMayBlock()
        return try CallingThreadExecutor.run { try await body(self) }
    }
}

extension BulkheadStub.Caller {
    func checkThatItMayBlock() throws(BulkheadError) {
        guard takesCallbacks, Thread.isMain || withUnsafeCurrentTask(body: { $0 != nil }) else { return }
        throw BulkheadError(
            code: .misuse,
            message: "A client that was made with init(host:) can't block the main thread or a task, since its "
                + "callbacks could be waiting for that. Use await, or block a thread of your own.")
    }
}
