internal import BulkheadSyntax
internal import SwiftSyntax

/// Spells the types that are written inside one declaration, for an extension of it in a generated file. That file has
/// other imports and may be in another module, so each name gets its module's, as in `Swift::Int`.
struct TypeSpeller {
    private let owner: TypeDeclaration
    private let target: Module
    private let workspace: Workspace
    /// Those that the spellings so far need to have imported.
    private(set) var modules: Set<String> = []

    init(owner: TypeDeclaration, target: Module, workspace: Workspace) {
        self.owner = owner
        self.target = target
        self.workspace = workspace
    }

    /// Nil if generated code can't name it.
    mutating func name(of type: TypeDeclaration) -> String? {
        let home = workspace.module(of: type)
        // `Module::Outer.Inner` needs the module of `Outer`.
        guard target.canName(workspace.effectiveAccess(of: type), in: home),
            workspace.nesting(of: type).allSatisfy({ workspace.module(of: $0) === home })
        else { return nil }
        return qualified(type.path, by: home.name)
    }

    /// Nil if generated code can't name all of it.
    mutating func spelling(of type: TypeSyntax) -> String? {
        switch type.as(TypeSyntaxEnum.self) {
        case .optionalType(let optional): return spelling(of: optional.wrappedType).map { $0 + "?" }
        case .arrayType(let array): return spelling(of: array.element).map { "[\($0)]" }
        case .dictionaryType(let dictionary):
            guard let key = spelling(of: dictionary.key), let value = spelling(of: dictionary.value) else { return nil }
            return "[\(key): \(value)]"
        case .identifierType, .memberType:
            // Only the last name may have generic arguments.
            guard type.as(MemberTypeSyntax.self)?.baseType.singleLine.contains("<") != true,
                let name = type.namePath.flatMap({ spelling(ofName: $0) })
            else { return nil }
            let arguments = type.genericArguments.compactMap { spelling(of: $0) }
            guard type.singleLine.contains("<") else { return name }
            return arguments.isEmpty || arguments.count < type.genericArguments.count
                ? nil : "\(name)<\(arguments.joined(separator: ", "))>"
        default: return nil
        }
    }

    private mutating func spelling(ofName path: [String]) -> String? {
        let written = path.map(\.asTypeName).joined(separator: ".")
        if workspace.nesting(of: owner).flatMap(\.genericParameters).contains(where: { $0.name.plainName == path[0] }) {
            return written
        }
        let found = workspace.resolve(path, in: owner.path, file: owner.file, of: workspace.module(of: owner))
        if let type = found.first {
            guard found.count == 1, type.condition == .always, type.group?.attributes.isEmpty != false,
                let name = name(of: type)
            else { return nil }
            // A type that is nested in a generic one takes its arguments from the scope. An extension has only its own.
            guard workspace.nesting(of: type).dropLast().contains(where: \.isGeneric) else { return name }
            return type.path.starts(with: owner.path + path) ? written : nil
        }
        guard path.count == 1 else { return nil }
        if KnownTypes.swift.contains(path[0]) { return "Swift::" + written }
        if ["SharedFile", "SharedBuffer"].contains(path[0]) { return "Bulkhead::" + written }
        let imported = owner.file.declarations.imports.map(\.module).filter(KnownTypes.foundationModules.contains)
        guard KnownTypes.foundation.contains(path[0]), let module = imported.max() else { return nil }
        return qualified(path, by: module)
    }

    /// Nil if the target keeps its use of the module to itself.
    private mutating func qualified(_ path: [String], by module: String) -> String? {
        let imports = target.files.flatMap(\.declarations.imports).filter { $0.module == module }
        guard !imports.contains(where: { $0.syntax.attributes.has("_implementationOnly") }) else { return nil }
        modules.insert(module)
        return module.asName + "::" + path.map(\.asTypeName).joined(separator: ".")
    }
}
