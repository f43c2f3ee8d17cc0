internal import SwiftParser
internal import SwiftSyntax

extension String {
    /// A Swift string literal with this value.
    var asLiteral: String {
        let escaped = unicodeScalars.map { scalar -> String in
            switch scalar {
            case "\"", "\\": "\\\(scalar)"
            case "\0"..<" ", "\u{7F}"..."\u{9F}", "\u{2028}", "\u{2029}": "\\u{\(String(scalar.value, radix: 16))}"
            default: String(scalar)
            }
        }
        return "\"\(escaped.joined())\""
    }

    /// As the name of a function or a variable.
    var asName: String { isValidSwiftIdentifier(for: .variableName) ? self : "`\(self)`" }

    /// As the name of a type, where a few more words would be taken for keywords.
    var asTypeName: String {
        if ["Any", "Self"].contains(self) { return self }
        return ["Type", "Protocol", "any", "async", "await", "each", "some"].contains(self) ? "`\(self)`" : asName
    }

    /// After a dot, where most keywords need no backticks.
    var asMemberName: String {
        isValidSwiftIdentifier(for: .memberAccess) && !["init", "self", "Type", "Protocol"].contains(self)
            ? self : "`\(self)`"
    }

    /// In a declaration, a few more words than in a call would be taken for specifiers.
    var asDeclaredLabel: String { ["var", "let"].contains(self) ? "`\(self)`" : asLabel }

    /// As an argument's label, where backticks around a keyword draw a warning.
    var asLabel: String {
        self != "inout" && ("x" + self).isValidSwiftIdentifier(for: .variableName) && first?.isNumber != true
            ? self : "`\(self)`"
    }
}
