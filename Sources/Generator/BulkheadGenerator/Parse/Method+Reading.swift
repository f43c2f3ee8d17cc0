internal import BulkheadSyntax
internal import SwiftSyntax

extension Method {
    /// Nil for a member that requires nothing, such as a type alias.
    init?(requirement: DeclSyntax, in file: SourceFile, condition: Condition, types: TypeReader) throws(Problem) {
        guard let function = try Self.function(requirement, in: file) else { return nil }
        try Self.checkShape(of: function, in: file, types: types)
        let written = function.signature.parameterClause.parameters.map { ($0.secondName ?? $0.firstName).plainName }

        var parameters: [Parameter] = []
        for (index, parameter) in function.signature.parameterClause.parameters.enumerated() {
            let specifiers = parameter.type.specifiers + parameter.modifiers.map(\.name.text)
            if let refused = specifiers.first(where: ["inout", "isolated", "_const"].contains) {
                let advice = refused == "inout" ? "take the value and return the changed one" : "remove it"
                throw file.problem(
                    "a parameter that is '\(refused)' can't reach another process; \(advice)", at: parameter)
            }
            var name = written[index]
            if name == "_" || name == "self" || written[..<index].contains(name) {
                name = "argument\(index + 1)"
                while written.contains(name) { name += "_" }
            }
            // A parameter is borrowed anyway, and without the word a client can copy it.
            parameters.append(
                Parameter(
                    label: parameter.firstName.text == "_" ? nil : parameter.firstName.plainName,
                    name: name,
                    specifiers: specifiers.filter { !$0.hasPrefix("nonisolated") && $0 != "borrowing" }.map { $0 + " " }
                        .joined(),
                    type: try types.readParameter(parameter.type, isVariadic: parameter.ellipsis != nil),
                    isVariadic: parameter.ellipsis != nil))
        }
        let returned = function.signature.returnClause?.type
        let result = try returned.flatMap(types.readResult)

        // A client's method inherits a global actor, and any other custom attribute is not meant for its body.
        let attributes = function.attributes.flattened().filter {
            $0.name.first?.isUppercase != true || $0.name == "MainActor"
        }
        self.init(
            name: function.name.plainName, parameters: parameters, result: result,
            resultSpecifiers: (returned?.specifiers ?? []).filter { !$0.hasPrefix("nonisolated") }.map { $0 + " " }
                .joined(),
            documentation: function.documentation,
            attributes: attributes,
            // A syntax collection's own `filter` copies the whole tree around it.
            modifiers: Array(function.modifiers).filter { $0.name.text == "nonisolated" }.map(\.singleLine),
            deprecation: Availability(attributes).deprecation, condition: condition,
            location: file.location(of: function.funcKeyword))
    }

    /// `attributed` is the whole type, if it has attributes.
    init(closure: FunctionTypeSyntax, attributed: AttributedTypeSyntax?, in file: SourceFile, types: TypeReader)
        throws(Problem)
    {
        func refusal(_ why: String) -> Problem { file.problem("'\(closure.singleLine)' \(why)", at: closure) }
        let attributes = attributed?.attributes.flattened() ?? []
        if let other = attributes.map(\.text).first(where: { !["@Sendable", "@escaping", "@concurrent"].contains($0) })
        {
            throw refusal("is \(other), which a closure that another process calls can't be; make it only @Sendable")
        }
        guard attributes.contains(where: { $0.name == "Sendable" }) else {
            throw refusal("is called from another process, on any thread; write '@Sendable \(closure.singleLine)'")
        }
        var parameters: [Parameter] = []
        for (index, parameter) in closure.parameters.enumerated() {
            guard parameter.ellipsis == nil, parameter.inoutKeyword == nil, parameter.type.specifiers.isEmpty else {
                throw refusal(
                    "has the parameter '\(parameter.singleLine)'; a closure takes only plain values and arrays")
            }
            parameters.append(
                Parameter(
                    name: "argument\(index + 1)", specifiers: "", type: try types.readParameter(parameter.type),
                    isVariadic: false))
        }
        let result = try types.readResult(closure.returnClause.type)
        let effects = closure.effectSpecifiers
        let isOneWay = effects == nil && result == nil
        guard isOneWay || effects?.asyncSpecifier != nil && effects?.throwsClause.map(types.isUntyped) == true else {
            throw refusal(
                "must be 'async throws', since a call to another process takes time and can fail; only a closure that "
                    + "returns nothing can be neither async nor throwing, and its calls are then one-way")
        }
        guard !isOneWay || !parameters.contains(where: \.type.hasStream) else {
            throw refusal("is one-way, so it can't take a stream; make it 'async throws'")
        }
        self.init(
            kind: isOneWay ? .oneWayClosure : .closure, name: "closure", parameters: parameters, result: result,
            attributes: attributes.filter { $0.name == "concurrent" },
            modifiers: (attributed.map(TypeSyntax.init)?.specifiers ?? []).filter { $0.hasPrefix("nonisolated") },
            location: file.location(of: closure))
    }

    private static func function(_ member: DeclSyntax, in file: SourceFile) throws(Problem) -> FunctionDeclSyntax? {
        let message: String
        switch member.as(DeclSyntaxEnum.self) {
        case .functionDecl(let function):
            return function
        case .typeAliasDecl, .macroExpansionDecl, .poundSourceLocation:
            return nil
        case .variableDecl(let variable):
            let name = variable.bindings.first?.pattern.singleLine ?? "value"
            let type = variable.bindings.first?.typeAnnotation?.type.singleLine ?? "Value"
            message = "a property can't be read from another process; write 'func \(name)() async throws -> \(type)'"
        case .subscriptDecl:
            message = "a subscript can't be called in another process; write a method that is 'async throws'"
        case .initializerDecl:
            message = "an interface can't require an initializer; remove it, and pass the values to a method"
        case .associatedTypeDecl(let type):
            message = "the associated type '\(type.name.text)' makes the interface generic; use a concrete Codable type"
        default:
            message = "an interface can hold only methods and type aliases; move this out of the protocol"
        }
        throw file.problem(message, at: member)
    }

    private static func checkShape(of function: FunctionDeclSyntax, in file: SourceFile, types: TypeReader)
        throws(Problem)
    {
        let name = function.name.plainName
        if name == "Self"
            || ["_caller", "_value"].contains(name) && function.signature.parameterClause.parameters.isEmpty
        {
            throw file.problem("the generated types need the name '\(name)'; rename this", at: function.name)
        }
        if let modifier = function.modifiers.first(where: {
            ["static", "class", "mutating", "optional"].contains($0.name.text)
        }) {
            let advice =
                modifier.name.text == "mutating"
                ? "remove it, and make the helper an actor" : "write an instance method"
            throw file.problem(
                "'\(name)' is \(modifier.name.text), which a call to a helper can't be; \(advice)", at: modifier)
        }
        if let generics = function.genericParameterClause.map(Syntax.init)
            ?? function.genericWhereClause.map(Syntax.init)
        {
            throw file.problem(
                "'\(name)' is generic, so the helper couldn't know which type to decode; write an overload for each "
                    + "concrete Codable type", at: generics)
        }
        let effects = function.signature.effectSpecifiers
        guard effects?.asyncSpecifier != nil, let clause = effects?.throwsClause,
            clause.throwsSpecifier.text == "throws"
        else {
            let result = function.signature.returnClause.map { " " + $0.singleLine } ?? ""
            throw file.problem(
                "'\(name)' must be 'async throws', since a call to another process takes time and can fail; write "
                    + "'func \(function.name.text)\(function.signature.parameterClause.singleLine) async throws\(result)'",
                at: function.name)
        }
        guard types.isUntyped(clause) else {
            throw file.problem(
                "'\(name)' has typed throws, but a call can also fail with BulkheadError; write plain 'throws', and a Codable "
                    + "error still keeps its type", at: clause)
        }
    }
}

extension TypeSyntax {
    fileprivate var specifiers: [String] { self.as(AttributedTypeSyntax.self)?.specifiers.map(\.singleLine) ?? [] }
}
