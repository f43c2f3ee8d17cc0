internal import SwiftSyntax

/// Reads the types in one protocol's signatures. It refuses those that can't cross a session, and spells the rest so
/// that they mean the same in the generated file.
final class TypeReader {
    private static let substitutes: [String: String] = [
        "Any": "a Codable type, such as an enum with a case for each kind of value",
        "AnyObject": "a Codable type",
        "Self": "a Codable type, since the client and the helper are different types",
        "Character": "String",
        "Substring": "String",
        "Result": "the success type, and throw the failure",
        "Error": "a Codable error type",
        "AsyncStream": "AsyncThrowingStream<Element, any Error>, since a stream from another process can fail",
    ]

    private let owner: TypeDeclaration
    private let target: Module
    private let workspace: Workspace
    private let aliasDepth: Int
    private(set) var uses: TypeUses

    init(owner: TypeDeclaration, target: Module, workspace: Workspace, uses: TypeUses, aliasDepth: Int = 0) {
        (self.owner, self.target, self.workspace) = (owner, target, workspace)
        (self.uses, self.aliasDepth) = (uses, aliasDepth)
    }

    func read(_ type: TypeSyntax) throws(Problem) -> CrossingType {
        switch type.as(TypeSyntaxEnum.self) {
        case .optionalType(let optional):
            return .optional(try read(optional.wrappedType))
        case .implicitlyUnwrappedOptionalType(let optional):
            return .optional(try read(optional.wrappedType), mark: "!")
        case .arrayType(let array):
            return .array(try read(array.element))
        case .dictionaryType(let dictionary):
            return .dictionary(key: try readWithoutTuples(dictionary.key), try read(dictionary.value))
        case .tupleType(let tuple) where tuple.elements.count == 1:
            return try read(tuple.elements.first!.type)
        case .tupleType(let tuple) where tuple.elements.count > 1:
            var parts: [(label: String?, type: CrossingType)] = []
            for element in tuple.elements { parts.append((element.firstName?.text, try read(element.type))) }
            return .tuple(parts)
        case .attributedType(let attributed):
            return try read(attributed.baseType)
        case .identifierType, .memberType:
            return try readNamed(type)
        case .functionType:
            throw refusal(
                type, "is a closure, which can't be sent to another process", "the values that it would need or produce"
            )
        case .someOrAnyType(let opaque) where opaque.constraint.namePath?.last == "AsyncSequence":
            throw refusal(type, "doesn't say which type to make", "AsyncThrowingStream<Element, any Error>")
        case .someOrAnyType(let opaque) where opaque.someOrAnySpecifier.text == "some":
            throw refusal(type, "makes the method generic", "a concrete Codable type")
        case .someOrAnyType, .compositionType:
            throw refusal(type, "doesn't say which type to decode", Self.substitutes["Any"]!)
        default:
            throw refusal(type, "can't be sent to another process", "a Codable type")
        }
    }

    /// How the generated file names a type that is declared in source.
    func spelling(of type: TypeDeclaration) -> String {
        let home = workspace.module(of: type)
        let isShadowed = home !== target && isDeclaredInTarget(type.path[0])
        return ((isShadowed ? [home.name] : []) + type.path).map(\.asTypeName).joined(separator: ".")
    }

    private func refusal(_ type: TypeSyntax, _ why: String, _ substitute: String) -> Problem {
        owner.file.problem("'\(type.singleLine)' \(why); use \(substitute)", at: type)
    }

    private func readWithoutTuples(_ type: TypeSyntax) throws(Problem) -> String {
        let result = try read(type)
        guard !result.needsCarrier else {
            throw refusal(
                type, "has a \(result.hasStream ? "stream" : "tuple") where only a Codable type can be",
                "a Codable struct")
        }
        return result.spelling
    }

    private func readNamed(_ type: TypeSyntax) throws(Problem) -> CrossingType {
        guard let path = type.namePath else {
            throw refusal(type, "can't be sent to another process", "a Codable type")
        }
        guard let found = resolve(path).first else {
            let bare =
                path.count == 2 && ["Swift", "_Concurrency"].contains(path[0]) ? path[1] : path.joined(separator: ".")
            if bare == "AsyncThrowingStream" { return try readStream(type) }
            if let substitute = Self.substitutes[bare] { throw refusal(type, "is not Codable", substitute) }
            return .plain(try spell(type))
        }
        guard !found.isProtocol else {
            throw refusal(type, "is a protocol, which doesn't say which type to decode", Self.substitutes["Any"]!)
        }
        guard workspace.effectiveAccess(of: found) > .private else {
            throw refusal(type, "is private, so generated code can't name it", "an internal or public type")
        }
        if let expansion = try expand(found, usedAs: type) { return expansion }
        return .plain(try spell(type))
    }

    private func readStream(_ type: TypeSyntax) throws(Problem) -> CrossingType {
        let clause =
            type.as(IdentifierTypeSyntax.self)?.genericArgumentClause
            ?? type.as(MemberTypeSyntax.self)?.genericArgumentClause
        let arguments = (clause?.arguments ?? []).compactMap { $0.argument.as(TypeSyntax.self) }
        guard arguments.count == 2,
            ["Error", "any Error", "Swift.Error", "any Swift.Error"].contains(arguments[1].singleLine)
        else {
            throw refusal(type, "must be able to fail with BulkheadError", "AsyncThrowingStream<Element, any Error>")
        }
        let element = try read(arguments[0])
        guard !element.hasStream else {
            throw refusal(type, "has streams in its elements", "one stream of an enum, or a call for each stream")
        }
        return .stream(of: element)
    }

    /// Checks what an alias stands for. Returns that if it holds a tuple or a stream, which has to be carried as one.
    private func expand(_ alias: TypeDeclaration, usedAs use: TypeSyntax) throws(Problem) -> CrossingType? {
        guard let aliased = alias.aliasedType, !alias.isGeneric else { return nil }
        guard aliasDepth < 32 else { throw refusal(use, "is an alias of itself", "a Codable type") }
        let reader = TypeReader(
            owner: alias, target: target, workspace: workspace, uses: uses, aliasDepth: aliasDepth + 1)
        let expansion: CrossingType
        do { expansion = try reader.read(aliased) } catch { throw owner.file.problem(error.message, at: use) }
        guard expansion.needsCarrier else { return nil }
        uses = reader.uses
        return expansion
    }

    private func spell(_ type: TypeSyntax) throws(Problem) -> String {
        if let member = type.as(MemberTypeSyntax.self) {
            uses.declared += resolve(type.namePath ?? [])
            return try spell(member.baseType) + "." + member.name.text + (try spell(member.genericArgumentClause))
        }
        guard let identifier = type.as(IdentifierTypeSyntax.self) else { return try readWithoutTuples(type) }
        return spell(name: identifier.name.plainName) + (try spell(identifier.genericArgumentClause))
    }

    private func spell(_ clause: GenericArgumentClauseSyntax?) throws(Problem) -> String {
        guard let clause else { return "" }
        var arguments: [String] = []
        for argument in clause.arguments {
            guard let type = argument.argument.as(TypeSyntax.self) else {
                arguments.append(argument.argument.singleLine)
                continue
            }
            // A generic type may be Codable whatever its arguments are, as an identifier tagged with its owner is.
            arguments.append(type.namePath == nil ? try readWithoutTuples(type) : try spell(type))
        }
        return "<\(arguments.joined(separator: ", "))>"
    }

    private func spell(name: String) -> String {
        if let found = resolve([name]).first {
            uses.declared.append(found)
            return spelling(of: found)
        }
        uses.undeclared.insert(name)
        // A protocol from another module may mean Foundation's `Data`, while this target has one of its own.
        guard isDeclaredInTarget(name) else { return name.asTypeName }
        let foundation = owner.file.declarations.imports.map(\.module).first(
            where: KnownTypes.foundationModules.contains)
        return "\(KnownTypes.foundation.contains(name) ? foundation ?? "Foundation" : "Swift").\(name)"
    }

    private func resolve(_ path: [String]) -> [TypeDeclaration] {
        guard !path.isEmpty else { return [] }
        let module = workspace.module(of: owner)
        if owner.isProtocol, let alias = inheritedAlias(path, in: owner, depth: 0) { return [alias] }
        return workspace.resolve(path, in: owner.isProtocol ? owner.path : owner.scope, file: owner.file, of: module)
    }

    /// A protocol sees the aliases that it and the protocols above it declare.
    private func inheritedAlias(_ path: [String], in type: TypeDeclaration, depth: Int) -> TypeDeclaration? {
        if let alias = workspace.module(of: type).declarations(at: type.path + path).first { return alias }
        guard depth < 32 else { return nil }
        return type.inherited.flatMap { workspace.resolve($0, inheritedBy: type) }
            .compactMap { inheritedAlias(path, in: $0, depth: depth + 1) }.first
    }

    private func isDeclaredInTarget(_ name: String) -> Bool {
        target.declarations(at: [name]).contains { !$0.isExtension && $0.access > .private }
    }
}
