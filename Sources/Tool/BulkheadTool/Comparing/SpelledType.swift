/// A type as a manifest spells it, taken apart as far as its form on the wire goes. Labels and being a set
/// don't travel, and are kept for what they mean.
indirect enum SpelledType: Hashable, Sendable {
    case optional(SpelledType)
    case list(SpelledType, isSet: Bool = false)
    case dictionary(SpelledType, SpelledType)
    case tuple([SpelledType], labels: [String?])
    case stream(SpelledType)
    /// `any` of the protocol with this name.
    case object(String)
    /// The result of one that returns nothing is named `Void`.
    case closure([SpelledType], result: SpelledType, isOneWay: Bool)
    case named(String)

    private static let modules: [String] = [
        "Swift.", "Foundation.", "FoundationEssentials.", "Bulkhead.", "_Concurrency.",
    ]

    private static let synonyms: [Substring: String] = [
        "Int64": "Int", "UInt64": "UInt", "Float64": "Double", "TimeInterval": "Double", "CGFloat": "Double",
        "Float32": "Float",
    ]

    /// With `keepingModules`, `Foundation.Data` stays apart from a `Data` of the user's.
    init(_ spelling: some StringProtocol, keepingModules: Bool = false) {
        // What depends on a space, or has a bracket that isn't one, becomes a single character first.
        let marked = String(spelling).replacing(" async throws ->", with: "⇒").replacing(" ->", with: "→")
            .replacing(#/(^|[ (\[<])any /#) { "\($0.1)∃" }
        self.init(Substring(marked.filter { $0 != " " && $0 != "`" }), keepingModules: keepingModules, depth: 0)
    }

    private init(_ whole: Substring, keepingModules: Bool, depth: Int) {
        let text = Self.modules.first(where: whole.hasPrefix).map { whole.dropFirst($0.count) } ?? whole
        func part(_ text: Substring) -> SpelledType { .init(text, keepingModules: keepingModules, depth: depth + 1) }
        let (name, inside) = (text.prefix { $0 != "<" }, text.drop { !"<[(".contains($0) }.dropFirst().dropLast())
        let (parts, sides) = (Self.split(inside, at: ","), Self.split(inside, at: ":"))
        let arrowSides = Self.split(text, at: "⇒", "→")
        switch (text.first, text.last) {
        case _ where depth > 64: self = .named(String(text))
        case ("(", _) where arrowSides.count > 1:
            let rest = text[arrowSides[0].endIndex...]
            let parameters = Self.split(arrowSides[0].dropFirst().dropLast(), at: ",").map(part)
            self = .closure(parameters, result: part(rest.dropFirst()), isOneWay: rest.first == "→")
        case ("∃", _): self = .object(String(text.dropFirst()))
        case (_, "?"), (_, "!"): self = .optional(part(text.dropLast()))
        case ("[", "]"): self = sides.count == 2 ? .dictionary(part(sides[0]), part(sides[1])) : .list(part(inside))
        case ("(", ")"):
            let halves = parts.map { Self.split($0, at: ":") }
            let elements = halves.map { part($0.last ?? "") }
            let labels = halves.map { $0.count == 2 ? String($0[0]) : nil }
            self = elements.count == 1 ? elements[0] : .tuple(elements, labels: labels)
        case (_, ">") where name == "Optional": self = .optional(part(inside))
        case (_, ">") where ["Array", "ContiguousArray", "Set"].contains(name):
            self = .list(part(inside), isSet: name == "Set")
        case (_, ">") where name == "Dictionary" && parts.count == 2: self = .dictionary(part(parts[0]), part(parts[1]))
        case (_, ">") where name == "AsyncThrowingStream" && !parts.isEmpty: self = .stream(part(parts[0]))
        case _ where keepingModules: self = .named(String(whole))
        default: self = .named(Self.synonyms[text] ?? String(text))
        }
    }

    /// At each separator that is inside no brackets.
    private static func split(_ text: Substring, at separators: Character...) -> [Substring] {
        var depth = 0
        return text.split { character in
            depth += "<[(".contains(character) ? 1 : ">])".contains(character) ? -1 : 0
            return depth == 0 && separators.contains(character)
        }
    }

    var isOptional: Bool { if case .optional = self { true } else { false } }
}
