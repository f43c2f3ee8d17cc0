internal import BulkheadSyntax
internal import SwiftSyntax

/// The extensions in one module that could keep the compiler from synthesising a type's conformance to Codable.
///
/// The compiler takes `encode(to:)` and `init(from:)` from any extension that it can see, of the type or of one of its
/// protocols. Synthesised code also calls whichever overloads of a container's methods it can see.
struct CodingExtensions {
    private enum Reach {
        case everyType
        case rawValuedTypes
        /// The types with this name, and those that conform to a protocol with it.
        case named(String)
    }

    private static let containers: Set<String> = [
        "KeyedDecodingContainer", "KeyedDecodingContainerProtocol", "KeyedEncodingContainer",
        "KeyedEncodingContainerProtocol",
    ]
    /// An extension of one of these can change the names that a `CodingKeys` enum gives its cases.
    private static let protocolsOfKeys: Set<String> = [
        "CodingKey", "RawRepresentable", "Equatable", "Hashable", "CaseIterable", "CustomStringConvertible",
        "CustomDebugStringConvertible",
    ]

    private let workspace: Workspace
    private let macros: Set<String>
    /// `Decoder`, `Encoder`, their aliases, and the other words of which such an extension must have one.
    private var words: Set<String> = ["Decoder", "Encoder", "CodingKey", "stringValue", "codingContainer"]
    private var found: [(declaration: TypeDeclaration, reach: Reach)] = []

    /// It parses only the files that have a word which such an extension needs, since dependencies can be large.
    init(visibleIn module: Module, workspace: Workspace) {
        self.workspace = workspace
        let files = ([module] + workspace.dependencies(of: module)).flatMap(\.files)
        macros = Set(
            files.filter { $0.mentions("macro") }.flatMap { $0.syntax.statements.flattened() }
                .compactMap { $0.item.item.as(MacroDeclSyntax.self)?.name.plainName })
        words.formUnion(macros)
        var relevant: [TypeDeclaration] = []
        var known = 0
        while exchange(&known, with: words.count) < words.count {
            relevant = files.filter { [words] in words.contains(where: $0.mentions) }.flatMap(\.declarations.types)
            for type in relevant {
                guard let meaning = type.aliasedType?.singleLine, words.contains(where: meaning.contains) else {
                    continue
                }
                words.insert(type.name)
            }
        }
        found = relevant.filter(\.isExtension).flatMap { part in reaches(of: part).map { (part, $0) } }
    }

    /// One that may supply some of the coding of a type with these conformances.
    func first(reaching type: TypeDeclaration, conformances: Set<String>, hasRawValues: Bool) -> TypeDeclaration? {
        found.first {
            switch $0.reach {
            case .everyType: true
            case .rawValuedTypes: hasRawValues
            case .named(let name): name == type.name || conformances.contains(name)
            }
        }?.declaration
    }

    /// Whether a member of `owner` may be, or may expand to, `encode(to:)` or `init(from:)`.
    func isCoding(_ member: DeclSyntax, of owner: TypeDeclaration) -> Bool {
        if member.is(MacroExpansionDeclSyntax.self) || hasMacro(member) { return true }
        let function = member.as(FunctionDeclSyntax.self).flatMap { $0.name.plainName == "encode" ? $0 : nil }
        let signature = function?.signature ?? member.as(InitializerDeclSyntax.self)?.signature
        guard let parameters = signature?.parameterClause.parameters, parameters.count == 1,
            let parameter = parameters.first, parameter.firstName.plainName == (function == nil ? "from" : "to")
        else { return false }
        guard let path = parameter.type.namePath else {
            return !parameter.type.is(ArrayTypeSyntax.self) && !parameter.type.is(DictionaryTypeSyntax.self)
        }
        // A type of the user's with such a name may be one that this file can't see.
        if words.contains(path[path.count - 1]) { return true }
        let types = workspace.resolve(path, in: owner.path, file: owner.file, of: workspace.module(of: owner))
        return types.isEmpty ? !KnownTypes.contains(path[path.count - 1]) : types.contains { $0.aliasedType != nil }
    }

    func hasMacro(_ declaration: DeclSyntax) -> Bool {
        let attributes = declaration.asProtocol((any WithAttributesSyntax).self)?.attributes ?? []
        return attributes.tokens(viewMode: .sourceAccurate).contains { macros.contains($0.plainName) }
    }

    private func reaches(of part: TypeDeclaration) -> [Reach] {
        let names = workspace.meanings(of: part.path, writtenIn: part)
        if names.contains(where: { Self.containers.contains($0.name) }) { return [.everyType] }
        let members = part.members.map(\.declaration)
        if names.contains(where: { Self.protocolsOfKeys.contains($0.name) }),
            members.contains(where: { $0.tokens(viewMode: .sourceAccurate).contains(where: Self.declaresStringValue) })
        {
            return [.everyType]
        }
        guard hasMacro(part.syntax) || members.contains(where: { isCoding($0, of: part) }) else { return [] }
        return names.compactMap { name, declaration in
            if let declaration { return declaration.isProtocol ? .named(name) : nil }
            // An extension of a protocol can't add a conformance.
            guard !KnownTypes.contains(name), part.inherited.isEmpty else { return nil }
            return narrowing(of: part)
                ?? (["RawRepresentable", "OptionSet"].contains(name) ? .rawValuedTypes : .everyType)
        }
    }

    private static func declaresStringValue(_ token: TokenSyntax) -> Bool {
        token.plainName == "stringValue" && token.parent?.is(IdentifierPatternSyntax.self) == true
    }

    /// What a clause such as `where Self: Mine` or `where Self == Badge` leaves of an extension's reach.
    private func narrowing(of part: TypeDeclaration) -> Reach? {
        part.requirements.filter { $0.subject == "Self" }.lazy.compactMap { requirement -> Reach? in
            let meanings = requirement.bound.namePath.map { workspace.meanings(of: $0, writtenIn: part) } ?? []
            return meanings.count == 1 && meanings[0].declaration != nil ? .named(meanings[0].name) : nil
        }.first
    }
}
