internal import BulkheadManifest
internal import BulkheadSystem

/// The types of one point's manifest. Each is worked out from its spelling once, however many values have it.
final class TypeTable: Sendable {
    private let records: [String: [MessageTypeRecord]]
    private let known: Lock<[ScopedType: ValueType]> = Lock([:])
    private let spelled: Lock<[String: ValueType]> = Lock([:])

    init(_ types: [MessageTypeRecord]) { records = Dictionary(grouping: types, by: \.name) }

    /// As a method's signature spells it. Nil stands for a type that the manifest doesn't give.
    subscript(spelling: String?) -> ValueType {
        if let type = spelled.withLock({ $0[spelling ?? ""] }) { return type }
        let type = self[ScopedType(spelling ?? "", among: records)]
        spelled.withLock { $0[spelling ?? ""] = type }
        return type
    }

    fileprivate subscript(scoped: ScopedType) -> ValueType {
        let resolved = scoped.resolved
        return known.withLock { known in
            if let type = known[resolved] { return type }
            known[resolved] = ValueType(resolved, in: self)
            return known[resolved]!
        }
    }
}

/// A type in a manifest, taken apart as far as converting its values to and from JSON needs.
///
/// Its parts are worked out on first use, since a type can hold itself. It and its table keep each other.
final class ValueType: Sendable {
    struct Fields {
        let all: [(name: String, type: ValueType)]
        private let positions: [String: Int]

        init(_ all: [(name: String, type: ValueType)]) {
            self.all = all
            positions = Dictionary(all.enumerated().map { ($1.name, $0) }) { first, _ in first }
        }

        subscript(name: String) -> ValueType? { positions[name].map { all[$0].type } }
    }

    enum Form {
        case optional(ValueType)
        case list(ValueType)
        case tuple([ValueType], labels: [String?])
        case dictionary(key: ValueType, value: ValueType)
        case stream(ValueType)
        /// An object or a closure.
        case reference
        /// Foundation's.
        case data
        /// SharedFile or SharedBuffer.
        case attachment(String)
        /// An enum that is coded as these raw values.
        case raw(ValueType, values: [String])
        /// A type that has coding of its own, or a class. `known` has the fields that are sure to be coded as they are declared.
        case opaque(MessageTypeRecord, known: Fields)
        case structure(Fields)
        case choice([(name: String, payloads: Fields)])
        case undeclared
    }

    /// If it is declared where there is no source, as the standard library's types are.
    let standardName: String?
    let standard: StandardType?
    let record: MessageTypeRecord?
    private let scoped: ScopedType
    private let table: TypeTable
    private let knownForm: Lock<Form?> = Lock(nil)
    let knownVarlinkForm: Lock<VarlinkForm?> = Lock(nil)

    fileprivate init(_ scoped: ScopedType, in table: TypeTable) {
        self.scoped = scoped
        self.table = table
        standardName = scoped.standardName
        standard = standardName.flatMap(StandardType.init)
        record = scoped.declaration?.record
    }

    var isOptional: Bool { scoped.form.isOptional }
    var isByte: Bool { standardName == "UInt8" }

    var form: Form {
        if let form = knownForm.withLock({ $0 }) { return form }
        let form = makeForm()
        knownForm.withLock { $0 = form }
        return form
    }

    private func makeForm() -> Form {
        func part(_ form: SpelledType) -> ValueType { table[scoped.beside(form)] }
        switch scoped.form {
        case .optional(let wrapped): return .optional(part(wrapped))
        case .list(let element, _): return .list(part(element))
        case .tuple(let parts, let labels): return .tuple(parts.map(part), labels: labels)
        case .dictionary(let key, let value): return .dictionary(key: part(key), value: part(value))
        case .stream(let element): return .stream(part(element))
        case .object, .closure: return .reference
        case .named: break
        }
        if case .data? = standard { return .data }
        if let name = scoped.attachmentName { return .attachment(name) }
        guard let (record, inside) = scoped.declaration else { return .undeclared }
        if let raw = record.rawType {
            return .raw(table[ScopedType(raw, among: [:])], values: record.cases.compactMap(\.rawValue))
        }
        func fields(_ fields: [Field]) -> Fields { Fields(fields.map { ($0.name, table[inside($0.type)]) }) }
        if record.isOpaque { return .opaque(record, known: fields(record.isPlainClass == true ? record.fields : [])) }
        return record.cases.isEmpty
            ? .structure(fields(record.fields)) : .choice(record.cases.map { ($0.name, fields($0.fields)) })
    }
}
