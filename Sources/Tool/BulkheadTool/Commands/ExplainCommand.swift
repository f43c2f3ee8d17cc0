internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import CBulkheadLinux
internal import CBulkheadSeccomp
internal import CBulkheadTracer
internal import Glibc

enum ExplainCommand: Command {
    static let help: Help = Help(
        name: "explain", summary: "Run a host, and say what the sandbox denies its helpers",
        usage: "HOST [ARGUMENT...]",
        details:
            "The helpers are launched directly, without namespaces, and run more slowly. The status is the host's.",
        operands: 1...Int.max, passesRestOn: true, examples: ["Notes draft.txt"])

    private static let reported: Lock<Set<String>> = Lock([])
    /// The files that have been denied, by their folder.
    private static let unread: Lock<[String: Set<String>]> = Lock([:])
    private static let mostFilesNamed: Int = 2
    /// Swift's runtime tries these, and does without.
    private static let harmless: Set<String> = ["setpriority", "sched_setscheduler"]

    static func run(_ arguments: Arguments) throws -> Int32 {
        let words = [try Executable.locate(arguments.operands[0])] + arguments.operands.dropFirst()
        setenv("BULKHEAD_LAUNCH", "direct", 1)
        // In a namespace, a path that is denied would look like one that is missing.
        if bulkhead_landlock_version() > 0 {
            setenv(
                "BULKHEAD_SANDBOX", (CurrentProcess.environmentValue("BULKHEAD_SANDBOX") ?? "") + ",no-namespaces", 1)
        }
        let status = bulkhead_trace(words.map { strdup($0) } + [nil], reportRefusal)
        guard status >= 0 else { throw Failure("Can't trace the host: \(SystemError(call: "ptrace", number: errno)).") }
        if reported.withLock({ $0.isEmpty }) { CurrentProcess.warn("No helper was denied anything.") }
        return status
    }

    fileprivate static func report(_ refusal: bulkhead_refusal) {
        guard let helper = confinedName(of: refusal.thread) else { return }
        let text = seccomp_syscall_resolve_num_arch(seccomp_arch_native(), refusal.call)
        defer { free(text) }
        let call = text.map { String(cString: $0) } ?? "system call \(refusal.call)"
        guard !harmless.contains(call) else { return }
        let line = "\(helper) was denied \(explanation(of: call, refusal))"
        if reported.withLock({ $0.insert(line).inserted }) { CurrentProcess.warn(line) }
    }

    /// Nil unless the thread is under more seccomp filters than this tool, as only a helper and its programs are.
    private static func confinedName(of thread: Int32) -> String? {
        func filters(_ process: String) -> Substring? {
            let bytes = (try? Descriptor(reading: "/proc/\(process)/status").read(8192, at: 0)) ?? []
            return String(decoding: bytes, as: UTF8.self).split(separator: "\n").first {
                $0.hasPrefix("Seccomp_filters")
            }
        }
        guard filters("\(thread)") != filters("self") else { return nil }
        return (try? Files.resolve("/proc/\(thread)/exe")).map(Files.name)
    }

    private static func explanation(of call: String, _ refusal: bulkhead_refusal) -> String {
        let arguments = withUnsafeBytes(of: refusal.arguments) { Array($0.assumingMemoryBound(to: UInt64.self)) }
        func text(_ index: Int) -> String {
            let bytes = try? Descriptor(reading: "/proc/\(refusal.thread)/mem").read(
                Int(PATH_MAX), at: Int(clamping: arguments[index]))
            return bytes?.cString(at: 0) ?? "?"
        }
        func path(_ index: Int) -> String { text(index).debugDescription }
        let needsFolder = "If it can't do without, return the data to the host, or give it StateFolder or WritePath."
        let needsDefaultLevel = "EnhancedSecurity() forbids that; the default level allows it."
        switch call {
        case "open", "openat":
            let index = call == "open" ? 0 : 1
            guard Int32(truncatingIfNeeded: arguments[index + 1]) & (O_ACCMODE | O_CREAT | O_TRUNC) == O_RDONLY else {
                return "writing \(path(index)). " + needsFolder
            }
            return explanation(ofReading: text(index))
        case "socket", "connect", "bind":
            return "\(call)(). Give it FetchHost or Network, or have the host do that and pass the result."
        case "execve":
            return "running \(path(0))." + (refusal.error == EPERM ? " " + needsDefaultLevel : "")
        case "clone", "fork", "vfork":
            return "starting a process. " + needsDefaultLevel
        case "setpgid", "setsid":
            return "a new process group. Foundation's Process always asks for one; use posix_spawn."
        case "mmap", "mprotect", "memfd_create":
            return "\(call)(), which could make executable memory. " + needsDefaultLevel
        case "mkdir", "rmdir", "unlink", "rename", "creat", "truncate":
            return "\(call)(\(path(0))). " + needsFolder
        case "mkdirat", "unlinkat", "renameat", "renameat2":
            return "\(call)(\(path(1))). " + needsFolder
        case "chmod", "chown":
            return "\(call)(\(path(0)))."
        case "fchmodat", "fchownat", "mknodat":
            return "\(call)(\(path(1)))."
        default:
            return "\(call)()."
        }
    }

    /// Many files of one folder make one line, unless the folder is as wide as /etc or a home.
    private static func explanation(ofReading path: String) -> String {
        let folder = Files.parent(of: path)
        let isNamed = unread.withLock { unread in
            if unread[folder, default: []].count < mostFilesNamed { unread[folder, default: []].insert(path) }
            return unread[folder]!.contains(path)
        }
        let isWide = !folder.hasPrefix("/") || folder.split(separator: "/").count < 3
        let (what, granted) = isNamed || isWide ? ("", path.debugDescription) : ("more in ", folder.debugDescription)
        return "reading \(what)\(granted). To allow it, add ReadPath(\(granted), reason: \"…\") to the definition."
    }
}

private func reportRefusal(_ refusal: UnsafePointer<bulkhead_refusal>) { ExplainCommand.report(refusal.pointee) }
