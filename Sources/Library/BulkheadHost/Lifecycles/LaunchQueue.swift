internal import BulkheadRuntime
internal import BulkheadSystem

/// Finds or starts helpers for async callers, one at a time. That waits for files and for systemd, so it has threads of
/// its own, and a caller waits for it only until its deadline or its cancellation.
struct LaunchQueue {
    private static let threads: WaitingThreads = WaitingThreads(name: "bulkhead-launch")

    private let queue: WorkQueue = WorkQueue(on: threads)

    func add(or loop: EventLoop, _ work: @escaping @Sendable () -> Void) { queue.add(or: loop, work) }

    /// The work is done even if the caller gives up, since the next caller may need it. `undo` then gets its result.
    nonisolated(nonsending) func run<Value: Sendable>(
        for call: CallHeader?, _ work: @escaping @Sendable () throws -> Value,
        undo: @escaping @Sendable (Value) -> Void = { _ in }
    ) async throws -> Value {
        let (loop, race) = (try EventLoop.forLaunching(), Race<Value>())
        queue.add(or: loop) {
            let result = Result(catching: work)
            if !race.settle(result), case .success(let value) = result { undo(value) }
        }
        return try await race.value(for: call, timers: loop.timers)
    }
}

extension EventLoop {
    static func forLaunching() throws(BulkheadError) -> EventLoop {
        do { return try shared() } catch {
            throw BulkheadError(failedTo: "start a helper", cause: error, code: .launchFailed)
        }
    }
}
