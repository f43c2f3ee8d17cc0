internal import BulkheadSystem
internal import CBulkheadSeccomp
internal import CBulkheadTracer
internal import Glibc

/// A call that has failed in a confined helper, or in one of its programs. It can be looked into while its thread is stopped.
struct RefusedCall {
    private static let ownFilters: Substring? = status("Seccomp_filters", of: "self")

    let name: String
    let error: Int32
    /// The name of the helper's executable.
    let helper: String
    private let thread: Int32
    private let helperProcess: String
    private let arguments: [UInt64]

    /// Nil unless the thread is under more seccomp filters than this tool, as only a helper and its programs are.
    init?(_ refusal: bulkhead_refusal) {
        var process = "\(refusal.thread)"
        var outermost: String?
        while let filters = Self.status("Seccomp_filters", of: process), filters != Self.ownFilters {
            if Self.status("Name", of: process) != "bulkhead-keeper" { outermost = process }
            process = String(Self.status("PPid", of: process) ?? "")
        }
        guard let outermost, let executable = Self.link("/proc/\(outermost)/exe") else { return nil }
        let text = seccomp_syscall_resolve_num_arch(seccomp_arch_native(), refusal.call)
        defer { free(text) }
        name = text.map { String(cString: $0) } ?? "system call \(refusal.call)"
        error = refusal.error
        helper = Files.name(of: executable).printable
        thread = refusal.thread
        helperProcess = Self.status("Tgid", of: outermost).map(String.init) ?? outermost
        arguments = withUnsafeBytes(of: refusal.arguments) { Array($0.assumingMemoryBound(to: UInt64.self)) }
    }

    private static func status(_ name: String, of process: String) -> Substring? {
        Files.lines(ofProc: "/proc/\(process)/status").first { $0.hasPrefix(name + ":") }?.dropFirst(name.count + 2)
    }

    private static func link(_ path: String) -> String? {
        var bytes = [UInt8](repeating: 0, count: Int(PATH_MAX))
        let count = readlink(path, &bytes, Int(PATH_MAX))
        return count < 0 ? nil : String(decoding: bytes.prefix(count), as: UTF8.self)
    }

    /// As the launcher set it for the helper.
    func variable(_ name: String) -> String? { values(ofVariablesStarting: name + "=").first }

    /// The files and folders that the host has granted at run time.
    var chosenPaths: [String] { values(ofVariablesStarting: Handover.chosenPrefix) }

    private func values(ofVariablesStarting start: String) -> [String] {
        let entries = (try? Descriptor(reading: "/proc/\(helperProcess)/environ").read(1 << 20, at: 0)) ?? []
        return entries.split(separator: 0).filter { $0.starts(with: start.utf8) }
            .map { String(decoding: $0.drop { $0 != UInt8(ascii: "=") }.dropFirst(), as: UTF8.self) }
    }

    /// Only the default level has a PATH.
    var isEnhanced: Bool { variable("PATH") == nil }

    /// The ID of the program that has made the call, or nil for the helper itself. A program includes the processes of the
    /// same executable that it starts.
    var program: Int32? {
        let executable = Self.link("/proc/\(thread)/exe")
        var process = String(Self.status("Tgid", of: "\(thread)") ?? "")
        while process != helperProcess, let parent = Self.status("PPid", of: process),
            Self.link("/proc/\(parent)/exe") == executable
        {
            process = String(parent)
        }
        return process == helperProcess ? nil : Int32(process)
    }

    var grantedSockets: [Substring] { variable(Handover.socketsVariable)?.split(separator: "\n") ?? [] }

    var hasOwnNetwork: Bool { Self.link("/proc/\(thread)/ns/net") != Self.link("/proc/self/ns/net") }

    func integer(_ index: Int) -> Int32 { Int32(truncatingIfNeeded: arguments[index]) }

    func bytes(_ index: Int, count: Int) -> [UInt8] {
        (try? Descriptor(reading: "/proc/\(thread)/mem").read(count, at: Int(clamping: arguments[index]))) ?? []
    }

    /// The path that an argument gives, made absolute. With `isRelativeToPrevious`, the argument before it is a folder.
    func path(_ index: Int, isRelativeToPrevious: Bool) -> String? {
        guard let text = bytes(index, count: Int(PATH_MAX)).cString(at: 0), !text.isEmpty else { return nil }
        let folder = isRelativeToPrevious ? integer(index - 1) : AT_FDCWD
        let start =
            text.hasPrefix("/") ? "" : Self.link("/proc/\(thread)/" + (folder == AT_FDCWD ? "cwd" : "fd/\(folder)"))
        return start.map { "/" + "\($0)/\(text)".split(separator: "/").filter { $0 != "." }.joined(separator: "/") }
    }

    /// Whether the helper's own view of the file system has something at this path.
    func canSee(_ path: String) -> Bool {
        (try? FileStatus(path: "/proc/\(thread)/root\(path)", followingLinks: false)).map { !$0.isLink } == true
    }
}
