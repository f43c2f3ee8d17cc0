internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem

enum StatusCommand: Command {
    private struct Service: Encodable {
        let point: String
        let unit: String
        let scope: String
        /// `running`, `stopping`, `idle`, or what systemd calls it.
        var state: String
        var hosts: Int?
        var calls: Int?
        var streams: Int?
        var served: Int?
        var activities: [String]?

        /// Reads the line that `SharedService` writes.
        mutating func read(_ line: String) {
            let form =
                /(Stopping|Serving) (\d+) hosts?: (\d+) calls?, (\d+) streams?, (\d+) served(?:\. Busy with: (.*))?/
            guard let match = line.wholeMatch(of: form) else { return }
            if match.1 == "Stopping" { state = "stopping" }
            (hosts, calls, streams, served) = (Int(match.2), Int(match.3), Int(match.4), Int(match.5))
            activities = match.6?.split(separator: "; ").map(String.init) ?? []
        }
    }

    static let help: Help = Help(
        name: "status", summary: "Show what each shared service is doing", usage: "[--json] [POINT]",
        details: "It starts no service, and keeps none from stopping. The figures are at most a second old.",
        options: ["--json": "Print the result as JSON"], operands: 0...1,
        examples: ["", "--json org.example.notes.index"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let wanted = arguments.operands.first
        let services = try InstalledUnit.all().filter { wanted == nil || $0.point == wanted }.compactMap(describe)
        if services.isEmpty, let wanted { throw Failure("No shared service is installed for '\(wanted)'.") }
        if arguments.has("--json") {
            print(try json(services))
        } else if services.isEmpty {
            print("No shared service is installed.")
        } else {
            let rows = services.map { service in
                [service.point, service.scope, service.state]
                    + [service.hosts, service.calls, service.streams, service.served].map { $0.map(String.init) ?? "-" }
                    + [(service.activities ?? []).joined(separator: "; ")]
            }
            print(table([["POINT", "UNIT", "STATE", "HOSTS", "CALLS", "STREAMS", "SERVED", "BUSY WITH"]] + rows))
        }
        return 0
    }

    private static func describe(_ unit: InstalledUnit) throws -> Service? {
        let name = UnitName(socket: unit.name).service(for: .shared)
        guard let point = unit.point,
            unit.scope.unitFolders.contains(where: { (try? FileStatus(path: "\($0)/\(name)")) != nil })
        else { return nil }
        let manager = try Manager(unit.scope)
        let state = try manager.state(of: name)
        let words = ["active": "running", "deactivating": "stopping", "inactive": "idle"]
        var service = Service(point: point, unit: name, scope: unit.scope.rawValue, state: words[state] ?? state)
        if state == "active" || state == "deactivating", let line = try manager.statusLine(of: name) {
            service.read(line)
        }
        return service
    }
}
