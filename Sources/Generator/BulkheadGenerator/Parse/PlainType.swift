internal import BulkheadSyntax
internal import SwiftSyntax

/// A struct or an enum for which code can be generated that does just what a synthesised conformance to Codable would. Whatever is
/// in doubt is left to Codable. Whether the compiler did synthesise it is settled at run time, by `_WireEvidence`.
struct PlainType {
    struct Case {
        let name: String
        /// Nil for a payload that has no label.
        let labels: [String?]

        /// The payloads' names on the wire.
        var keys: [String] { labels.enumerated().map { $1 ?? "_\($0)" } }
    }

    enum Form {
        case record([String])
        case choice([Case])
        /// An enum with raw values, and the names of its cases.
        case raw([String])
    }

    private static let rawTypes: Set<String> = [
        "String", "Int", "Int8", "Int16", "Int32", "Int64", "UInt", "UInt8", "UInt16", "UInt32", "UInt64",
    ]
    /// These bring no isolation or availability that the generated code would have to match.
    private static let harmlessProtocols: Set<String> = [
        "Codable", "Encodable", "Decodable", "Sendable", "Equatable", "Hashable", "Comparable", "Identifiable", "Error",
        "LocalizedError", "CustomStringConvertible", "CustomDebugStringConvertible", "BitwiseCopyable", "CaseIterable",
    ]
    /// Each has a bit in a mask.
    private static let mostFields: Int = 64

    let declaration: TypeDeclaration
    let access: Access
    let isNonisolated: Bool
    private(set) var form: Form = .record([])

    /// Those among `types` that `module` declares.
    static func all(among types: [TypeDeclaration], in module: Module, workspace: Workspace) -> [PlainType] {
        let own = types.filter { workspace.module(of: $0) === module }
        guard !own.isEmpty, !([module] + workspace.dependencies(of: module)).contains(where: altersSynthesis) else {
            return []
        }
        let extended = namesExtendedThroughAliases(in: module)
        return own.filter { extended.isDisjoint(with: $0.path) }.compactMap { PlainType($0, workspace: workspace) }
            .filter { $0.isNonisolated || !module.mayHaveDefaultIsolation }
    }

    private init?(_ type: TypeDeclaration, workspace: Workspace) {
        guard let syntax = type.group, type.syntax.is(StructDeclSyntax.self) || type.syntax.is(EnumDeclSyntax.self)
        else {
            return nil
        }
        let (nesting, parts) = (workspace.nesting(of: type), workspace.parts(of: type))
        (declaration, access) = (type, workspace.effectiveAccess(of: type))
        isNonisolated = syntax.modifiers.has("nonisolated")
        let inherited = parts.flatMap { part in
            part.inherited.map { (name: $0.namePath?.last ?? "", type: $0, part: part) }
        }
        let names = Set(inherited.map(\.name))
        guard access > .private, nesting.count == type.path.count, nesting.allSatisfy({ !$0.isGeneric }),
            (nesting + parts).allSatisfy(Self.isUnconditional),
            names.contains("Codable") || names.isSuperset(of: ["Encodable", "Decodable"]),
            inherited.allSatisfy({
                Self.harmlessProtocols.union(Self.rawTypes).contains($0.name)
                    && workspace.resolve($0.type, inheritedBy: $0.part).isEmpty
                    && ($0.name == "Sendable" || !$0.type.is(AttributedTypeSyntax.self))
            }),
            !parts.flatMap(\.members).contains(where: { Self.isCustomCoding($0.declaration) })
        else { return nil }
        if type.syntax.is(StructDeclSyntax.self) {
            guard let fields = Self.fields(of: type), !fields.isEmpty, Self.fitsShape(fields) else { return nil }
            form = .record(fields)
            return
        }
        // Errors are thrown through Codable, so a coder for one would only take time to compile.
        guard names.isDisjoint(with: ["Error", "LocalizedError"]), let cases = Self.cases(of: type), !cases.isEmpty
        else {
            return nil
        }
        if names.isDisjoint(with: Self.rawTypes) {
            guard Self.fitsShape(cases.map(\.name)), cases.allSatisfy({ Self.fitsShape($0.keys) }) else { return nil }
            form = .choice(cases)
        } else {
            form = .raw(cases.map(\.name))
        }
    }

    private static func fitsShape(_ names: [String]) -> Bool {
        names.count <= mostFields && names.allSatisfy { $0.utf8.count < 0x80 } && Set(names).count == names.count
    }

    private static func cases(of type: TypeDeclaration) -> [Case]? {
        var cases: [Case] = []
        for (member, condition) in type.members {
            guard let declaration = member.as(EnumCaseDeclSyntax.self) else { continue }
            guard condition == .always, declaration.attributes.isEmpty else { return nil }
            for element in declaration.elements {
                let parameters = element.parameterClause?.parameters
                guard parameters?.isEmpty != true,
                    parameters?.contains(where: {
                        $0.secondName != nil || $0.type.is(ImplicitlyUnwrappedOptionalTypeSyntax.self)
                    }) != true
                else { return nil }
                let labels = (parameters ?? []).map { $0.firstName.flatMap { $0.text == "_" ? nil : $0.plainName } }
                cases.append(Case(name: element.name.plainName, labels: labels))
            }
        }
        return cases
    }

    private static func fields(of type: TypeDeclaration) -> [String]? {
        var fields: [String] = []
        for (member, condition) in type.members {
            guard let variable = member.as(VariableDeclSyntax.self), !variable.modifiers.has("static") else { continue }
            for binding in variable.bindings where binding.isStored {
                let isConstant = variable.bindingSpecifier.text == "let" && binding.initializer != nil
                guard let name = binding.pattern.as(IdentifierPatternSyntax.self)?.identifier.plainName, !isConstant,
                    condition == .always, variable.attributes.isEmpty,
                    variable.modifiers.allSatisfy({ ["public", "package", "internal"].contains($0.name.text) }),
                    binding.typeAnnotation?.type.is(ImplicitlyUnwrappedOptionalTypeSyntax.self) != true
                else { return nil }
                fields.append(name)
            }
        }
        return fields
    }

    /// Whether it is always compiled, and has no macro, global actor or availability, nor is inside something that has.
    private static func isUnconditional(_ type: TypeDeclaration) -> Bool {
        type.condition == .always
            && sequence(first: Syntax(type.syntax), next: \.parent).allSatisfy { node in
                node.asProtocol((any DeclGroupSyntax).self)?.attributes.allSatisfy { $0.singleLine == "@frozen" }
                    ?? true
            }
    }

    private static func namesExtendedThroughAliases(in module: Module) -> Set<String> {
        let types = module.files.flatMap(\.declarations.types)
        let aliases = Dictionary(grouping: types.filter { $0.aliasedType != nil }, by: \.name)
        var names: Set<String> = []
        var unvisited = types.filter(\.isExtension).flatMap(\.path)
        while let name = unvisited.popLast() {
            let meanings = (aliases[name] ?? []).compactMap(\.aliasedType?.namePath?.last)
            unvisited += meanings.filter { names.insert($0).inserted }
        }
        return names
    }

    private static func isCustomCoding(_ member: DeclSyntax) -> Bool {
        let name = member.asProtocol((any NamedDeclSyntax).self)?.name.plainName
        let label = member.as(InitializerDeclSyntax.self)?.signature.parameterClause.parameters.first?.firstName
            .plainName
        return name == "encode" || name?.hasSuffix("CodingKeys") == true || label == "from"
            || member.is(MacroExpansionDeclSyntax.self)
    }

    /// Synthesised code calls whichever overloads of a container's methods are visible, and nothing at run time shows
    /// which. Source that can't be read may have those, or private `CodingKeys` that would pass for synthesised ones.
    private static func altersSynthesis(_ module: Module) -> Bool {
        let containers = ["KeyedDecodingContainer", "KeyedEncodingContainer"].flatMap { [$0, $0 + "Protocol"] }
        return module.target.mayHaveOtherSources
            || containers.contains { name in module.files.contains { $0.mayDeclare(name) } }
    }
}
