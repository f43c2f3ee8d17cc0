internal import BulkheadSyntax
internal import SwiftSyntax

/// Reads a protocol and all that it inherits, and reports each requirement that can't be called in another process.
struct InterfaceReader {
    let target: Module
    let workspace: Workspace
    let problems: Problems

    /// `suffixes` are those of the types that will be generated for it.
    func read(_ declaration: TypeDeclaration, generating suffixes: [String]) -> Interface {
        if workspace.effectiveAccess(of: declaration) == .private {
            problems.error(
                "'\(declaration.name)' is private, so generated code can't conform to it; make it internal or public",
                at: declaration.location)
        }
        for suffix in suffixes {
            for rival in target.declarations(at: [declaration.name + suffix])
            where !rival.isExtension && rival.condition.overlaps(declaration.condition) {
                problems.error(
                    "'\(rival.name)' is generated for the interface '\(declaration.name)'; rename this, or make it an extension",
                    at: rival.location)
            }
        }
        var interface = readMethods(of: declaration, access: workspace.effectiveAccess(of: declaration))
        if interface.isRemoteObject {
            problems.error(
                "'\(declaration.name)' is an interface, so it can't also refine RemoteObject; move its methods to a protocol "
                    + "that both an interface and a RemoteObject protocol inherit", at: declaration.location)
        }
        // A proxy is private to the generated file.
        interface.proxies = Proxy.all(passedBy: interface.methods) { readMethods(of: $0, access: .internal) }
        interface.errors = errors(beside: interface.protocols + interface.objects.flatMap(\.protocols))
        return interface
    }

    private func readMethods(of declaration: TypeDeclaration, access: Access) -> Interface {
        let speller = TypeReader(owner: declaration, target: target, workspace: workspace, uses: TypeUses())
        var interface = Interface(declaration: declaration, access: access, spelling: speller.spelling(of: declaration))
        add(declaration, under: .always, to: &interface)
        interface.methods = withoutRepeats(interface.methods)
        return interface
    }

    private func add(_ type: TypeDeclaration, under outer: Condition, to interface: inout Interface) {
        guard !interface.protocols.contains(where: { $0.syntax.id == type.syntax.id }),
            problems.catching({ () throws(Problem) in try type.file.requireWellFormed(type.syntax) }) != nil
        else { return }
        interface.protocols.append(type)

        let reader = TypeReader(owner: type, target: target, workspace: workspace, uses: interface.uses)
        for (member, condition) in type.members {
            let method = problems.catching { () throws(Problem) in
                try Method(requirement: member, in: type.file, condition: outer + condition, types: reader)
            }
            if let method = method ?? nil { interface.methods.append(method) }
        }
        interface.uses = reader.uses

        for inherited in type.inherited + selfConstraints(of: type) {
            let parents = workspace.resolve(inherited, inheritedBy: type)
            for parent in parents where parent.isProtocol || parent.aliasedType != nil {
                add(parent, under: outer + (parents.count > 1 ? parent.condition : .always), to: &interface)
            }
            guard !parents.contains(where: { $0.isProtocol || $0.aliasedType != nil }) else { continue }
            switch inherited.namePath?.last {
            case "Sendable", "SendableMetatype", "Copyable", "Escapable": break
            case "AnyObject": interface.isClassBound = true
            case "RemoteObject": interface.isRemoteObject = true
            default:
                problems.add(
                    type.file.problem(
                        "a generated client can't satisfy '\(inherited.singleLine)'; inherit only from Sendable, AnyObject "
                            + "and protocols of async throws methods, and let the helper's own type conform to the rest",
                        at: inherited))
            }
        }
    }

    /// A protocol may restate what it inherits, and spell its types in another way.
    private func withoutRepeats(_ methods: [Method]) -> [Method] {
        var conditions: [String: [Condition]] = [:]
        return methods.filter { method in
            let key = method.selector + method.meaning
            if conditions[key]?.contains(where: method.condition.overlaps) == true { return false }
            conditions[key, default: []].append(method.condition)
            return true
        }
    }

    /// What `where Self: Other` inherits.
    private func selfConstraints(of type: TypeDeclaration) -> [TypeSyntax] {
        (type.group?.genericWhereClause?.requirements ?? []).compactMap {
            $0.requirement.as(ConformanceRequirementSyntax.self)
        }
        .filter { $0.leftType.namePath == ["Self"] }.flatMap(\.rightType.composedTypes)
    }

    /// The Codable errors of the protocols' modules, and of the modules of their packages that their files import.
    private func errors(beside protocols: [TypeDeclaration]) -> [Interface.TypedError] {
        let homes = protocols.flatMap { type in
            let home = workspace.module(of: type)
            let imported = type.file.declarations.imports.filter { $0.condition == .always }.map(\.module)
            return [home]
                + workspace.dependencies(of: home).filter { $0.package === home.package && imported.contains($0.name) }
        }
        var seen: Set<String> = []
        var errors: [Interface.TypedError] = []
        var conditions: [String: [Condition]] = [:]
        for module in homes where seen.insert(module.name).inserted {
            let least: Access = module === target ? .internal : module.package === target.package ? .package : .public
            for type in module.files.flatMap(\.declarations.types)
            where type.group != nil && !type.isExtension && !type.isProtocol {
                guard isCodableError(type) else { continue }
                let nesting = workspace.nesting(of: type)
                guard workspace.effectiveAccess(of: type) >= least, !nesting.contains(where: \.isGeneric) else {
                    if module === target {
                        problems.warning(
                            "'\(type.name)' is private or generic, so it reaches callers as BulkheadError with the code "
                                + ".remote; make it internal and not generic to keep its type", at: type.location)
                    }
                    continue
                }
                let isTaken = conditions[type.qualifiedName]?.contains(where: type.condition.overlaps) == true
                let condition = nesting.reduce(.always) { $0 + $1.condition }
                if !isTaken { conditions[type.qualifiedName, default: []].append(condition) }
                errors.append(
                    Interface.TypedError(
                        name: (isTaken ? "\(module.name)." : "") + type.qualifiedName,
                        spelling: (module === target ? "" : "\(module.name).")
                            + type.path.map(\.asTypeName).joined(separator: "."),
                        condition: condition, declaration: type))
            }
        }
        return errors
    }

    /// Generous, because the runtime checks the conformances before it relies on them.
    private func isCodableError(_ type: TypeDeclaration) -> Bool {
        let names = Set(workspace.conformances(of: type).map(\.name))
        return names.contains { $0.hasSuffix("Error") }
            && (names.contains("Codable") || names.isSuperset(of: ["Encodable", "Decodable"]))
    }
}
