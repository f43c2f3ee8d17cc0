internal import BulkheadManifest
internal import BulkheadSystem
internal import CBulkheadLinux

/// A helper's socket unit and service unit.
package struct UnitFiles {
    /// Where the files that the unit runs will be.
    package struct Placement {
        package var supervisor: String
        package var loaders: [String]
        package var libraries: [String]
        /// The `bulkhead` tool, if it ships with them.
        package var tool: String?

        package init(supervisor: String, loaders: [String], libraries: [String]) {
            (self.supervisor, self.loaders, self.libraries) = (supervisor, loaders, libraries)
        }
    }

    /// Who may connect to a system unit, besides root.
    package struct Access: Sendable {
        package var users: [String]
        package var group: String?

        package init(users: [String], group: String?) { (self.users, self.group) = (users, group) }
    }

    package static let supervisorName: String = "bulkhead-supervisor"
    /// What the supervisor and the page cache may use beyond the helper's own limit.
    static let memoryAllowance: Int = bulkhead_memory_allowance
    private static let boundBrokerSocket: String = "/run/bulkhead-aside/broker"
    /// The supervisor, its gate and the keeper.
    private static let supervisorsTasks: Int = 3
    /// The first version of systemd that finds a credential by its name alone.
    package static let searchesCredentialsFrom: Int = 251
    /// Of the systemd that is installed here, if there is one.
    package static let installedVersion: Int? = {
        let output = (try? ChildProcess.runSystemProgram("systemctl", ["--version"], environment: [:]))?.output
        return output?.split(whereSeparator: \.isWhitespace).dropFirst().first.flatMap { Int($0) }
    }()

    let helper: HelperDescription
    let scope: UnitScope
    let placement: Placement
    let access: Access
    let name: UnitName
    package var systemdVersion: Int = installedVersion ?? .max
    /// The libraries that its loadable modules link.
    private let moduleNeeds: [String]

    package init(for helper: HelperDescription, scope: UnitScope, placement: Placement, access: Access) {
        (self.helper, self.scope, self.placement, self.access) = (helper, scope, placement, access)
        name = UnitName(helper)
        moduleNeeds = SharedLibraries.needed(byModulesIn: helper.policy.moduleFolders)
    }

    /// Each file's name and text, the socket's first.
    package func render(withVarlink: Bool = false) throws -> [(name: String, text: String)] {
        for path in [helper.executable, placement.supervisor] { try UnitText.requirePlain(path) }
        for name in access.users + (access.group.map { [$0] } ?? [])
        where name != name.asIdentifier && "_" + name.asIdentifier != name {
            throw UnwritableText(description: "\(name.debugDescription) is not the name of a user or a group")
        }
        for folder in privateFolders { try UnitText.requirePlain(folder, alsoRefusing: ":;") }
        let header =
            "# Written by `bulkhead`. To change a setting, add a drop-in with `\(scope.command("systemctl")) edit`."
        var units: [(name: String, lines: [String])] = [(name.socket, socketLines)]
        units.append((name.service(for: policy.lifecycle), try serviceLines()))
        if needsBroker { units += try brokerUnits() }
        if withVarlink { units += try varlinkUnits() }
        return units.map { name, lines in (name, ([header, ""] + lines).joined(separator: "\n") + "\n") }
    }

    var policy: Policy { helper.policy }
    private var hardening: Hardening { Hardening(policy: policy, scope: scope, ownPaths: ownPaths) }
    var isShared: Bool { policy.lifecycle == .shared }
    var title: String {
        UnitText.prose("\(helper.isSeparate ? helper.name : helper.binding.name), a helper for \(helper.binding.point)")
    }

    /// The folders of the libraries that are not the distribution's.
    var privateFolders: [String] {
        unique(placement.libraries.filter { !SharedLibraries.isSystem($0) }.map(Files.parent))
    }

    func unique(_ items: [String]) -> [String] {
        items.reduce(into: []) { if !$0.contains($1) { $0.append($1) } }
    }

    private var socketLines: [String] {
        let path = "%t/\(name.socketPath)"
        var lines = [
            "[Unit]", "Description=Socket of \(title)", "", "[Socket]", "ListenStream=\(path)",
            "FileDescriptorName=bulkhead",
        ]
        lines += isShared ? ["Accept=no"] : ["Accept=yes", "MaxConnections=1024"]
        lines += ["RemoveOnStop=yes"] + unlimitedStarts + accessLines(for: path)
        lines += ["", "[Install]", "WantedBy=sockets.target"]
        lines += ["", InstalledUnit.section, "Version=\(InstalledUnit.currentVersion)"]
        lines += ["Point=\(helper.binding.point)", "Executable=\(helper.executable)"]
        return lines + (helper.isSeparate ? ["Extension=\(helper.binding.bundleIdentifier)"] : [])
    }

    var unlimitedStarts: [String] {
        // Older versions have no limit on polling, and complain of the setting.
        ["# The default limit would fail the socket for good after a burst of starts.", "TriggerLimitIntervalSec=0"]
            + (systemdVersion >= 255 ? ["PollLimitIntervalSec=0"] : [])
    }

    func accessLines(for socket: String) -> [String] {
        var lines = ["SocketMode=\(access.group == nil ? "0600" : "0660")"]
        lines += access.users.prefix(1).map { "SocketUser=\($0)" } + (access.group.map { ["SocketGroup=\($0)"] } ?? [])
        guard access.users.count > 1 else { return lines }
        let users = access.users.dropFirst().map { UnitText.word($0) }.joined(separator: " ")
        return lines + ["ExecStartPost=:\(UnitText.word(placement.supervisor)) --allow-users \(socket) \(users)"]
    }

    private func serviceLines() throws -> [String] {
        var lines = ["[Unit]", "Description=\(title)", "StartLimitIntervalSec=0", "CollectMode=inactive-or-failed"]
        if needsBroker { lines += ["Requires", "After"].map { "\($0)=\(name.stem).broker.socket" } }
        lines += ["", "[Service]", "Type=exec", "ExecStart=:" + command().joined(separator: " \\\n    ")]
        lines += ["SyslogIdentifier=\(helper.isSeparate ? name.stem : helper.name.asIdentifier)"]
        lines += environment.map { "Environment=" + UnitText.word("\($0)=\($1)") }
        lines += [
            "# The supervisor ends the helper, and outlives it to tell its hosts why.", "KillMode=mixed",
            "OOMPolicy=continue",
        ]
        if isShared {
            lines += [
                "# It finishes its calls before it stops.", "TimeoutStopSec=\(policy.stopMilliseconds + 10_000)ms",
                "NotifyAccess=main",
            ]
            lines += ["# If the supervisor itself can't start, this keeps the socket from retrying at full speed."]
            lines += ["Restart=on-failure", "RestartSec=1s"]
        }
        let helpers = 1 + policy.mostForks
        if let bytes = policy.resources.memoryBytes {
            let total = helpers * ((bytes + Self.memoryAllowance) >> 20)
            lines += ["LimitDATA=\(bytes >> 20)M", "MemoryMax=\(total)M", "MemorySwapMax=0"]
        }
        if let count = policy.resources.processes { lines += ["TasksMax=\(helpers * count + Self.supervisorsTasks)"] }
        if policy.allows(.stateFolder), scope == .system {
            lines += ["StateDirectory=\(helper.stateName)", "StateDirectoryMode=0700"]
        }
        if policy.allows(.runtimeFolder), scope == .system {
            lines += [
                "RuntimeDirectory=\(helper.runtimeName)", "RuntimeDirectoryMode=0700", "RuntimeDirectoryPreserve=yes",
            ]
        }
        if needsBroker, scope == .system { lines += ["BindReadOnlyPaths=\(brokerSocket):\(Self.boundBrokerSocket)"] }
        lines += policy.subjects(of: .credential).flatMap(credentialLines)
        return lines + [""] + (try hardening.lines())
    }

    private func credentialLines(_ name: String) -> [String] {
        if scope == .system, StockHelper.all.contains(where: { $0.encryptedCredential == name }) {
            return ["LoadCredentialEncrypted=\(name)"]
        }
        if scope == .system, systemdVersion >= Self.searchesCredentialsFrom { return ["LoadCredential=\(name)"] }
        // Given only a name, a user's systemd 253 to 257 fails the unit for want of access to root's store. Given a path,
        // any version fails it if there is no such file, unless there is a fallback.
        return ["LoadCredential=\(name):%E/credstore/\(name)", "SetCredential=\(name):\(Handover.absentCredential)"]
    }

    private var environment: [(String, String)] {
        var variables = helper.handover + [("SWIFT_BACKTRACE", "enable=no")]
        if !privateFolders.isEmpty, !helper.isSeparate {
            variables.append(("LD_LIBRARY_PATH", privateFolders.joined(separator: ":")))
        }
        if scope == .system, policy.permissions.contains(where: { $0.choice != nil }) {
            variables.append(("BULKHEAD_OWN_MOUNTS", "1"))
        }
        // The supervisor makes the helper's folder there. The unit's /tmp may be in memory.
        if scope == .system, policy.hasTemporaryFolder { variables.append(("TMPDIR", "/var/tmp")) }
        guard isShared else { return variables }
        return variables + [
            (Handover.idleVariable, "\(policy.idleTimeoutMilliseconds)"),
            (Handover.stuckVariable, "\(policy.callTimeoutMilliseconds)"),
            (Handover.streamGraceVariable, "\(policy.streamGraceMilliseconds ?? Policy.usualStreamGraceMilliseconds)"),
        ]
    }

    /// What the unit has to reach beyond the system's own folders.
    var ownPaths: [String] {
        let programs = [helper.executable, placement.supervisor].map(Files.parent)
        return unique(
            programs + privateFolders + moduleNeeds.filter { !SharedLibraries.isSystem($0) }
                + placement.loaders.filter { Files.parent(of: $0).hasSuffix("/bin") })
    }

    private func command() -> [String] {
        var words = [
            UnitText.word(placement.supervisor), "--confinement \(policy.confinementHash)",
            "--sandbox \(policy.sandbox.rawValue)", "--name \(helper.name.asIdentifier)",
        ]
        // An extension that has been turned off must not be able to stay.
        if isShared, !helper.isSeparate { words.append("--may-stay yes") }
        if policy.mostForks > 0 { words.append("--forks \(policy.mostForks)") }
        if needsBroker { words.append("--broker \(scope == .system ? Self.boundBrokerSocket : brokerSocket)") }
        // In the unit's environment, it would have the supervisor, which isn't confined, load the extension's code.
        if helper.isSeparate, !privateFolders.isEmpty {
            words.append("--library-path " + UnitText.word(privateFolders.joined(separator: ":")))
        }
        for permission in policy.permissions {
            switch permission.kind {
            case .stateFolder: words.append("--state-folder \(helper.stateName)")
            case .runtimeFolder: words.append("--runtime-folder %t/\(helper.runtimeName)")
            case .environmentVariable:
                let setting = permission.value.map { "--set " + UnitText.word("\(permission.subject)=\($0)") }
                words.append(setting ?? "--variable \(permission.subject)")
            case .credential: words.append("--credential \(permission.subject)")
            case .network: words.append("--network yes")
            case .readChosenFolder, .writeChosenFolder, .readChosenFile, .writeChosenFile:
                let (isFolder, isWritable) = permission.choice!
                words.append(
                    "--chosen \(isFolder ? "folder" : "file"):\(isWritable ? "write" : "read"):\(permission.subject)")
            // Paths are among the rules below, and the host is what leads to other points.
            default: break
            }
        }
        // The unit's own settings for these would bind the supervisor too. Memory is the unit's, for drop-ins to raise.
        var limits = policy.resources
        limits.memoryBytes = nil
        if limits != Resources() { words.append("--limits \(limits.list)") }
        if policy.hasTemporaryFolder { words.append("--temporary yes") }
        words += hardening.supervisorsOptions
        // The unit outlasts upgrades of the system's libraries, which may come to need others, so it gets their folders.
        let libraries = unique(
            (placement.libraries + moduleNeeds).map { SharedLibraries.isSystem($0) ? Files.parent(of: $0) : $0 })
        let rules = FilePolicy(for: helper, loaders: placement.loaders, libraries: libraries).rules
        for rule in rules where policy.sandbox != .unconfined {
            // A system unit's user has no home.
            guard rule.pathInHome == nil || scope == .user else { continue }
            let option =
                switch rule.access {
                case .read_files: "--read-files"
                case .read: rule.followsLink ? "--read" : "--resources"
                case .settings: "--settings"
                case .run: "--run"
                case .write: "--write"
                case .link: "--link"
                case .temporary: "--own"
                case .connect: "--socket"
                }
            let path = rule.access == .connect ? hardening.place(ofSocket: rule.path) : rule.path
            words.append(
                "\(option) \(rule.pathInHome.map { UnitText.word($0, after: "%h") } ?? UnitText.word(path))")
        }
        return words + [UnitText.word(helper.executable)]
    }
}
