internal import BulkheadManifest

/// A definition, with the module that it is compiled into and the protocol that it names.
struct Point {
    let definition: Definition
    let module: Module
    let bundleIdentifier: String
    /// Several if the protocol is declared under several `#if`s.
    let protocols: [TypeDeclaration]
    let hostProtocols: [TypeDeclaration]

    var isFromManifest: Bool { definition.file === module.package.manifest }

    var record: PointRecord {
        var record = PointRecord(bundleIdentifier: bundleIdentifier, name: definition.name, module: module.name)
        (record.scope, record.policy) = (definition.scope, definition.policy)
        return record
    }
}

/// Finds the points that a target defines, and those that its dependencies do.
struct Points {
    let own: [Point]
    let imported: [Point]
    /// Of the target's own package.
    let manifest: ManifestBlock

    init(for module: Module, in workspace: Workspace, problems: Problems) {
        // A dependency's mistakes are reported when it is built.
        let ignored = Problems()
        let visible = [module] + workspace.dependencies(of: module)
        manifest = ManifestBlock(of: module.package, problems: problems)

        var points: [Point] = []
        var seen: Set<ObjectIdentifier> = []
        for package in visible.map(\.package) where seen.insert(ObjectIdentifier(package)).inserted {
            let isOwn = package === module.package
            let block = isOwn ? manifest : ManifestBlock(of: package, problems: ignored)
            let placer = Placer(workspace: workspace, package: package, block: block)
            points += block.definitions.compactMap { definition in
                (isOwn ? problems : ignored).catching { () throws(Problem) in try placer.placeFromManifest(definition) }
            }
            for home in visible where home.package === package {
                points += placer.definitions(in: home, problems: home === module ? problems : ignored)
            }
        }
        own = points.filter { $0.module === module }
        imported = points.filter { point in point.module !== module && visible.contains { $0 === point.module } }
        checkUnique(
            among: points.filter { $0.module !== module && $0.module.package === module.package }, problems: problems)
    }

    private func checkUnique(among others: [Point], problems: Problems) {
        for (index, point) in own.enumerated() {
            let definition = point.definition
            for earlier in own[..<index] + others
            where earlier.definition.use.syntax != definition.use.syntax
                && earlier.definition.condition.overlaps(definition.condition)
            {
                if earlier.definition.name == definition.name {
                    problems.error(
                        "the extension point '\(definition.name)' is already defined at \(earlier.definition.location); "
                            + "give this one another Name", at: definition.location)
                } else if let name = point.protocols.first?.name, earlier.protocols.first?.name == name {
                    problems.error(
                        "the point '\(earlier.definition.name)' already has an interface called '\(name)', and both would "
                            + "generate '\(name)Client'; declare 'protocol Other\(name): \(name) {}' and use that here",
                        at: definition.interface?.location ?? definition.location)
                }
            }
        }
    }
}

/// Works out where the definitions of one package belong.
private struct Placer {
    let workspace: Workspace
    let package: Package
    let block: ManifestBlock

    func definitions(in module: Module, problems: Problems) -> [Point] {
        module.files.filter { $0.mentions("Definition") }.flatMap { file in
            file.declarations.definitions.flatMap { Definition.parse($0, in: file, problems: problems) }
        }.compactMap { definition in
            problems.catching { () throws(Problem) in
                if let target = definition.target, target.name != module.target.name {
                    throw Problem(
                        message:
                            "a definition in a source file belongs to that file's target; remove Target, or move the "
                            + "definition to Package.swift", location: target.location)
                }
                return try place(definition, in: module, file: definition.file)
            }
        }
    }

    func placeFromManifest(_ definition: Definition) throws(Problem) -> Point {
        let (module, location) = try home(of: definition)
        guard !block.lacksPlugins(module.target.name) else {
            throw Problem(
                message:
                    "this definition belongs to the target '\(module.target.name)', \(ManifestBlock.pluginAdvice)",
                location: location)
        }
        return try place(definition, in: module, file: nil)
    }

    private func home(of definition: Definition) throws(Problem) -> (Module, Location) {
        let modules = workspace.modules(in: package)
        if let (name, location) = definition.target {
            if let module = modules.first(where: { $0.target.name == name }) { return (module, location) }
            let names = modules.map(\.target.name).sorted().joined(separator: ", ")
            throw Problem(
                message: "this package has no Swift target '\(name)'; write one of \(names)", location: location)
        }
        guard let (path, location) = definition.interface else {
            throw Problem(
                message: "this definition has no Interface to say which target it belongs to; add Target(\"…\")",
                location: definition.location)
        }
        let homes = modules.filter { module in
            workspace.resolve(path, in: [], file: nil, of: module).contains { workspace.module(of: $0) === module }
        }
        if homes.count == 1 { return (homes[0], location) }
        let name = path.joined(separator: ".")
        throw Problem(
            message: homes.isEmpty
                ? "no target of this package declares the protocol '\(name)'; check its name or, if it is a dependency's, "
                    + "add Target(\"…\") to say where its stubs go"
                : "\(homes.map(\.target.name).joined(separator: " and ")) each declare '\(name)'; add Target(\"…\") to choose",
            location: location)
    }

    private func place(_ definition: Definition, in module: Module, file: SourceFile?) throws(Problem) -> Point {
        func protocols(_ named: (path: [String], location: Location)?) throws(Problem) -> [TypeDeclaration] {
            guard let (path, location) = named else { return [] }
            let name = path.joined(separator: ".")
            let found = workspace.resolve(path, in: definition.use.scope, file: file, of: module)
                .filter { !$0.condition.excludes(definition.condition) }
            guard !found.isEmpty else {
                throw Problem(
                    message:
                        "can't find the protocol '\(name)'; declare it in '\(module.target.name)', or make it public in "
                        + "a Swift target that this one depends on", location: location)
            }
            guard found.allSatisfy(\.isProtocol) else {
                throw Problem(
                    message:
                        "'\(name)' is not a protocol; write 'protocol \(path.last ?? name): Sendable { … }' with the "
                        + "methods that can be called", location: location)
            }
            return found
        }
        guard definition.scope != .open || block.hasBundleIdentifier else {
            throw Problem(
                message: "others' extensions are installed under this point's identifier, so it must not depend on the "
                    + "package's name; add BundleIdentifier(\"org.example.app\") under #if BULKHEAD in Package.swift",
                location: definition.location)
        }
        return Point(
            definition: definition, module: module, bundleIdentifier: block.bundleIdentifier,
            protocols: try protocols(definition.interface), hostProtocols: try protocols(definition.hostInterface))
    }
}
