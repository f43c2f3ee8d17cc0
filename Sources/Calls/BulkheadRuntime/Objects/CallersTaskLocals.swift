internal import BulkheadSystem

/// Gives the callbacks of one call the task-local values of the task that made the call.
///
/// Only a task that is made inside another gets that one's values. So the caller makes a task that doesn't start until a
/// callback arrives. That task first makes the one for the next callback, and then serves its own.
final class CallersTaskLocals: Sendable {
    enum Callback {
        case call(IncomingCall)
        case oneWayCalls(OneWayQueue)
    }

    private struct State {
        var callbacks: Queue<Callback> = Queue()
        /// Nil while the next task is being made, or has been started and has yet to take its callback.
        var nextTask: UnownedJob?
        var isOver: Bool = false
    }

    private let queue: HandlerQueue
    private let state: Lock<State> = Lock(State())

    /// For the caller's task. `finish` must follow.
    init(servingOn queue: HandlerQueue) {
        self.queue = queue
        makeNextTask()
    }

    /// Returns false, and does nothing, if the call is over.
    func serve(_ callback: Callback) -> Bool {
        let (isTaken, task) = state.withLock { state in
            if !state.isOver { state.callbacks.append(callback) }
            return (!state.isOver, state.nextTask.take())
        }
        task.map(queue.start)
        return isTaken
    }

    /// The task that wasn't needed ends on this thread, since waking another would cost more than the call.
    func finish() {
        let task = state.withLock { state in
            state.isOver = true
            return state.nextTask.take()
        }
        task?.runSynchronously(on: queue.asUnownedTaskExecutor())
    }

    private func makeNextTask() {
        let task = queue.makeUnstartedTask { await self.serveNext() }
        let mustStart = state.withLock { state in
            if state.callbacks.isEmpty, !state.isOver { state.nextTask = task }
            return state.nextTask == nil
        }
        if mustStart { queue.start(task) }
    }

    private nonisolated(nonsending) func serveNext() async {
        let (callback, mayHaveMore) = state.withLock { ($0.callbacks.popFirst(), !$0.isOver || !$0.callbacks.isEmpty) }
        if mayHaveMore { makeNextTask() }
        switch callback {
        case nil: break
        case .oneWayCalls(let calls): calls.run(with: self)
        case .call(let call): await serveCall(call)
        }
    }

    /// A caller may itself be a handler or a stream's producer, and the callback is neither of those.
    private nonisolated(nonsending) func serveCall(_ call: IncomingCall) async {
        var start = Instant.now
        if Serving.intercepted == nil, Production.current == nil {
            _ = await queue.serve(call, in: HandlerTask(), from: &start)
            return
        }
        await Serving.$intercepted.withValue(nil) {
            await Production.$current.withValue(nil) { _ = await queue.serve(call, in: HandlerTask(), from: &start) }
        }
    }
}
