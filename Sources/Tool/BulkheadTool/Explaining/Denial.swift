internal import BulkheadLaunch
internal import BulkheadSystem
internal import Glibc

/// What a sandbox has refused, and the permission that would allow it if there is one.
///
/// A permission is advised only where the failure shows that the helper lacks it, and that having it would help.
struct Denial {
    private enum Use { case looking, reading, writing, running }

    /// Swift's runtime and glibc try these, and do without.
    private static let harmlessCalls: Set<String> = [
        "setpriority", "sched_setscheduler", "getsid", "set_mempolicy", "pidfd_send_signal", "sched_getattr",
        "pkey_alloc",
    ]
    private static let harmlessPaths: [String] = [
        "/dev/tty", "/dev/log", "/etc/ld.so.preload", "/run/nscd", "/var/run/nscd", "/run/systemd/userdb",
        "/sys/fs/cgroup", "/sys/kernel/mm", "/proc/cmdline",
    ]
    private static let temporaryFolders: [String] = ["/tmp", "/var/tmp", "/dev/shm"]
    private static let systemFolders: [String] = ["/usr", "/etc", "/opt", "/sys", "/var/cache/fontconfig"]
    private static let needsDefaultLevel: String = " EnhancedSecurity() forbids that; the default level allows it."

    private static let narrowerThanNetwork: String = " FetchHost is narrower than Network."
    private static let needsOwnFolder: String =
        " It has no such folder of its own here, so have it use the one that TMPDIR names."

    /// It completes "The helper was denied …".
    let text: String
    var remedy: Remedies.Remedy?
    /// The program that it may not run. A shell goes on to read that, to say why.
    var program: String?

    private init(_ text: String, _ remedy: Remedies.Remedy? = nil) {
        self.text = text
        self.remedy = remedy
    }

    /// Nil if the sandbox is not why it failed.
    init?(_ call: RefusedCall) {
        let isRelative =
            call.name.hasSuffix("at") && !["stat", "lstat", "creat"].contains(call.name)
            || ["statx", "faccessat2", "renameat2"].contains(call.name)
        let index = isRelative ? 1 : 0
        let use: Use? =
            switch call.name {
            case "open", "openat":
                call.integer(index + 1) & (O_ACCMODE | O_CREAT | O_TRUNC) == O_RDONLY ? .reading : .writing
            case "stat", "newfstatat", "statx", "access", "faccessat", "faccessat2", "chdir": .looking
            case "creat", "truncate", "mkdir", "mkdirat", "rmdir", "unlink", "unlinkat", "rename", "renameat",
                "renameat2":
                .writing
            case "execve" where call.error != EPERM: .running
            default: nil
            }
        let denial =
            if let use {
                call.path(index, isRelativeToPrevious: isRelative).flatMap { Self.of(use, $0, in: call) }
            } else {
                Self.ofOther(call)
            }
        guard let denial else { return nil }
        self = denial
    }

    // MARK: Files

    private static func of(_ use: Use, _ path: String, in call: RefusedCall) -> Denial? {
        let file = try? FileStatus(path: path)
        if use == .looking, call.error == EACCES, temporaryFolders.contains(path) {
            return Denial("writing in \(path.debugDescription)." + needsOwnFolder)
        }
        // Only hiding a path stops a look at it. Swift's runtime looks for its backtracer in these folders.
        if use == .looking, call.error != ENOENT || path.contains(/\/bin$|\/lib(exec)?\/swift($|\/)/) { return nil }
        if let own = call.variable("TMPDIR"), path.isWithin(anyOf: [own]) { return nil }
        // A file that is yet to be made needs its folder.
        let makesOrRemoves = use == .writing && (file == nil || !["open", "openat", "truncate"].contains(call.name))
        guard !path.isWithin(anyOf: harmlessPaths), file == nil || !call.name.hasPrefix("mkdir"),
            file != nil || use == .writing && !call.name.contains(/unlink|rmdir|rename/)
        else { return nil }
        let action =
            "\(use == .writing ? "writing" : use == .running ? "running" : "reading") \(path.debugDescription)."
        guard !FilePolicy.isOfOwnProcess(path) else {
            guard use != .looking, call.error != ENOENT, !path.contains(/^.proc.\d+.(fd.\d+|oom_score_adj)$/) else {
                return nil
            }
            let isHanded = path.contains("/fd/") || path.hasPrefix("/dev/")
            return Denial(action + (isHanded ? " For a path to a handed file, use SharedFile.withPath(named:)." : ""))
        }
        let named = makesOrRemoves ? Files.parent(of: path) : path
        guard let real = try? Files.resolve(named), call.error != ENOENT || !call.canSee(named) else { return nil }
        guard modesAllow(use, of: real) else {
            return use == .looking ? nil : Denial(action + " No permission would help: its owner and mode forbid that.")
        }
        if let advice = advice(on: real, among: call.chosenPaths) {
            return use == .looking ? nil : Denial(action + advice)
        }
        if use == .writing { return ofWriting(real, action: action, in: call) }
        // A shell looks for a program before it runs it.
        let isProgram = file.map { $0.isRegular && $0.isExecutable } == true && startsAsProgram(real)
        if use == .running || use == .looking && isProgram && !call.isEnhanced {
            var denial = ofRunning(real, action: "running \(path.debugDescription).")
            denial.program = path
            return denial
        }
        // A grant follows links, but the path that it names can't have ".." in it.
        return ofReading(
            path.contains("/..") || real == "/usr" + path ? real : path, real: real, isLooking: use == .looking,
            action: action, in: call)
    }

    /// A permission in the definition would give every client what the host has chosen for one, and what lies beside it.
    private static func advice(on path: String, among chosen: [String]) -> String? {
        if path.isWithin(anyOf: chosen) {
            return
                " That is a chosen path. To be written, it needs `writable: true` in the definition and in `granting`."
        }
        let folders = chosen.map(Files.parent).filter { !Remedies.isWide($0) }
        guard path.isWithin(anyOf: folders) || folders.contains(where: { $0.isWithin(anyOf: [path]) }) else {
            return nil
        }
        return " That is beside a chosen path. For such files, give each client a ChosenFolder of its own."
    }

    private static func startsAsProgram(_ path: String) -> Bool {
        let start = (try? Descriptor(reading: path).read(4, at: 0)) ?? []
        return start.starts(with: "#!".utf8) || start.starts(with: "\u{7F}ELF".utf8)
    }

    /// A program in a `bin` usually needs the folders beside that.
    private static func ofRunning(_ real: String, action: String) -> Denial {
        let folder = Files.parent(of: real)
        let whole = ["bin", "sbin"].contains(Files.name(of: folder)) ? [Files.parent(of: folder)] : []
        return Denial(action, .programs((whole + [folder]).first { !Remedies.isWide($0) } ?? real))
    }

    private static func ofReading(_ path: String, real: String, isLooking: Bool, action: String, in call: RefusedCall)
        -> Denial?
    {
        if call.isEnhanced, path.isWithin(anyOf: FilePolicy.fontPaths) { return Denial(action, .fonts) }
        // With no network, the name of a server that could answer would be of no use.
        if path == "/etc/resolv.conf" {
            return isLooking ? nil : Denial("looking up a name." + narrowerThanNetwork, .network)
        }
        let isFolder = (try? FileStatus(path: real))?.isDirectory == true
        if real.hasPrefix("/dev/") || isFolder && Remedies.isWide(real) {
            return isLooking ? nil : Denial(action + " That is too much to advise. Grant only what it needs there.")
        }
        let isLibrary = !isFolder && Files.name(of: path).contains(/\.so($|\.)/)
        let hasModules = isFolder && ((try? Files.names(in: real)) ?? []).contains { $0.hasSuffix(".so") }
        guard call.isEnhanced, isLibrary || hasModules else { return Denial(action, .read(path)) }
        return SharedLibraries.isLibraryFolder(real) ? nil : Denial(action, .modules(path))
    }

    private static func ofWriting(_ real: String, action: String, in call: RefusedCall) -> Denial {
        if temporaryFolders.contains(real) || real == "/" {
            if real == "/dev/shm", call.isEnhanced { return Denial(action + needsDefaultLevel) }
            return call.variable("TMPDIR") == nil ? Denial(action, .temporaryFolder) : Denial(action + needsOwnFolder)
        }
        if real == "/dev/ptmx" { return Denial("a pseudo-terminal, which no permission allows.") }
        guard !real.isWithin(anyOf: systemFolders + ["/dev"]), !Remedies.isWide(real) else {
            return Denial(action + " If it can't do without, have it write to its temporary folder, or a StateFolder.")
        }
        return Denial(action, .write(real))
    }

    /// Whether this user could do it with no sandbox and no privileges.
    private static func modesAllow(_ use: Use, of path: String) -> Bool {
        func allows(_ mode: Int32, _ path: String) -> Bool {
            guard CurrentProcess.user == 0 else { return access(path, mode) == 0 }
            var status = stat()
            guard stat(path, &status) == 0 else { return false }
            return Int32(status.st_mode >> (status.st_uid == 0 ? 6 : status.st_gid == getegid() ? 3 : 0)) & mode != 0
        }
        return allows(use == .writing ? W_OK : R_OK, path)
            && sequence(first: Files.parent(of: path)) { $0 == "/" ? nil : Files.parent(of: $0) }.allSatisfy {
                allows(X_OK, $0)
            }
    }

    // MARK: The rest

    private static func ofOther(_ call: RefusedCall) -> Denial? {
        if call.name == "connect" { return ofConnecting(call) }
        // Programs open these to list their interfaces, and to see whether there is a network at all.
        if call.name == "socket", call.integer(0) == AF_NETLINK { return nil }
        if call.name == "socket", call.error == EAFNOSUPPORT, [AF_INET, AF_INET6].contains(call.integer(0)) {
            return call.program == nil
                ? Denial("a network socket." + narrowerThanNetwork, .network) : Denial("a UDP socket.")
        }
        guard call.error == EPERM, !harmlessCalls.contains(call.name) else { return nil }
        let advice = call.isEnhanced ? needsDefaultLevel : ""
        switch call.name {
        case "socket":
            let isOrdinary = [SOCK_STREAM, SOCK_DGRAM].contains { $0.rawValue == call.integer(1) & 0xF }
            if [AF_INET, AF_INET6].contains(call.integer(0)), isOrdinary, [0, 6, 17].contains(call.integer(2)) {
                return Denial("a network socket." + narrowerThanNetwork, .network)
            }
            guard call.integer(0) == AF_UNIX else { return Denial("a kind of socket that no permission allows.") }
            return Denial("a Unix socket. If it needs a server, give it UnixSocket and use Granted.connect(to:).")
        case "ioctl" where call.integer(1) >> 8 == 0x54:
            // Shells ask about a terminal, and a helper has none.
            return nil
        case "listen" where !call.isEnhanced:
            return Denial("listen(). Without namespaces, a socket needs a path.")
        case "execve":
            return Denial("running a program." + advice)
        case "clone", "fork", "vfork":
            return Denial(call.isEnhanced ? "starting a process." + advice : "making a namespace.")
        case "setpgid" where !call.isEnhanced:
            return Denial(
                "a new process group. Without namespaces, use HelperProgram in place of Foundation's Process.")
        case "mmap", "mprotect":
            return Denial("\(call.name)() of new code. A library that it loads needs LoadableModules." + advice)
        case "chmod", "fchmod", "fchmodat", "utimensat", "chown", "fchown", "lchown", "fchownat":
            return Denial(
                "\(call.name)(). It can set modes and times only where it may write, widen the mode only of a file that it has made, and set no owner."
            )
        default:
            return Denial("\(call.name)().")
        }
    }

    private static func ofConnecting(_ call: RefusedCall) -> Denial? {
        let address = call.bytes(1, count: Int(min(max(call.integer(2), 0), 128))) + [0]
        guard address.load(sa_family_t.self, at: 0) == sa_family_t(AF_UNIX) else {
            // Only a helper that lacks the permission has a network of its own.
            let isShutIn = call.error == ENETUNREACH && call.hasOwnNetwork
            return isShutIn ? Denial("a connection to the network." + narrowerThanNetwork, .network) : nil
        }
        guard let path = address.cString(at: 2), path.hasPrefix("/"), !path.isWithin(anyOf: harmlessPaths),
            let real = try? Files.resolve(path)
        else { return nil }
        let text = "connecting to \(path.debugDescription). A granted socket is reached by Granted.connect(to:)."
        return Denial(text, call.grantedSockets.contains { $0 == path || $0 == real } ? nil : .socket(real))
    }
}

extension String {
    func isWithin(anyOf folders: [String]) -> Bool { folders.contains { self == $0 || hasPrefix($0 + "/") } }
}
