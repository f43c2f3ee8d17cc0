package import BulkheadLinux
package import BulkheadManifest
package import BulkheadSession

/// All that a launcher needs to know.
package struct HelperDescription: Hashable, Sendable {
    package var name: String
    /// An absolute path with no links in it.
    package var executable: String
    /// The names of its resource folders.
    package var resources: [String]
    /// From the host's definition of the point, never from the helper.
    package var policy: Policy

    package init(name: String, executable: String, resources: [String], policy: Policy) {
        self.name = name
        self.executable = executable
        self.resources = resources
        self.policy = policy
    }
}

/// What every launcher yields beside a connected socket: the means to end the process, and the reason it ended.
package protocol LaunchedProcess: Sendable {
    /// Calls `handler` once, on the event loop, when the process has ended and been reaped.
    func onExit(_ handler: @escaping @Sendable (ProcessEnding) -> Void)
    func kill()
}

package struct ProcessEnding: Sendable {
    package var status: ExitStatus
    /// The end of its standard error, with control characters escaped.
    package var standardError: String
}

/// How a launcher hands a helper its connection.
package enum Handover {
    package static let socket: Int32 = 3
    /// Holds the limits of the host's definition, and marks the process as a launched helper.
    package static let limitsVariable: String = "BULKHEAD_LIMITS"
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
