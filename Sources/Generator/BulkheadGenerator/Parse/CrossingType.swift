internal import BulkheadManifest

/// A parameter's or result's type, taken apart as far as is needed to find the tuples, streams and objects in it.
indirect enum CrossingType {
    /// It is Codable, and keeps the user's spelling, which signatures carry. `meaning` is the short form of that.
    /// It is Codable only if its `parts` are, such as a `Set`'s element or what an alias stands for.
    case plain(String, meaning: String? = nil, parts: [CrossingType] = [])
    /// With no parts, it is `Void`.
    case tuple([(label: String?, type: CrossingType)])
    /// `mark` is `?` or `!`.
    case optional(CrossingType, mark: String = "?")
    case array(CrossingType)
    case dictionary(key: CrossingType, CrossingType)
    case stream(of: CrossingType)
    /// A protocol that refines `RemoteObject`. It has several declarations if they are under `#if`.
    case object(name: String, declarations: [TypeDeclaration])
    case closure(Method)

    var spelling: String { spelling(isShort: false) }

    /// With aliases replaced, and with `?` and brackets for `Optional`, `Array` and `Dictionary`.
    var meaning: String { spelling(isShort: true).replacing("::", with: ".") }

    private func spelling(isShort: Bool) -> String {
        func spell(_ type: CrossingType) -> String { type.spelling(isShort: isShort) }
        return switch self {
        case .plain(let text, let meaning, _): isShort ? meaning ?? text : text
        case .tuple(let parts):
            "(" + parts.map { ($0.label.map { "\($0): " } ?? "") + spell($0.type) }.joined(separator: ", ") + ")"
        case .optional(let wrapped, _): "\(wrapped.parenthesizing(spell(wrapped)))?"
        case .array(let element): "[\(spell(element))]"
        case .dictionary(let key, let value): "[\(spell(key)): \(spell(value))]"
        case .stream(let element): "_Concurrency::AsyncThrowingStream<\(spell(element)), any Swift::Error>"
        case .object(let name, _): "any \(name)"
        case .closure(let method):
            (method.modifiers + method.attributes.map(\.text) + ["@Sendable"]).joined(separator: " ") + " ("
                + method.parameters.map { $0.declaring(spell($0.type)) }.joined(separator: ", ")
                + (method.kind == .oneWayClosure ? ") -> " : ") async throws -> ")
                + (method.result.map(spell) ?? "Swift::Void")
        }
    }

    /// Makes a spelling of this type fit to have `?` or `...` after it.
    func parenthesizing(_ spelling: String) -> String { proxyName == nil ? spelling : "(\(spelling))" }

    /// For an object or a closure, the generated type that stands in for it in the other process.
    var proxyName: String? {
        switch self {
        case .object(let name, _): "_\(name.filter(\.isLetter))Proxy_\(name.stableHash)"
        case .closure: "_ClosureProxy_\(spelling.stableHash)"
        case .plain, .tuple, .optional, .array, .dictionary, .stream: nil
        }
    }

    /// The objects and closures in it, without those that their own methods pass.
    var references: [CrossingType] {
        switch self {
        case .plain: []
        case .object, .closure: [self]
        case .tuple(let parts): parts.flatMap(\.type.references)
        case .optional(let inner, _), .array(let inner), .dictionary(_, let inner), .stream(let inner): inner.references
        }
    }

    /// As a witness of the requirement has to write it.
    var declaredSpelling: String {
        if case .optional(let wrapped, let mark) = self {
            wrapped.parenthesizing(wrapped.spelling) + mark
        } else {
            spelling
        }
    }

    /// Whether it holds something that is not Codable itself.
    var needsCarrier: Bool {
        switch self {
        case .plain: false
        case .tuple, .stream, .object, .closure: true
        case .optional(let inner, _), .array(let inner), .dictionary(_, let inner): inner.needsCarrier
        }
    }

    var hasStream: Bool {
        switch self {
        case .plain, .object, .closure: false
        case .stream: true
        case .tuple(let parts): parts.contains { $0.type.hasStream }
        case .optional(let inner, _), .array(let inner), .dictionary(_, let inner): inner.hasStream
        }
    }

    var isVoid: Bool { if case .tuple(let parts) = self { parts.isEmpty } else { false } }

    var hasVoid: Bool {
        switch self {
        case .plain, .object, .closure: false
        case .tuple(let parts): parts.isEmpty || parts.contains { $0.type.hasVoid }
        case .optional(let inner, _), .array(let inner), .dictionary(_, let inner), .stream(let inner): inner.hasVoid
        }
    }

    /// As signatures and records have it.
    var plainSpelling: String {
        spelling.replacing("::", with: ".").replacing("_Concurrency.AsyncThrowingStream<", with: "AsyncThrowingStream<")
            .replacing(
                ", any Swift.Error>", with: ", Error>"
            )
            .replacing(/(@Sendable|@escaping|@concurrent|nonisolated\(nonsending\))\s/, with: "")
            .replacing("-> Swift.Void", with: "-> Void")
    }
}
