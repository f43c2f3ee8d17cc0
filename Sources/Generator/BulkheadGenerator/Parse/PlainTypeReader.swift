internal import BulkheadSyntax
internal import SwiftSyntax

/// Decides, from source alone, whether the compiler synthesises a type's conformance to Codable. Whatever is in doubt is
/// left to Codable.
final class PlainTypeReader {
    private static let rawTypes: Set<String> = [
        "String", "Int", "Int8", "Int16", "Int32", "Int64", "UInt", "UInt8", "UInt16", "UInt32", "UInt64", "Double",
        "Float",
    ]
    private static let codable: Set<String> = ["Codable", "Encodable", "Decodable"]
    /// Of those without source, these bring no coding, isolation or availability that the generator doesn't know of.
    private static let knownProtocols: Set<String> = codable.union([
        "Sendable", "Equatable", "Hashable", "Comparable", "Identifiable", "Error", "LocalizedError",
        "CustomStringConvertible", "CustomDebugStringConvertible", "LosslessStringConvertible", "BitwiseCopyable",
        "CaseIterable", "CodingKeyRepresentable", "RawRepresentable", "OptionSet", "AdditiveArithmetic", "Strideable",
        "Sequence", "Collection", "BidirectionalCollection", "RandomAccessCollection", "MutableCollection",
    ])
    /// Each has a bit in a mask.
    private static let mostFields: Int = 64

    /// The module that gets the coders.
    private let target: Module
    private let workspace: Workspace
    private var extensions: [String: CodingExtensions] = [:]
    private var extendedThroughAliases: [String: Set<String>] = [:]

    init(target: Module, workspace: Workspace) { (self.target, self.workspace) = (target, workspace) }

    func read(_ type: TypeDeclaration) throws(NotPlain) -> PlainType {
        let home = workspace.module(of: type)
        var speller = TypeSpeller(owner: type, target: target, workspace: workspace)
        let isStruct = type.syntax.is(StructDeclSyntax.self)
        guard isStruct || type.syntax.is(EnumDeclSyntax.self) else { throw NotPlain("is not a struct or an enum") }
        guard let name = speller.name(of: type) else { throw NotPlain("can't be named in \(target.name)") }
        let isNonisolated = type.group?.modifiers.has("nonisolated") == true
        guard isNonisolated || !home.mayHaveDefaultIsolation else {
            throw NotPlain("may have its package's default isolation, unless it is marked nonisolated")
        }
        let conformances = try conformances(of: type)
        let rawType = try rawType(of: type, conformances: conformances)
        try requireSynthesis(of: type, conformances: conformances, hasRawValues: rawType != nil)
        let parameters = workspace.nesting(of: type).flatMap(\.genericParameters)
        let form: PlainType.Form =
            if rawType != nil { .raw } else if isStruct { try record(type, speller: &speller) } else {
                .choice(try cases(of: type, isGeneric: !parameters.isEmpty))
            }
        return PlainType(
            declaration: type, name: name, access: workspace.effectiveAccess(of: type),
            isNonisolated: isNonisolated || target.mayHaveDefaultIsolation, isGeneric: !parameters.isEmpty,
            codedParameters: try coded(parameters, of: type), form: form,
            foreignModule: home === target ? nil : home.name, imports: speller.modules)
    }

    // MARK: Its conformance

    /// The names of all its protocols, and of its raw type.
    private func conformances(of type: TypeDeclaration) throws(NotPlain) -> Set<String> {
        let nesting = workspace.nesting(of: type)
        guard nesting.count == type.path.count else { throw NotPlain("is inside a type that has no source") }
        for part in nesting + workspace.parts(of: type).filter({ !$0.inherited.isEmpty }) {
            try Self.requireUnconditional(part)
        }
        var names: Set<String> = []
        var pending = workspace.parts(of: type)
        while let part = pending.popLast() {
            let implied = part.isProtocol ? part.requirements.filter { $0.subject == "Self" }.map(\.bound) : []
            for inherited in part.inherited + implied {
                guard let path = inherited.namePath, !inherited.is(AttributedTypeSyntax.self) || path == ["Sendable"]
                else { throw NotPlain("conforms to '\(inherited.singleLine)'") }
                for (name, declaration) in workspace.meanings(of: path, writtenIn: part)
                where names.insert(name).inserted {
                    let isKnown = Self.knownProtocols.contains(name) || Self.rawTypes.contains(name)
                    guard let declaration else {
                        if isKnown || name.hasPrefix("ExpressibleBy") { continue }
                        throw NotPlain("conforms to \(name), which has no source")
                    }
                    guard !isKnown, declaration.isProtocol, (try? Self.requireUnconditional(declaration)) != nil else {
                        throw NotPlain("conforms to \(name), which is not a plain protocol")
                    }
                    pending.append(declaration)
                }
            }
        }
        guard names.contains("Codable") || names.isSuperset(of: ["Encodable", "Decodable"]) else {
            throw NotPlain("is not declared Codable in its own module")
        }
        return names
    }

    /// It must always be compiled, and have no macro, global actor or availability, nor be inside something that has.
    private static func requireUnconditional(_ type: TypeDeclaration) throws(NotPlain) {
        guard type.condition == .always else { throw NotPlain("depends on an #if") }
        let groups = sequence(first: Syntax(type.syntax), next: \.parent).compactMap {
            $0.asProtocol((any DeclGroupSyntax).self)
        }
        if let attribute = groups.flatMap({ $0.attributes }).first(where: { $0.singleLine != "@frozen" }) {
            throw NotPlain("has the attribute \(attribute.singleLine)")
        }
    }

    /// The standard library codes a type as its raw value if that is of one of `rawTypes`.
    private func rawType(of type: TypeDeclaration, conformances: Set<String>) throws(NotPlain) -> String? {
        if let raw = conformances.first(where: Self.rawTypes.contains) { return raw }
        guard !conformances.isDisjoint(with: ["RawRepresentable", "OptionSet"]) else { return nil }
        let members = workspace.parts(of: type).flatMap(\.members)
        let variables: [VariableDeclSyntax] = members.filter { $0.condition == .always }
            .compactMap { $0.declaration.as(VariableDeclSyntax.self) }
        let written = variables.flatMap(\.bindings).first { $0.pattern.singleLine == "rawValue" }?.typeAnnotation?.type
            .namePath
        guard let written, case let raw = written[written.count - 1], Self.rawTypes.contains(raw),
            workspace.resolve(written, in: type.path, file: type.file, of: workspace.module(of: type)).isEmpty
        else { throw NotPlain("has a raw value that is not written as a string or a number") }
        return raw
    }

    private func requireSynthesis(of type: TypeDeclaration, conformances: Set<String>, hasRawValues: Bool)
        throws(NotPlain)
    {
        let home = workspace.module(of: type)
        if let other = ([home] + workspace.dependencies(of: home)).first(where: \.target.mayHaveOtherSources) {
            throw NotPlain("may get its coding from another build plugin, which \(other.name) uses")
        }
        let visible = extensions[home.name] ?? CodingExtensions(visibleIn: home, workspace: workspace)
        extensions[home.name] = visible
        for part in workspace.parts(of: type) {
            guard !visible.hasMacro(part.syntax),
                !part.members.contains(where: { visible.isCoding($0.declaration, of: part) })
            else {
                throw NotPlain("has its own encode(to:) or init(from:), or a macro")
            }
        }
        if let other = visible.first(reaching: type, conformances: conformances, hasRawValues: hasRawValues) {
            throw NotPlain("may get its coding from an extension of \(other.qualifiedName)")
        }
        let aliased = extendedThroughAliases[home.name] ?? Self.namesExtendedThroughAliases(in: home)
        extendedThroughAliases[home.name] = aliased
        guard aliased.isDisjoint(with: type.path + ["CodingKeys"]) else {
            throw NotPlain("is extended through an alias")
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

    /// Those that its values hold, or that its conformance to Codable depends on.
    private func coded(_ parameters: [GenericParameterSyntax], of type: TypeDeclaration) throws(NotPlain) -> [String] {
        let names = parameters.map(\.name.plainName)
        guard parameters.allSatisfy({ $0.specifier == nil }), Set(names).count == names.count else {
            throw NotPlain("has a generic parameter that is not a plain type")
        }
        guard !names.contains(where: { $0.first?.isLowercase == true }) else {
            throw NotPlain("has a generic parameter that a coder's variables could hide")
        }
        let inConstrainedExtension = type.syntax.ancestorOrSelf { $0.as(ExtensionDeclSyntax.self)?.genericWhereClause }
        guard inConstrainedExtension == nil else { throw NotPlain("is declared in an extension with a where clause") }
        var used: Set<String> = []
        for part in workspace.parts(of: type).dropFirst() where mayDeclareCodable(part) {
            if let extended = part.syntax.as(ExtensionDeclSyntax.self)?.extendedType.singleLine, extended.contains("<")
            {
                throw NotPlain("is Codable only as \(extended)")
            }
            for (subject, bound) in part.requirements {
                guard names.contains(subject), Self.codable.contains(bound.singleLine) else {
                    throw NotPlain("is Codable only if \(subject) is \(bound.singleLine)")
                }
                used.insert(subject)
            }
        }
        let held =
            workspace.storedProperties(of: type).compactMap(\.type)
            + type.cases.flatMap { $0.parameterClause?.parameters.map(\.type) ?? [] }
        used.formUnion(held.flatMap { $0.tokens(viewMode: .sourceAccurate).map(\.plainName) })
        return names.filter(used.contains)
    }

    private func mayDeclareCodable(_ part: TypeDeclaration) -> Bool {
        part.inherited.compactMap(\.namePath).flatMap { workspace.meanings(of: $0, writtenIn: part) }.contains {
            Self.codable.contains($0.name) || $0.declaration != nil
        }
    }

    // MARK: Its members

    /// The members that are coded, in order.
    private func keys(of type: TypeDeclaration, among members: [String]) throws(NotPlain) -> [CodingKeyCase] {
        let keys =
            workspace.hasCodingKeys(type)
            ? workspace.codingKeys(of: type) : members.map { CodingKeyCase(member: $0, key: $0) }
        guard let keys, Set(members).isSuperset(of: keys.map(\.member)) else {
            throw NotPlain("has CodingKeys that are more than a case for each member")
        }
        try Self.requireShape(keys.map(\.key))
        return keys
    }

    private static func requireShape(_ names: [String]) throws(NotPlain) {
        guard names.count <= mostFields, names.allSatisfy({ $0.utf8.count < 0x80 }), Set(names).count == names.count
        else { throw NotPlain("has over \(mostFields) names, a name twice, or one of over 127 bytes") }
    }

    private func record(_ type: TypeDeclaration, speller: inout TypeSpeller) throws(NotPlain) -> PlainType.Form {
        let stored = workspace.storedProperties(of: type)
        if let odd = stored.first(where: { !$0.binding.pattern.is(IdentifierPatternSyntax.self) }) {
            throw NotPlain("declares '\(odd.name)' as a tuple")
        }
        var fields: [PlainType.Field] = []
        var isAssignable = workspace.module(of: type) === target
        for key in try keys(of: type, among: stored.filter { !$0.variable.modifiers.has("lazy") }.map(\.name)) {
            let property = stored.first { $0.name == key.member }!
            let modifiers = property.variable.modifiers
            guard property.condition == .always, property.variable.attributes.isEmpty,
                modifiers.allSatisfy({ Access([$0.with(\.detail, nil)]) != nil }),
                property.type?.is(ImplicitlyUnwrappedOptionalTypeSyntax.self) != true
            else { throw NotPlain("has an #if, a property wrapper, an attribute or a '!' on '\(property.name)'") }
            var hiddenType: String?
            if !target.canName(Access(modifiers) ?? .internal, in: workspace.module(of: type)) {
                hiddenType = property.type.flatMap { speller.spelling(of: $0) }
                guard hiddenType != nil else {
                    throw NotPlain("hides '\(property.name)', whose type is hidden too or is not written")
                }
            }
            if !property.isConstant, modifiers.has("private") || modifiers.has("fileprivate") { isAssignable = false }
            if hiddenType != nil { isAssignable = false }
            fields.append(
                PlainType.Field(
                    name: property.name, key: key.key, isConstant: property.isConstant, hiddenType: hiddenType))
        }
        if isAssignable { return .record(fields) }
        // Only the type's own initializers can give a property its initial value.
        let decoded = fields.filter { !$0.isConstant }.map(\.name)
        if let other = stored.first(where: { !decoded.contains($0.name) }) {
            throw NotPlain("can't be made from outside, since '\(other.name)' has to get its initial value")
        }
        return .laidOut(fields)
    }

    private func cases(of type: TypeDeclaration, isGeneric: Bool) throws(NotPlain) -> [PlainType.Case] {
        let isUnconditional = type.members.allSatisfy { member, condition in
            member.as(EnumCaseDeclSyntax.self).map { condition == .always && $0.attributes.isEmpty } ?? true
        }
        guard isUnconditional, !type.cases.isEmpty else {
            throw NotPlain("has no cases, or one with an #if or an attribute")
        }
        let nested = workspace.parts(of: type).flatMap(\.members).compactMap {
            $0.declaration.asProtocol((any NamedDeclSyntax).self)?.name.plainName
        }
        let keys = try keys(of: type, among: type.cases.map(\.name.plainName))
        guard keys.count == type.cases.count,
            !nested.contains(where: { $0.hasSuffix("CodingKeys") && $0 != "CodingKeys" })
        else { throw NotPlain("has CodingKeys that leave out a case, or that are for a case's payloads") }
        var cases: [PlainType.Case] = []
        for (key, element) in keys.map({ key in (key, type.cases.first { $0.name.plainName == key.member }!) }) {
            let payloads = Array(element.parameterClause?.parameters ?? [])
            guard payloads.isEmpty == (element.parameterClause == nil),
                payloads.allSatisfy({ $0.secondName == nil && !$0.type.is(ImplicitlyUnwrappedOptionalTypeSyntax.self) })
            else { throw NotPlain("has an unusual payload in '\(key.member)'") }
            let choice = PlainType.Case(
                name: key.member, key: key.key,
                labels: payloads.map { $0.firstName.flatMap { $0.text == "_" ? nil : $0.plainName } },
                required: Set(payloads.indices.filter { isGeneric && !payloads[$0].type.is(OptionalTypeSyntax.self) }))
            try Self.requireShape(choice.keys)
            cases.append(choice)
        }
        return cases
    }
}
