internal import BulkheadSyntax
internal import SwiftParser
internal import SwiftSyntax

/// A stored property of a type's instances.
struct StoredProperty {
    let name: String
    let variable: VariableDeclSyntax
    let binding: PatternBindingSyntax
    let condition: Condition
    /// As it is written, or as its initial value leaves no doubt that it is.
    let type: TypeSyntax?

    /// Whether it is a `let` with a value, which Codable encodes and never decodes.
    var isConstant: Bool { variable.bindingSpecifier.text == "let" && binding.initializer != nil }
}

extension Workspace {
    func storedProperties(of type: TypeDeclaration) -> [StoredProperty] {
        type.members.flatMap { member, condition -> [StoredProperty] in
            guard let variable = member.as(VariableDeclSyntax.self), !variable.modifiers.has("static"),
                !variable.modifiers.has("class")
            else { return [] }
            let bindings = Array(variable.bindings)
            return bindings.indices.filter { bindings[$0].isStored }.map { index in
                // In `var from, to: Int` the annotation is for both.
                let typed = bindings[index...].first { $0.typeAnnotation != nil || $0.initializer != nil }
                return StoredProperty(
                    name: bindings[index].pattern.singleLine.filter { $0 != "`" }, variable: variable,
                    binding: bindings[index], condition: condition,
                    type: typed?.typeAnnotation?.type ?? initializedType(of: bindings[index], in: type))
            }
        }
    }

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
            let type = resolve(path, in: owner.path, file: owner.file, of: module(of: owner)).first
        else {
            let label = call?.arguments.first.map { $0.label?.text ?? "_" }
            let isDate = path == ["Date"] && label?.hasPrefix("timeInterval") != false
            return isDate || ([["UUID"], ["Data"]].contains(path) && label == nil) ? path[0] : nil
        }
        guard call != nil, type.syntax.is(StructDeclSyntax.self), !type.isGeneric,
            parts(of: type).flatMap(\.members).allSatisfy({
                $0.declaration.as(InitializerDeclSyntax.self)?.optionalMark == nil
            })
        else { return nil }
        return path.map(\.asTypeName).joined(separator: ".")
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
