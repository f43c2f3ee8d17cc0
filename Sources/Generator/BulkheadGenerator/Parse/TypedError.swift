internal import BulkheadSyntax
internal import SwiftSyntax

/// An error that keeps its type when a handler throws it.
struct TypedError {
    /// On the wire.
    var name: String
    let declaration: TypeDeclaration
    let spelling: String
    let condition: Condition
    let availability: Availability
    /// Where the compiler is to report that it is inside a generic type, if only the compiler can know that.
    let location: Location?

    /// The Codable errors of the protocols' modules, and of the modules of their packages that their files import.
    static func all(beside protocols: [TypeDeclaration], for target: Module, in workspace: Workspace) -> [TypedError] {
        let homes = protocols.flatMap { type in
            let home = workspace.module(of: type)
            let imported = type.file.declarations.imports.filter { $0.condition == .always }.map(\.module)
            return [home]
                + workspace.dependencies(of: home).filter { $0.package === home.package && imported.contains($0.name) }
        }
        var seen: Set<String> = []
        var errors: [TypedError] = []
        var conditions: [String: [Condition]] = [:]
        for module in homes where seen.insert(module.name).inserted {
            for type in module.files.flatMap(\.declarations.types) {
                guard var error = TypedError(type, for: target, in: workspace) else { continue }
                if conditions[error.name]?.contains(where: type.condition.overlaps) == true {
                    error.name = "\(module.name).\(error.name)"
                } else {
                    conditions[error.name, default: []].append(error.condition)
                }
                errors.append(error)
            }
        }
        return errors
    }

    /// Nil unless it is a Codable error that the code generated for `target` can name.
    private init?(_ type: TypeDeclaration, for target: Module, in workspace: Workspace) {
        guard type.group != nil, !type.isExtension, !type.isProtocol, Self.isCodableError(type, in: workspace) else {
            return nil
        }
        let nesting = workspace.nesting(of: type)
        let outer = nesting[0]
        availability = workspace.availability(of: type)
        condition = nesting.reduce(availability.condition) { $0 + $1.condition }
        guard target.canName(workspace.effectiveAccess(of: type), in: workspace.module(of: type)), !condition.isNever,
            !nesting.contains(where: { Self.needsGenericArguments($0, in: workspace) })
        else { return nil }
        name = type.qualifiedName
        declaration = type
        location = !outer.scope.isEmpty && workspace.module(of: type) === target ? type.location : nil
        // The module of a type without source isn't known.
        spelling =
            (outer.scope.isEmpty ? workspace.module(of: outer).name.asName + "::" : "")
            + (outer.scope + nesting.map(\.name)).map(\.asTypeName).joined(separator: ".")
    }

    /// Generous, because the runtime checks the conformances before it relies on them.
    private static func isCodableError(_ type: TypeDeclaration, in workspace: Workspace) -> Bool {
        let names = Set(workspace.conformances(of: type).map(\.name))
        return names.contains { $0.hasSuffix("Error") }
            && (names.contains("Codable") || names.isSuperset(of: ["Encodable", "Decodable"]))
    }

    /// Whether the type, one that it is an alias of, or one without source that it is inside, is generic.
    private static func needsGenericArguments(_ type: TypeDeclaration, in workspace: Workspace) -> Bool {
        if type.isGeneric { return true }
        if let aliased = type.aliasedType, aliased.genericArguments.isEmpty, let path = aliased.namePath {
            return workspace.meanings(of: path, writtenIn: type).contains {
                $0.declaration?.isGeneric ?? KnownTypes.isGeneric($0.name)
            }
        }
        guard workspace.nesting(of: type).count == 1,
            let outer = type.syntax.ancestorOrSelf(mapping: { $0.as(ExtensionDeclSyntax.self) })
        else { return false }
        return outer.genericWhereClause != nil || outer.extendedType.singleLine.contains("<")
            || type.scope.contains(where: KnownTypes.isGeneric)
    }
}
