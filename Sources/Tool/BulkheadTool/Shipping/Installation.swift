internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// The files that make a host's helpers run as units.
struct Installation {
    /// By the path that each has once it is installed.
    private(set) var programs: [String: FileContent] = [:]
    private(set) var units: [(name: String, text: String)] = []
    private(set) var helpers: [HelperDescription] = []
    private(set) var varlinkSockets: [String] = []
    /// The apps whose vaults the host uses.
    let vaults: [String]
    /// The user who gets a store that all users had in common.
    let vaultOwner: UInt32?

    /// With no `folder`, the units run the helpers and the supervisor from where they are now.
    init(
        of host: Executable, in folder: String?, scope: UnitScope, access: UnitFiles.Access, vaults: [String],
        vaultOwner: UInt32?, copiesLibraries: Bool, hasVarlink: Bool
    ) throws {
        self.vaults = vaults
        self.vaultOwner = vaultOwner
        // SwiftPM links it with Swift's runtime, which a statically linked helper would not bring.
        let supervisorFile = try Executable.supervisor()
        let supervisor = supervisorFile.path
        let supervisorLibraries = supervisorFile.libraries.libraries.filter { !SharedLibraries.isSystem($0) }
        let all = try VaultSetup.assign(host.requireHelpers(), of: host, to: vaults)
        guard !all.isEmpty else {
            throw Failure("No helper ships with '\(host.name)'. For a separate extension, use `bulkhead add --units`.")
        }
        for bundle in Set(host.points.map(\.bundleIdentifier)).sorted() {
            let points = host.points.filter { $0.bundleIdentifier == bundle }.map(\.identifier)
            let destination = folder.map { "\($0)/\(bundle)" }
            var payload = Payload(copiesLibraries: copiesLibraries)
            func placed(_ path: String) -> String { destination.map { "\($0)/\(Files.name(of: path))" } ?? path }

            for var helper in all where points.contains(helper.binding.point) {
                let executable = try Executable(helper.executable)
                try payload.add(executable, resourceFolders: helper.resourceFolders)
                try payload.add(supervisorFile, resourceFolders: [])
                helper.executable = placed(helper.executable)
                let point = helper.binding.point
                // Stock helpers answer only to a broker.
                let isServed =
                    hasVarlink && StockHelper.serving(point) == nil
                    && executable.interfaces.contains { $0.point == point && !$0.isHosts }
                let tool = isServed || helper.policy.needsBroker ? try Executable(CurrentProcess.executablePath()) : nil
                if let tool { try payload.add(tool, resourceFolders: []) }
                let libraries = (executable.libraries.libraries + supervisorLibraries).map {
                    SharedLibraries.isSystem($0) || !copiesLibraries ? $0 : placed($0)
                }
                var placement = UnitFiles.Placement(
                    supervisor: placed(supervisor), loaders: executable.libraries.loaders, libraries: libraries)
                placement.tool = tool.map { placed($0.path) }
                let files = UnitFiles(for: helper, scope: scope, placement: placement, access: access)
                let isSystemVault = scope == .system && point == StockHelper.vault.point
                for (name, text) in try files.render(withVarlink: isServed) {
                    let needsMore = isSystemVault && name.hasSuffix(".service")
                    units.append(
                        (name, needsMore ? text + VaultSetup.serviceSettings(commonStoreOwner: vaultOwner) : text))
                }
                if isServed { varlinkSockets.append(files.varlinkSocket) }
                helpers.append(helper)
            }
            guard let destination else { continue }
            for (name, content) in payload.files { programs["\(destination)/\(name)"] = content }
        }
        for helper in helpers where scope == .system && helper.policy.sandbox != .unconfined {
            for path in helper.policy.permissions.filter(\.isPath).map(\.subject) where path.hasPrefix("~") {
                CurrentProcess.warn(
                    "'\(helper.name)' won't be able to reach '\(path)', since a system unit has no home directory.")
            }
        }
    }

    /// All of its files, with the units enabled.
    func files(unitFolder: String) -> [String: FileContent] {
        var files = programs
        for (name, text) in units {
            files["\(unitFolder)/\(name)"] = .text(text)
            if name.hasSuffix(".socket") {
                files["\(unitFolder)/\(UnitName.wantsFolder)/\(name)"] = .link(to: "../\(name)")
            }
        }
        return files
    }
}
