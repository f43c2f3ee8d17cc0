internal import BulkheadLinux
internal import BulkheadManifest
internal import CBulkheadFilter
internal import Glibc
internal import Synchronization

/// The BPF program of each level, compiled once.
enum SeccompFilter {
    private static let compiled: Mutex<[SandboxLevel: [UInt8]]> = Mutex([:])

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
