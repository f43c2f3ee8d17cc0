internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem

extension ProcessEnding {
    /// What the callers of a helper are told if it has ended like this without being asked to.
    ///
    /// The error blames `MemoryLimit` in only two cases. Either the gate or the helper's own cgroup killed it at that
    /// limit, or the end of its standard error or its last `errno` shows a failed allocation.
    func error(helper name: String, limits: Resources, wasStarting: Bool) -> BulkheadError {
        if let failure { return failure }
        var message = "The helper '\(name)' \(status)" + (wasStarting ? " while starting." : ".")
        if let excess = usage?.excess {
            message += " " + excess
        } else if let limit = limits.memoryBytes, showsFailedAllocation {
            message += " It ran out of memory, under its memory limit of \(limit >> 20) MiB."
        } else if let limit = limits.processorSeconds, status.isOutOfProcessorTime {
            message += " It reached its CPU limit of \(limit) s."
        } else if let limit = limits.fileBytes, status.isOverFileSize {
            message += " It reached its file size limit of \(limit >> 20) MiB."
        }
        if !standardError.isEmpty { message += " Its standard error ended with:\n\(standardError)" }
        if let report = crashReport { message += "\n" + report }
        return BulkheadError(code: .helperExited, message: message, helperExit: BulkheadError.HelperExit(self))
    }
}

extension BulkheadError.HelperExit {
    init(_ ending: ProcessEnding) {
        switch ending.status {
        case .exited(let status): self.init(status: status, signal: nil, standardError: ending.standardError)
        case .signalled(let signal):
            self.init(status: nil, signal: signal, standardError: ending.standardError, crashReport: ending.crashReport)
        case .unknown:
            self.init(status: nil, signal: nil, standardError: ending.standardError, crashReport: ending.crashReport)
        }
    }
}
