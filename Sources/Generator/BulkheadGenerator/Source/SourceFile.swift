internal import Glibc
internal import SwiftDiagnostics
internal import SwiftParser
internal import SwiftParserDiagnostics
internal import SwiftSyntax

/// A Swift file. It is parsed only if something asks for its syntax, since a target's dependencies can be large.
final class SourceFile {
    let path: String
    /// Ends in a NUL.
    private let bytes: [UInt8]

    init(path: String, contents: [UInt8]) {
        self.path = path
        bytes = contents + [0]
    }

    private(set) lazy var syntax: SourceFileSyntax = bytes.dropLast().withUnsafeBufferPointer {
        Parser.parse(source: $0)
    }
    private(set) lazy var declarations: Declarations = Declarations(of: self)
    /// The types, aliases and extensions that it has, by their paths.
    private var types: [[String]: [TypeDeclaration]]?
    private lazy var converter: SourceLocationConverter = SourceLocationConverter(fileName: path, tree: syntax)

    /// Its declarations and extensions of the type with this path.
    func types(at path: [String]) -> [TypeDeclaration] {
        if types == nil, mayDeclare(path.last ?? "") { types = Dictionary(grouping: declarations.types, by: \.path) }
        return types?[path] ?? []
    }

    func location(of node: some SyntaxProtocol) -> Location {
        let start = node.startLocation(converter: converter)
        return Location(path: path, line: start.line, column: start.column)
    }

    func problem(_ message: String, at node: some SyntaxProtocol) -> Problem {
        Problem(message: message, location: location(of: node))
    }

    /// The compiler doesn't run when the generator fails, so the generator must not misread a typing mistake.
    func requireWellFormed(_ node: some SyntaxProtocol) throws(Problem) {
        guard node.hasError, let first = ParseDiagnosticsGenerator.diagnostics(for: node).first else { return }
        let place = converter.location(for: first.position)
        throw Problem(message: first.message, location: Location(path: path, line: place.line, column: place.column))
    }

    func mentions(_ word: String) -> Bool { contains(word) { _ in true } }

    /// False only if the file neither declares nor extends a type of this name.
    func mayDeclare(_ name: String) -> Bool {
        contains(name) { offset in
            // Back over a qualifier, as in `extension Outer.Name`, and then over the space before it.
            var end = offset
            while end > 0, bytes[end - 1] > 0x20 { end -= 1 }
            while end > 0, bytes[end - 1] <= 0x20 { end -= 1 }
            let before = String(decoding: bytes[max(end - 9, 0)..<end], as: UTF8.self)
            return ["struct", "class", "enum", "actor", "protocol", "typealias", "extension", "*/"].contains {
                before.hasSuffix($0)
            }
        }
    }

    private func contains(_ word: String, where matches: (_ offset: Int) -> Bool) -> Bool {
        bytes.withUnsafeBytes { bytes in
            let start = bytes.baseAddress!.assumingMemoryBound(to: CChar.self)
            var rest = start
            while let found = strstr(rest, word) {
                if matches(UnsafePointer(found) - start) { return true }
                rest = UnsafePointer(found) + 1
            }
            return false
        }
    }
}
