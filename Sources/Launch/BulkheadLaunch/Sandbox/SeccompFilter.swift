internal import BulkheadSystem
internal import CBulkheadFilter
internal import Dispatch
internal import Glibc

/// One of the few kinds of BPF program, each compiled once.
struct SeccompFilter: Hashable {
    private static let compiled: Lock<[SeccompFilter: [UInt8]]> = Lock([:])

    let isEnhanced: Bool
    let hasNetwork: Bool
    let isSanitized: Bool
    let landlockVersion: Int32
    var bansWriting: Bool = false

    /// Has another thread make a start on it, while this one works out the rest of the sandbox.
    func prepare() {
        guard Self.compiled.withLock({ $0[self] == nil }) else { return }
        DispatchQueue.global().async { _ = try? program() }
    }

    func program() throws(SystemError) -> [UInt8] {
        try Self.compiled.withLock { compiled throws(SystemError) in
            if let program = compiled[self] { return program }
            let filter = bulkhead_filter_compile(
                bulkhead_filter_kind(
                    enhanced: isEnhanced, network: hasNetwork, sanitized: isSanitized,
                    landlock_version: landlockVersion, bans_writing: bansWriting))
            defer { free(filter.program) }
            guard filter.program != nil else { throw SystemError(call: "libseccomp", number: filter.error) }
            let program = Array(UnsafeRawBufferPointer(start: filter.program, count: filter.bytes))
            compiled[self] = program
            return program
        }
    }
}
