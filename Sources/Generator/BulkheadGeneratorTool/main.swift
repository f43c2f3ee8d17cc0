// Run by BulkheadPlugin, as:
//
//     BulkheadGeneratorTool STUBS CODERS MODULE
//         { --package NAME MANIFEST
//             { --target NAME MODULE KIND { --source PATH | --dependency MODULE | --resources FOLDER } } }

import BulkheadGenerator
import FoundationEssentials
import Glibc

struct UsageError: Error, CustomStringConvertible {
    let description: String
}

func parsePlan(_ words: ArraySlice<String>) throws -> (stubs: String, coders: String, plan: Plan) {
    var words = words
    func next() throws -> String {
        guard let word = words.popFirst() else { throw UsageError(description: "an argument is missing") }
        return word
    }
    let (stubs, coders) = (try next(), try next())
    var plan = Plan(module: try next(), packages: [])
    while let option = words.popFirst() {
        let package = plan.packages.indices.last
        let target = plan.packages.last?.targets.indices.last
        switch (option, package, target) {
        case ("--package", _, _):
            plan.packages.append(Plan.Package(name: try next(), manifest: try next()))
        case ("--target", let package?, _):
            let (name, module) = (try next(), try next())
            guard let kind = Plan.Target.Kind(rawValue: try next()) else {
                throw UsageError(description: "unknown kind of target")
            }
            plan.packages[package].targets.append(Plan.Target(name: name, module: module, kind: kind))
        case ("--source", let package?, let target?):
            plan.packages[package].targets[target].sources.append(try next())
        case ("--dependency", let package?, let target?):
            plan.packages[package].targets[target].dependencies.append(try next())
        case ("--resources", let package?, let target?):
            plan.packages[package].targets[target].resourceFolder = try next()
        default:
            throw UsageError(description: "unexpected '\(option)'")
        }
    }
    return (stubs, coders, plan)
}

/// A plugin isn't told which others a target has, nor what later ones will write. But before any command runs, SwiftPM
/// makes each a folder, `outputs/PACKAGE/TARGET/DESTINATION/PLUGIN`, and the generator's output is in one of them.
func noteOtherPlugins(in plan: inout Plan, output: String) {
    func children(of folder: String) -> [String] {
        ((try? FileManager.default.contentsOfDirectory(atPath: folder)) ?? []).map { "\(folder)/\($0)" }
    }
    let steps = output.split(separator: "/")
    let packages = children(of: "/" + steps.dropLast(5).joined(separator: "/"))
    for package in plan.packages.indices {
        for (index, target) in plan.packages[package].targets.enumerated() {
            let folders = packages.flatMap { children(of: "\($0)/\(target.name)") }.flatMap(children)
            // If the folders are laid out in another way, nothing is known.
            let isUnknown = target.module == plan.module && folders.isEmpty
            plan.packages[package].targets[index].mayHaveOtherSources =
                isUnknown || folders.contains { !$0.hasSuffix("/BulkheadPlugin") }
        }
    }
}

func report(_ line: String) { _ = write(STDERR_FILENO, line + "\n", line.utf8.count + 1) }

do {
    var (stubs, coders, plan) = try parsePlan(CommandLine.arguments.dropFirst())
    noteOtherPlugins(in: &plan, output: stubs)
    let output = try Generator.generate(plan) { Array(try Data(contentsOf: URL(filePath: $0))) }
    for problem in output.problems { report(problem.description) }
    guard let source = output.source else { exit(1) }
    for (file, text) in [(URL(filePath: stubs), Data(source.utf8)), (URL(filePath: coders), Data(output.coders.utf8))] {
        // An unchanged file keeps its date, so nothing is compiled again.
        if (try? Data(contentsOf: file)) != text { try text.write(to: file, options: .atomic) }
    }
} catch {
    report("error: BulkheadGeneratorTool: \(error)")
    exit(2)
}
