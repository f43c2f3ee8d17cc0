/// Tuples, streams, objects and closures are not Codable, so they cross inside `BulkheadStub.Tuple`, `.Stream` and `.Object`.
/// Other types carry themselves.
extension CrossingType {
    /// The type that is encoded.
    var carrier: String {
        switch self {
        case .plain(let text, _, _): SentType.alias(for: text)
        case .tuple(let parts): "\(stub).Tuple<\(parts.map(\.type.carrier).joined(separator: ", "))>"
        case .optional(let wrapped, _): "\(wrapped.carrier)?"
        case .array(let element): "[\(element.carrier)]"
        case .dictionary(let key, let value): "[\(key.carrier): \(value.carrier)]"
        case .stream(let element): "\(stub).Stream<\(element.carrier)>"
        case .object, .closure: "\(stub).Object<\(proxyName!)>"
        }
    }

    /// An expression that turns `value` into its carrier.
    func packing(_ value: String) -> String {
        guard needsCarrier else { return "\(value) as \(carrier)" }
        if case .stream(let element) = self {
            // With the parameters' types written, an element that isn't Codable draws no error here.
            let item = Method.Parameter(name: "_item", specifiers: "", type: element, isVariadic: false)
            let signature = "(_writer: Bulkhead::_WireWriter, _item: \(item.declaring(element.spelling)))"
            return "\(carrier)(\(value), writing: { \(signature) in try _writer.append(\(element.packing("_item"))) })"
        }
        if proxyName != nil { return "\(carrier)(\(value))" }
        let packed = converting(value, inner: Self.packing) { parts in
            "\(stub).Tuple(\(parts.enumerated().map { $1.type.packing("\(value).\($0)") }.joined(separator: ", ")))"
        }
        return "\(packed) as \(carrier)"
    }

    /// An expression that turns the carrier `value` into this type.
    func unpacking(_ value: String) -> String {
        if case .stream(let element) = self {
            return
                "\(value).elements(reading: { _reader in let _item = try \(element.reading(from: "_reader")); return \(element.unpacking("_item")) })"
        }
        if proxyName != nil { return "\(value).value" }
        return converting(value, inner: Self.unpacking) { parts in
            let elements = parts.enumerated().map {
                ($1.label.map { "\($0.filter { $0 != "`" }.asLabel): " } ?? "")
                    + $1.type.unpacking("\(value).elements.\($0)")
            }
            return "(\(elements.joined(separator: ", ")))"
        }
    }

    /// An expression, which throws, that reads the carrier.
    func reading(from reader: String) -> String { "\(reader).next((\(carrier)).self)" }

    private func converting(
        _ value: String, inner: (CrossingType) -> (String) -> String,
        tuple: ([(label: String?, type: CrossingType)]) -> String
    ) -> String {
        guard needsCarrier else { return value }
        switch self {
        case .plain, .stream, .object, .closure: return value
        case .tuple(let parts): return tuple(parts)
        case .optional(let element, _), .array(let element): return "\(value).map({ \(inner(element)("$0")) })"
        case .dictionary(_, let element): return "\(value).mapValues({ \(inner(element)("$0")) })"
        }
    }
}

/// Generated code gives every name that isn't the user's a module selector, since a user's type may even have a module's
/// name.
let stub: String = "Bulkhead::BulkheadStub"
