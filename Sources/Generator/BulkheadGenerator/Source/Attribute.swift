internal import BulkheadSyntax
internal import SwiftSyntax

/// An attribute of a declaration, with the `#if`s around it in the list of attributes.
struct Attribute: Equatable {
    let syntax: AttributeSyntax
    let condition: Condition

    var name: String { syntax.attributeName.namePath?.last ?? "" }
    var text: String { syntax.trimmedDescription }

    static func == (left: Attribute, right: Attribute) -> Bool {
        left.text == right.text && left.condition == right.condition
    }
}

extension AttributeListSyntax {
    /// The attributes, with those inside `#if` brought out.
    func flattened(under condition: Condition = .always) -> [Attribute] {
        flatMap { element -> [Attribute] in
            if let syntax = element.as(AttributeSyntax.self) {
                return [Attribute(syntax: syntax, condition: condition)]
            }
            return (element.as(IfConfigDeclSyntax.self)?.branches ?? []).flatMap {
                $0.elements?.as(Self.self)?.flattened(under: condition + $0.condition) ?? []
            }
        }
    }

    /// When it has an attribute of this name.
    func condition(of name: String) -> Condition { .any(of: flattened().filter { $0.name == name }.map(\.condition)) }

    /// Whether it has an attribute of this name in any build.
    func has(_ name: String) -> Bool { flattened().contains { $0.name == name } }
}
