internal import BulkheadLaunch
internal import BulkheadLinux
internal import BulkheadManifest

enum ListCommand: Command {
    private struct Point: Encodable {
        let identifier: String
        var extensions: [Extension] = []
    }

    private struct Extension: Encodable, Equatable {
        let name: String
        let executable: String
        /// `direct`, `user` or `system`.
        let launcher: String
        var unit: String?
        /// `ready` for direct launch; for a unit `listening`, `running`, `stopped`, `masked`, `failed` or `missing`.
        let state: String
        var processes: Int?
    }

    static let help: Help = Help(
        name: "list", summary: "Show extension points and their extensions, with the state of each",
        usage: "[--json] [HOST]",
        details:
            "Without a host, it covers every installed unit and the products that have been built beside this tool.",
        options: ["--json": "Print the list as JSON"], operands: 0...1, examples: ["", "--json Notes"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        var found: [String: [Extension]] = [:]
        for host in try hosts(arguments.operands.first) {
            for point in host.points {
                let bundled = try host.helpers(for: point).map(describe)
                found[point.identifier, default: []] += bundled.filter { found[point.identifier]?.contains($0) != true }
            }
        }
        for unit in try InstalledUnit.all() {
            guard let point = unit.point, arguments.operands.isEmpty || found[point] != nil else { continue }
            let installed = try describe(unit)
            if found[point]?.contains(installed) != true { found[point, default: []].append(installed) }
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

    /// As a host would launch it.
    private static func describe(_ helper: HelperDescription) throws -> Extension {
        switch try Launcher.choose(for: helper) {
        case .direct: Extension(name: helper.name, executable: helper.executable, launcher: "direct", state: "ready")
        case .systemd(let unit): try describe(unit)
        }
    }

    private static func describe(_ unit: InstalledUnit) throws -> Extension {
        let manager = try Manager(unit.scope)
        let services = try manager.runningServices(of: UnitName(socket: unit.name))
        let processes = services.count
        let binding = try? unit.executable.map(Executable.init)?.bindings.first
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
            name: binding?.name ?? "-", executable: unit.executable ?? "-", launcher: unit.scope.rawValue,
            unit: unit.name,
            state: state, processes: processes)
    }
}
