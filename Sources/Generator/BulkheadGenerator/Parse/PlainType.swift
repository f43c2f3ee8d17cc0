internal import BulkheadSyntax
internal import SwiftSyntax

/// A struct or an enum for which code can be generated that does just what its conformance to Codable does.
struct PlainType {
    struct Field {
        let name: String
        /// Its name on the wire.
        let key: String
        /// Whether it is a `let` with a value, which is encoded and never decoded.
        let isConstant: Bool
        /// If the generated code may not name the field, its type as that code can spell it.
        let hiddenType: String?
    }

    struct Case {
        let name: String
        /// Its name on the wire.
        let key: String
        /// Nil for a payload that has no label.
        let labels: [String?]
        /// The payloads that must have a value even if a generic parameter makes their type an optional.
        let required: Set<Int>

        /// The payloads' names on the wire.
        var keys: [String] { labels.enumerated().map { $1 ?? "_\($0)" } }
    }

    enum Form {
        /// A struct whose fields the generated code can assign.
        case record([Field])
        /// A struct that is put together in memory, as `_WireLayout` describes.
        case laidOut([Field])
        case choice([Case])
        /// It is coded as its raw value.
        case raw
    }

    let declaration: TypeDeclaration
    /// As the generated code spells it.
    let name: String
    let access: Access
    let isNonisolated: Bool
    /// Whether it, or a type around it, has generic parameters.
    let isGeneric: Bool
    /// The generic parameters that need direct coders of their own.
    let codedParameters: [String]
    let form: Form
    /// The module that declares it, unless that is the one which gets its coder.
    let foreignModule: String?
    /// The modules that declare the types of its hidden fields.
    let imports: Set<String>

    /// Another module may be a dependency on some platforms only.
    var condition: Condition {
        Condition(terms: foreignModule.map { [Condition.Term(text: "canImport(\($0))")] } ?? [])
    }
}

/// Why a type is left to Codable, in words that follow its name.
struct NotPlain: Error {
    let reason: String

    init(_ reason: String) { self.reason = reason }
}
