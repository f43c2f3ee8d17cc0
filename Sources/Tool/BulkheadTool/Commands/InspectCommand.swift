internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

enum InspectCommand: Command {
    private struct Report: Encodable {
        let path: String
        let buildID: String?
        let serves: [BindingRecord]
        let points: [PointRecord]
        let interfaces: [InterfaceRecord]
        let messageTypes: [MessageTypeRecord]
    }

    static let help: Help = Help(
        name: "inspect", summary: "Show an executable's interfaces, sandbox and limits, without running it",
        usage: "[--json] EXECUTABLE", options: ["--json": "Print its manifest as JSON"], operands: 1...1,
        examples: ["NotesHelper", "--json .build/release/Notes"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let executable = try Executable(arguments.operands[0])
        try executable.requireManifest()
        guard !arguments.has("--json") else {
            let report = Report(
                path: executable.path, buildID: executable.buildID, serves: executable.bindings,
                points: executable.points,
                interfaces: executable.interfaces, messageTypes: executable.messageTypes)
            print(try json(report))
            return 0
        }
        print(executable.path.printable)
        print(
            table(
                [["Build ID", executable.buildID ?? "none"]] + executable.bindings.flatMap(rows(for:)),
                indent: "  "))
        // A helper also has the definitions of any other points in the modules that it imports.
        let served = executable.bindings.map(\.point)
        for point in executable.points where served.isEmpty || served.contains(point.identifier) {
            print("\nExtension point \(point.identifier)".printable)
            let interfaces = executable.interfaces.filter { $0.point == point.identifier }
            print(
                table(
                    (point.scope == .open ? [["Scope", "open to separate extensions"]] : []) + rows(for: point.policy)
                        + interfaces.sorted { !$0.isHosts && $1.isHosts }.flatMap(rows(for:)),
                    indent: "  "))
        }
        for point in served where !executable.points.contains(where: { $0.identifier == point }) {
            print("\nThe sandbox and limits of \(point) are in its host's definition.".printable)
        }
        return 0
    }

    private static func rows(for binding: BindingRecord) -> [[String]] {
        let asked = (binding.permissions ?? []).map { ["Asks to", $0.row[1]] }
        return [["Serves", binding.point]] + asked + (binding.collects ?? []).map(\.row)
            + (binding.trackingHosts ?? []).map { ["Tracks at", $0] }
    }

    private static func rows(for policy: Policy) -> [[String]] {
        func seconds(_ milliseconds: Int) -> String {
            milliseconds == .max ? "none" : milliseconds % 1000 == 0 ? "\(milliseconds / 1000) s" : "\(milliseconds) ms"
        }
        let (limits, resources) = (policy.limits, policy.resources)
        let optional: [(String, String?)] = [
            ("CPU limit", resources.processorSeconds.map { "\($0) s" }),
            ("Open file limit", resources.openFiles.map { "\($0)" }),
            ("File size limit", resources.fileBytes.map { "\($0 >> 20) MiB" }),
            ("Thread limit", resources.threads.map { "\($0)" }),
            ("Process limit", resources.processes.map { "\($0)" }),
            ("Temporary disk limit", resources.temporaryBytes.map { "\($0 >> 20) MiB" }),
        ]
        var rows = [["Sandbox", policy.sandboxName]] + policy.permissions.map(\.row)
        rows += (policy.signingKeys ?? []).map { ["Signed by", $0] }
        rows += [
            [
                "Lifecycle",
                lifecycle(of: policy) + (policy.forksFromTemplate == true ? ", forked from a template" : ""),
            ],
            ["Memory limit", resources.memoryBytes.map { "\($0 >> 20) MiB" } ?? "none"],
        ]
        rows += optional.compactMap { name, value in value.map { [name, $0] } }
        return rows + [
            ["Call timeout", seconds(policy.callTimeoutMilliseconds)],
            ["Idle timeout", seconds(policy.idleTimeoutMilliseconds)],
            [
                "Message limit",
                "\(limits.messageBytes >> 20) MiB, \(limits.nesting) levels, \(limits.descriptors) descriptors",
            ],
            ["Buffer limit", "\(limits.bufferBytes >> 20) MiB"],
            [
                "Call window",
                "\(limits.windowCalls) calls, \(limits.windowBytes >> 20) MiB, \(limits.windowDescriptors) descriptors",
            ],
            ["Stream window", "\(limits.streamItems) items, \(limits.streamBytes >> 20) MiB"],
        ]
    }

    private static func lifecycle(of policy: Policy) -> String {
        let size =
            "\(policy.pool?.size.map { "\($0)" } ?? "one for each core") at once, \(policy.pool?.queue ?? 0) calls waiting"
            + (policy.pool?.spares.map { ", \($0) spare" } ?? "")
        return switch policy.lifecycle {
        case .perHost: "one helper for each host"
        case .shared: "shared"
        case .perClient:
            "one helper for each client"
                + (policy.clientCap.map { "\($0.size.map { ", \($0) at once" } ?? ""), \($0.queue) calls waiting" }
                    ?? "")
        case .perCall: "one helper for each call, \(size)"
        case .pool: "a pool, \(size)" + (policy.pool?.callsPerHelper.map { ", replaced after \($0) calls" } ?? "")
        }
    }

    private static func rows(for interface: InterfaceRecord) -> [[String]] {
        func rows(_ title: String, _ interface: InterfaceRecord) -> [[String]] {
            [[title, interface.name]]
                + interface.methods.map { ["", $0.declaration + ($0.condition.map { "  #if \($0)" } ?? "")] }
        }
        return rows(interface.isHosts ? "Host interface" : "Interface", interface)
            + (interface.objects ?? []).flatMap { rows("Object", $0) }
            + (interface.errors.isEmpty ? [] : [["Errors", interface.errors.joined(separator: ", ")]])
            + (interface.slowTypes ?? []).enumerated().map {
                [$0 == 0 ? "Slower to code" : "", "\($1.name) \($1.reason)"]
            }
    }
}
