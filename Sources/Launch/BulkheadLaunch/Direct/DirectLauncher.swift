internal import BulkheadManifest
package import BulkheadSystem
internal import CBulkheadLaunch
internal import CBulkheadLinux
internal import Glibc

/// Starts a helper as a child of this process, which needs no set-up and no privilege.
package enum DirectLauncher {
    /// Waits for the lines that have been read from helpers to be delivered, and removes their temporary folders.
    package static func finishAtExit(by deadline: Instant) {
        while OutputRelay.hasWaitingLines, .now < deadline { usleep(200) }
        TemporaryFolders.removeAll()
    }

    static func launch(_ helper: HelperDescription, with inputs: LaunchInputs, loop: any EventDispatcher)
        throws(BulkheadError) -> LaunchedProcess
    {
        do { return try start(helper, with: inputs, loop: loop).process } catch {
            throw BulkheadError(launching: helper.name, cause: error)
        }
    }

    static func launchTemplate(_ helper: HelperDescription, with inputs: LaunchInputs, loop: any EventDispatcher)
        throws -> LaunchedTemplate
    {
        let (process, source) = try start(helper, with: inputs, loop: loop)
        let channel = try Socket(Descriptor(owning: OpenFile(duplicating: source!.channel).duplicate()))
        return try LaunchedTemplate(process, speakingOn: channel, loop: loop) { _, inputs in
            var started = bulkhead_helper()
            guard source!.fork(with: inputs, into: &started) else {
                defer { bulkhead_release_helper(started) }
                throw error(for: started.failure, name: helper.name)
            }
            return try DirectProcess(
                started, name: helper.name, grantedFiles: nil, placeholder: nil, poller: loop.poller
            )
            .launched
        }
    }

    private static func start(_ helper: HelperDescription, with inputs: LaunchInputs, loop: any EventDispatcher) throws
        -> (process: LaunchedProcess, source: ForkSource?)
    {
        let plan = try LaunchPlan(for: helper, with: inputs, loop: loop)
        let temporaryParent = helper.policy.hasTemporaryFolder ? TemporaryFolders.noteParent() : nil
        var scope: MemoryScope?
        defer { extendLifetime(scope) }
        if let bytes = plan.limits.memoryBytes, !bulkhead_read_choices().no_cgroup {
            scope = try MemoryScope.offer(
                to: helper.name, bytes: bytes, tasks: plan.limits.processes,
                helpers: 1 + (inputs.isForTemplate ? helper.policy.mostForks : 0))
        }
        var started = bulkhead_helper()
        guard plan.start(&started, admission: scope?.socket.number) else {
            defer { bulkhead_release_helper(started) }
            if started.failure.lacks_forks {
                throw LaunchedTemplate.Unfit(reason: String(cString: started.failure.advice!))
            }
            throw error(for: started.failure, name: helper.name)
        }
        if let notice = started.notice { helper.warnOnce("is only partly confined. \(String(cString: notice))") }
        let source = started.as_template.take().map(ForkSource.init)
        let process = try DirectProcess(
            started, name: helper.name, grantedFiles: plan.grantedFiles, placeholder: scope?.placeholder,
            poller: loop.poller
        ).launched
        temporaryParent.map(TemporaryFolders.ensureSweeper)
        do {
            // The kernel lets nobody write to a file while it runs, so what holds now held when it was executed.
            for path in helper.verifiedFiles.keys {
                try helper.requireUnchanged(path, status: try? FileStatus(path: path))
            }
        } catch {
            process.kill()
            throw error
        }
        return (process, source)
    }

    private static func error(for failure: bulkhead_failure, name: String) -> BulkheadError {
        let advice = failure.advice.map { String(cString: $0) } ?? ""
        guard let call = failure.call else { return BulkheadError(code: .launchFailed, message: advice) }
        let cause = SystemError(call: String(cString: call), number: failure.error)
        guard failure.lacks_sandbox else { return BulkheadError(launching: name, cause: cause, advice: advice) }
        return BulkheadError(
            code: .sandboxUnavailable, message: "Can't confine the helper '\(name)'. \(advice)", cause: cause)
    }
}

/// Owns a `bulkhead_template`. Unchecked because any thread may ask that for a fork.
private final class ForkSource: @unchecked Sendable {
    private let raw: OpaquePointer

    init(owning raw: OpaquePointer) { self.raw = raw }

    deinit { bulkhead_template_free(raw) }

    var channel: Int32 { bulkhead_template_channel(raw) }

    func fork(with inputs: LaunchInputs, into helper: inout bulkhead_helper) -> Bool {
        defer { extendLifetime(self) }
        return bulkhead_fork_helper(raw, inputs.socket, inputs.broker ?? -1, &helper)
    }
}
