/// Threads for one kind of work that may wait for long, so that it can't use up the event loop's. Each is started when
/// all the others are busy.
package final class WaitingThreads: Sendable {
    private struct State {
        var pending: Queue<@Sendable () -> Void> = Queue()
        var threads: Int = 0
        var parked: Int = 0
    }

    private static let most: Int = 64

    private let name: String
    private let state: Lock<State> = Lock(State())
    private let arrivals: Semaphore = Semaphore()

    package init(name: String) { self.name = name }

    /// Returns false if there is no thread, and none can be started.
    fileprivate func run(_ work: @escaping @Sendable () -> Void) -> Bool {
        state.withLock { state in
            if state.parked > 0 {
                state.parked -= 1
                arrivals.signal()
            } else if state.threads < Self.most, (try? Thread.start(name: name) { self.serve() }) != nil {
                state.threads += 1
            }
            if state.threads > 0 { state.pending.append(work) }
            return state.threads > 0
        }
    }

    private func serve() {
        while true {
            let work = state.withLock { state in
                if state.pending.isEmpty { state.parked += 1 }
                return state.pending.popFirst()
            }
            if let work { work() } else { arrivals.wait() }
        }
    }
}

/// Runs jobs that may wait for long, one at a time and in order.
///
/// A `DispatchQueue` would hang, and give no error, in a process that can start no more threads.
package final class WorkQueue: Sendable {
    private let threads: WaitingThreads
    /// Nil while none is running.
    private let jobs: Lock<Queue<@Sendable () -> Void>?> = Lock(nil)

    package init(on threads: WaitingThreads) { self.threads = threads }

    /// If no other thread can be had, the job runs on one of `loop`'s.
    package func add(or loop: any EventDispatcher, _ job: @escaping @Sendable () -> Void) {
        let isFirst = jobs.withLock { jobs in
            let isFirst = jobs == nil
            if isFirst { jobs = Queue() }
            jobs?.append(job)
            return isFirst
        }
        if isFirst, !threads.run({ self.drain() }) { loop.execute { self.drain() } }
    }

    private func drain() {
        while let job = nextJob() { job() }
    }

    private func nextJob() -> (@Sendable () -> Void)? {
        jobs.withLock { jobs in
            if jobs?.isEmpty == true { jobs = nil }
            return jobs?.popFirst()
        }
    }
}
