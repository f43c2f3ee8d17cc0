package import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadLaunch
internal import CBulkheadLinux

/// The system calls that a confined helper may make, which filter.c lists and libseccomp compiles.
package enum SeccompFilter {
    package static let libraryName: String = BULKHEAD_LIBSECCOMP

    /// Has another thread compile the filter that this policy's helpers most likely need, while the caller looks for them.
    package static func prepare(for policy: Policy) {
        guard policy.sandbox != .unconfined, Inheritance.broker == nil else { return }
        let kind = bulkhead_filter_kind(
            enhanced: policy.sandbox == .enhanced, network: policy.allows(.network), sanitized: false,
            forks: policy.mostForks > 0, allows_truncating: true, bans_writing: false)
        BlockingPool.run(.launch) { if !bulkhead_are_fatal(.seccomp) { bulkhead_filter_for(kind) } }
    }
}
