internal import BulkheadManifest
internal import BulkheadSyntax
internal import SwiftParser
internal import SwiftSyntax

/// Describes an interface and the types in its messages, for the executable's manifest.
struct InterfaceDescriber {
    let point: String
    let workspace: Workspace

    func record(of interface: Interface, isHosts: Bool) -> InterfaceRecord {
        let methods = interface.methods.map { method in
            var record = InterfaceRecord.Method(
                name: method.selector, signature: method.signature,
                parameters: method.parameters.map {
                    Field(name: $0.label ?? $0.name, type: $0.valueType.plainSpelling)
                },
                result: method.result?.plainSpelling, condition: method.condition.text)
            record.documentation = Self.text(of: method.documentation)
            record.passedObject = method.references.first?.plainSpelling
            return record
        }
        var record = InterfaceRecord(
            point: point, name: interface.declaration.qualifiedName, methods: methods,
            errors: interface.errors.map(\.name), isHosts: isHosts)
        record.documentation = Self.text(of: interface.declaration.syntax.documentation)
        if !interface.objects.isEmpty { record.objects = interface.objects.map { self.record(of: $0, isHosts: false) } }
        return record
    }

    private static func text(of comment: [String]) -> String? {
        comment.isEmpty ? nil : comment.map { $0.dropFirst($0.hasPrefix("/// ") ? 4 : 3) }.joined(separator: "\n")
    }

    func messageTypes(of interfaces: [Interface]) -> [MessageTypeRecord] {
        types(of: interfaces).map { describe($0).0 }
    }

    /// Those that the signatures name, and those that they hold in turn.
    func types(of interfaces: [Interface]) -> [TypeDeclaration] {
        var pending = interfaces.flatMap {
            $0.uses.declared + $0.objects.flatMap(\.uses.declared) + $0.errors.map(\.declaration)
        }
        var seen: Set<SyntaxIdentifier> = []
        var found: [TypeDeclaration] = []
        while let type = pending.popLast() {
            guard !type.isProtocol, seen.insert(type.syntax.id).inserted else { continue }
            found.append(type)
            pending += describe(type).held.flatMap(Self.names(in:)).flatMap {
                workspace.resolve($0, in: type.path, file: type.file, of: workspace.module(of: type))
            }
        }
        return found.sorted { $0.qualifiedName < $1.qualifiedName }
    }

    /// Only a type's own coding could leave such a field out.
    func objectsInFields(of type: TypeDeclaration) -> [Problem] {
        guard hasPlainCoding(type, allowingKeys: false) else { return [] }
        return describe(type).held.filter { field in
            Self.names(in: field).flatMap {
                workspace.resolve($0, in: type.path, file: type.file, of: workspace.module(of: type))
            }.contains(where: workspace.refinesRemoteObject)
        }.map {
            type.file.problem(
                "'\($0.singleLine)' has an object, which a Codable type can't hold; pass it beside '\(type.name)', in a tuple",
                at: $0)
        }
    }

    private func describe(_ type: TypeDeclaration) -> (MessageTypeRecord, held: [TypeSyntax]) {
        var record = MessageTypeRecord(point: point, name: type.qualifiedName)
        var held = type.aliasedType.map { [$0] } ?? []
        func field(_ name: String, _ type: TypeSyntax?) -> Field {
            held += type.map { [$0] } ?? []
            return Field(name: name, type: type?.singleLine)
        }
        for (member, _) in type.members {
            if let variable = member.as(VariableDeclSyntax.self), !variable.modifiers.has("static"),
                !variable.modifiers.has("class")
            {
                record.fields += Array(variable.bindings).filter(\.isStored).map {
                    field(
                        $0.pattern.singleLine.filter { $0 != "`" },
                        $0.typeAnnotation?.type ?? initializedType(of: $0, in: type))
                }
            }
            for element in member.as(EnumCaseDeclSyntax.self)?.elements ?? [] {
                let fields = (element.parameterClause?.parameters ?? []).enumerated().map { index, parameter in
                    field(
                        parameter.firstName.flatMap { $0.text == "_" ? nil : $0.plainName } ?? "_\(index)",
                        parameter.type)
                }
                record.cases.append(MessageTypeRecord.Case(name: element.name.plainName, fields: fields))
            }
        }
        let keyed = keyedFields(of: type, among: record.fields)
        record.isOpaque = !hasPlainCoding(type, allowingKeys: keyed != nil)
        if type.syntax.is(ClassDeclSyntax.self), hasNoCodingOfItsOwn(type, allowingKeys: false),
            type.inherited.contains(where: { $0.namePath?.last == "Codable" })
        {
            record.isPlainClass = true
        }
        if !record.isOpaque, let keyed { record.fields = keyed }
        record.alias = type.aliasedType?.singleLine
        if type.isGeneric { record.parameters = type.genericParameters.map(\.name.plainName) }
        if let raw = rawType(of: type), hasNoCodingOfItsOwn(type, allowingKeys: false),
            let values = rawValues(of: type, areText: raw == "String")
        {
            record.rawType = raw
            for (index, value) in values.enumerated() { record.cases[index].rawValue = value }
        }
        return (record, held)
    }

    /// The type of a property that has none written, where its initial value leaves no doubt.
    private func initializedType(of binding: PatternBindingSyntax, in owner: TypeDeclaration) -> TypeSyntax? {
        guard let value = binding.initializer?.value,
            let name = Self.literalType(of: value) ?? constructedType(of: value, in: owner)
        else { return nil }
        var parser = Parser(name)
        return TypeSyntax.parse(from: &parser)
    }

    private static func literalType(of value: ExprSyntax) -> String? {
        if let signed = value.as(PrefixOperatorExprSyntax.self), signed.operator.text == "-" {
            return literalType(of: signed.expression)
        }
        return switch value.kind {
        case .integerLiteralExpr: "Int"
        case .floatLiteralExpr: "Double"
        case .stringLiteralExpr: "String"
        case .booleanLiteralExpr: "Bool"
        default: nil
        }
    }

    /// The `Options` of `Options()`, if that is a struct of the user's whose initializers can't fail, or the like for
    /// `Date`, `UUID` and `Data`.
    private func constructedType(of value: ExprSyntax, in owner: TypeDeclaration) -> String? {
        let call = value.as(FunctionCallExprSyntax.self)
        guard var path = (call?.calledExpression ?? value).namePath else { return nil }
        if call == nil, !["now", "distantPast", "distantFuture"].contains(path.popLast()) || path != ["Date"] {
            return nil
        }
        guard
            let type = workspace.resolve(path, in: owner.path, file: owner.file, of: workspace.module(of: owner)).first
        else {
            let label = call?.arguments.first.map { $0.label?.text ?? "_" }
            let isDate = path == ["Date"] && label?.hasPrefix("timeInterval") != false
            return isDate || ([["UUID"], ["Data"]].contains(path) && label == nil) ? path[0] : nil
        }
        guard call != nil, type.syntax.is(StructDeclSyntax.self), !type.isGeneric,
            workspace.parts(of: type).flatMap(\.members).allSatisfy({
                $0.declaration.as(InitializerDeclSyntax.self)?.optionalMark == nil
            })
        else { return nil }
        return path.map(\.asTypeName).joined(separator: ".")
    }

    /// The fields that a struct's `CodingKeys` choose, under their names on the wire. Nil unless those are only cases.
    private func keyedFields(of type: TypeDeclaration, among fields: [Field]) -> [Field]? {
        let parts = workspace.module(of: type).declarations(at: type.path + ["CodingKeys"])
        guard type.syntax.is(StructDeclSyntax.self), parts.count == 1, let keys = parts.first,
            keys.syntax.is(EnumDeclSyntax.self), keys.condition == type.condition,
            keys.inherited.allSatisfy({ ["String", "CodingKey", "CaseIterable"].contains($0.singleLine) }),
            keys.members.allSatisfy({ $0.condition == .always && $0.declaration.is(EnumCaseDeclSyntax.self) }),
            let names = rawValues(of: keys, areText: true)
        else { return nil }
        let cases = keys.members.flatMap { $0.declaration.as(EnumCaseDeclSyntax.self)?.elements ?? [] }
        return zip(cases, names).map { key, name in
            Field(name: name, type: fields.first { $0.name == key.name.plainName }?.type)
        }
    }

    private func rawType(of type: TypeDeclaration) -> String? {
        type.syntax.is(EnumDeclSyntax.self)
            ? type.inherited.compactMap(\.namePath?.last).first(where: KnownTypes.contains) : nil
    }

    /// Nil unless each is a string or an integer.
    private func rawValues(of type: TypeDeclaration, areText: Bool) -> [String]? {
        var values: [String] = []
        for element in type.members.flatMap({ $0.declaration.as(EnumCaseDeclSyntax.self)?.elements ?? [] }) {
            let value: String? =
                switch (element.rawValue?.value, areText) {
                case (nil, true): element.name.plainName
                case (nil, false): String((values.last.flatMap { Int($0) } ?? -1) &+ 1)
                case (let given?, true): given.as(StringLiteralExprSyntax.self)?.representedLiteralValue
                case (let given?, false):
                    (given.as(IntegerLiteralExprSyntax.self)?.representedLiteralValue ?? Int(given.singleLine)).map(
                        String.init)
                }
            guard let value else { return nil }
            values.append(value)
        }
        return values
    }

    /// Whether its conformance is synthesised from exactly the members that are listed.
    private func hasPlainCoding(_ type: TypeDeclaration, allowingKeys: Bool) -> Bool {
        guard type.syntax.is(StructDeclSyntax.self) || type.syntax.is(EnumDeclSyntax.self), rawType(of: type) == nil,
            !workspace.conformances(of: type).contains(where: {
                $0.name == "RawRepresentable" || $0.name == "OptionSet"
            })
        else { return false }
        return hasNoCodingOfItsOwn(type, allowingKeys: allowingKeys)
    }

    private func hasNoCodingOfItsOwn(_ type: TypeDeclaration, allowingKeys: Bool) -> Bool {
        workspace.parts(of: type).flatMap(\.members).allSatisfy { member, condition in
            let name = member.asProtocol((any NamedDeclSyntax).self)?.name.plainName ?? ""
            let label = member.as(InitializerDeclSyntax.self)?.signature.parameterClause.parameters.first?.firstName
                .text
            let variable = member.as(VariableDeclSyntax.self).flatMap {
                $0.bindings.contains(where: \.isStored) ? $0 : nil
            }
            let isConditional = condition != .always && (variable != nil || member.is(EnumCaseDeclSyntax.self))
            return name != "encode" && (allowingKeys || !name.hasSuffix("CodingKeys")) && label != "from"
                && !isConditional
                && variable?.attributes.isEmpty != false
        }
    }

    private static func names(in type: TypeSyntax) -> [[String]] {
        type.tokens(viewMode: .sourceAccurate).compactMap { $0.parent?.as(TypeSyntax.self)?.namePath }
    }
}

extension PatternBindingSyntax {
    var isStored: Bool {
        switch accessorBlock?.accessors {
        case nil: true
        case .accessors(let accessors):
            accessors.allSatisfy { ["willSet", "didSet"].contains($0.accessorSpecifier.text) }
        default: false
        }
    }
}
