internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem

enum InstallCommand: Command {
    static let help: Help = Help(
        name: "install", summary: "Install a host's helpers as systemd units, and start their sockets",
        usage: "--user|--system [OPTION...] HOST",
        details:
            "Run it again to upgrade, which keeps who may connect unless you name others. If it fails, it leaves things\nas they were. The host itself is not copied.",
        options: [
            "--user": "For this user's manager, under ~/.local and ~/.config",
            "--system": "For the system's manager, under /usr/local. It needs root",
            "--allow-user NAME": "Let this user connect, in place of the one installing. It can be repeated",
            "--allow-group NAME": "Let this group's members connect",
            "--vault APP": "Whose vault the host opens, if none of its points has a VaultGroup",
            "--vault-owner USER": "Who gets a system vault's store that all users had in common",
            "--varlink": "Also serve each helper's interface over varlink, to the same users. An upgrade keeps that",
            "--prefix DIR": "Put the helpers in DIR/libexec",
            "--root DIR": "Only stage the files under DIR, for a package. The prefix is then /usr",
            "--no-libraries": "Use libraries from where they are, without copying them",
        ],
        operands: 1...1,
        examples: [
            "--user Notes", "--system --allow-group staff .build/release/Notes",
            "--system --root stage --no-libraries Notes",
        ])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let layout = try Layout(arguments)
        var access = try layout.access(arguments)
        let host = try Executable(arguments.operands[0])
        let manager = try layout.connect()
        let previous = try Receipt.all(named: host.name, of: host, in: layout).values.first
        if layout.scope == .system, !arguments.has("--allow-user"), !arguments.has("--allow-group") {
            access = previous?.access ?? access
        }
        let vaults = try VaultSetup.apps(of: host, arguments, previous: previous?.vaults ?? [])
        let installation = try Installation(
            of: host, in: layout.programsFolder, scope: layout.scope, access: access, vaults: vaults,
            vaultOwner: VaultSetup.commonStoreOwner(
                of: vaults, arguments, layout: layout, access: access, isForHere: manager != nil),
            copiesLibraries: !arguments.has("--no-libraries"),
            hasVarlink: arguments.has("--varlink")
                || previous?.sockets.contains { $0.hasSuffix(".varlink.socket") } == true)
        let bundle = Files.name(of: Files.parent(of: installation.helpers[0].executable))
        try Installer(
            receiptPath: Receipt.path(host: host.name, bundle: bundle, in: layout), layout: layout, manager: manager
        )
        .install(installation, host: host, access: access)
        for helper in installation.helpers {
            let state = manager == nil ? "staged as" : "listening on"
            print(table([["\(layout.onDisk(helper.executable)): \(state) \(UnitName(helper).socket)"]]))
        }
        for socket in installation.varlinkSockets { print(table([["Varlink: \(socket)"]])) }
        let allowed = ["root"] + access.users.filter { $0 != "root" } + (access.group.map { ["the group \($0)"] } ?? [])
        if layout.scope == .system { print("May connect: \(allowed.joined(separator: ", "))") }
        return 0
    }
}

enum UninstallCommand: Command {
    static let help: Help = Help(
        name: "uninstall", summary: "Stop a host's units, and remove what `install` added",
        usage: "--user|--system [OPTION...] HOST",
        details:
            "The host's name is enough if its executable has gone. Drop-ins are left for their author to remove.\nThe app's vault is kept, unless you give --purge.",
        options: [
            "--user": "From this user's manager", "--system": "From the system's manager. It needs root",
            "--purge": "Also reset the app's vault, even if its helpers have been removed already",
            "--vault APP": "Whose vault to purge, if neither the host nor its installation says",
            "--prefix DIR": "The prefix that it was installed with", "--root DIR": "Only remove files staged under DIR",
        ],
        operands: 1...1, examples: ["--user Notes", "--user --purge Notes"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let layout = try Layout(arguments)
        let purges = arguments.has("--purge")
        guard purges || !arguments.has("--vault") else { throw UsageError("--vault is for --purge.") }
        guard !purges || layout.stagingRoot == nil else { throw UsageError("Staged files have no vault to purge.") }
        let manager = try layout.connect()
        let host = try? Executable(arguments.operands[0])
        let name = host?.name ?? Files.name(of: arguments.operands[0])
        let receipts = try Receipt.all(named: name, of: host, in: layout)
        guard receipts.count <= 1 || host != nil else {
            throw Failure("Several hosts called '\(name)' are installed. Give the path of the one to remove.")
        }
        let installed = Set(receipts.values.flatMap { $0.vaults ?? [] })
        let named = try host.map { try VaultSetup.apps(of: $0, arguments) } ?? arguments.values("--vault")
        let vaults = installed.union(named)
        guard !purges || !vaults.isEmpty || !receipts.isEmpty else {
            throw Failure("Nothing is installed for '\(name)', and nothing says whose vault to purge. Add --vault APP.")
        }
        for path in receipts.keys.sorted() {
            try Installer(receiptPath: path, layout: layout, manager: manager).uninstall()
        }
        let folder = layout.onDisk(layout.programsFolder)
        print(
            table([
                [
                    receipts.isEmpty
                        ? "Nothing is installed for '\(name)' in \(folder)." : "Removed the helpers of '\(name)'."
                ]
            ]))
        if purges {
            try VaultSetup.purge(vaults, in: layout)
        } else if manager != nil {
            for app in installed.sorted() { print(table([["The vault of \(app) is kept. --purge resets it."]])) }
        }
        return 0
    }
}

enum UnitsCommand: Command {
    static let help: Help = Help(
        name: "units", summary: "Write the unit files for a host's helpers, and do nothing else",
        usage: "--user|--system --output DIR [OPTION...] HOST",
        details:
            "The units run the helpers from where they are now, unless --prefix says where `install` would put them.",
        options: [
            "--user": "For a user's manager", "--system": "For the system's manager",
            "--output DIR": "Where to write them",
            "--allow-user NAME": "Let this user connect, besides root. It can be repeated",
            "--allow-group NAME": "Let this group's members connect",
            "--vault APP": "Whose vault the host opens, if none of its points has a VaultGroup",
            "--vault-owner USER": "Who gets a system vault's store that all users had in common",
            "--varlink": "Also write units that serve each helper's interface over varlink",
            "--prefix DIR": "Run the helpers from DIR/libexec",
            "--no-libraries": "With --prefix, use libraries from where they are now",
        ],
        operands: 1...1, examples: ["--system --output units Notes"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let layout = try Layout(arguments)
        let output = absolute(try arguments.required("--output"))
        let host = try Executable(arguments.operands[0])
        let (access, vaults) = (try layout.access(arguments), try VaultSetup.apps(of: host, arguments))
        let installation = try Installation(
            of: host, in: arguments.has("--prefix") ? layout.programsFolder : nil, scope: layout.scope,
            access: access, vaults: vaults,
            vaultOwner: VaultSetup.commonStoreOwner(
                of: vaults, arguments, layout: layout, access: access, isForHere: false),
            copiesLibraries: !arguments.has("--no-libraries"), hasVarlink: arguments.has("--varlink"))
        try Transaction.runWhole {
            for (name, text) in installation.units { try $0.put(.text(text), at: "\(output)/\(name)") }
        }
        print(table(installation.units.map { ["\(output)/\($0.name)"] }))
        return 0
    }
}
