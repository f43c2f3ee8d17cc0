internal import BulkheadLinux
internal import BulkheadManifest
internal import CBulkheadFilter
internal import Dispatch
internal import Glibc
internal import Synchronization

/// The BPF program of each level, compiled once.
enum SeccompFilter {
    private static let compiled: Mutex<[SandboxLevel: [UInt8]]> = Mutex([:])

    /// Has another thread make a start on it, while this one works out the rest of the sandbox.
    static func prepare(for level: SandboxLevel, landlockVersion: Int32) {
        guard compiled.withLockIfAvailable({ $0[level] == nil }) == true else { return }
        DispatchQueue.global().async { _ = try? program(for: level, landlockVersion: landlockVersion) }
    }

    static func program(for level: SandboxLevel, landlockVersion: Int32) throws(SystemError) -> [UInt8] {
        try compiled.withLock { compiled throws(SystemError) in
            if let program = compiled[level] { return program }
            let filter = bulkhead_filter_compile(level == .enhanced, landlockVersion)
            defer { free(filter.program) }
            guard filter.program != nil else { throw SystemError(call: "libseccomp", number: filter.error) }
            let program = Array(UnsafeRawBufferPointer(start: filter.program, count: filter.bytes))
            compiled[level] = program
            return program
        }
    }
}
