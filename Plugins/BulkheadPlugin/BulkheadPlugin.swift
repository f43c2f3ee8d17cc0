import Foundation
import PackagePlugin

/// Generates a target's stubs and embedded manifest. It names the generator's inputs and its outputs, and warns of
/// missing C libraries.
@main
struct BulkheadPlugin: BuildToolPlugin {
    func createBuildCommands(context: PluginContext, target: any Target) throws -> [Command] {
        guard let target = target as? SwiftSourceModuleTarget else {
            Diagnostics.error("BulkheadPlugin works on Swift targets, and '\(target.name)' is not one.")
            return []
        }
        let outputs = ["", "+Coders"].map {
            context.pluginWorkDirectoryURL.appending(path: "Bulkhead+\(target.moduleName)\($0).swift")
        }
        var arguments = outputs.map(\.path) + [target.moduleName]
        var inputs: [URL] = []

        let needed = Set(([target] + target.recursiveTargetDependencies).map(\.id))
        let libraries = LinkedLibraries(context: context)
        for package in packages(from: context.package) {
            let manifest = package.directoryURL.appending(path: "Package.swift")
            for linker in package.targets where needed.contains(linker.id) {
                try libraries.warn(about: linker, manifest: manifest)
            }
            let modules = package.targets.compactMap { $0 as? SwiftSourceModuleTarget }.filter { !isRuntime($0) }
            guard modules.contains(where: { needed.contains($0.id) }) else { continue }
            // A definition in the manifest goes to whichever target declares its interface, so all must be seen.
            let seesAll =
                try package.id == context.package.id
                && String(decoding: Data(contentsOf: manifest), as: UTF8.self).contains("Definition")
            arguments += ["--package", package.displayName, manifest.path]
            inputs.append(manifest)
            for module in modules where seesAll || needed.contains(module.id) {
                let sources = module.sourceFiles(withSuffix: "swift").filter { $0.type == .source }.map(\.url)
                arguments += description(of: module, in: package) + sources.flatMap { ["--source", $0.path] }
                inputs += sources
            }
        }
        return [
            .buildCommand(
                displayName: "Generating Bulkhead stubs for \(target.name)",
                executable: try context.tool(named: "BulkheadGeneratorTool").url, arguments: arguments,
                inputFiles: inputs,
                outputFiles: outputs)
        ]
    }

    private func packages(from root: Package) -> [Package] {
        var found = [root]
        var index = 0
        while index < found.count {
            found += found[index].dependencies.map(\.package).filter { next in !found.contains { $0.id == next.id } }
            index += 1
        }
        return found
    }

    /// Bulkhead's own modules define no points.
    private func isRuntime(_ module: SwiftSourceModuleTarget) -> Bool {
        let names = [
            "", "Manifest", "System", "Trust", "Runtime", "Peers", "Launch", "Helper", "Discovery", "Host", "Testing",
            "Tool",
        ]
        return (names.map { "Bulkhead\($0)" } + ["XPC", "ExtensionFoundation"]).contains(module.moduleName)
    }

    private func description(of module: SwiftSourceModuleTarget, in package: Package) -> [String] {
        let kind = module.kind == .executable ? "executable" : module.kind == .test ? "test" : "library"
        let dependencies = module.recursiveTargetDependencies.compactMap {
            ($0 as? SwiftSourceModuleTarget)?.moduleName
        }
        let hasResources =
            module.sourceFiles.contains { $0.type == .resource } || !module.pluginGeneratedResources.isEmpty
        return ["--target", module.name, module.moduleName, kind] + dependencies.flatMap { ["--dependency", $0] }
            + (hasResources ? ["--resources", "\(package.displayName)_\(module.name).resources"] : [])
    }
}
