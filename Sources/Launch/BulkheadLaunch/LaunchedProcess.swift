package import BulkheadSystem

/// What every launcher yields beside a connected socket: the means to end the process, and the reason it ended.
///
/// The promises' observers may run on any thread. The process's descriptors close once it has ended and this is released.
package struct LaunchedProcess: Sendable {
    /// Nil under systemd, where the process is not the host's.
    package let id: Int32?
    /// The bits of the layers that confine it, which are none if it never started. It is fulfilled before `ending`.
    package let layers: Promise<Int>
    /// Fulfilled if a file that it was granted has been replaced. Only a new process can have the new file.
    package let stale: Promise<Void>
    /// Fulfilled when the process has ended and been reaped.
    package let ending: Promise<ProcessEnding>
    /// Ends the process. A shared service is only let go of.
    package let kill: @Sendable () -> Void
}

extension BulkheadError {
    package init(launching name: String, cause: any Error, advice: String = "") {
        self =
            cause as? BulkheadError
            ?? BulkheadError(
                code: .launchFailed,
                message: "Can't start the helper '\(name)': \(cause)." + (advice.isEmpty ? "" : " " + advice),
                cause: cause)
    }
}
