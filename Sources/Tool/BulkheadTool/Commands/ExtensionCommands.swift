internal import Bulkhead
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem

enum AddCommand: Command {
    static let help: Help = Help(
        name: "add", summary: "Install or upgrade a separate extension for a host's open point",
        usage: "[--system] [--units] [OPTION...] HOST EXTENSION",
        details: """
            EXTENSION is its executable, or the folder that `bulkhead bundle` made of it. It is copied, and is not used until
            it has been enabled. If this fails, it leaves things as they were.
            """,
        options: [
            "--user": "For this user, under ~/.local/share. This is the default",
            "--system": "For all users, under /usr/local/lib. It needs root",
            "--units": "Have systemd launch it, from units written from the host's definition",
            "--allow-user NAME": "With --system --units, let this user connect. It can be repeated",
            "--allow-group NAME": "With --system --units, let this group's members connect",
            "--root DIR": "With --system, only stage the files under DIR/usr, for a package",
        ],
        operands: 2...2, examples: ["Notes dist/spelling", "--system --units --allow-group staff Notes dist/spelling"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let layout = try Layout(arguments, default: .user)
        guard layout.stagingRoot == nil || layout.scope == .system else { throw UsageError("--root needs --system.") }
        guard arguments.has("--units") || !arguments.has("--allow-user") && !arguments.has("--allow-group") else {
            throw UsageError("Only with --units can it be limited to some users.")
        }
        let access = arguments.has("--units") ? try layout.access(arguments) : nil
        let host = try Executable(arguments.operands[0])
        let word = arguments.operands[1]
        let path = (try? FileStatus(path: word)) == nil ? try Executable.locate(word) : try Files.resolve(word)
        let points = try host.requireOpenPoints()
        let served: String
        do { served = try ExtensionPackage.find(at: path, for: points).binding.point } catch {
            throw BulkheadError(unusable: path, cause: error)
        }
        let point = points.first { $0.identifier == served }!
        let id = try withoutInterrupts {
            try ExtensionInstaller(point: point, scope: layout.scope, stagingRoot: layout.stagingRoot)
                .install(path, units: access, host: host.path)
        }
        guard layout.stagingRoot == nil, let installed = InstalledExtension.all(for: point, only: id).first else {
            print("Staged \(id).")
            return 0
        }
        try ELFFile.Hardening.warn(ofLackIn: installed.verified.map { [$0] } ?? [])
        print(installed.report)
        if installed.status != .enabled { print("To use it, run `bulkhead enable` with this host and \(id).") }
        if installed.scope != layout.scope {
            CurrentProcess.warn("This user's own copy of \(id) comes before the one for all users.")
        }
        return 0
    }
}

enum RemoveCommand: Command {
    static let help: Help = Help(
        name: "remove", summary: "Remove a separate extension, with its units and its approval",
        usage: "HOST EXTENSION",
        details: "EXTENSION is its bundle identifier or its name, as `bulkhead list` shows. Its state folder is kept.",
        operands: 2...2, examples: ["Notes Spelling"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        for found in try chosenExtensions(arguments) {
            try withoutInterrupts {
                try ExtensionInstaller(point: found.point, scope: found.scope).remove(folder: found.path)
            }
            print("Removed \(found.id).")
        }
        return 0
    }
}

enum EnableCommand: Command {
    static let help: Help = Help(
        name: "enable", summary: "Approve a separate extension, as it now is", usage: "[--system] HOST EXTENSION",
        details: """
            EXTENSION is its bundle identifier or its name; `bulkhead list` shows what it asks for. The approval lapses if its
            key or its permissions change or, if it isn't signed, its contents.
            """,
        options: ["--system": "For every user who makes no decision of their own. It needs root"], operands: 2...2,
        examples: ["Notes Spelling"])

    static func run(_ arguments: Arguments) throws -> Int32 { try decide(arguments, isEnabled: true) }
}

enum DisableCommand: Command {
    static let help: Help = Help(
        name: "disable", summary: "Turn a separate extension off, also in hosts that are running it",
        usage: "[--system] HOST EXTENSION", details: "EXTENSION is its bundle identifier or its name.",
        options: EnableCommand.help.options, operands: 2...2, examples: ["Notes Spelling"])

    static func run(_ arguments: Arguments) throws -> Int32 { try decide(arguments, isEnabled: false) }
}

private func decide(_ arguments: Arguments, isEnabled: Bool) throws -> Int32 {
    for found in try chosenExtensions(arguments) {
        try found.decide(isEnabled: isEnabled, for: arguments.has("--system") ? .system : .user)
    }
    for found in try chosenExtensions(arguments) { print(found.report) }
    return 0
}

/// Several only if one extension is installed for several of the host's points.
private func chosenExtensions(_ arguments: Arguments) throws -> [InstalledExtension] {
    let (host, word) = (try Executable(arguments.operands[0]), arguments.operands[1])
    let all = try host.requireOpenPoints().flatMap { try HelperSearch(for: $0, host: host.path).installed }
    let byIdentifier = all.filter { $0.id == word }
    let found = byIdentifier.isEmpty ? all.filter { $0.localizedName == word } : byIdentifier
    guard Set(found.map(\.id)).count != 1 else { return found }
    let listed = (found.isEmpty ? all : found).map(\.id).joined(separator: ", ")
    throw Failure(
        found.isEmpty
            ? "No extension '\(word)' is installed for '\(host.name)'." + (all.isEmpty ? "" : " These are: \(listed).")
            : "Several extensions are called '\(word)'. Give one's bundle identifier: \(listed).")
}

extension InstalledExtension {
    /// What a user needs to know to decide about it.
    var report: String {
        var rows = problem.map { [["Problem", $0]] } ?? []
        if status != .broken {
            rows += [["Signed with", signingKey ?? "no key"], ["Sandbox", point.policy.sandboxName]]
        }
        rows += permissions.map { ["May", "\($0.summary) (\($0.reason))"] }
        rows +=
            collectedData.map { ["Collects", "\($0.kind) (\($0.reason))"] } + trackingHosts.map { ["Tracks at", $0] }
        return "\(id): \(status.rawValue)\n" + table(rows, indent: "  ")
    }
}
