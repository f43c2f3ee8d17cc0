internal import BulkheadLinux
internal import Synchronization

/// Brings a process's ending together with its one observer, whichever comes first.
final class ExitNotice: Sendable {
    private let state: Mutex<(ending: ProcessEnding?, observer: (@Sendable (ProcessEnding) -> Void)?)> = Mutex(
        (nil, nil))

    func observe(on loop: EventLoop, _ observer: @escaping @Sendable (ProcessEnding) -> Void) {
        let ending = state.withLock { state in
            if state.ending == nil { state.observer = observer }
            return state.ending
        }
        if let ending { loop.execute { observer(ending) } }
    }

    func post(_ ending: ProcessEnding) {
        let observer = state.withLock { state in
            state.ending = ending
            return state.observer.take()
        }
        observer?(ending)
    }
}
