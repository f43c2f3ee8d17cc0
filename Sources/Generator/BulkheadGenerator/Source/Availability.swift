internal import BulkheadSyntax
internal import SwiftSyntax

/// What `@available` and `@_spi` ask of code that names a declaration. What they say of a platform has no effect on Linux.
struct Availability {
    /// When the declaration may be named.
    private(set) var condition: Condition = .always
    /// When only deprecated code can name it without a warning.
    private(set) var deprecation: Condition = .never
    /// Its `@_spi` attributes. Another module needs them on its import, and a public declaration that exposes it too.
    private(set) var spi: [Attribute] = []

    init(_ attributes: [Attribute]) {
        for attribute in attributes {
            if attribute.name == "_spi", !spi.contains(attribute) { spi.append(attribute) }
            guard case .availability(let list) = attribute.syntax.arguments, attribute.name == "available" else {
                continue
            }
            let arguments = list.map(\.argument.singleLine)
            for argument in arguments {
                guard let (stage, start) = Self.stage(argument, in: arguments[0]) else { continue }
                switch stage {
                case "deprecated": deprecation = .any(of: [deprecation, attribute.condition + start])
                case "introduced": condition = condition + (attribute.condition + start.negated).negated
                case "obsoleted", "unavailable": condition = condition + (attribute.condition + start).negated
                default: break
                }
            }
        }
    }

    /// Reads an argument such as `deprecated`, `obsoleted: 6` or `swift 6`. `domain` is the attribute's first argument.
    private static func stage(_ argument: String, in domain: String) -> (name: Substring, start: Condition)? {
        let words = argument.split { $0 == " " || $0 == ":" }
        guard let name = words.first else { return nil }
        if domain == "*" { return words.count == 1 ? (name, .always) : nil }
        guard domain.split(separator: " ").first == "swift" else { return nil }
        guard words.count > 1 else { return (name, .always) }
        return (name == "swift" ? "introduced" : name, Condition(terms: [Condition.Term(text: "swift(>=\(words[1]))")]))
    }
}

extension Workspace {
    /// A type is also restricted by the types and the extensions around it.
    func availability(of type: TypeDeclaration) -> Availability {
        Availability(
            nesting(of: type).flatMap { sequence(first: Syntax($0.syntax), next: \.parent) }
                .flatMap { $0.asProtocol((any WithAttributesSyntax).self)?.attributes.flattened() ?? [] })
    }
}
