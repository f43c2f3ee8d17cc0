package import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadFilter
internal import CBulkheadLinux
internal import Dispatch
internal import Glibc

/// One of the few kinds of BPF program, each compiled once.
package struct SeccompFilter: Hashable {
    package static let libraryName: String = BULKHEAD_LIBSECCOMP

    private static let compiled: Lock<[SeccompFilter: [UInt8]]> = Lock([:])

    let isEnhanced: Bool
    let hasNetwork: Bool
    let isSanitized: Bool
    let allowsTruncating: Bool
    let bansWriting: Bool

    /// Has another thread compile the one that this policy's helpers most likely need, while the caller looks for them.
    package static func prepare(for policy: Policy) {
        guard policy.sandbox != .unconfined, Inheritance.broker == nil else { return }
        DispatchQueue.global().async {
            guard !bulkhead_are_fatal(.seccomp) else { return }
            _ = try? SeccompFilter(
                isEnhanced: policy.sandbox == .enhanced, hasNetwork: policy.allows(.network), isSanitized: false,
                allowsTruncating: true, bansWriting: false
            ).program()
        }
    }

    func program() throws(SystemError) -> [UInt8] {
        try Self.compiled.withLock { compiled throws(SystemError) in
            if let program = compiled[self] { return program }
            let filter = bulkhead_filter_compile(
                bulkhead_filter_kind(
                    enhanced: isEnhanced, network: hasNetwork, sanitized: isSanitized,
                    allows_truncating: allowsTruncating, bans_writing: bansWriting))
            defer { free(filter.program) }
            guard filter.program != nil else { throw SystemError(call: "libseccomp", number: filter.error) }
            let program = Array(UnsafeRawBufferPointer(start: filter.program, count: filter.bytes))
            compiled[self] = program
            return program
        }
    }
}
