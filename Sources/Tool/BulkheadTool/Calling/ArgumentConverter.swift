internal import BulkheadManifest
internal import BulkheadRuntime

/// Turns JSON into what a method's types are on the wire, as far as the manifest describes them. It refuses what the
/// helper would ignore or alter, and the helper checks the rest.
struct ArgumentConverter {
    private typealias Entries = [(key: String, value: JSON)]

    private let records: [String: [MessageTypeRecord]]
    private let files: [SharedFile]?
    /// About keys that a type which decodes itself may ignore.
    private(set) var warnings: [String] = []

    /// With `files`, the JSON is another program's: it names one of those by its index, and can name no path.
    init(types: [MessageTypeRecord], files: [SharedFile]? = nil) {
        records = Dictionary(grouping: types, by: \.name)
        self.files = files
    }

    mutating func convert(_ arguments: JSON, for method: InterfaceRecord.Method) throws(UsageError) -> [DynamicValue] {
        let parameters = method.parameters
        let given: [JSON?]
        switch arguments {
        case .list(let list):
            guard list.count <= parameters.count else {
                throw UsageError("it takes \(parameters.count) arguments, not \(list.count)")
            }
            given = list + Array(repeating: nil, count: parameters.count - list.count)
        case .record(let entries):
            for (key, _) in entries {
                let count = parameters.count { $0.name == key }
                guard count > 0 else { throw UsageError("it has no parameter '\(key)'") }
                guard count == 1 else { throw UsageError("it has \(count) parameters '\(key)', so give a JSON array") }
            }
            given = parameters.map { parameter in entries.first { $0.key == parameter.name }?.value }
        default:
            throw UsageError("the arguments must be a JSON object or array")
        }
        var values: [DynamicValue] = []
        for (parameter, value) in zip(parameters, given) { values.append(try convert(value, for: parameter)) }
        return values
    }

    mutating func convert(_ value: JSON?, for parameter: Field) throws(UsageError) -> DynamicValue {
        let type = ScopedType(parameter.type ?? "", among: records)
        guard value != nil || type.resolved.form.isOptional else { throw UsageError("'\(parameter.name)' is missing") }
        return try convert(value ?? .null, to: type, at: parameter.name)
    }

    private mutating func convert(_ value: JSON, to spelled: ScopedType, at place: String) throws(UsageError)
        -> DynamicValue
    {
        let type = spelled.resolved
        switch (type.form, value) {
        case (.optional(let wrapped), _):
            return value.isNull ? .null : try convert(value, to: type.beside(wrapped), at: place)
        case (.list(let element, _), .list(let list)):
            return try convert(list, at: place) { _ in type.beside(element) }
        case (.list, _):
            throw UsageError("'\(place)' must be a JSON array")
        case (.tuple(let parts, _), _):
            guard case .list(let list) = value, list.count == parts.count else {
                throw UsageError("'\(place)' must be a JSON array of \(parts.count) values")
            }
            return try convert(list, at: place) { type.beside(parts[$0]) }
        case (.dictionary(let key, let element), _):
            return try convertDictionary(value, from: type.beside(key), to: type.beside(element), at: place)
        case (.stream(let element), .list(let list)):
            var items: [DynamicValue] = []
            for (index, item) in list.enumerated() {
                items.append(try convert(item, to: type.beside(element), at: "\(place)[\(index)]"))
            }
            return DynamicValue(streaming: items)
        case (.stream, _):
            throw UsageError("'\(place)' must be a JSON array of the stream's items")
        case (.object, _), (.closure, _):
            throw UsageError("'\(place)' is an object or a closure, which JSON can't stand for")
        case (.named, _):
            if let name = type.attachmentName {
                return try AttachedValue.converting(value, to: name, among: files, at: place)
            }
            if let name = type.standardName,
                let result = try StandardValue(json: value, place: place).converted(to: name)
            {
                return result
            }
            guard let (record, inside) = type.declaration else { return try convertUntyped(value, at: place) }
            return try convert(value, as: record, inside: inside, at: place)
        }
    }

    private mutating func convertUntyped(_ value: JSON, at place: String) throws(UsageError) -> DynamicValue {
        switch value {
        case .null: .null
        case .boolean(let value): .boolean(value)
        case .text(let text): .text(text)
        case .number(let numeral): try StandardValue(json: value, place: place).untyped(numeral)
        case .list(let list): try convert(list, at: place) { _ in .unknown }
        case .record(let entries): try convert(entries, at: place) { _ in .unknown }
        }
    }

    /// Codable has an object for keys such as strings, and otherwise an array of keys and values in turn.
    private mutating func convertDictionary(
        _ value: JSON, from key: ScopedType, to element: ScopedType, at place: String
    )
        throws(UsageError) -> DynamicValue
    {
        switch value {
        case .record(let entries):
            if key.resolved.standardName == "Int",
                let odd = entries.first(where: { Int($0.key)?.description != $0.key })
            {
                throw UsageError("the key '\(odd.key)' of '\(place)' must be an integer, written plainly")
            }
            return try convert(entries, at: place) { _ in element }
        case .list(let list) where list.count.isMultiple(of: 2):
            let result = try convert(list, at: place) { $0.isMultiple(of: 2) ? key : element }
            guard case .list(let parts) = result else { return result }
            var keys: Set<DynamicValue> = []
            for index in stride(from: 0, to: parts.count, by: 2) where !keys.insert(parts[index]).inserted {
                throw UsageError("'\(place)[\(index)]' is a key that has been given already")
            }
            return result
        default:
            throw UsageError("'\(place)' must be a JSON object, or an array of keys and values in turn")
        }
    }

    private mutating func convert(
        _ value: JSON, as type: MessageTypeRecord, inside: (String?) -> ScopedType, at place: String
    ) throws(UsageError) -> DynamicValue {
        if let raw = type.rawType {
            let result = try convert(value, to: ScopedType(raw, among: [:]), at: place)
            let allowed = type.cases.compactMap(\.rawValue)
            let isAllowed = allowed.contains { allowed in
                switch value {
                case .text(let text): text == allowed
                case .number(let numeral): numeral.scientific == Numeral(allowed)?.scientific
                default: false
                }
            }
            guard isAllowed else { throw UsageError("'\(place)' must be one of \(allowed.joined(separator: ", "))") }
            return result
        }
        if type.isOpaque {
            if case .record(let entries) = value, !type.fields.isEmpty {
                warnings += entries.filter { entry in !type.fields.contains { $0.name == entry.key } }.map {
                    "\(type.name) has no property '\($0.key)', so its own coding may ignore '\(place).\($0.key)'."
                }
            }
            return try convertUntyped(value, at: place)
        }
        guard !type.cases.isEmpty else { return try convert(value, fields: type.fields, inside: inside, at: place) }
        // A case with no payload can be given by its name alone.
        let entries: Entries =
            switch value {
            case .text(let name): [(name, .record([]))]
            case .record(let entries): entries
            default: []
            }
        guard entries.count == 1, let (name, payload) = entries.first,
            let chosen = type.cases.first(where: { $0.name == name })
        else {
            throw UsageError("'\(place)' must be one of the cases \(type.cases.map(\.name).joined(separator: ", "))")
        }
        return .record([name: try convert(payload, fields: chosen.fields, inside: inside, at: "\(place).\(name)")])
    }

    private mutating func convert(_ value: JSON, fields: [Field], inside: (String?) -> ScopedType, at place: String)
        throws(UsageError) -> DynamicValue
    {
        guard case .record(let entries) = value else { throw UsageError("'\(place)' must be a JSON object") }
        if let stray = entries.first(where: { entry in !fields.contains { $0.name == entry.key } }) {
            let names = fields.isEmpty ? "none" : fields.map(\.name).joined(separator: ", ")
            throw UsageError("'\(place)' has no field '\(stray.key)'; it has \(names)")
        }
        return try convert(entries, at: place) { key in inside(fields.first { $0.name == key }?.type) }
    }

    private mutating func convert(_ entries: Entries, at place: String, type: (_ key: String) -> ScopedType)
        throws(UsageError) -> DynamicValue
    {
        var converted: [String: DynamicValue] = [:]
        for (key, value) in entries { converted[key] = try convert(value, to: type(key), at: "\(place).\(key)") }
        return .record(converted)
    }

    private mutating func convert(_ list: [JSON], at place: String, type: (_ index: Int) -> ScopedType)
        throws(UsageError) -> DynamicValue
    {
        var converted: [DynamicValue] = []
        for (index, value) in list.enumerated() {
            converted.append(try convert(value, to: type(index), at: "\(place)[\(index)]"))
        }
        return .list(converted)
    }
}
