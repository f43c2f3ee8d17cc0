internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

enum CheckCompatCommand: Command {
    private struct Report: Encodable {
        var breaks: [String] = []
        var notes: [String] = []
        var unseen: [String] = []
    }

    static let help: Help = Help(
        name: "check-compat",
        summary: "Compare two builds' interfaces and policies, and name each change that breaks one with the other",
        usage: "[--json] OLD NEW",
        details:
            "Each is a host or a helper. Either side of a session may be the older. The status is 1 if anything breaks.",
        options: ["--json": "Print the result as JSON"], operands: 2...2,
        examples: ["dist/1.0/Notes .build/release/Notes"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let (old, new) = (try Executable(arguments.operands[0]), try Executable(arguments.operands[1]))
        // A helper also has the interfaces of any other points in the modules that it imports.
        let served = (old.bindings.isEmpty ? new : old).bindings.map(\.point)
        let points = Set(old.interfaces.map(\.point)).filter { served.isEmpty || served.contains($0) }.sorted()
        let policies = old.points.filter { served.isEmpty || served.contains($0.identifier) }.compactMap { before in
            new.points.first { $0.identifier == before.identifier }.map {
                (point: before.identifier, old: before.policy, new: $0.policy)
            }
        }
        guard !points.isEmpty || !policies.isEmpty else {
            throw Failure("'\(old.path)' has no Interface to compare with '\(new.path)'.")
        }
        var report = Report()
        for point in points {
            let comparison = InterfaceComparison(
                point: point, old: (old.interfaces, old.messageTypes), new: (new.interfaces, new.messageTypes))
            let isDropped =
                !old.bindings.isEmpty && !new.bindings.isEmpty && !new.bindings.contains { $0.point == point }
            report.breaks += (comparison.breaks + (isDropped ? ["it is no longer served"] : [])).map {
                "\(point): \($0)"
            }
            report.notes += comparison.notes.map { "\(point): \($0)" }
            report.unseen += comparison.unseen.sorted().map { "\(point): \($0)" }
        }
        for (point, before, after) in policies {
            report.breaks += before.strandingChanges(to: after).map {
                "\(point): \($0), so its new unit refuses a host that is still running"
            }
        }
        if arguments.has("--json") {
            print(try json(report))
        } else {
            for (label, lines) in [
                ("breaks", report.breaks), ("note", report.notes), ("can't see into", report.unseen),
            ] {
                for line in lines { print("\(label): \(line)".printableLine) }
            }
            print(report.breaks.isEmpty ? "No breaking change was found." : "Breaking changes: \(report.breaks.count).")
        }
        return report.breaks.isEmpty ? 0 : 1
    }
}
