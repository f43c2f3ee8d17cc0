/// A tuple is not Codable, so it crosses inside `BulkheadStub.Tuple`. Other types carry themselves.
extension CrossingType {
    /// The type that is encoded.
    var carrier: String {
        switch self {
        case .plain(let text): text
        case .tuple(let parts): "\(stub).Tuple<\(parts.map(\.type.carrier).joined(separator: ", "))>"
        case .optional(let wrapped, _): "\(wrapped.carrier)?"
        case .array(let element): "[\(element.carrier)]"
        case .dictionary(let key, let value): "[\(key): \(value.carrier)]"
        }
    }

    /// An expression that turns `value` into its carrier.
    func packing(_ value: String) -> String {
        converting(value, inner: Self.packing) { parts in
            "\(stub).Tuple(\(parts.enumerated().map { $1.type.packing("\(value).\($0)") }.joined(separator: ", ")))"
        }
    }

    /// An expression that turns the carrier `value` into this type.
    func unpacking(_ value: String) -> String {
        converting(value, inner: Self.unpacking) { parts in
            let elements = parts.enumerated().map {
                ($1.label.map { "\($0): " } ?? "") + $1.type.unpacking("\(value).elements.\($0)")
            }
            return "(\(elements.joined(separator: ", ")))"
        }
    }

    private func converting(
        _ value: String, inner: (CrossingType) -> (String) -> String,
        tuple: ([(label: String?, type: CrossingType)]) -> String
    ) -> String {
        guard hasTuple else { return value }
        switch self {
        case .plain: return value
        case .tuple(let parts): return tuple(parts)
        case .optional(let element, _), .array(let element): return "\(value).map({ \(inner(element)("$0")) })"
        case .dictionary(_, let element): return "\(value).mapValues({ \(inner(element)("$0")) })"
        }
    }
}

/// Generated code qualifies every name that isn't the user's, since a user's type may be called anything.
let stub: String = "Bulkhead.BulkheadStub"
