internal import BulkheadManifest

/// What differs between two builds of one point's interfaces. Either side of a session may be the older, so a change
/// breaks if a message from one build can't be read by the other, or would mean something else there, in either direction.
struct InterfaceComparison {
    typealias Build = (interfaces: [InterfaceRecord], messageTypes: [MessageTypeRecord])

    /// What a type that is spelled in one place means in each build.
    private struct Sides {
        let old: (String?) -> ScopedType
        let new: (String?) -> ScopedType
    }

    /// Types that are never renamed. Several have one form on the wire, as `Date` and `Double` do, and so nothing at run
    /// time would tell one from another.
    private static let fixed: Set<String> = Set(
        ["", "8", "16", "32", "128"].flatMap { ["Int" + $0, "UInt" + $0] } + [
            "Void", "Bool", "String", "Double", "Float", "Float16", "Data", "Date", "URL", "UUID", "Decimal",
            "Duration",
            "DateInterval", "DateComponents", "URLComponents", "PersonNameComponents", "TimeZone", "Locale", "Calendar",
            "Range", "ClosedRange", "PartialRangeFrom", "PartialRangeUpTo", "PartialRangeThrough", "Measurement",
            "CGPoint", "CGSize", "CGRect", "IndexPath", "SharedFile", "SharedBuffer", "XPCEndpoint",
        ])

    private(set) var breaks: [String] = []
    private(set) var notes: [String] = []
    /// The types whose coding the manifests don't describe.
    private(set) var unseen: Set<String> = []
    private var compared: Set<[String]> = []
    private var depth: Int = 0
    private let oldTypes: [String: [MessageTypeRecord]]
    private let newTypes: [String: [MessageTypeRecord]]
    private let oldObjects: [InterfaceRecord]
    private let newObjects: [InterfaceRecord]

    init(point: String, old: Build, new: Build) {
        oldTypes = Dictionary(grouping: old.messageTypes.filter { $0.point == point }, by: \.name)
        newTypes = Dictionary(grouping: new.messageTypes.filter { $0.point == point }, by: \.name)
        oldObjects = old.interfaces.filter { $0.point == point }.flatMap { $0.objects ?? [] }
        newObjects = new.interfaces.filter { $0.point == point }.flatMap { $0.objects ?? [] }
        for before in old.interfaces where before.point == point {
            guard let after = new.interfaces.first(where: { $0.point == point && $0.isHosts == before.isHosts }) else {
                breaks.append("\(before.name) has been removed")
                continue
            }
            let sides = sides(inside: before, after)
            compareMethods(before, after, sides)
            compareErrors(before, after, sides)
        }
    }

    private func sides(inside before: InterfaceRecord, _ after: InterfaceRecord) -> Sides {
        Sides(
            old: { [oldTypes] in ScopedType($0 ?? "", among: oldTypes, inside: before.name) },
            new: { [newTypes] in ScopedType($0 ?? "", among: newTypes, inside: after.name) })
    }

    private mutating func compareMethods(_ before: InterfaceRecord, _ after: InterfaceRecord, _ sides: Sides) {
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
            if let name = Self.moved(from: method.parameters.map(\.name), to: match.parameters.map(\.name)) {
                breaks.append("the parameter '\(name)' of \(place) has moved, and arguments go by position")
            }
            switch (method.result, match.result) {
            case (nil, nil): break
            case (let first?, let second?): compare(first, second, at: "the result of \(place)", sides)
            case (let first?, nil) where sides.old(first).isOptional: break
            case (nil, let second?) where sides.new(second).isOptional: break
            default:
                breaks.append("the result of \(place) was \(method.result ?? "Void") and is \(match.result ?? "Void")")
            }
        }
        notes += added.map { "\(after.name).\($0.name) is new, and an old build answers it with unknownMethod" }
    }

    private mutating func compareErrors(_ before: InterfaceRecord, _ after: InterfaceRecord, _ sides: Sides) {
        for name in before.errors {
            guard after.errors.contains(name), sides.old(name).knows(name), sides.new(name).knows(name)
            else {
                breaks.append("the error \(name) has been removed or renamed, so it no longer keeps its type")
                continue
            }
            compareDeclarations(sides.old(name), sides.new(name), isError: true)
        }
    }

    private mutating func compare(_ first: String?, _ second: String?, at place: String, _ sides: Sides) {
        guard let first, let second else {
            unseen.insert("\(place), whose type is inferred")
            return
        }
        if !agree(sides.old(first), sides.new(second)) {
            breaks.append(
                first == second
                    ? "\(place) is still \(first), which now stands for another type"
                    : "\(place) was \(first) and is \(second)")
        }
    }

    /// A name that both lists have, at different places.
    private static func moved(from before: [String?], to after: [String?]) -> String? {
        before.enumerated().first { index, name in
            name != nil && after.contains(name) && after.dropFirst(index).first != .some(name)
        }?.element ?? nil
    }

    /// Whether they have the same form and meaning. What differs inside a declared type is reported as that type's.
    private mutating func agree(_ first: ScopedType, _ second: ScopedType) -> Bool {
        let (old, new) = (first.resolved, second.resolved)
        // An alias or a generic type can hold ever larger versions of itself.
        guard depth < 128 else { return old.form == new.form }
        depth += 1
        defer { depth -= 1 }
        switch (old.form, new.form) {
        case (.optional(let first), .optional(let second)), (.stream(let first), .stream(let second)):
            return agree(old.beside(first), new.beside(second))
        case (.list(let first, let wasSet), .list(let second, let isSet)):
            // A set drops an array's order and its repeats.
            return wasSet == isSet && agree(old.beside(first), new.beside(second))
        case (.dictionary(let key, let value), .dictionary(let newKey, let newValue)):
            return agree([key, value].map(old.beside), [newKey, newValue].map(new.beside))
        case (.tuple(let first, let oldLabels), .tuple(let second, let newLabels)):
            return Self.moved(from: oldLabels, to: newLabels) == nil
                && agree(first.map(old.beside), second.map(new.beside))
        case (.object(let first), .object(let second)):
            return agreeAsObjects(first, second)
        case (.closure(let first, let oldResult, let wasOneWay), .closure(let second, let newResult, let isOneWay)):
            return wasOneWay == isOneWay
                && agree((first + [oldResult]).map(old.beside), (second + [newResult]).map(new.beside))
        case (.named, .named):
            return agreeByName(old, new)
        default:
            return false
        }
    }

    private mutating func agree(_ first: [ScopedType], _ second: [ScopedType]) -> Bool {
        first.count == second.count && !zip(first, second).map { agree($0, $1) }.contains(false)
    }

    /// A protocol's name doesn't travel, so it may change, unless the new name was another protocol's.
    private mutating func agreeAsObjects(_ first: String, _ second: String) -> Bool {
        func record(_ name: String, in objects: [InterfaceRecord]) -> InterfaceRecord? {
            objects.first { $0.name == name } ?? objects.first { name.hasSuffix("." + $0.name) }
        }
        guard let before = record(first, in: oldObjects), let after = record(second, in: newObjects),
            before.name == after.name || record(after.name, in: oldObjects) == nil
        else { return false }
        if compared.insert([before.name, after.name]).inserted {
            compareMethods(before, after, sides(inside: before, after))
        }
        return true
    }

    private mutating func agreeByName(_ old: ScopedType, _ new: ScopedType) -> Bool {
        let (first, second) = (old.baseName, new.baseName)
        let isFixed = [old, new].map {
            ($0.attachmentName ?? $0.standardName) != nil && Self.fixed.contains($0.baseName)
        }
        if isFixed.contains(true) {
            return !isFixed.contains(false) && first == second && agree(old.genericArguments, new.genericArguments)
        }
        guard agree(old.genericArguments, new.genericArguments) else { return false }
        guard let before = old.declaration?.record, let after = new.declaration?.record else {
            unseen.formUnion([first, second])
            return true
        }
        // Both were in use, so this is another type, such as Feet for Metres, and not a new name.
        guard before.name == after.name || !old.knows(after.name) else { return false }
        compareDeclarations(old, new)
        return true
    }

    private mutating func compareDeclarations(_ old: ScopedType, _ new: ScopedType, isError: Bool = false) {
        guard let (before, insideOld) = old.declaration, let (after, insideNew) = new.declaration else {
            return unseen.formUnion([old.baseName, new.baseName])
        }
        guard compared.insert([before.name, after.name]).inserted else { return }
        let sides = Sides(old: insideOld, new: insideNew)
        guard [before, after].allSatisfy({ !$0.isOpaque || $0.rawType != nil || $0.isPlainClass == true }) else {
            unseen.formUnion([before.name, after.name])
            return compareOpaque(before, after, sides)
        }
        func form(_ type: MessageTypeRecord) -> String {
            type.rawType.map { "an enum of \(ScopedType($0, among: [:]).baseName)" }
                ?? (type.cases.isEmpty ? "a struct" : "an enum")
        }
        guard form(before) == form(after) else {
            return breaks.append("\(after.name) was \(form(before)) and is \(form(after))")
        }
        compareFields(before.fields, after.fields, of: after.name, sides)
        compareCases(before, after, sides, isError: isError)
    }

    /// A raw value is what is sent. Any other property may be, unless the type's own coding allows for the change.
    private mutating func compareOpaque(_ before: MessageTypeRecord, _ after: MessageTypeRecord, _ sides: Sides) {
        for field in before.fields {
            guard let first = field.type, let second = after.fields.first(where: { $0.name == field.name })?.type
            else { continue }
            let place = "\(after.name).\(field.name)"
            if field.name == "rawValue" {
                compare(first, second, at: place, sides)
            } else if SpelledType(first) != SpelledType(second) {
                notes.append("\(place) was \(first) and is \(second), which the type's own coding must allow for")
            }
        }
    }

    private mutating func compareCases(
        _ before: MessageTypeRecord, _ after: MessageTypeRecord, _ sides: Sides, isError: Bool
    ) {
        func title(_ item: MessageTypeRecord.Case) -> String {
            "the case \(after.name).\(item.name)" + (item.rawValue.map { $0 == item.name ? "" : " (\($0))" } ?? "")
        }
        var added = after.cases
        for item in before.cases {
            if let namesake = after.cases.first(where: { $0.name == item.name }), namesake.rawValue != item.rawValue {
                breaks.append("\(title(item)) now has the raw value \(namesake.rawValue ?? item.name)")
                added.removeAll { $0 == namesake }
                continue
            }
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

    private mutating func compareFields(_ before: [Field], _ after: [Field], of owner: String, _ sides: Sides) {
        for field in before {
            guard let match = after.first(where: { $0.name == field.name }) else { continue }
            compare(field.type, match.type, at: "\(owner).\(field.name)", sides)
        }
        let removed = before.filter { field in !after.contains { $0.name == field.name } }
        let added = after.filter { field in !before.contains { $0.name == field.name } }
        for field in removed where !sides.old(field.type).isOptional {
            breaks.append("\(owner).\(field.name) has been removed, and an old build requires it")
        }
        for field in added where !sides.new(field.type).isOptional {
            breaks.append("\(owner).\(field.name) is new and not optional, and an old build doesn't send it")
        }
        // Each change alone is harmless, but nothing tells the two together from a new name.
        let newNames = added.filter { sides.new($0.type).isOptional }.map(\.name).joined(separator: " or ")
        for field in removed where sides.old(field.type).isOptional && !newNames.isEmpty {
            breaks.append("\(owner).\(field.name) seems to have been renamed \(newNames), so its value arrives as nil")
        }
    }
}

extension ScopedType {
    fileprivate var isOptional: Bool { resolved.form.isOptional }

    /// With no module of Swift's, and no generic arguments.
    fileprivate var baseName: String {
        guard case .named(let name) = form, case .named(let bare) = SpelledType(name.prefix { $0 != "<" }) else {
            return ""
        }
        return bare
    }
}
