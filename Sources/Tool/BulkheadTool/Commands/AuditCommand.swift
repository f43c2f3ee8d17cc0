internal import Bulkhead
internal import BulkheadManifest
internal import BulkheadSystem

enum AuditCommand: Command {
    static let help: Help = Help(
        name: "audit", summary: "Report the sandbox, permissions, signature and hardening of what you ship",
        usage: "[--host HOST] [--allow FINDING]... [--json] EXECUTABLE",
        details:
            "For a host, it covers the helpers that ship with it too. The status is 1 if there is a finding, which is one of:\n  "
            + Audit.findingNames.joined(separator: ", "),
        options: [
            "--host HOST": "Judge a helper by this host's definition, and not by its own copy",
            "--allow FINDING": "Accept this kind of finding. It can be repeated", "--json": "Print the report as JSON",
        ],
        operands: 1...1, examples: ["dist/notes/Notes", "--host Notes --allow signature Spelling"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let allowed = arguments.values("--allow").flatMap { $0.split(separator: ",").map(String.init) }
        if let name = allowed.first(where: { !Audit.findingNames.contains($0) }) {
            throw UsageError("'\(name)' is not a kind of finding.")
        }
        let file = try Executable(arguments.operands[0])
        try file.requireManifest()
        let points = try arguments.value("--host").map { try Executable($0).points } ?? file.points
        var audits = try file.bindings.map { binding in
            try Audit(
                file, binding: binding, definition: points.first { $0.identifier == binding.point }, isSeparate: true)
        }
        if audits.isEmpty {
            audits.append(try Audit(file, binding: nil, definition: nil, isSeparate: false))
            audits[0].findings += try file.missingHelpers().map { Audit.Finding(name: "missing-helper", message: $0) }
            for point in file.points {
                for helper in try HelperSearch(for: point, host: file.path).bundled.map({
                    try Executable($0.executable)
                }) {
                    let binding = helper.bindings.first { $0.point == point.identifier }
                    audits.append(try Audit(helper, binding: binding, definition: point, isSeparate: false))
                    if !audits.dropLast().contains(where: { $0.executable == helper.path }) {
                        audits[0].findings += try file.libraries(usedOnlyBy: helper).map { stray($0, of: helper) }
                    }
                }
            }
        }
        for index in audits.indices { audits[index].findings.removeAll { allowed.contains($0.name) } }
        let findings = audits.flatMap(\.findings).map(\.name)
        if arguments.has("--json") {
            print(try json(audits))
        } else {
            print(audits.map(\.text).joined(separator: "\n\n"))
            if ELFFile.Hardening().checks.contains(where: { findings.contains($0.name) }) {
                print("\n" + ELFFile.Hardening.advice)
            }
            print(findings.isEmpty ? "\nNo findings." : "\nFindings: \(findings.count).")
        }
        return findings.isEmpty ? 0 : 1
    }

    private static func stray(_ library: String, of helper: Executable) -> Audit.Finding {
        Audit.Finding(
            name: "helper-library",
            message: "It loads \(library), which only \(helper.name) uses. In place of `pkgConfig:`, put `link` in the "
                + "library's module map, as `bulkhead new --wrap` does.")
    }
}
