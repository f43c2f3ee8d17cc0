internal import CBulkheadLinux
internal import Glibc
internal import Synchronization

/// Facts about this process, and its standard streams.
package enum CurrentProcess {
    package static var id: Int32 { getpid() }
    package static var user: UInt32 { geteuid() }
    /// Whether a launcher started it, and it has begun to serve.
    package static var isHelper: Bool { Thread.takeSignals.load(ordering: .relaxed) }

    /// Whether polling for input can pay. Under a quota of little more than one core, it would only use up the other
    /// side's time. A helper's launcher looks at the quota for it.
    package static let mayPoll: Bool =
        environmentValue(Handover.pollVariable) != "0" && (isHelper || !bulkhead_has_tight_quota(""))
    package static var usableCores: Int { Int(bulkhead_usable_cores()) }
    /// The steps of its path in systemd's hierarchy.
    package static var controlGroup: [Substring]? { PeerProcess.controlGroup(inProc: "/proc/self") }

    /// Where the executable was when it started, even if it or its whole folder has been replaced since. If that folder is
    /// gone, it is where the executable has been moved to.
    package static func executablePath() throws(SystemError) -> String {
        let first = String(cString: bulkhead_first_path())
        if !first.isEmpty, (try? FileStatus(path: Files.parent(of: first))) != nil { return first }
        var bytes = [UInt8](repeating: 0, count: Int(PATH_MAX))
        let count = try systemCall("readlink /proc/self/exe") { readlink("/proc/self/exe", &bytes, Int(PATH_MAX)) }
        let path = String(decoding: bytes.prefix(count), as: UTF8.self)
        let mark = " (deleted)"
        return path.hasSuffix(mark) ? String(path.dropLast(mark.count)) : path
    }

    /// Which program this is and which build of it, for messages.
    package static let build: String = {
        let name = (try? executablePath()).map(Files.name) ?? "a program"
        return ELFNote.loaded().lazy.compactMap(\.buildID).first.map { "\(name), build \($0.prefix(12))" } ?? name
    }()

    package static func environmentValue(_ name: String) -> String? { getenv(name).map { String(cString: $0) } }

    package static var environment: [String: String] {
        var result: [String: String] = [:]
        guard var entry = bulkhead_environment() else { return result }
        while let text = entry.pointee {
            entry += 1
            guard let equals = strchr(text, 0x3D) else { continue }
            let name = String(decoding: UnsafeRawBufferPointer(start: text, count: equals - text), as: UTF8.self)
            result[name] = String(cString: equals + 1)
        }
        return result
    }

    /// Nil if there is none.
    package static var memoryLimitBytes: Int? { limit(RLIMIT_DATA) }
    package static var fileSizeLimitBytes: Int? { limit(RLIMIT_FSIZE) }

    private static func limit(_ resource: __rlimit_resource) -> Int? {
        var limit = rlimit()
        getrlimit(__rlimit_resource_t(resource.rawValue), &limit)
        return Int(exactly: limit.rlim_cur)
    }

    /// `unsetenv(3)`, which is safe only while no other thread reads the environment.
    package static func removeEnvironmentValue(_ name: String) { unsetenv(name) }

    /// Writes to standard error, and waits if that is full. A failure has nowhere to be reported.
    package static func writeToStandardError(_ text: String) { try? writeAll(Array(text.utf8), to: STDERR_FILENO) }

    package static func forbidNewCode(isTemplate: Bool) throws(SystemError) {
        try systemCall("seccomp") { bulkhead_forbid_new_code(isTemplate) }
    }

    package static func flushOutputByLine() { bulkhead_flush_output_by_line() }

    package static func setDefaultStackSize(_ bytes: Int) { bulkhead_set_default_stack_size(bytes) }

    /// Flushes C's streams and ends the process. It runs no exit handlers, because other threads may still be using
    /// what those would destroy.
    package static func end(status: Int32) -> Never {
        fflush(nil)
        _exit(status)
    }
}
