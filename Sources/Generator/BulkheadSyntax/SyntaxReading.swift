package import SwiftSyntax

package enum Access: Int, Comparable {
    /// And `fileprivate`: generated code is in another file either way.
    case `private`
    case `internal`
    case `package`
    case `public`

    /// Nil if the modifiers don't say.
    package init?(_ modifiers: DeclModifierListSyntax) {
        let levels: [String: Access] = [
            "private": .private, "fileprivate": .private, "internal": .internal, "package": .package, "public": .public,
            "open": .public,
        ]
        guard let level = modifiers.lazy.filter({ $0.detail == nil }).compactMap({ levels[$0.name.text] }).first else {
            return nil
        }
        self = level
    }

    /// What goes before a declaration.
    package var prefix: String { self == .internal ? "" : "\(self) " }

    package static func < (left: Access, right: Access) -> Bool { left.rawValue < right.rawValue }
}

extension SyntaxProtocol {
    /// The source without comments, and with each run of white space as one space.
    package var singleLine: String {
        var text = ""
        var spaced = false
        for token in tokens(viewMode: .sourceAccurate) {
            if !text.isEmpty, spaced || !token.leadingTrivia.isEmpty { text += " " }
            text += token.text
            spaced = !token.trailingTrivia.isEmpty
        }
        return text
    }

    /// The documentation comment before it, as `///` lines.
    package var documentation: [String] {
        leadingTrivia.flatMap { piece -> [String] in
            switch piece {
            case .docLineComment(let line):
                return [line]
            case .docBlockComment(let block):
                let lines = block.dropFirst(3).dropLast(2).split(
                    omittingEmptySubsequences: false, whereSeparator: \.isNewline
                )
                .map { line in
                    let text = line.drop(while: \.isWhitespace)
                    return (text == "*" || text.hasPrefix("* ") ? text.dropFirst(2) : text).split(separator: " ")
                        .joined(separator: " ")
                }
                return lines.drop(while: \.isEmpty).reversed().drop(while: \.isEmpty).reversed()
                    .map { $0.isEmpty ? "///" : "/// \($0)" }
            default:
                return []
            }
        }
    }
}

extension TokenSyntax {
    /// The name without any backticks.
    package var plainName: String { text.hasPrefix("`") ? String(text.dropFirst().dropLast()) : text }
}

extension TypeSyntax {
    /// The names in `A.B.C` or `A::B.C`, or nil for any other shape of type. Attributes such as `@unchecked` are passed
    /// over.
    package var namePath: [String]? {
        switch self.as(TypeSyntaxEnum.self) {
        case .identifierType(let type): [type.moduleSelector?.moduleName, type.name].compactMap { $0?.plainName }
        case .memberType(let type): type.baseType.namePath.map { $0 + [type.name.plainName] }
        case .attributedType(let type): type.baseType.namePath
        case .classRestrictionType: ["AnyObject"]
        default: nil
        }
    }

    /// The types in the angle brackets at its end.
    package var genericArguments: [TypeSyntax] {
        let clause =
            self.as(IdentifierTypeSyntax.self)?.genericArgumentClause
            ?? self.as(MemberTypeSyntax.self)?.genericArgumentClause
        return (clause?.arguments ?? []).compactMap { $0.argument.as(TypeSyntax.self) }
    }

    /// The parts of `A & B`, or else the whole.
    package var composedTypes: [TypeSyntax] {
        self.as(CompositionTypeSyntax.self)?.elements.flatMap(\.type.composedTypes) ?? [self]
    }
}

extension ExprSyntax {
    /// The names in `A.B.C`, also when written as `(any A.B.C)`.
    package var namePath: [String]? {
        switch self.as(ExprSyntaxEnum.self) {
        case .declReferenceExpr(let reference):
            [reference.moduleSelector?.moduleName, reference.baseName].compactMap { $0?.plainName }
        case .memberAccessExpr(let member):
            (member.base == nil ? [] : member.base?.namePath).map { $0 + [member.declName.baseName.plainName] }
        case .tupleExpr(let tuple):
            tuple.elements.count == 1 ? tuple.elements.first?.expression.namePath : nil
        case .typeExpr(let expression):
            (expression.type.as(SomeOrAnyTypeSyntax.self)?.constraint ?? expression.type).namePath
        default:
            nil
        }
    }
}

extension DeclModifierListSyntax {
    package func has(_ name: String) -> Bool { contains { $0.name.text == name } }
}
