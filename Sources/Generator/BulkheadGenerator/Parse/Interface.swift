internal import BulkheadSyntax
internal import SwiftSyntax

/// A protocol that stubs are generated for, with the methods that it inherits.
struct Interface {
    /// An error that keeps its type.
    struct TypedError {
        /// On the wire.
        var name: String
        var spelling: String
        var condition: Condition
        var declaration: TypeDeclaration
    }

    let declaration: TypeDeclaration
    let access: Access
    /// How generated code names the protocol.
    let spelling: String
    var methods: [Method] = []
    var errors: [TypedError] = []
    /// The protocol and those that it inherits.
    var protocols: [TypeDeclaration] = []
    var isClassBound: Bool = false
    var uses: TypeUses = TypeUses()

    var name: String { declaration.name }
    var isNonisolated: Bool { declaration.group?.modifiers.has("nonisolated") == true }
    var isOnMainActor: Bool { !isNonisolated && protocols.contains { $0.group?.attributes.has("MainActor") == true } }
}

struct Method {
    struct Parameter {
        /// Nil for `_`.
        var label: String?
        var name: String
        /// Such as `consuming `.
        var specifiers: String
        var type: CrossingType
        var isVariadic: Bool

        /// What the method receives.
        var valueType: CrossingType { isVariadic ? .array(type) : type }
    }

    var name: String
    var parameters: [Parameter]
    /// Nil for `Void`.
    var result: CrossingType?
    var resultSpecifiers: String
    var documentation: [String]
    var attributes: [String]
    var modifiers: [String]
    var isDeprecated: Bool
    var condition: Condition
    var location: Location

    var neverReturns: Bool { ["Never", "Swift.Never"].contains(result?.meaning) }

    /// What identifies it on the wire, as in `wordCount(in:limit:)`.
    var selector: String { "\(name)(\(parameters.map { "\($0.label ?? "_"):" }.joined()))" }

    /// What tells it from its overloads, as in `(String,Int?)->Int`.
    var signature: String { types(as: \.plainSpelling) }

    /// Its signature in a form that doesn't depend on how the types are spelled.
    var meaning: String { types(as: \.meaning) }

    private func types(as spell: (CrossingType) -> String) -> String {
        let types = parameters.map { spell($0.type) + ($0.isVariadic ? "..." : "") }.joined(separator: ",")
        return "(\(types))->\(result.map(spell) ?? "Void")".filter { $0 != " " }
    }
}

/// A parameter's or result's type, taken apart as far as is needed to find the tuples and streams in it.
indirect enum CrossingType {
    /// It is Codable, and keeps the user's spelling, which signatures carry. `meaning` is the short form of that.
    case plain(String, meaning: String? = nil)
    /// With no parts, it is `Void`.
    case tuple([(label: String?, type: CrossingType)])
    /// `mark` is `?` or `!`.
    case optional(CrossingType, mark: String = "?")
    case array(CrossingType)
    case dictionary(key: String, CrossingType)
    case stream(of: CrossingType)

    var spelling: String { spelling(isShort: false) }

    /// With aliases replaced, and with `?` and brackets for `Optional`, `Array` and `Dictionary`.
    var meaning: String { spelling(isShort: true) }

    private func spelling(isShort: Bool) -> String {
        func spell(_ type: CrossingType) -> String { type.spelling(isShort: isShort) }
        return switch self {
        case .plain(let text, let meaning): isShort ? meaning ?? text : text
        case .tuple(let parts):
            "(" + parts.map { ($0.label.map { "\($0): " } ?? "") + spell($0.type) }.joined(separator: ", ") + ")"
        case .optional(let wrapped, _): "\(spell(wrapped))?"
        case .array(let element): "[\(spell(element))]"
        case .dictionary(let key, let value): "[\(key): \(spell(value))]"
        case .stream(let element): "_Concurrency.AsyncThrowingStream<\(spell(element)), any Swift.Error>"
        }
    }

    /// As a witness of the requirement has to write it.
    var declaredSpelling: String {
        if case .optional(let wrapped, let mark) = self { wrapped.spelling + mark } else { spelling }
    }

    /// Whether it holds something that is not Codable itself.
    var needsCarrier: Bool {
        switch self {
        case .plain: false
        case .tuple, .stream: true
        case .optional(let inner, _), .array(let inner), .dictionary(_, let inner): inner.needsCarrier
        }
    }

    var hasStream: Bool {
        switch self {
        case .plain: false
        case .stream: true
        case .tuple(let parts): parts.contains { $0.type.hasStream }
        case .optional(let inner, _), .array(let inner), .dictionary(_, let inner): inner.hasStream
        }
    }

    var isVoid: Bool { if case .tuple(let parts) = self { parts.isEmpty } else { false } }

    var hasVoid: Bool {
        switch self {
        case .plain: false
        case .tuple(let parts): parts.isEmpty || parts.contains { $0.type.hasVoid }
        case .optional(let inner, _), .array(let inner), .dictionary(_, let inner), .stream(let inner): inner.hasVoid
        }
    }

    /// As signatures and records have it.
    var plainSpelling: String {
        spelling.replacing("_Concurrency.AsyncThrowingStream<", with: "AsyncThrowingStream<").replacing(
            ", any Swift.Error>", with: ", Error>")
    }
}

/// The types that an interface's signatures name.
struct TypeUses {
    var declared: [TypeDeclaration] = []
    /// The first names of those whose source isn't at hand.
    var undeclared: Set<String> = []

    mutating func add(_ other: TypeUses) {
        declared += other.declared
        undeclared.formUnion(other.undeclared)
    }
}
