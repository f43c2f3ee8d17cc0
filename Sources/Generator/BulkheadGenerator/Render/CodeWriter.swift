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
        guard !condition.isNever else { return }
        guard let text = condition.text else { return body(&self) }
        line("#if \(text)")
        isAtBlockStart = true
        body(&self)
        line("#endif")
    }

    mutating func attributes(_ attributes: [Attribute]) {
        for attribute in attributes { conditional(attribute.condition) { $0.line(attribute.text) } }
    }

    /// Deprecates the next declaration, which can then name what is deprecated without a warning.
    mutating func deprecation(when condition: Condition, because reason: String) {
        conditional(condition) { $0.line("@available(*, deprecated, message: \(reason.asLiteral))") }
    }

    /// Has the compiler report errors in the text as if it began at `location`.
    mutating func line(_ text: String, at location: Location?) {
        guard let location else { return line(text) }
        lines(["#sourceLocation(file: \(location.path.asLiteral), line: \(location.line))", text, "#sourceLocation()"])
    }
}
