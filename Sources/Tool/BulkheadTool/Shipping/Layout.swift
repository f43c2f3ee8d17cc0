internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem
internal import FoundationEssentials
internal import Glibc

/// Where an installation goes, from the options that `install`, `uninstall` and `units` share.
struct Layout {
    let scope: UnitScope
    /// With `--root`, what goes before each path while it is written.
    let stagingRoot: String?
    let prefix: String
    let unitFolder: String

    init(_ arguments: Arguments, default fallback: UnitScope? = nil) throws {
        let given = UnitScope.allCases.filter { arguments.has("--\($0.rawValue)") }
        guard given.count < 2, let scope = given.first ?? fallback else {
            throw UsageError("Give either --user or --system.")
        }
        self.scope = scope
        stagingRoot = try arguments.value("--root").map(absolute)
        let chosen = try arguments.value("--prefix")
        guard chosen?.hasPrefix("/") != false else { throw UsageError("--prefix must be an absolute path.") }

        if scope == .user, stagingRoot == nil {
            guard let home = CurrentProcess.environmentValue("HOME"),
                let settings = UnitScope.userFolder("XDG_CONFIG_HOME", or: ".config")
            else { throw Failure("HOME is not set.") }
            prefix = absolute(chosen ?? "\(home)/.local")
            unitFolder = "\(settings)/systemd/user"
        } else {
            prefix = absolute(chosen ?? (stagingRoot == nil ? "/usr/local" : "/usr"))
            // The manager looks for units under no other prefix.
            unitFolder =
                (["/usr", "/usr/local"].contains(prefix) ? "\(prefix)/lib" : "/etc") + "/systemd/\(scope.rawValue)"
        }
    }

    var programsFolder: String { "\(prefix == "/" ? "" : prefix)/libexec" }

    func onDisk(_ path: String) -> String { (stagingRoot ?? "") + path }

    /// Nil when only staging.
    func connect() throws -> Manager? {
        guard stagingRoot == nil else { return nil }
        guard scope == .user || CurrentProcess.user == 0 else {
            throw Failure("--system needs root. Run this tool with sudo, or use --user.")
        }
        let manager = try Manager(scope)
        try manager.takeTurn()
        return manager
    }

    /// Who may connect. Unless some are named, it is whoever is installing, also through sudo.
    func access(_ arguments: Arguments) throws -> UnitFiles.Access {
        var users = arguments.values("--allow-user").flatMap { $0.split(separator: ",").map(String.init) }
        let group = try arguments.value("--allow-group")
        guard scope == .system || users.isEmpty && group == nil else {
            throw UsageError("Only a --system unit can let other users connect.")
        }
        for name in users + (group.map { [$0] } ?? []) {
            let isName = name.unicodeScalars.allSatisfy {
                $0.isASCII && ($0.properties.isAlphabetic || "0123456789_-.".unicodeScalars.contains($0))
            }
            guard isName, !name.hasPrefix("-") else {
                throw UsageError("\(name.debugDescription) is not the name of a user or a group.")
            }
        }
        guard scope == .system else { return UnitFiles.Access(users: [], group: nil) }
        // A package is staged on another machine than it runs on.
        guard stagingRoot == nil, !arguments.has("--output") else {
            return UnitFiles.Access(users: users, group: group)
        }
        for user in users where getpwnam(user) == nil && UInt32(user) == nil {
            throw Failure("There is no user '\(user)'.")
        }
        if let group, getgrnam(group) == nil, UInt32(group) == nil { throw Failure("There is no group '\(group)'.") }
        if users.isEmpty, group == nil, let invoker = CurrentProcess.environmentValue("SUDO_UID"),
            UInt32(invoker) != nil
        {
            users = [invoker]
        }
        return UnitFiles.Access(users: users.reduce(into: []) { if !$0.contains($1) { $0.append($1) } }, group: group)
    }
}

/// Without `.`, `..` or a last slash.
func absolute(_ path: String) -> String {
    let whole = path.hasPrefix("/") ? path : "\(FileManager.default.currentDirectoryPath)/\(path)"
    var parts: [Substring] = []
    for part in whole.split(separator: "/") where part != "." {
        if part == ".." { _ = parts.popLast() } else { parts.append(part) }
    }
    return "/" + parts.joined(separator: "/")
}
