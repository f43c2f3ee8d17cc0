internal import BulkheadManifest
internal import BulkheadWire
internal import FoundationEssentials

/// Turns JSON into what a method's types are on the wire, as far as the manifest describes them. The helper checks
/// the rest.
struct ArgumentConverter {
    private static let integers: Set<String> = Set(
        ["", "8", "16", "32", "64", "128"].flatMap { ["Int" + $0, "UInt" + $0] })

    let types: [MessageTypeRecord]

    func convert(_ arguments: DynamicValue, for method: InterfaceRecord.Method) throws(UsageError) -> [DynamicValue] {
        let parameters = method.parameters
        let given: [DynamicValue?]
        switch arguments {
        case .list(let list):
            guard list.count <= parameters.count else {
                throw UsageError("it takes \(parameters.count) arguments, not \(list.count)")
            }
            given = list + Array(repeating: nil, count: parameters.count - list.count)
        case .record(let record):
            if let key = record.keys.sorted().first(where: { key in !parameters.contains { $0.name == key } }) {
                throw UsageError("it has no parameter '\(key)'")
            }
            given = parameters.map { record[$0.name] }
        default:
            throw UsageError("the arguments must be a JSON object or array")
        }
        var values: [DynamicValue] = []
        for (parameter, value) in zip(parameters, given) {
            guard value != nil || parameter.type?.hasSuffix("?") == true else {
                throw UsageError("'\(parameter.name)' is missing")
            }
            values.append(try convert(value ?? .null, to: parameter.type ?? "", at: parameter.name))
        }
        return values
    }

    private func convert(_ value: DynamicValue, to spelling: String, at place: String) throws(UsageError)
        -> DynamicValue
    {
        let type = spelling.filter { $0 != " " }
        if type.hasSuffix("?") {
            return value == .null ? .null : try convert(value, to: String(type.dropLast()), at: place)
        }
        if type.hasPrefix("["), type.hasSuffix("]") {
            return try convertCollection(value, of: String(type.dropFirst().dropLast()), at: place)
        }
        let name = String(type.split(separator: ".").last ?? "")
        let declared = types.filter { $0.name == type || $0.name.hasSuffix("." + type) }
        if let record = declared.first {
            return declared.count > 1 || record.isOpaque ? value : try convert(value, as: record, at: place)
        }

        func wrong(_ expected: String) -> UsageError { UsageError("'\(place)' must be \(expected)") }
        switch (name, value) {
        case ("Data", .text(let text)):
            guard let data = Data(base64Encoded: text.filter { !$0.isWhitespace }) else { throw wrong("base64") }
            return .data(data)
        case ("Date", .text(let text)):
            guard let date = try? Date(text, strategy: .iso8601) else {
                throw wrong("a date such as 2001-01-01T00:00:00Z")
            }
            return .number(date.timeIntervalSinceReferenceDate)
        case ("URL", .text):
            return .record(["relative": value])
        case ("Double", .text(let text)), ("Float", .text(let text)):
            guard let number = Double(text), !number.isFinite else { throw wrong("a number") }
            return .number(number)
        case ("String", .text), ("Bool", .boolean), ("Double", .number), ("Double", .integer): return value
        case ("String", _): throw wrong("a string")
        case ("Bool", _): throw wrong("true or false")
        case ("Double", _): throw wrong("a number")
        case (_, .integer), (_, .unsignedInteger): return value
        default:
            if Self.integers.contains(name) { throw wrong("an integer") }
            return value
        }
    }

    /// `inside` is what stands between the brackets.
    private func convertCollection(_ value: DynamicValue, of inside: String, at place: String) throws(UsageError)
        -> DynamicValue
    {
        let key = inside.prefix { !":[(<".contains($0) }
        switch value {
        case .record(let entries) where inside.dropFirst(key.count).first == ":":
            return .record(try convert(entries, at: place) { _ in String(inside.dropFirst(key.count + 1)) })
        case .list(let list) where inside.dropFirst(key.count).first != ":":
            var converted: [DynamicValue] = []
            for (index, element) in list.enumerated() {
                converted.append(try convert(element, to: inside, at: "\(place)[\(index)]"))
            }
            return .list(converted)
        case .list:
            return value
        default:
            throw UsageError("'\(place)' must be a JSON array or object, for [\(inside)]")
        }
    }

    private func convert(_ value: DynamicValue, as type: MessageTypeRecord, at place: String) throws(UsageError)
        -> DynamicValue
    {
        func convertFields(_ value: DynamicValue, _ fields: [Field], at place: String) throws(UsageError)
            -> DynamicValue
        {
            guard case .record(let entries) = value else { throw UsageError("'\(place)' must be a JSON object") }
            return .record(try convert(entries, at: place) { key in fields.first { $0.name == key }?.type ?? "" })
        }
        guard !type.cases.isEmpty else { return try convertFields(value, type.fields, at: place) }
        // A case with no payload can be given by its name alone.
        let entries: [String: DynamicValue] =
            switch value {
            case .text(let name): [name: .record([:])]
            case .record(let entries): entries
            default: [:]
            }
        guard entries.count == 1, let (name, payload) = entries.first,
            let chosen = type.cases.first(where: { $0.name == name })
        else {
            throw UsageError("'\(place)' must be one of the cases \(type.cases.map(\.name).joined(separator: ", "))")
        }
        return .record([name: try convertFields(payload, chosen.fields, at: "\(place).\(name)")])
    }

    private func convert(
        _ entries: [String: DynamicValue], at place: String, type: (_ key: String) -> String
    ) throws(UsageError) -> [String: DynamicValue] {
        var converted: [String: DynamicValue] = [:]
        for (key, value) in entries { converted[key] = try convert(value, to: type(key), at: "\(place).\(key)") }
        return converted
    }
}
