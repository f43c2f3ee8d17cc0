internal import BulkheadManifest
internal import BulkheadSyntax
internal import SwiftSyntax

/// An executable's statement that it serves a point.
struct Binding {
    let point: String
    let condition: Condition
    let location: Location
}

/// Finds what a target is bound to: by `@Bind`, or by conforming to a generated extension protocol.
struct BindingFinder {
    let module: Module
    let points: [Point]
    let workspace: Workspace
    let problems: Problems

    func bindings() -> [Binding] {
        let explicit = module.files.flatMap { file in file.declarations.binds.flatMap { bindings(of: $0, in: file) } }
        let types = module.files.flatMap(\.declarations.types).filter {
            $0.group != nil && !$0.isExtension && !$0.isProtocol
        }
        let mains = types.filter { $0.group?.attributes.has("main") == true }
        // With no @main type, main.swift calls a type's main() itself.
        let typed = (mains.isEmpty ? types : mains).flatMap {
            bindings(of: $0, under: mains.isEmpty ? .always : $0.group!.attributes.condition(of: "main"))
        }

        switch module.target.kind {
        case .test:
            return []
        case .library:
            // The helper's dependencies are linked into its host too, which would then pass for a helper.
            for binding in explicit {
                problems.error(
                    "@Bind has no effect in a library; move it to the helper's executable target", at: binding.location)
            }
            for binding in typed {
                problems.warning(
                    "this conformance doesn't bind a helper, because '\(module.target.name)' is a library; conform to the "
                        + "interface here, and to the extension protocol in an executable target", at: binding.location)
            }
            return []
        case .executable:
            for (index, binding) in typed.enumerated() {
                for earlier in typed[..<index]
                where earlier.point != binding.point && earlier.condition.overlaps(binding.condition) {
                    problems.error(
                        "one executable can't serve both '\(earlier.point)' and '\(binding.point)', since each has its own "
                            + "sandbox; give each an executable target", at: binding.location)
                }
            }
            if !typed.isEmpty { mains.forEach(checkSetUp) }
            let hasBind = module.files.contains { !$0.declarations.binds.isEmpty }
            for main in mains
            where !hasBind && workspace.conformances(of: main).contains(where: { $0.name == "AppExtension" }) {
                problems.error(
                    "'\(main.name)' doesn't say which point it serves; add '@AppExtensionPoint.Bind var point: "
                        + "AppExtensionPoint { AppExtensionPoint.Identifier(host: \"…\", name: \"…\") }'",
                    at: main.location)
            }
            return explicit + typed
        }
    }

    /// The protocol has a default, so the compiler would accept a near miss, and it would never be called.
    private func checkSetUp(of type: TypeDeclaration) {
        for part in workspace.parts(of: type) {
            for method in part.members.compactMap({ $0.declaration.as(FunctionDeclSyntax.self) })
            where method.name.text == "prepareProcess" && method.signature.parameterClause.parameters.isEmpty {
                let isStatic = method.modifiers.has("static") || method.modifiers.has("class")
                guard !isStatic || method.signature.effectSpecifiers?.asyncSpecifier != nil else { continue }
                problems.error(
                    "Bulkhead can't call this; write 'static func prepareProcess() throws', and leave async work to init()",
                    at: part.file.location(of: Syntax(method.name)))
            }
        }
    }

    /// The compiler would only say that the extension protocol can't be found.
    func requirePlugins(for bindings: [Binding]) {
        for binding in bindings {
            for point in points where point.record.identifier == binding.point && point.module !== module {
                let home = point.module.target.name
                guard ManifestBlock(of: point.module.package, problems: Problems()).lacksPlugins(home) else { continue }
                problems.error(
                    "the point '\(point.definition.name)' is defined in the target '\(home)', \(ManifestBlock.pluginAdvice)",
                    at: binding.location)
            }
        }
    }

    func record(for binding: Binding, bundleIdentifier: String) -> BindingRecord {
        BindingRecord(
            point: binding.point, bundleIdentifier: "\(bundleIdentifier).\(module.target.name.asIdentifier)",
            name: module.target.name,
            resources: ([module] + workspace.dependencies(of: module)).compactMap(\.target.resourceFolder).sorted())
    }

    private func bindings(of type: TypeDeclaration, under outer: Condition) -> [Binding] {
        workspace.conformances(of: type).flatMap { name, condition in
            points.filter { $0.protocols.first.map { $0.name + "Extension" } == name }.map { point in
                Binding(
                    point: point.record.identifier, condition: outer + condition + namingCondition(of: point),
                    location: type.location)
            }
        }
    }

    /// A definition's condition matters here only if it decides the point's name.
    private func namingCondition(of point: Point) -> Condition {
        let rivals = points.filter { $0.protocols.first?.name == point.protocols.first?.name }
        return rivals.allSatisfy { $0.record.identifier == point.record.identifier }
            ? .always : point.definition.condition
    }

    private func bindings(of use: BuilderUse, in file: SourceFile) -> [Binding] {
        let example = "AppExtensionPoint.Identifier(host: \"org.example.app\", name: \"analyzer\")"
        let variants = problems.catching { () throws(Problem) in try use.variants(in: file, example: example) } ?? []
        // An #if with no #else leaves an empty variant, which is the compiler's to report if it is the one built.
        return variants.filter { !$0.items.isEmpty || variants.count == 1 }.compactMap { items, condition in
            problems.catching { () throws(Problem) in
                guard items.count == 1, let call = BuilderCall(items[0], in: file), call.name == "Identifier" else {
                    throw file.problem(
                        "@Bind is read at build time and holds one identifier; write \(example)",
                        at: items.last.map(Syntax.init) ?? Syntax(use.syntax))
                }
                try call.requireLabels(["_"], ["host", "name"], example: example)
                let point =
                    call.labels == ["_"]
                    ? try call.string() : "\(try call.identifier("host")).\(try call.identifier("name"))"
                return Binding(point: point, condition: condition, location: call.location)
            }
        }
    }
}
