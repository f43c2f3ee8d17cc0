internal import BulkheadSyntax
internal import SwiftSyntax

/// A protocol that stubs are generated for, with the methods that it inherits.
struct Interface {
    let declaration: TypeDeclaration
    var access: Access
    /// How generated code names the protocol.
    let spelling: String
    let availability: Availability
    var methods: [Method] = []
    var errors: [TypedError] = []
    /// The protocol and those that it inherits.
    var protocols: [TypeDeclaration] = []
    var isClassBound: Bool = false
    var isRemoteObject: Bool = false
    var uses: TypeUses = TypeUses()
    /// One for each object protocol and closure type that its methods pass, at any remove.
    var proxies: [Proxy] = []

    var objects: [Interface] { proxies.compactMap(\.interface) }
    var name: String { declaration.name }
    var isNonisolated: Bool { declaration.group?.modifiers.has("nonisolated") == true }

    /// When it is isolated to the main actor.
    var mainActorCondition: Condition {
        isNonisolated ? .never : .any(of: protocols.compactMap { $0.group?.attributes.condition(of: "MainActor") })
    }
}

/// A method of a protocol, or what a closure's type describes.
struct Method {
    enum Kind {
        case method
        case closure
        /// A closure that isn't async, whose calls get no answer.
        case oneWayClosure
    }

    struct Parameter {
        /// Nil for `_`.
        var label: String?
        /// No two of a method's parameters have the same.
        var name: String
        /// Such as `consuming `.
        var specifiers: String
        var type: CrossingType
        var isVariadic: Bool

        /// What the method receives.
        var valueType: CrossingType { isVariadic ? .array(type) : type }

        /// As a declaration has it, after the colon.
        var declaredType: String { declaring(type.declaredSpelling) }

        /// Adds to a spelling of its type what makes that a parameter's.
        func declaring(_ spelling: String) -> String {
            if isVariadic { return specifiers + type.parenthesizing(spelling) + "..." }
            guard case .closure = type else { return specifiers + spelling }
            // A closure's own specifier comes before any attribute.
            let attributes = spelling.drop { $0 != "@" }
            return specifiers + spelling.dropLast(attributes.count) + "@escaping " + attributes
        }
    }

    var kind: Kind = .method
    var name: String
    var parameters: [Parameter]
    /// Nil for `Void`.
    var result: CrossingType?
    var resultSpecifiers: String = ""
    var documentation: [String] = []
    /// Those that a client's method repeats, or that say where a closure runs.
    var attributes: [Attribute] = []
    var modifiers: [String] = []
    /// The global actor that it runs on.
    var globalActor: String?
    var deprecation: Condition = .never
    var condition: Condition = .always
    var location: Location

    var neverReturns: Bool { ["Never", "Swift.Never"].contains(result?.meaning) }

    /// How the code that is generated for it uses what that names.
    var use: Use { Use(condition: condition, deprecation: deprecation) }

    /// Of its parameters and its result.
    var types: [CrossingType] { parameters.map(\.type) + (result.map { [$0] } ?? []) }

    /// What identifies it on the wire, as in `wordCount(in:limit:)`.
    var selector: String {
        kind == .method ? "\(name)(\(parameters.map { "\($0.label ?? "_"):" }.joined()))" : name
    }

    /// The objects and closures among its parameters and its result.
    var references: [CrossingType] { types.flatMap(\.references) }

    /// What tells it from its overloads, as in `(String,Int?)->Int`.
    var signature: String { signature(spelledBy: \.plainSpelling) }

    /// Its signature in a form that doesn't depend on how the types are spelled.
    var meaning: String { signature(spelledBy: \.meaning) }

    private func signature(spelledBy spell: (CrossingType) -> String) -> String {
        let types = parameters.map { spell($0.type) + ($0.isVariadic ? "..." : "") }.joined(separator: ",")
        return "(\(types))->\(result.map(spell) ?? "Void")".filter { $0 != " " }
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
