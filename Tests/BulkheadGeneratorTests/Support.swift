import BulkheadGenerator
import Foundation

let checkout = URL(filePath: #filePath).appending(path: "../../..").standardized

func contents(_ path: String) throws -> String {
    try String(contentsOf: checkout.appending(path: path), encoding: .utf8)
}

/// A package in memory. Each target has one file, `/<name>.swift`, and depends on those before it.
func generate(
    _ targets: KeyValuePairs<String, String>, manifest: String = "", for module: String? = nil,
    kind: Plan.Target.Kind = .library,
    folder: String = ""
) -> Generator.Output {
    let module = module ?? targets[targets.count - 1].key
    var files = ["/Package.swift": manifest]
    var planned: [Plan.Target] = []
    for (name, source) in targets {
        files["\(folder)/\(name).swift"] = source
        planned.append(
            Plan.Target(
                name: name, module: name, kind: name == module ? kind : .library, sources: ["\(folder)/\(name).swift"],
                dependencies: planned.map(\.module)))
    }
    let plan = Plan(
        module: module, packages: [Plan.Package(name: "My Notes", manifest: "/Package.swift", targets: planned)])
    return Generator.generate(plan) { Array(files[$0]!.utf8) }
}

func definition(_ body: String = "Name(\"p\"); Interface(P.self)", as name: String = "p") -> String {
    "extension AppExtensionPoint { @Definition public static var \(name): AppExtensionPoint { \(body) } }"
}

extension Generator.Output {
    /// Each problem as `file:line: severity: message`.
    var report: [String] { problems.map { "\($0.location): \($0.severity): \($0.message)" } }

    /// The JSON of the embedded records.
    var records: [String] {
        (source ?? "").split(separator: "\n").filter { $0.hasPrefix("// {") }.map { String($0.dropFirst(3)) }
    }
}
