internal import BulkheadSystem
internal import Glibc

/// What every launcher yields beside a connected socket: the means to end the process, and the reason it ended.
package protocol LaunchedProcess: Sendable {
    /// Calls `handler` once, on the event loop, when the process has ended and been reaped.
    func onExit(_ handler: @escaping @Sendable (ProcessEnding) -> Void)
    /// Calls `handler` once, with the bits of the layers that confine it, which are none if it never started.
    func onLayers(_ handler: @escaping @Sendable (Int) -> Void)
    /// Calls `handler` at most once, on the event loop, if a file that it was granted has been replaced. Only a new
    /// process can have the new file.
    func onStale(_ handler: @escaping @Sendable () -> Void)
    /// Nil under systemd, where the process is not the host's.
    var id: Int32? { get }
    /// A shared service is only let go of.
    func kill()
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
