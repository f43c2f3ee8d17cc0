internal import BulkheadManifest
internal import BulkheadSyntax
internal import SwiftSyntax

extension CodeWriter {
    /// A constant that the linker places in the executable as an ELF note. A tuple of words compiles in a fraction of
    /// the time that one of bytes would.
    mutating func record(_ record: some Record, named name: String) {
        let words = record.noteWords
        line(
            "// "
                + String(
                    String.UnicodeScalarView(record.json.unicodeScalars.map { Character($0).isNewline ? " " : $0 })))
        line("@section(\(RecordFormat.section.asLiteral)) @used")
        line("private nonisolated let \(name): (")
        indented { $0.rows(Array(repeating: "_BulkheadWord", count: words.count), perLine: 28) }
        line(") = (")
        indented { $0.rows(words.map { "0x" + String($0, radix: 16) }, perLine: 9) }
        line(")")
    }

    /// The name that `record` gives the type of a word.
    mutating func wordAlias() { line("private typealias _BulkheadWord = Swift::UInt32") }

    /// A definition from Package.swift, line for line, so that the compiler's errors point there.
    mutating func definition(of point: Point) {
        let syntax = point.definition.use.syntax
        let source = InterfaceSpeller().rewrite(syntax)
        block("\(point.extensionAccess?.prefix ?? "")extension Bulkhead::AppExtensionPoint") { code in
            code.lines(syntax.documentation)
            code.line(source.trimmedDescription, at: point.definition.file.location(of: syntax))
        }
    }

    private mutating func rows(_ items: [String], perLine: Int) {
        for start in stride(from: 0, to: items.count, by: perLine) {
            let end = min(start + perLine, items.count)
            line(items[start..<end].joined(separator: ", ") + (end < items.count ? "," : ""))
        }
    }
}

extension Point {
    /// What the `extension` around a definition says of its access.
    fileprivate var extensionAccess: Access? {
        sequence(first: Syntax(definition.use.syntax), next: \.parent).lazy.compactMap {
            $0.as(ExtensionDeclSyntax.self)
        }
        .first.flatMap { Access($0.modifiers) }
    }

    var definitionAccess: Access {
        let modifiers = definition.use.syntax.asProtocol((any WithModifiersSyntax).self)?.modifiers ?? []
        return max(Access(modifiers) ?? extensionAccess ?? .internal, .internal)
    }
}

/// Writes `Interface(Analyzer.self)` with `any`, which the target's settings may demand.
private final class InterfaceSpeller: SyntaxRewriter {
    override func visit(_ node: FunctionCallExprSyntax) -> ExprSyntax {
        guard ["Interface", "HostInterface"].contains(node.calledExpression.namePath?.last),
            var argument = node.arguments.first,
            let path = argument.expression.namePath?.dropLast()
        else { return super.visit(node) }
        let text = "(any \(path.map(\.asTypeName).joined(separator: "."))).self"
        argument.expression = ExprSyntax(DeclReferenceExprSyntax(baseName: .identifier(text)))
        return ExprSyntax(node.with(\.arguments, [argument]))
    }
}
