internal import BulkheadManifest

/// A type in a manifest, with what its names mean where it is written.
struct ScopedType: Hashable, Sendable {
    static var unknown: ScopedType { ScopedType("", among: [:]) }

    private(set) var form: SpelledType
    /// The records of each name. There are several if modules or `#if`s declare it differently.
    private let records: [String: [MessageTypeRecord]]
    /// The name of the type inside which it is written.
    private var scope: String
    /// What that type's generic parameters stand for.
    private var arguments: [String: ScopedType] = [:]

    init(_ spelling: String, among records: [String: [MessageTypeRecord]], inside scope: String = "") {
        form = SpelledType(spelling, keepingModules: true)
        self.records = records
        self.scope = scope
    }

    /// Only types of one manifest are compared, so their records aren't.
    static func == (left: ScopedType, right: ScopedType) -> Bool {
        left.form == right.form && left.scope == right.scope && left.arguments == right.arguments
    }

    func hash(into hasher: inout Hasher) {
        hasher.combine(form)
        hasher.combine(scope)
    }

    /// Another type that is written in the same place.
    func beside(_ form: SpelledType) -> ScopedType {
        var other = self
        other.form = form
        return other
    }

    /// Through any aliases and generic parameters.
    var resolved: ScopedType {
        var type = self
        for _ in 0..<64 {
            if case .named(let name) = type.form, let argument = type.arguments[name] {
                type = argument
            } else if let (record, inside) = type.declaration, let alias = record.alias {
                type = inside(alias)
            } else {
                return type
            }
        }
        return .unknown
    }

    /// Its name, if it is declared where there is no source, as the standard library's types are.
    var standardName: String? {
        guard case .named(let name) = form, candidates.isEmpty, case .named(let bare) = SpelledType(name) else {
            return nil
        }
        return bare
    }

    /// Its name, if it is SharedFile or SharedBuffer. Those have records where Bulkhead's source was at hand.
    var attachmentName: String? {
        let name = standardName ?? declaration.flatMap { $0.record.isOpaque ? $0.record.name : nil }
        return ["SharedFile", "SharedBuffer"].contains(name) ? name : nil
    }

    /// Its record, and what a type that is spelled inside that means.
    var declaration: (record: MessageTypeRecord, inside: (String?) -> ScopedType)? {
        guard case .named = form else { return nil }
        let found = candidates
        if found.isEmpty, let record = MessageTypeRecord.foundation.first(where: { $0.name == standardName }) {
            return (record, { ScopedType($0 ?? "", among: [:]) })
        }
        guard let record = found.first, found.allSatisfy({ $0 == record }) else { return nil }
        var home = self
        home.scope = record.name
        // A type that is nested in a generic one can use that one's parameters.
        if !record.name.hasPrefix(scope + ".") { home.arguments = [:] }
        for (parameter, argument) in zip(record.parameters ?? [], genericArguments) {
            home.arguments[parameter] = argument
        }
        return (record, { [home] in home.beside(SpelledType($0 ?? "", keepingModules: true)) })
    }

    /// What is between its angle brackets.
    var genericArguments: [ScopedType] {
        guard case .named(let name) = form, name.hasSuffix(">"), !name.contains(">.") else { return [] }
        // With one more, even a single tuple is an element.
        let list = SpelledType("(\(name.drop { $0 != "<" }.dropFirst().dropLast()),Void)", keepingModules: true)
        guard case .tuple(let given, _) = list else { return [] }
        return given.dropLast().map(beside)
    }

    /// Whether this build has a type of that full name.
    func knows(_ name: String) -> Bool { records[name] != nil }

    private var candidates: [MessageTypeRecord] {
        guard case .named(let spelling) = form else { return [] }
        let name = spelling.prefix { $0 != "<" }
        // A member of a generic type is left to the helper.
        guard name.count == spelling.count || spelling.hasSuffix(">") && !spelling.contains(">.") else { return [] }
        let steps = scope.split(separator: ".")
        var names = (0...steps.count).reversed().map { (steps.prefix($0) + [name]).joined(separator: ".") }
        // It may start with a module of the user's.
        if SpelledType(name) == .named(String(name)) { names.append(String(name.drop { $0 != "." }.dropFirst())) }
        return names.lazy.compactMap { records[$0] }.first ?? []
    }
}
