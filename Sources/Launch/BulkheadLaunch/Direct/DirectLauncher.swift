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
        let process: LaunchedProcess
        do { process = try start(helper, with: inputs, loop: loop) } catch {
            throw BulkheadError(launching: helper.name, cause: error)
        }
        do {
            // The kernel lets nobody write to a file while it runs, so what holds now held when it was executed.
            for path in helper.verifiedFiles.keys {
                try helper.requireUnchanged(path, status: try? FileStatus(path: path))
            }
        } catch {
            process.kill()
            throw error
        }
        return process
    }

    private static func start(_ helper: HelperDescription, with inputs: LaunchInputs, loop: any EventDispatcher) throws
        -> LaunchedProcess
    {
        let plan = try LaunchPlan(for: helper, with: inputs, loop: loop)
        let temporaryParent = helper.policy.hasTemporaryFolder ? TemporaryFolders.noteParent() : nil
        var scope: MemoryScope?
        defer { extendLifetime(scope) }
        if let bytes = plan.limits.memoryBytes, !bulkhead_read_choices().no_cgroup {
            scope = try MemoryScope.offer(to: helper.name, bytes: bytes, tasks: plan.limits.processes)
        }
        var started = bulkhead_helper()
        guard plan.start(&started, admission: scope?.socket.number) else {
            defer { bulkhead_release_helper(started) }
            throw error(for: started.failure, name: helper.name)
        }
        if let notice = started.notice { helper.warnOnce("is only partly confined. \(String(cString: notice))") }
        let process = try DirectProcess(
            started, name: helper.name, grantedFiles: plan.grantedFiles, placeholder: scope?.placeholder,
            poller: loop.poller)
        temporaryParent.map(TemporaryFolders.ensureSweeper)
        return process.launched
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
