internal import BulkheadSystem
internal import CBulkheadLaunch

/// Follows a helper that is this process's child, and clears up after it. The poller keeps this until the helper has ended.
final class DirectProcess: Sendable {
    let launched: LaunchedProcess

    /// Nothing changes it, and only `reap` uses it.
    private nonisolated(unsafe) let helper: bulkhead_helper
    private let child: ChildProcess
    private let output: OutputRelay
    private let errors: OutputRelay
    private let grantedFiles: GrantedFiles?
    private let placeholder: Lock<MemoryScope.Placeholder?>
    private let watch: Lock<Poller.Watch?> = Lock(nil)

    /// It takes over `helper`, and ends it if it throws.
    init(
        _ helper: bulkhead_helper, name: String, grantedFiles: GrantedFiles?, placeholder: MemoryScope.Placeholder?,
        poller: Poller
    ) throws(SystemError) {
        let child = ChildProcess(adopting: helper.process)
        self.helper = helper
        self.child = child
        self.grantedFiles = grantedFiles
        self.placeholder = Lock(placeholder)
        output = OutputRelay(owning: helper.printed, name: name, processID: child.id, poller: poller)
        errors = OutputRelay(owning: helper.errors, name: name, processID: child.id, poller: poller)
        launched = LaunchedProcess(
            id: child.id, layers: Promise(), stale: grantedFiles?.stale ?? Promise(), ending: Promise(),
            kill: { child.kill() })
        launched.layers.fulfill(Int(helper.process.layers))
        do throws(SystemError) {
            try output.start()
            try errors.start()
            try watch.withLock { watch throws(SystemError) in
                watch = try poller.watch(child.lifeline) { [self] _ in noticeEnd(poller: poller) }
            }
        } catch {
            child.kill()
            reap()
            throw error
        }
    }

    private func noticeEnd(poller: Poller) {
        guard child.hasEnded, let watch = watch.withLock({ $0.take() }) else { return }
        poller.cancel(watch)
        BlockingPool.run(.reap) { self.reap() }
    }

    private func reap() {
        let (status, usage) = child.reap()
        output.finish()
        var ending = ProcessEnding(status: status, lastOutput: errors.finish())
        ending.usage = usage
        launched.ending.fulfill(ending)
        // Removing its temporary folder can take long, and must not keep its descriptors open.
        nonisolated(unsafe) let helper = helper
        BlockingPool.run(.reap) { bulkhead_release_helper(helper) }
        _ = placeholder.withLock { $0.take() }
        if CurrentProcess.id == 1 { child.reapOrphans() }
    }
}
