internal import BulkheadManifest
internal import BulkheadSyntax
internal import SwiftParser
internal import SwiftSyntax

/// One line of a definition, such as `MemoryLimit(mebibytes: 256)`, whose arguments must be literals.
struct BuilderCall {
    let name: String
    let syntax: FunctionCallExprSyntax
    private let file: SourceFile

    /// Nil unless the statement is a call of a plain or qualified name.
    init?(_ item: CodeBlockItemSyntax, in file: SourceFile) {
        self.init(item.item.as(FunctionCallExprSyntax.self), in: file)
    }

    private init?(_ call: FunctionCallExprSyntax?, in file: SourceFile) {
        guard let call, call.trailingClosure == nil,
            let name = call.calledExpression.namePath?.last(where: { $0 != "init" })
        else { return nil }
        (self.name, syntax, self.file) = (name, call, file)
    }

    var location: Location { file.location(of: syntax) }
    var labels: [String] { syntax.arguments.map { $0.label?.text ?? "_" } }

    func problem(_ message: String) -> Problem { file.problem(message, at: syntax) }

    /// `example` shows the right form.
    func requireLabels(_ allowed: [String]..., example: String) throws(Problem) {
        guard allowed.contains(labels) else { throw problem("'\(name)' has the wrong arguments; write \(example)") }
    }

    /// Any of these may be left out, but they must be in this order.
    func allowLabels(_ allowed: String..., example: String) throws(Problem) {
        try requireLabels(allowed.filter(labels.contains), example: example)
    }

    /// Its unlabelled argument, if that is a call such as `.pool(size: 4)`.
    func nestedCall() -> BuilderCall? { BuilderCall(argument("_")?.as(FunctionCallExprSyntax.self), in: file) }

    func argument(_ label: String) -> ExprSyntax? {
        labels.firstIndex(of: label).map { Array(syntax.arguments)[$0].expression }
    }

    func string(_ label: String = "_") throws(Problem) -> String {
        try literal(label, "a string literal with no interpolation, such as \"text\"") {
            $0.as(StringLiteralExprSyntax.self)?.representedLiteralValue
        }
    }

    /// A name that is safe as part of a file's name or a unit's.
    func identifier(_ label: String = "_") throws(Problem) -> String {
        let text = try string(label)
        guard text == text.asIdentifier else {
            throw problem(
                "\(text.debugDescription) can't be used in '\(name)'; write 1 to 100 ASCII letters, digits, dots, hyphens "
                    + "and underscores, starting with a letter or digit, such as \"\(text.asIdentifier)\"")
        }
        return text
    }

    func reason() throws(Problem) -> String {
        let text = try string("reason")
        guard !text.allSatisfy(\.isWhitespace) else {
            throw problem("'\(name)' has an empty reason; say why the helper needs it")
        }
        return text
    }

    /// True if there is no argument.
    func flag() throws(Problem) -> Bool {
        try requireLabels([], ["_"], example: "\(name)() or \(name)(false)")
        return labels.isEmpty ? true : try isTrue("_")
    }

    /// False if there is no such argument.
    func isTrue(_ label: String) throws(Problem) -> Bool {
        guard argument(label) != nil else { return false }
        return try literal(label, "true or false") {
            $0.as(BooleanLiteralExprSyntax.self).map { $0.literal.text == "true" }
        }
    }

    func strings(_ label: String) throws(Problem) -> [String] {
        try literal(label, "an array of string literals") { expression in
            guard let elements = expression.as(ArrayExprSyntax.self)?.elements else { return nil }
            let texts = elements.compactMap { $0.expression.as(StringLiteralExprSyntax.self)?.representedLiteralValue }
            return texts.count == elements.count ? texts : nil
        }
    }

    func integer(_ label: String, in range: ClosedRange<Int>) throws(Problem) -> Int {
        try literal(label, "an integer literal from \(range.lowerBound) to \(range.upperBound)") { expression in
            Self.number(expression).flatMap(Int.init(exactly:)).flatMap { range.contains($0) ? $0 : nil }
        }
    }

    func integerIfGiven(_ label: String, in range: ClosedRange<Int>) throws(Problem) -> Int? {
        guard argument(label)?.is(NilLiteralExprSyntax.self) == false else { return nil }
        return try integer(label, in: range)
    }

    func milliseconds() throws(Problem) -> Int {
        try requireLabels(["_"], example: "\(name)(.seconds(30))")
        return try literal("_", "a literal duration of at least 1 ms, such as .seconds(30) or .milliseconds(500)") {
            expression in
            let scales: [String?: Double] = ["seconds": 1000, "milliseconds": 1]
            guard let call = expression.as(FunctionCallExprSyntax.self), call.arguments.count == 1,
                let scale = scales[call.calledExpression.namePath?.last],
                let amount = Self.number(call.arguments.first!.expression),
                (1...1e15).contains(amount * scale)
            else { return nil }
            return Int((amount * scale).rounded())
        }
    }

    /// The case that `.name` or `Type.name` names.
    func choice(_ label: String, among cases: [String]) throws(Problem) -> String {
        try literal(label, cases.map { ".\($0)" }.joined(separator: " or ")) { expression in
            expression.is(MemberAccessExprSyntax.self) ? cases.first { $0 == expression.namePath?.last } : nil
        }
    }

    /// The path of `A.B.self`.
    func typePath() throws(Problem) -> [String] {
        try requireLabels(["_"], example: "\(name)(Analyzer.self)")
        return try literal("_", "the protocol itself, as in \(name)(Analyzer.self)") { expression in
            guard let path = expression.namePath, path.count > 1, path.last == "self" else { return nil }
            return path.dropLast()
        }
    }

    private func literal<Value>(_ label: String, _ expected: String, _ read: (ExprSyntax) -> Value?) throws(Problem)
        -> Value
    {
        guard let expression = argument(label) else { throw problem("'\(name)' lacks an argument; write \(expected)") }
        if let value = read(expression) { return value }
        throw file.problem(
            "'\(name)' is read at build time and can't take '\(expression.singleLine)'; write \(expected)",
            at: expression)
    }

    private static func number(_ expression: ExprSyntax) -> Double? {
        expression.as(IntegerLiteralExprSyntax.self)?.representedLiteralValue.map(Double.init)
            ?? expression.as(FloatLiteralExprSyntax.self)?.representedLiteralValue
    }
}
