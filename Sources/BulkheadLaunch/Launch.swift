package import BulkheadLinux
package import BulkheadManifest
package import BulkheadSession

/// All that a launcher needs to know.
package struct HelperDescription: Hashable, Sendable {
    package var binding: BindingRecord
    /// An absolute path with no links in it.
    package var executable: String
    /// From the host's definition of the point, never from the helper.
    package var policy: Policy
    /// What the host has asked for at run time, which applies where it is stricter than the policy or the unit.
    package var tighterLimits: Resources = Resources()

    package init(binding: BindingRecord, executable: String, policy: Policy) {
        self.binding = binding
        self.executable = executable
        self.policy = policy
    }

    package var name: String { binding.name }
    package var resources: Resources { policy.resources.intersection(tighterLimits) }

    /// What every launcher tells the helper's runtime.
    package var handover: [(name: String, value: String)] {
        // With no path granted and no resources, there is nothing that it could load later.
        let hasAllItsCode = policy.sandbox == .enhanced && policy.permissions.isEmpty && binding.resources.isEmpty
        return [(Handover.limitsVariable, policy.limits.description)]
            + (hasAllItsCode ? [(Handover.noNewCodeVariable, "1")] : [])
    }

    /// The helper names these itself, so a name can't lead anywhere but to a resource folder beside it.
    package var resourceFolders: [String] {
        binding.resources.filter { $0.hasSuffix(".resources") && !$0.utf8.contains { $0 == 0x2F || $0 == 0 } }
            .map { "\(Files.parent(of: executable))/\($0)" }
    }
}

/// What every launcher yields beside a connected socket: the means to end the process, and the reason it ended.
package protocol LaunchedProcess: Sendable {
    /// Calls `handler` once, on the event loop, when the process has ended and been reaped.
    func onExit(_ handler: @escaping @Sendable (ProcessEnding) -> Void)
    /// Nil under systemd, where the process is not the host's.
    var id: Int32? { get }
    /// A shared service is only let go of.
    func kill()
}

package struct ProcessEnding: Sendable {
    package var status: ExitStatus
    /// The end of its standard error, with control characters escaped.
    package var standardError: String = ""
    /// Set if the launcher knows better than `status` why there is no helper.
    package var failure: BulkheadError?
}

/// How a launcher hands a helper its connection.
package enum Handover {
    package static let socket: Int32 = 3
    /// Holds the limits of the host's definition, and marks the process as a launched helper.
    package static let limitsVariable: String = "BULKHEAD_LIMITS"
    /// Set if the helper should give up mapping files as code, now that its libraries are loaded.
    package static let noNewCodeVariable: String = "BULKHEAD_NO_NEW_CODE"
    /// Set for a shared service, whose socket then brings it hosts' sockets: how long it may be idle, in milliseconds.
    package static let idleVariable: String = "BULKHEAD_SERVICE_IDLE_MS"
    /// How long a shared service lets a handler ignore its cancellation, in milliseconds.
    package static let stuckVariable: String = "BULKHEAD_SERVICE_STUCK_MS"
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
