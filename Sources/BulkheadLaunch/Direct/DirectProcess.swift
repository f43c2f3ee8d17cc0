internal import BulkheadLinux
internal import Synchronization

/// A helper that is this process's child. The event loop keeps it until it has been reaped.
final class DirectProcess: LaunchedProcess {
    private struct State {
        var watch: Poller.Watch?
        var ending: ProcessEnding?
        var handler: (@Sendable (ProcessEnding) -> Void)?
    }

    private let child: ChildProcess
    private let output: OutputRelay
    private let errors: OutputRelay
    private let temporaryFolder: TemporaryFolder?
    private let loop: EventLoop
    private let state: Mutex<State> = Mutex(State())

    init(
        _ request: ChildProcess.Request, output: OutputRelay, errors: OutputRelay, temporaryFolder: TemporaryFolder?,
        loop: EventLoop
    ) throws(SystemError) {
        child = try ChildProcess(request)
        (self.output, self.errors, self.temporaryFolder, self.loop) = (output, errors, temporaryFolder, loop)
        do {
            try output.start()
            try errors.start()
            try state.withLock { state throws(SystemError) in
                state.watch = try loop.poller.watch(child.handle) { [self] _ in reap() }
            }
        } catch {
            child.kill()
            _ = child.reap(waiting: true)
            _ = (output.finish(), errors.finish())
            throw error
        }
    }

    func onExit(_ handler: @escaping @Sendable (ProcessEnding) -> Void) {
        let ending = state.withLock { state in
            if state.ending == nil { state.handler = handler }
            return state.ending
        }
        if let ending { loop.execute { handler(ending) } }
    }

    func kill() { child.kill() }

    private func reap() {
        guard let status = child.reap(waiting: false), let watch = state.withLock({ $0.watch.take() }) else { return }
        loop.poller.cancel(watch)
        // Ends the programs that it started, too.
        child.kill()
        _ = output.finish()
        let ending = ProcessEnding(status: status, standardError: errors.finish())
        if let temporaryFolder { loop.execute { temporaryFolder.remove() } }
        let handler = state.withLock { state in
            state.ending = ending
            return state.handler.take()
        }
        handler?(ending)
    }
}
