internal import BulkheadSyntax
internal import SwiftSyntax

/// Reads the types in one protocol's signatures. It refuses those that can't cross a session, and spells the rest so
/// that they mean the same in the generated file.
final class TypeReader {
    /// Where a type is written: in the protocol, or in an alias that one of its signatures leads to.
    private struct Scope {
        let owner: TypeDeclaration
        /// What an alias's generic parameters stand for, and where that is written.
        var arguments: [String: (type: TypeSyntax, scope: Scope)] = [:]
        var depth: Int = 0
    }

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

    private static let existentialSubstitute: String =
        "a Codable type or, to pass an object by reference, one protocol that refines RemoteObject"

    /// The protocol that a client conforms to, which is the owner or inherits it.
    private let interface: TypeDeclaration
    private let target: Module
    private let workspace: Workspace
    private var scope: Scope
    private(set) var uses: TypeUses

    private var owner: TypeDeclaration { scope.owner }

    init(owner: TypeDeclaration, interface: TypeDeclaration, target: Module, workspace: Workspace, uses: TypeUses) {
        (self.interface, self.target, self.workspace) = (interface, target, workspace)
        (scope, self.uses) = (Scope(owner: owner), uses)
    }

    func readParameter(_ type: TypeSyntax, isVariadic: Bool = false) throws(Problem) -> CrossingType {
        if type.is(FunctionTypeSyntax.self), !isVariadic {
            throw owner.file.problem(
                "'\(type.singleLine)' is kept and called by another process; write '@escaping @Sendable \(type.singleLine)'",
                at: type)
        }
        let result = try requireValue(read(type), from: type)
        guard case .closure = result, !isVariadic,
            type.as(AttributedTypeSyntax.self)?.attributes.has("escaping") != true
        else { return result }
        throw refusal(type, "may be kept by the other process", "'@escaping \(type.singleLine)'")
    }

    /// Nil for `Void`, however it is written.
    func readResult(_ type: TypeSyntax) throws(Problem) -> CrossingType? {
        let result = try read(type)
        return result.isVoid ? nil : try requireValue(result, from: type)
    }

    /// Whether it lets any error be thrown.
    func isUntyped(_ clause: ThrowsClauseSyntax) -> Bool { clause.type.map(isAnyError) ?? true }

    private func requireValue(_ result: CrossingType, from type: TypeSyntax) throws(Problem) -> CrossingType {
        guard result.hasVoid else { return result }
        throw refusal(type, "needs a value of Void to be sent", "a Codable type, such as Bool")
    }

    private func read(_ type: TypeSyntax) throws(Problem) -> CrossingType {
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
        case .tupleType(let tuple):
            var parts: [(label: String?, type: CrossingType)] = []
            for element in tuple.elements { parts.append((element.firstName?.text, try read(element.type))) }
            return .tuple(parts)
        case .attributedType(let attributed):
            guard let function = attributed.baseType.as(FunctionTypeSyntax.self) else {
                return try read(attributed.baseType)
            }
            return .closure(try Method(closure: function, attributed: attributed, in: owner.file, types: self))
        case .identifierType, .memberType:
            return try readNamed(type)
        case .functionType(let function):
            return .closure(try Method(closure: function, attributed: nil, in: owner.file, types: self))
        case .someOrAnyType(let opaque) where opaque.constraint.namePath?.last == "AsyncSequence":
            throw refusal(type, "doesn't say which type to make", "AsyncThrowingStream<Element, any Error>")
        case .someOrAnyType(let opaque) where opaque.someOrAnySpecifier.text == "some":
            let isObject = resolve(opaque.constraint.namePath ?? []).contains(where: workspace.refinesRemoteObject)
            throw refusal(
                type, "makes the method generic",
                isObject ? "'any \(opaque.constraint.singleLine)'" : "a concrete Codable type")
        case .someOrAnyType(let existential) where !resolve(existential.constraint.namePath ?? []).isEmpty:
            return try read(existential.constraint)
        case .someOrAnyType, .compositionType:
            throw refusal(type, "doesn't say which type to decode", Self.existentialSubstitute)
        default:
            throw refusal(type, "can't be sent to another process", "a Codable type")
        }
    }

    /// How the generated file names a type that is declared in source.
    func spelling(of type: TypeDeclaration) -> String {
        let home = workspace.module(of: workspace.nesting(of: type)[0])
        let isShadowed = isMemberOfClient(type.path[0]) || home !== target && isDeclaredInTarget(type.path[0])
        return (isShadowed ? home.name.asName + "::" : "") + type.path.map(\.asTypeName).joined(separator: ".")
    }

    private func refusal(_ type: TypeSyntax, _ why: String, _ substitute: String) -> Problem {
        owner.file.problem("'\(type.singleLine)' \(why); use \(substitute)", at: type)
    }

    private func readWithoutTuples(_ type: TypeSyntax) throws(Problem) -> CrossingType {
        let result = try read(type)
        guard !result.needsCarrier else {
            guard result.references.isEmpty else {
                throw refusal(
                    type, "has an object or a closure where only a Codable type can be",
                    "an array, a tuple, an optional or a dictionary's values")
            }
            throw refusal(
                type, "has a \(result.hasStream ? "stream" : "tuple") where only a Codable type can be",
                "a Codable struct")
        }
        return result
    }

    private func readNamed(_ type: TypeSyntax) throws(Problem) -> CrossingType {
        guard let path = type.namePath else {
            throw refusal(type, "can't be sent to another process", "a Codable type")
        }
        if let (argument, home) = argument(for: type) {
            return try within(home) { () throws(Problem) in try read(argument) }
        }
        let candidates = resolve(path)
        guard let found = candidates.first else {
            let result = try readUndeclared(type, path: path)
            guard case .plain(let text, let meaning, _) = result, KnownTypes.swift.contains(path[path.count - 1]) else {
                return result
            }
            return .plain(text, meaning: meaning, parts: try type.genericArguments.map(read))
        }
        guard !found.isProtocol || candidates.allSatisfy(workspace.refinesRemoteObject) else {
            throw refusal(type, "is a protocol, which doesn't say which type to decode", Self.existentialSubstitute)
        }
        guard workspace.effectiveAccess(of: found) > .private else {
            throw refusal(type, "is private, so generated code can't name it", "an internal or public type")
        }
        if found.isProtocol {
            uses.declared += candidates
            return .object(name: spelling(of: found), declarations: candidates)
        }
        let conformances = workspace.conformances(of: found).map(\.name)
        if conformances.contains("RemoteObject"), !conformances.contains(where: ["Codable", "Decodable"].contains) {
            throw refusal(
                type, "is an object, which is passed as its protocol", "'any' of a protocol that refines RemoteObject")
        }
        guard let aliased = found.aliasedType, let inside = scope(of: found, usedAs: type) else {
            return .plain(try spell(type))
        }
        guard scope.depth < 32 else { throw refusal(type, "is an alias of itself", "a Codable type") }
        // Which of several under #if is compiled can't be known.
        return try expand(type, isCertain: candidates.count == 1, canBeNamed: !isGenericAliasInProtocol(found)) {
            () throws(Problem) in
            do throws(Problem) { return try within(inside) { () throws(Problem) in try read(aliased) } } catch {
                throw owner.file.problem(error.message, at: type)
            }
        }
    }

    /// A type whose source isn't at hand, such as the standard library's.
    private func readUndeclared(_ type: TypeSyntax, path: [String]) throws(Problem) -> CrossingType {
        let bare =
            path.count == 2 && ["Swift", "_Concurrency"].contains(path[0]) ? path[1] : path.joined(separator: ".")
        let arguments = type.genericArguments
        switch (bare, arguments.count) {
        case ("Void", 0): return .tuple([])
        case ("Optional", 1): return try expand(type) { () throws(Problem) in .optional(try read(arguments[0])) }
        case ("Array", 1): return try expand(type) { () throws(Problem) in .array(try read(arguments[0])) }
        case ("Dictionary", 2):
            return try expand(type) { () throws(Problem) in
                .dictionary(key: try readWithoutTuples(arguments[0]), try read(arguments[1]))
            }
        case ("AsyncThrowingStream", _): return try readStream(type)
        default: break
        }
        if let substitute = Self.substitutes[bare], !isMadeCodable(bare) {
            throw refusal(type, "is not Codable", substitute)
        }
        return .plain(try spell(type), meaning: arguments.isEmpty && resolve([bare]).isEmpty ? bare : nil)
    }

    private func isMadeCodable(_ name: String) -> Bool {
        workspace.modules.flatMap { $0.declarations(at: [name]) + $0.declarations(at: ["Swift", name]) }
            .filter(\.isExtension).flatMap(\.inherited).contains {
                ["Codable", "Decodable"].contains($0.namePath?.last)
            }
    }

    private func readStream(_ type: TypeSyntax) throws(Problem) -> CrossingType {
        let arguments = type.genericArguments
        guard arguments.count == 2, isAnyError(arguments[1]) else {
            throw refusal(type, "must be able to fail with BulkheadError", "AsyncThrowingStream<Element, any Error>")
        }
        let element = try read(arguments[0])
        guard !element.hasStream else {
            throw refusal(type, "has streams in its elements", "one stream of an enum, or a call for each stream")
        }
        return .stream(of: element)
    }

    private func isAnyError(_ type: TypeSyntax) -> Bool {
        if let tuple = type.as(TupleTypeSyntax.self), tuple.elements.count == 1 {
            return isAnyError(tuple.elements.first!.type)
        }
        let named = type.as(SomeOrAnyTypeSyntax.self)?.constraint ?? type
        if let (argument, home) = argument(for: named) { return within(home) { isAnyError(argument) } }
        let path = named.namePath ?? []
        guard let alias = resolve(path).first(where: { path != ["Error"] || isVisible($0) }) else {
            return path == ["Error"] || path == ["Swift", "Error"]
        }
        guard scope.depth < 32, let aliased = alias.aliasedType, let inside = scope(of: alias, usedAs: named)
        else { return false }
        return within(inside) { isAnyError(aliased) }
    }

    /// Whether the owner's file has it without a re-export.
    private func isVisible(_ type: TypeDeclaration) -> Bool {
        let home = workspace.module(of: type)
        guard home === workspace.module(of: owner) else {
            return owner.file.declarations.imports.contains { $0.module == home.name }
        }
        return type.access > .private || type.file === owner.file
    }

    // MARK: Other names for a type

    /// Checks what an alias or a long form stands for. Returns that if it holds something that isn't Codable, which has
    /// to be carried, and otherwise the type as it is written.
    private func expand(
        _ type: TypeSyntax, isCertain: Bool = true, canBeNamed: Bool = true, to read: () throws(Problem) -> CrossingType
    )
        throws(Problem) -> CrossingType
    {
        var outer = exchange(&uses, with: TypeUses())
        defer {
            outer.add(uses)
            uses = outer
        }
        let expansion = try read()
        if expansion.needsCarrier || !canBeNamed { return expansion }
        let needsNoImport =
            uses.undeclared.isSubset(of: KnownTypes.swift)
            && uses.declared.allSatisfy { workspace.module(of: $0) === target }
        uses = TypeUses()
        return .plain(
            try spell(type), meaning: isCertain ? expansion.meaning : nil,
            parts: isCertain && needsNoImport ? [expansion] : [])
    }

    /// Only the protocol and the types that conform to it can name such an alias.
    private func isGenericAliasInProtocol(_ type: TypeDeclaration) -> Bool {
        type.isGeneric && workspace.nesting(of: type).contains(where: \.isProtocol)
    }

    /// Pairs the generic parameters of an alias, and of the types around it, with the arguments of one use. Nil if they
    /// are not all types, one for each.
    private func scope(of alias: TypeDeclaration, usedAs use: TypeSyntax) -> Scope? {
        var inside = Scope(owner: alias, depth: scope.depth + 1)
        let written = sequence(first: use) { $0.as(MemberTypeSyntax.self)?.baseType }
        for (type, use) in zip(workspace.nesting(of: alias).reversed(), written) where type.isGeneric {
            let (parameters, arguments) = (type.genericParameters, use.genericArguments)
            guard parameters.count == arguments.count, parameters.allSatisfy({ $0.specifier == nil }) else {
                return nil
            }
            for (parameter, argument) in zip(parameters, arguments)
            where inside.arguments[parameter.name.plainName] == nil {
                inside.arguments[parameter.name.plainName] = (argument, scope)
            }
        }
        return inside
    }

    /// What it stands for, if it is a generic parameter.
    private func argument(for type: TypeSyntax) -> (type: TypeSyntax, scope: Scope)? {
        type.as(IdentifierTypeSyntax.self).flatMap { scope.arguments[$0.name.plainName] }
    }

    private func within<Value, Failure>(_ inner: Scope, _ body: () throws(Failure) -> Value) throws(Failure) -> Value {
        let outer = exchange(&scope, with: inner)
        defer { scope = outer }
        return try body()
    }

    // MARK: Spelling

    private func spell(_ type: TypeSyntax) throws(Problem) -> String {
        if let (argument, home) = argument(for: type) {
            return try within(home) { () throws(Problem) in try spell(argument) }
        }
        let found = resolve(type.namePath ?? [])
        if let alias = found.first, isGenericAliasInProtocol(alias), scope(of: alias, usedAs: type) != nil {
            return try readWithoutTuples(type).spelling
        }
        if let member = type.as(MemberTypeSyntax.self) {
            uses.declared += found
            let name =
                member.baseType.namePath == ["Self"] && !found.isEmpty
                ? spelling(of: found[0]) : try spell(member.baseType) + "." + member.name.text
            return name + (try spell(member.genericArgumentClause))
        }
        guard let identifier = type.as(IdentifierTypeSyntax.self) else { return try readWithoutTuples(type).spelling }
        guard identifier.name.text != "Self" else { throw refusal(type, "can't be sent", Self.substitutes["Self"]!) }
        let arguments = try spell(identifier.genericArgumentClause)
        guard let module = identifier.moduleSelector?.moduleName else {
            return spell(name: identifier.name.plainName) + arguments
        }
        uses.declared += found
        uses.undeclared.insert(module.plainName)
        return "\(module.text)::\(identifier.name.text)\(arguments)"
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
            // In a generic alias, such a tag may be a tuple.
            let isTag = !scope.arguments.isEmpty && type.is(TupleTypeSyntax.self)
            arguments.append(isTag ? try read(type).spelling : try spell(type))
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
        guard isDeclaredInTarget(name) || isMemberOfClient(name) else { return name.asTypeName }
        let foundation = owner.file.declarations.imports.map(\.module).first(
            where: KnownTypes.foundationModules.contains)
        return "\(KnownTypes.foundation.contains(name) ? foundation ?? "Foundation" : "Swift")::\(name)"
    }

    private func resolve(_ path: [String]) -> [TypeDeclaration] {
        let path = path.count > 1 && path[0] == "Self" ? Array(path.dropFirst()) : path
        guard !path.isEmpty else { return [] }
        let module = workspace.module(of: owner)
        let enclosing = owner.isProtocol ? owner : workspace.nesting(of: owner).last(where: \.isProtocol)
        if let enclosing, let alias = inheritedAlias(path, in: enclosing, depth: 0) { return [alias] }
        return workspace.resolve(path, in: owner.isProtocol ? owner.path : owner.scope, file: owner.file, of: module)
    }

    /// A protocol sees the aliases that it and the protocols above it declare.
    private func inheritedAlias(_ path: [String], in type: TypeDeclaration, depth: Int) -> TypeDeclaration? {
        if let alias = workspace.module(of: type).declarations(at: type.path + path).first { return alias }
        guard depth < 32 else { return nil }
        return (type.inherited + type.selfConstraints).flatMap { workspace.resolve($0, inheritedBy: type) }
            .compactMap { inheritedAlias(path, in: $0, depth: depth + 1) }.first
    }

    /// Whether, inside a generated type, the name would mean one of that type's own aliases.
    private func isMemberOfClient(_ name: String) -> Bool {
        name == "_Value" || inheritedAlias([name], in: interface, depth: 0) != nil
    }

    private func isDeclaredInTarget(_ name: String) -> Bool {
        target.declarations(at: [name]).contains { !$0.isExtension && $0.access > .private }
    }
}
