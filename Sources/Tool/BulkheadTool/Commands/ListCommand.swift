internal import Bulkhead
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem

enum ListCommand: Command {
    private struct Point: Encodable {
        let identifier: String
        var extensions: [Extension] = []
    }

    private struct Extension: Encodable, Equatable {
        var name: String
        let executable: String
        /// `direct`, `user` or `system`.
        let launcher: String
        var unit: String?
        /// `ready` for direct launch; for a unit `listening`, `running`, `stopped`, `masked`, `failed` or `missing`.
        /// A separate extension that can't be used is `unapproved`, `disabled` or `broken`.
        var state: String
        var processes: Int?
        /// The rest are for a separate extension.
        var bundleIdentifier: String?
        var problem: String?
        var signingKey: String?
        var permissions: [Permission]?
        var collects: [DataUse]?
        var trackingHosts: [String]?
    }

    static let help: Help = Help(
        name: "list", summary: "Show extension points and their extensions, with the state of each",
        usage: "[--json] [HOST]",
        details:
            "Without a host, it covers every installed unit and the products that have been built beside this tool.",
        options: ["--json": "Print the list as JSON"], operands: 0...1, examples: ["", "--json Notes"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        var found: [String: [Extension]] = [:]
        var reports: [String] = []
        for host in try hosts(arguments.operands.first) {
            for point in host.points {
                let search = try HelperSearch(for: point, host: host.path)
                var bundled = search.bundled
                for index in bundled.indices where point.identifier == StockHelper.vault.point {
                    bundled[index].tenant = StockHelper.vault.apps(among: host.points).first
                }
                let all = try bundled.map { try describe($0, at: point) } + search.installed.map(describe)
                reports += all.filter { $0.bundleIdentifier == nil }.compactMap(\.problem).filter {
                    !reports.contains($0)
                }
                found[point.identifier, default: []] += all.filter { found[point.identifier]?.contains($0) != true }
                reports += (search.installed.map(\.report) + search.problems.map(\.printableLine)).filter {
                    !reports.contains($0)
                }
            }
        }
        for unit in try InstalledUnit.all() {
            guard let point = unit.point, arguments.operands.isEmpty || found[point] != nil else { continue }
            let installed = try describe(unit)
            let isListed = found[point]?.contains {
                $0 == installed || unit.isSeparate && $0.executable == unit.executable
            }
            if isListed != true { found[point, default: []].append(installed) }
        }

        let points = found.sorted { $0.key < $1.key }.map { Point(identifier: $0.key, extensions: $0.value) }
        if arguments.has("--json") {
            print(try json(points))
        } else if points.isEmpty {
            print("No extension point has been built here or installed.")
        } else {
            let rows = points.flatMap { point in
                point.extensions.isEmpty
                    ? [[point.identifier, "-", "-", "no helper"]]
                    : point.extensions.map { [point.identifier, $0.name, $0.launcher, $0.state, $0.executable] }
            }
            print(table([["POINT", "EXTENSION", "LAUNCHER", "STATE", "EXECUTABLE"]] + rows))
            for report in reports { print("\n" + report) }
        }
        return 0
    }

    private static func hosts(_ chosen: String?) throws -> [Executable] {
        if let chosen {
            let host = try Executable(chosen)
            try host.requireManifest()
            return [host]
        }
        let folder = try Executable.productsFolder()
        return try Files.names(in: folder).map { "\(folder)/\($0)" }.filter {
            (try? FileStatus(path: $0))?.isExecutable == true
        }
        .compactMap { try? Executable($0) }.filter(\.bindings.isEmpty)
    }

    private static func describe(_ identity: AppExtensionIdentity, at point: PointRecord) throws -> Extension {
        let helper: HelperDescription
        do { helper = try identity.admit(to: point) } catch {
            return Extension(
                name: identity.localizedName, executable: identity.executable, launcher: "-", state: "broken",
                problem: error.message)
        }
        return try describe(helper)
    }

    private static func describe(_ installed: InstalledExtension) throws -> Extension {
        var entry =
            installed.verified.flatMap { try? describe($0) }
            ?? Extension(name: installed.localizedName, executable: installed.folder, launcher: "-", state: "broken")
        entry.name = installed.localizedName
        if installed.status != .enabled { entry.state = installed.status.rawValue }
        (entry.bundleIdentifier, entry.problem, entry.signingKey) = (
            installed.id, installed.problem, installed.signingKey
        )
        entry.permissions = installed.verified?.policy.permissions
        (entry.collects, entry.trackingHosts) = (
            installed.verified?.binding.collects, installed.verified?.binding.trackingHosts
        )
        return entry
    }

    /// As a host would launch it.
    private static func describe(_ helper: HelperDescription) throws -> Extension {
        switch try Launcher.choose(for: helper) {
        case .direct, .broker:
            Extension(name: helper.name, executable: helper.executable, launcher: "direct", state: "ready")
        case .systemd(let unit): try describe(unit, name: helper.name)
        }
    }

    private static func describe(_ unit: InstalledUnit, name: String? = nil) throws -> Extension {
        let manager = try Manager(unit.scope)
        let services = try manager.runningServices(of: UnitName(socket: unit.name))
        let processes = services.count
        let binding = try? unit.executable.map(Executable.init)?.bindings.first { $0.point == unit.point }
        let state =
            switch try manager.state(of: unit.name) {
            case _ where unit.executable != nil && binding == nil: "missing"
            case _ where unit.isMasked: "masked"
            case _ where try services.contains(where: manager.isRestarting): "failed"
            case "active": processes > 0 ? "running" : "listening"
            case "failed": "failed"
            default: "stopped"
            }
        return Extension(
            name: name ?? binding?.name ?? "-", executable: unit.executable ?? "-", launcher: unit.scope.rawValue,
            unit: unit.name,
            state: state, processes: processes)
    }
}
