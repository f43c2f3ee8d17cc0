/// When generated code names one of its own private declarations.
///
/// A declaration is generated once for all of its uses. It is deprecated when they all are, since it may then name
/// deprecated types.
struct Use: Equatable {
    static let always: Use = Use(condition: .always, deprecation: .never)

    let condition: Condition
    /// When code that isn't deprecated names it.
    let undeprecated: Condition

    /// A use by code that is compiled under `condition`.
    init(condition: Condition, deprecation: Condition = .never) {
        self.init(condition: condition, undeprecated: condition + deprecation.negated)
    }

    private init(condition: Condition, undeprecated: Condition) {
        self.condition = condition
        self.undeprecated = undeprecated
    }

    /// A use by code that is inside other code, or that only other code uses.
    static func + (outer: Use, inner: Use) -> Use {
        Use(condition: outer.condition + inner.condition, undeprecated: outer.undeprecated + inner.undeprecated)
    }

    static func any(of uses: [Use]) -> Use {
        Use(condition: .any(of: uses.map(\.condition)), undeprecated: .any(of: uses.map(\.undeprecated)))
    }

    /// When a declaration with only this use is deprecated, given that it is compiled.
    var deprecation: Condition { undeprecated.given(condition).negated }

    /// Whether `other` adds nothing to it.
    func covers(_ other: Use) -> Bool { other.condition.implies(condition) && other.undeprecated.implies(undeprecated) }
}
