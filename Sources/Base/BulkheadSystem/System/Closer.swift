internal import Glibc

/// Closes descriptors on threads of its own. `close` waits for a lingering socket or a stalled file system, and a peer
/// can send either.
package enum Closer {
    private struct State {
        var pending: Queue<Int32> = Queue()
        var threads: Int = 0
        var parked: Int = 0
        var closed: Int = 0
        var isWatching: Bool = false
        var timers: Timers?
    }

    private static let mostThreads: Int = 64
    /// How long descriptors wait behind one that won't close, before another thread is started for them.
    private static let patience: Duration = .milliseconds(20)
    private static let state: Lock<State> = Lock(State())
    private static let arrivals: Semaphore = Semaphore()

    /// With timers, it notices a thread that is stuck and starts another.
    package static func useTimers(_ timers: Timers) { state.withLock { $0.timers = timers } }

    static func close(_ number: Int32) {
        let (wakes, starts) = state.withLock { state in
            state.pending.append(number)
            defer { state.parked = max(state.parked - 1, 0) }
            return (state.parked > 0, state.threads == 0)
        }
        if wakes { return arrivals.signal() }
        if starts { addThread() }
        watch()
    }

    private static func addThread() {
        guard state.withLock({ $0.threads < mostThreads }) else { return }
        state.withLock { $0.threads += 1 }
        guard (try? Thread.start(name: "bulkhead-close") { work() }) == nil else { return }
        state.withLock { $0.threads -= 1 }
        // Waiting here is better than running out of descriptors.
        while let number = state.withLock({ $0.threads == 0 ? $0.pending.popFirst() : nil }) { Glibc.close(number) }
    }

    private static func watch() {
        let closed = state.withLock { $0.pending.isEmpty || exchange(&$0.isWatching, with: true) ? nil : $0.closed }
        guard let closed, let timers = state.withLock({ $0.timers }) else { return }
        timers.set(timers.makeID(), at: .now + patience) {
            let isStuck = state.withLock { state in
                state.isWatching = false
                return state.closed == closed && !state.pending.isEmpty
            }
            if isStuck { addThread() }
            watch()
        }
    }

    private static func work() {
        while true {
            let number = state.withLock { state in
                if state.pending.isEmpty { state.parked += 1 } else { state.closed += 1 }
                return state.pending.popFirst()
            }
            if let number { Glibc.close(number) } else { arrivals.wait() }
        }
    }
}
