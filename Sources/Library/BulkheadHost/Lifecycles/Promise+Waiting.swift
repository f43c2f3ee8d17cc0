internal import BulkheadRuntime
internal import BulkheadSystem

extension Promise {
    /// Waits for the value until the call's deadline or its task's cancellation. With no call, there is no deadline.
    nonisolated(nonsending) func value(for call: CallHeader?, while activity: String = "its helper was being started")
        async throws -> Value
    {
        let deadline = Instant(nanoseconds: call?.deadline ?? .max)
        if let value = try await value(by: deadline, timers: EventLoop.forLaunching().timers) { return value }
        throw BulkheadError(code: .timedOut, message: "'\(call?.method ?? "")' timed out while \(activity).")
    }
}

extension EventLoop {
    static func forLaunching() throws(BulkheadError) -> EventLoop {
        do { return try shared() } catch {
            throw BulkheadError(failedTo: "start a helper", cause: error, code: .launchFailed)
        }
    }
}
