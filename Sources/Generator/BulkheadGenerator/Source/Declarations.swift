internal import BulkheadSyntax
internal import SwiftSyntax

struct Import {
    var syntax: ImportDeclSyntax
    var condition: Condition

    var module: String { syntax.path.first?.name.plainName ?? "" }
    var access: Access? { Access(syntax.modifiers) }
}

/// A type, a type alias or an extension.
struct TypeDeclaration {
    var syntax: DeclSyntax
    /// Its name after those of the types around it.
    var path: [String]
    /// Its own, which the types around it may lower.
    var access: Access
    var condition: Condition
    unowned var file: SourceFile

    var name: String { path.last ?? "" }
    var scope: [String] { path.dropLast() }
    var qualifiedName: String { path.joined(separator: ".") }
    var isExtension: Bool { syntax.is(ExtensionDeclSyntax.self) }
    var isProtocol: Bool { syntax.is(ProtocolDeclSyntax.self) }
    var isGeneric: Bool { !genericParameters.isEmpty }
    var group: (any DeclGroupSyntax)? { syntax.asProtocol((any DeclGroupSyntax).self) }
    var aliasedType: TypeSyntax? { syntax.as(TypeAliasDeclSyntax.self)?.initializer.value }
    var members: [(declaration: DeclSyntax, condition: Condition)] { group?.memberBlock.members.flattened() ?? [] }

    /// What `where Self: Other` inherits.
    var selfConstraints: [TypeSyntax] {
        (group?.genericWhereClause?.requirements ?? []).compactMap {
            $0.requirement.as(ConformanceRequirementSyntax.self)
        }
        .filter { $0.leftType.namePath == ["Self"] }.flatMap(\.rightType.composedTypes)
    }

    var genericParameters: [GenericParameterSyntax] {
        Array(syntax.asProtocol((any WithGenericParametersSyntax).self)?.genericParameterClause?.parameters ?? [])
    }

    /// The conformances and equalities in its `where` clause.
    var requirements: [(subject: String, bound: TypeSyntax)] {
        (group?.genericWhereClause?.requirements ?? []).flatMap { entry -> [(subject: String, bound: TypeSyntax)] in
            switch entry.requirement {
            case .conformanceRequirement(let conformance):
                conformance.rightType.composedTypes.map { (conformance.leftType.singleLine, $0) }
            case .sameTypeRequirement(let equality):
                [
                    (
                        equality.leftType.singleLine,
                        equality.rightType.as(TypeSyntax.self) ?? TypeSyntax(MissingTypeSyntax())
                    )
                ]
            default: []
            }
        }
    }

    var location: Location {
        file.location(of: syntax.asProtocol((any NamedDeclSyntax).self).map { Syntax($0.name) } ?? Syntax(syntax))
    }

    /// What it inherits from or, for an alias, stands for.
    var inherited: [TypeSyntax] {
        (group?.inheritanceClause?.inheritedTypes.map(\.type) ?? aliasedType.map { [$0] } ?? []).flatMap(
            \.composedTypes)
    }
}

/// A property or function marked `@Definition`, `@Bind` or `@Declaration`.
struct BuilderUse {
    var syntax: DeclSyntax
    var body: CodeBlockItemListSyntax?
    var scope: [String]
    var condition: Condition
}

/// What one file declares.
struct Declarations {
    private(set) var imports: [Import] = []
    private(set) var types: [TypeDeclaration] = []
    private(set) var definitions: [BuilderUse] = []
    private(set) var binds: [BuilderUse] = []
    private(set) var extensionDeclarations: [BuilderUse] = []

    init(of file: SourceFile) {
        for (item, condition) in file.syntax.statements.flattened() {
            guard let declaration = item.item.as(DeclSyntax.self) else { continue }
            add(declaration, scope: [], access: .internal, condition: condition, file: file)
        }
    }

    private mutating func add(
        _ declaration: DeclSyntax, scope: [String], access inherited: Access, condition: Condition, file: SourceFile
    ) {
        if let syntax = declaration.as(ImportDeclSyntax.self) {
            return imports.append(Import(syntax: syntax, condition: condition))
        }
        if declaration.is(VariableDeclSyntax.self) || declaration.is(FunctionDeclSyntax.self) {
            let use = BuilderUse(syntax: declaration, body: declaration.getterBody, scope: scope, condition: condition)
            if declaration.uses(builder: "Definition") { definitions.append(use) }
            if declaration.uses(builder: "Bind") { binds.append(use) }
            if declaration.uses(builder: "Declaration", scope: scope) { extensionDeclarations.append(use) }
            return
        }
        let extended = declaration.as(ExtensionDeclSyntax.self)?.extendedType.namePath
        let name = declaration.asProtocol((any NamedDeclSyntax).self)?.name.plainName
        guard let path = extended ?? name.map({ scope + [$0] }) else { return }

        let modifiers = declaration.asProtocol((any WithModifiersSyntax).self)?.modifiers ?? []
        let type = TypeDeclaration(
            syntax: declaration, path: path, access: Access(modifiers) ?? inherited, condition: condition, file: file)
        guard type.group != nil || type.aliasedType != nil else { return }
        types.append(type)
        for (member, inner) in type.members {
            let access = type.isExtension || type.isProtocol ? type.access : .internal
            add(member, scope: path, access: access, condition: condition + inner, file: file)
        }
    }
}

extension DeclSyntax {
    /// Other libraries have attributes of these names, so the result's type or the type around it must agree.
    func uses(builder: String, scope: [String] = []) -> Bool {
        let result =
            self.as(VariableDeclSyntax.self)?.bindings.first?.typeAnnotation?.type
            ?? self.as(FunctionDeclSyntax.self)?.signature.returnClause?.type
        let attributes = asProtocol((any WithAttributesSyntax).self)?.attributes.flattened() ?? []
        return attributes.compactMap(\.syntax.attributeName.namePath).contains { path in
            path.suffix(2) == ["AppExtensionPoint", builder]
                || path == [builder] && ["AppExtensionPoint", "Self"].contains(result?.namePath?.last)
                || path == [builder] && scope.last == "AppExtensionPoint"
        }
    }

    fileprivate var getterBody: CodeBlockItemListSyntax? {
        if let function = self.as(FunctionDeclSyntax.self) { return function.body?.statements }
        switch self.as(VariableDeclSyntax.self)?.bindings.first?.accessorBlock?.accessors {
        case .getter(let body): return body
        case .accessors(let accessors): return accessors.first { $0.accessorSpecifier.text == "get" }?.body?.statements
        default: return nil
        }
    }
}
