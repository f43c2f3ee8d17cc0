internal import BulkheadSystem

/// A helper that is this process's child. The event loop keeps it until it has been reaped.
final class DirectProcess: LaunchedProcess {
    /// Reaping waits while the kernel takes the helper's namespaces apart.
    private static let reapers: WaitingThreads = WaitingThreads(name: "bulkhead-reap")

    private let child: ChildProcess
    private let output: OutputRelay
    private let errors: OutputRelay
    private let temporaryFolder: TemporaryFolder?
    private let grantedFiles: GrantedFiles?
    private let placeholder: Lock<MemoryScope.Placeholder?>
    private let loop: any EventDispatcher
    private let watch: Lock<Poller.Watch?> = Lock(nil)
    private let exit: Notice<ProcessEnding> = Notice()

    init(
        _ request: ChildProcess.Request, output: OutputRelay, errors: OutputRelay, temporaryFolder: TemporaryFolder?,
        grantedFiles: GrantedFiles?, placeholder: MemoryScope.Placeholder?, loop: any EventDispatcher
    ) throws {
        self.grantedFiles = grantedFiles
        self.placeholder = Lock(placeholder)
        child = try ChildProcess(request)
        (self.output, self.errors, self.temporaryFolder, self.loop) = (output, errors, temporaryFolder, loop)
        do {
            try output.start()
            try errors.start()
            try watch.withLock { watch throws(SystemError) in
                watch = try loop.poller.watch(child.lifeline) { [self] _ in noticeEnd() }
            }
        } catch {
            child.kill()
            child.reap()
            _ = (output.finish(), errors.finish())
            throw error
        }
    }

    var id: Int32? { child.id }

    func onExit(_ handler: @escaping @Sendable (ProcessEnding) -> Void) { exit.observe(on: loop, handler) }

    func onLayers(_ handler: @escaping @Sendable (Int) -> Void) { handler(child.layers) }

    func onStale(_ handler: @escaping @Sendable () -> Void) { grantedFiles?.onStale(handler) }

    func kill() { child.kill() }

    private func noticeEnd() {
        guard child.hasEnded, let watch = watch.withLock({ $0.take() }) else { return }
        loop.poller.cancel(watch)
        WorkQueue(on: Self.reapers).add(or: loop) { self.reap() }
    }

    private func reap() {
        let (status, usage) = child.reap()
        if CurrentProcess.id == 1 { loop.execute { [child] in child.reapOrphans() } }
        _ = output.finish()
        var ending = ProcessEnding(status: status, lastOutput: errors.finish())
        ending.usage = usage
        if let temporaryFolder { loop.execute { temporaryFolder.remove() } }
        exit.post(ending)
        _ = placeholder.withLock { $0.take() }
    }
}
