internal import BulkheadManifest

/// What differs between two builds of one point's interfaces. Either side of a session may be the older, so a change
/// breaks if a message from one build can't be read by the other, in either direction.
struct InterfaceComparison {
    typealias Build = (interfaces: [InterfaceRecord], messageTypes: [MessageTypeRecord])

    /// One build's types, and the type inside which a name is written.
    private struct Side {
        let types: [MessageTypeRecord]
        var scope: String

        func record(named name: String) -> MessageTypeRecord? {
            let steps = scope.split(separator: ".")
            let nested = (0...steps.count).reversed().map { (steps.prefix($0) + [name[...]]).joined(separator: ".") }
            // The last takes off a module's name.
            for candidate in nested + [String(name.drop { $0 != "." }.dropFirst())] {
                if let found = types.first(where: { $0.name == candidate }) { return found }
            }
            return nil
        }

        /// Through any aliases.
        func resolve(_ type: SpelledType) -> (type: SpelledType, side: Side) {
            var (type, side) = (type, self)
            for _ in 0..<16 {
                guard case .named(let name) = type, let record = side.record(named: name), let alias = record.alias
                else { break }
                (type, side.scope) = (SpelledType(alias), record.name)
            }
            return (type, side)
        }
    }

    /// Their form on the wire never changes.
    private static let fixed: Set<String> = Set(
        ["", "8", "16", "32", "128"].flatMap { ["Int" + $0, "UInt" + $0] } + [
            "Bool", "String", "Double", "Float", "Data", "Date", "URL", "UUID", "Decimal", "Duration", "TimeInterval",
            "SharedFile", "SharedBuffer", "XPCEndpoint",
        ])

    private(set) var breaks: [String] = []
    private(set) var notes: [String] = []
    /// The types whose coding the manifests don't describe.
    private(set) var unseen: Set<String> = []
    private var compared: Set<[String]> = []

    init(point: String, old: Build, new: Build) {
        for before in old.interfaces where before.point == point {
            guard let after = new.interfaces.first(where: { $0.point == point && $0.isHosts == before.isHosts }) else {
                breaks.append("\(before.name) has been removed")
                continue
            }
            let sides = (
                Side(types: old.messageTypes.filter { $0.point == point }, scope: before.name),
                Side(types: new.messageTypes.filter { $0.point == point }, scope: after.name)
            )
            compareMethods(before, after, sides)
            compareErrors(before, after, sides)
        }
    }

    private mutating func compareMethods(_ before: InterfaceRecord, _ after: InterfaceRecord, _ sides: (Side, Side)) {
        var added = after.methods
        for method in before.methods {
            let rivals = after.methods.filter { $0.name == method.name }
            // Overloads are told apart by how their types are spelled.
            let isOverloaded = rivals.count > 1 || before.methods.count { $0.name == method.name } > 1
            guard let match = rivals.first(where: { !isOverloaded || $0.signature == method.signature }) else {
                breaks.append(
                    "\(after.name).\(method.name)\(isOverloaded ? " of type \(method.signature)" : "") has been removed"
                )
                continue
            }
            added.removeAll { $0 == match }
            let place = "\(after.name).\(method.name)"
            for (first, second) in zip(method.parameters, match.parameters) {
                compare(first.type, second.type, at: "the parameter '\(second.name)' of \(place)", sides)
            }
            switch (method.result, match.result) {
            case (nil, nil): break
            case (let first?, let second?): compare(first, second, at: "the result of \(place)", sides)
            case (let first?, nil) where sides.0.resolve(SpelledType(first)).type.isOptional: break
            case (nil, let second?) where sides.1.resolve(SpelledType(second)).type.isOptional: break
            default:
                breaks.append("the result of \(place) was \(method.result ?? "Void") and is \(match.result ?? "Void")")
            }
        }
        notes += added.map { "\(after.name).\($0.name) is new, and an old build answers it with unknownMethod" }
    }

    private mutating func compareErrors(_ before: InterfaceRecord, _ after: InterfaceRecord, _ sides: (Side, Side)) {
        for name in before.errors {
            guard after.errors.contains(name), let first = sides.0.record(named: name),
                let second = sides.1.record(named: name)
            else {
                breaks.append("the error \(name) has been removed or renamed, so it no longer keeps its type")
                continue
            }
            compare(first, second, sides, isError: true)
        }
    }

    private mutating func compare(_ first: String?, _ second: String?, at place: String, _ sides: (Side, Side)) {
        guard let first, let second else {
            unseen.insert("\(place), whose type is inferred")
            return
        }
        if !agree(SpelledType(first), SpelledType(second), sides) {
            breaks.append("\(place) was \(first) and is \(second)")
        }
    }

    /// Whether they have the same form. What differs inside a declared type is reported as that type's.
    private mutating func agree(_ first: SpelledType, _ second: SpelledType, _ given: (Side, Side), depth: Int = 0)
        -> Bool
    {
        let (old, new) = (given.0.resolve(first), given.1.resolve(second))
        let sides = (old.side, new.side)
        switch (old.type, new.type) {
        case _ where depth > 128:
            return old.type == new.type
        case (.optional(let first), .optional(let second)), (.list(let first), .list(let second)),
            (.stream(let first), .stream(let second)):
            return agree(first, second, sides, depth: depth + 1)
        case (.dictionary(let key, let value), .dictionary(let newKey, let newValue)):
            return agree(.tuple([key, value]), .tuple([newKey, newValue]), sides, depth: depth + 1)
        case (.tuple(let first), .tuple(let second)):
            return first.count == second.count
                && !zip(first, second).map { agree($0, $1, sides, depth: depth + 1) }.contains(false)
        case (.named(let first), .named(let second)):
            if let before = sides.0.record(named: first), let after = sides.1.record(named: second) {
                compare(before, after, sides)
                return true
            }
            let isFixed = Self.fixed.contains(first) || Self.fixed.contains(second)
            if !isFixed { unseen.formUnion([first, second]) }
            return first == second || !isFixed
        default:
            return false
        }
    }

    private mutating func compare(
        _ before: MessageTypeRecord, _ after: MessageTypeRecord, _ outer: (Side, Side), isError: Bool = false
    ) {
        guard compared.insert([before.name, after.name]).inserted else { return }
        guard [before, after].allSatisfy({ !$0.isOpaque || $0.rawType != nil }) else {
            return unseen.formUnion([before.name, after.name])
        }
        let sides = (Side(types: outer.0.types, scope: before.name), Side(types: outer.1.types, scope: after.name))
        func form(_ type: MessageTypeRecord) -> String {
            type.rawType.map { "an enum of \(SpelledType($0).spelling)" }
                ?? (type.cases.isEmpty ? "a struct" : "an enum")
        }
        guard form(before) == form(after) else {
            return breaks.append("\(after.name) was \(form(before)) and is \(form(after))")
        }
        compareFields(before.fields, after.fields, of: after.name, sides)
        func title(_ item: MessageTypeRecord.Case) -> String {
            "the case \(after.name).\(item.name)" + (item.rawValue.map { $0 == item.name ? "" : " (\($0))" } ?? "")
        }
        var added = after.cases
        for item in before.cases {
            guard let index = added.firstIndex(where: { $0.rawValue ?? $0.name == item.rawValue ?? item.name }) else {
                breaks.append("\(title(item)) has been removed")
                continue
            }
            compareFields(item.fields, added.remove(at: index).fields, of: "\(after.name).\(item.name)", sides)
        }
        if isError {
            notes += added.map { "\(title($0)) is new, and reaches an old build as a BulkheadError" }
        } else {
            breaks += added.map { "\(title($0)) is new, and an old build can't decode it" }
        }
    }

    private mutating func compareFields(_ before: [Field], _ after: [Field], of owner: String, _ sides: (Side, Side)) {
        func isOptional(_ field: Field, _ side: Side) -> Bool {
            side.resolve(SpelledType(field.type ?? "")).type.isOptional
        }
        for field in before {
            if let match = after.first(where: { $0.name == field.name }) {
                compare(field.type, match.type, at: "\(owner).\(field.name)", sides)
            } else if !isOptional(field, sides.0) {
                breaks.append("\(owner).\(field.name) has been removed, and an old build requires it")
            }
        }
        for field in after where !before.contains(where: { $0.name == field.name }) && !isOptional(field, sides.1) {
            breaks.append("\(owner).\(field.name) is new and not optional, and an old build doesn't send it")
        }
    }
}
