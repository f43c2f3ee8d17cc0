package import BulkheadManifest

/// With `BULKHEAD_DEBUG=1`, a host gives its helpers all the time that a debugger needs. The sandbox is unchanged.
package enum Debugging {
    package static let isEnabled: Bool = CurrentProcess.environmentValue("BULKHEAD_DEBUG") == "1"

    package static func relaxing(_ policy: Policy) -> Policy {
        guard isEnabled else { return policy }
        var relaxed = policy
        (relaxed.callTimeoutMilliseconds, relaxed.idleTimeoutMilliseconds) = (.max, .max)
        return relaxed
    }
}
