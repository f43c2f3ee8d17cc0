internal import BulkheadManifest
internal import BulkheadSyntax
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

    /// Those that the signatures name, and those that they hold in turn. `home` leaves out other modules' errors.
    func types(of interfaces: [Interface], errorsFrom home: Module? = nil) -> [TypeDeclaration] {
        var pending: [TypeDeclaration] = []
        for interface in interfaces {
            pending += interface.uses.declared
            pending += interface.objects.flatMap(\.uses.declared)
            pending += interface.errors.map(\.declaration).filter { home == nil || workspace.module(of: $0) === home }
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

    /// The names in the same signatures and types that are declared where there is no source.
    func undeclaredTypes(of interface: Interface, errorsFrom home: Module) -> Set<String> {
        var names = Set(([interface] + interface.objects).flatMap(\.uses.undeclared))
        for type in types(of: [interface], errorsFrom: home) {
            let parameters = workspace.nesting(of: type).flatMap(\.genericParameters).map(\.name.plainName)
            for path in describe(type).held.flatMap(Self.names(in:)) where !parameters.contains(path[0]) {
                let found = workspace.resolve(path, in: type.path, file: type.file, of: workspace.module(of: type))
                if found.isEmpty { names.insert(path[path.count - 1]) }
            }
        }
        return names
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
        record.fields = workspace.storedProperties(of: type).filter { !$0.variable.modifiers.has("lazy") }.map {
            field($0.name, $0.type)
        }
        for element in type.cases {
            let fields = (element.parameterClause?.parameters ?? []).enumerated().map { index, parameter in
                field(
                    parameter.firstName.flatMap { $0.text == "_" ? nil : $0.plainName } ?? "_\(index)", parameter.type)
            }
            record.cases.append(MessageTypeRecord.Case(name: element.name.plainName, fields: fields))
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
            let values = type.rawValues(areText: raw == "String")
        {
            record.rawType = raw
            for (index, value) in values.enumerated() { record.cases[index].rawValue = value }
        }
        return (record, held)
    }

    /// The fields that a struct's `CodingKeys` choose, under their names on the wire. Nil unless those are only cases.
    private func keyedFields(of type: TypeDeclaration, among fields: [Field]) -> [Field]? {
        guard type.syntax.is(StructDeclSyntax.self) else { return nil }
        return workspace.codingKeys(of: type)?.map { key in
            Field(name: key.key, type: fields.first { $0.name == key.member }?.type)
        }
    }

    private func rawType(of type: TypeDeclaration) -> String? {
        type.syntax.is(EnumDeclSyntax.self)
            ? type.inherited.compactMap(\.namePath?.last).first(where: KnownTypes.contains) : nil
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
            .map { Array($0.drop { $0 == "Self" }) }.filter { !$0.isEmpty }
    }
}
