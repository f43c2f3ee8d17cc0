internal import BulkheadSyntax
internal import SwiftSyntax

/// The `#if` conditions around a declaration. The generator can't know a target's flags, so it never evaluates one: it
/// repeats it around what it generates.
struct Condition: Hashable {
    struct Term: Hashable {
        var text: String
        var isNegated: Bool = false
    }

    static let always: Condition = Condition()
    static let never: Condition = Condition(terms: [Term(text: "false")])

    /// All of these hold.
    var terms: [Term] = []

    /// As it is written after `#if`, or nil for none.
    var text: String? {
        let parts = terms.map { $0.isNegated ? "!(\($0.text))" : terms.count > 1 ? "(\($0.text))" : $0.text }
        return parts.isEmpty ? nil : parts.joined(separator: " && ")
    }

    var isNever: Bool { terms.contains(Self.never.terms[0]) }

    var negated: Condition {
        guard let text else { return .never }
        if isNever { return .always }
        let whole = terms.count == 1 ? terms[0] : Term(text: text)
        return Condition(terms: [Term(text: whole.text, isNegated: !whole.isNegated)])
    }

    static func + (left: Condition, right: Condition) -> Condition {
        Condition(terms: left.terms + right.terms.filter { !left.terms.contains($0) })
    }

    /// The condition that at least one of these holds.
    static func any(of conditions: [Condition]) -> Condition {
        var needed: [Condition] = []
        for condition in conditions where !condition.isNever && !needed.contains(where: condition.implies) {
            needed = needed.filter { !$0.implies(condition) } + [condition]
        }
        guard needed.count > 1 else { return needed.first ?? .never }
        return Condition(terms: [Term(text: needed.compactMap(\.text).map { "(\($0))" }.joined(separator: " || "))])
    }

    /// What remains to be checked where `outer` is known to hold.
    func given(_ outer: Condition) -> Condition { Condition(terms: terms.filter { !outer.terms.contains($0) }) }

    /// Whether the two can be seen, from their text alone, never to hold together.
    func excludes(_ other: Condition) -> Bool {
        terms.contains { other.terms.contains(Term(text: $0.text, isNegated: !$0.isNegated)) }
    }

    /// Whether `other` can be seen, from the text alone, to hold whenever this does.
    func implies(_ other: Condition) -> Bool { isNever || other.given(self) == .always }

    /// Whether one holds whenever the other does.
    func overlaps(_ other: Condition) -> Bool { given(other) == .always || other.given(self) == .always }
}

extension IfConfigDeclSyntax {
    /// Each clause with the condition under which it is compiled. Without an `#else`, an empty one is added.
    var branches: [(condition: Condition, elements: IfConfigClauseSyntax.Elements?)] {
        var earlier = Condition.always
        var branches: [(Condition, IfConfigClauseSyntax.Elements?)] = []
        for clause in clauses {
            guard let expression = clause.condition else { return branches + [(earlier, clause.elements)] }
            let whole = Condition.Term(expression)
            branches.append(
                (earlier + Condition(terms: expression.conjuncts.map(Condition.Term.init)), clause.elements))
            earlier.terms.append(Condition.Term(text: whole.text, isNegated: !whole.isNegated))
        }
        return branches + [(earlier, nil)]
    }
}

extension Condition.Term {
    fileprivate init(_ expression: ExprSyntax) {
        guard let prefixed = expression.as(PrefixOperatorExprSyntax.self), prefixed.operator.text == "!" else {
            self.init(text: expression.singleLine)
            return
        }
        self.init(text: prefixed.expression.singleLine, isNegated: true)
    }
}

extension ExprSyntax {
    /// The parts of `a && b && c`, or else the whole.
    fileprivate var conjuncts: [ExprSyntax] {
        guard let elements = self.as(SequenceExprSyntax.self)?.elements else { return [self] }
        let operators = elements.compactMap { $0.as(BinaryOperatorExprSyntax.self)?.operator.text }
        return operators.allSatisfy { $0 == "&&" }
            ? Array(elements).filter { !$0.is(BinaryOperatorExprSyntax.self) } : [self]
    }
}

extension MemberBlockItemListSyntax {
    /// The members, with those inside `#if` brought out.
    func flattened(under condition: Condition = .always) -> [(declaration: DeclSyntax, condition: Condition)] {
        flatMap { item -> [(declaration: DeclSyntax, condition: Condition)] in
            guard let config = item.decl.as(IfConfigDeclSyntax.self) else { return [(item.decl, condition)] }
            return config.branches.flatMap {
                $0.elements?.as(Self.self)?.flattened(under: condition + $0.condition) ?? []
            }
        }
    }
}

extension CodeBlockItemListSyntax {
    /// The statements, with those inside `#if` brought out.
    func flattened(under condition: Condition = .always) -> [(item: CodeBlockItemSyntax, condition: Condition)] {
        flatMap { item -> [(item: CodeBlockItemSyntax, condition: Condition)] in
            guard let config = item.item.as(IfConfigDeclSyntax.self) else { return [(item, condition)] }
            return config.branches.flatMap {
                $0.elements?.as(Self.self)?.flattened(under: condition + $0.condition) ?? []
            }
        }
    }

    /// Each list of statements that the `#if`s in this one can leave.
    var variants: [(items: [CodeBlockItemSyntax], condition: Condition)] {
        var variants: [(items: [CodeBlockItemSyntax], condition: Condition)] = [([], .always)]
        for item in self {
            let choices = item.item.as(IfConfigDeclSyntax.self)?.branches.flatMap { branch in
                (branch.elements?.as(Self.self) ?? []).variants.map {
                    (items: $0.items, condition: branch.condition + $0.condition)
                }
            }
            variants = variants.flatMap { variant in
                (choices ?? [([item], .always)]).filter { !$0.condition.excludes(variant.condition) }
                    .map { (variant.items + $0.items, variant.condition + $0.condition) }
            }
        }
        return variants
    }
}
