internal import BulkheadSyntax
internal import SwiftParser
internal import SwiftSyntax

/// Builds indented source.
struct CodeWriter {
    private(set) var text: String = ""
    private var depth: Int = 0
    private var isAtBlockStart: Bool = true

    mutating func line(_ line: String) {
        text += String(repeating: "    ", count: depth) + line + "\n"
        isAtBlockStart = false
    }

    mutating func lines(_ lines: [String]) { for next in lines { line(next) } }

    /// A blank line, unless a block has just begun.
    mutating func gap() {
        if !isAtBlockStart { text += "\n" }
        isAtBlockStart = true
    }

    mutating func indented(_ body: (inout CodeWriter) -> Void) {
        depth += 1
        isAtBlockStart = true
        body(&self)
        depth -= 1
    }

    mutating func block(_ header: String, _ body: (inout CodeWriter) -> Void) {
        line(header + " {")
        indented(body)
        line("}")
    }

    mutating func conditional(_ condition: Condition, _ body: (inout CodeWriter) -> Void) {
        guard let text = condition.text else { return body(&self) }
        line("#if \(text)")
        isAtBlockStart = true
        body(&self)
        line("#endif")
    }

    /// Has the compiler report errors in what `body` writes as if it began at `location`.
    mutating func attributed(to location: Location, _ body: (inout CodeWriter) -> Void) {
        line("#sourceLocation(file: \(location.path.asLiteral), line: \(location.line))")
        body(&self)
        line("#sourceLocation()")
    }
}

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

    var asTypeName: String {
        ["Any", "Self"].contains(self) ? self : ["Type", "Protocol"].contains(self) ? "`\(self)`" : asName
    }

    /// After a dot, where most keywords need no backticks.
    var asMemberName: String {
        isValidSwiftIdentifier(for: .memberAccess) && !["init", "self", "Type", "Protocol"].contains(self)
            ? self : "`\(self)`"
    }

    /// As an argument's label, where backticks around a keyword draw a warning.
    var asLabel: String {
        self != "inout" && ("x" + self).isValidSwiftIdentifier(for: .variableName) && first?.isNumber != true
            ? self : "`\(self)`"
    }
}
