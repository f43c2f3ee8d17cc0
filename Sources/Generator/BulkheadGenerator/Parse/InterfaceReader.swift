internal import BulkheadSyntax
internal import SwiftSyntax

/// Reads a protocol and all that it inherits, and reports each requirement that can't be called in another process.
///
/// A requirement may use keywords as names, `@_spi`, attributes inside `#if`, nested and imported types, and the long
/// forms `Optional<…>`, `Array<…>` and `Dictionary<…>`. Its type aliases may be generic, stand for `Void`, or be the
/// protocol's own, such as `Self.ID`.
struct InterfaceReader {
    let target: Module
    let workspace: Workspace
    let problems: Problems

    func read(_ declaration: TypeDeclaration) -> Interface {
        if workspace.effectiveAccess(of: declaration) == .private {
            problems.error(
                "'\(declaration.name)' is private, so generated code can't conform to it; make it internal or public",
                at: declaration.location)
        }
        var interface = readMethods(of: declaration, access: workspace.effectiveAccess(of: declaration))
        if interface.isRemoteObject {
            problems.error(
                "'\(declaration.name)' is an interface, so it can't also refine RemoteObject; move its methods to a protocol "
                    + "that both an interface and a RemoteObject protocol inherit", at: declaration.location)
        }
        // A proxy is private to the generated file.
        interface.proxies = Proxy.all(passedBy: interface.methods) { readMethods(of: $0, access: .internal) }
        interface.errors = TypedError.all(
            beside: interface.protocols + interface.objects.flatMap(\.protocols), for: target, in: workspace)
        return interface
    }

    private func readMethods(of declaration: TypeDeclaration, access: Access) -> Interface {
        let speller = TypeReader(
            owner: declaration, interface: declaration, target: target, workspace: workspace, uses: TypeUses())
        var interface = Interface(
            declaration: declaration, access: access, spelling: speller.spelling(of: declaration),
            availability: workspace.availability(of: declaration))
        add(declaration, under: .always, to: &interface)
        interface.methods = withoutRepeats(interface.methods)
        return interface
    }

    private func add(_ type: TypeDeclaration, under outer: Condition, to interface: inout Interface) {
        guard !interface.protocols.contains(where: { $0.syntax.id == type.syntax.id }),
            problems.catching({ () throws(Problem) in try type.file.requireWellFormed(type.syntax) }) != nil
        else { return }
        interface.protocols.append(type)

        let reader = TypeReader(
            owner: type, interface: interface.declaration, target: target, workspace: workspace, uses: interface.uses)
        for (member, condition) in type.members {
            let method = problems.catching { () throws(Problem) in
                try Method(requirement: member, in: type.file, condition: outer + condition, types: reader)
            }
            guard var method = method ?? nil, let function = member.as(FunctionDeclSyntax.self) else { continue }
            method.globalActor = workspace.globalActor(of: function, in: type)
            interface.methods.append(method)
        }
        interface.uses = reader.uses

        for inherited in type.inherited + type.selfConstraints {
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
}
