internal import BulkheadSystem

/// Runs a task on the thread that is waiting for it. The task needs no other thread, so it can't be left without one.
package final class CallingThreadExecutor: TaskExecutor {
    private let loop: EventLoop
    /// Nil once the task has ended.
    private let jobs: Lock<Queue<UnownedJob>?> = Lock(Queue())
    private let arrivals: Semaphore = Semaphore()

    private init(loop: EventLoop) { self.loop = loop }

    /// Blocks until `body` has returned.
    package static func run<Value: Sendable>(_ body: @escaping @Sendable () async throws -> Value) throws -> Value {
        let executor = CallingThreadExecutor(loop: try EventLoop.shared())
        let outcome = Promise<Result<Value, any Error>>()
        Task(executorPreference: executor) {
            do { outcome.fulfill(.success(try await body())) } catch { outcome.fulfill(.failure(error)) }
            executor.arrivals.signal()
        }
        while true {
            if let result = outcome.current {
                // An actor that the task has used may have other tasks' work queued here.
                for job in executor.jobs.withLock({ $0.take() })?.elements ?? [] { executor.loop.enqueue(job) }
                return try result.get()
            }
            executor.runNextJob()
        }
    }

    private func runNextJob() {
        guard let job = jobs.withLock({ $0?.popFirst() }) else { return loop.whileWaiting(arrivals.wait) }
        job.runSynchronously(on: asUnownedTaskExecutor())
    }

    package func enqueue(_ job: UnownedJob) {
        if jobs.withLock({ $0?.append(job) }) == nil { loop.enqueue(job) } else { arrivals.signal() }
    }
}
