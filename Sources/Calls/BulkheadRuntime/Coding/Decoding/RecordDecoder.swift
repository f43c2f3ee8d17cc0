/// A record's fields. It is a class because it remembers where the last field was: the next is usually right after it.
final class RecordDecoder<Key: CodingKey>: KeyedDecodingContainerProtocol {
    private let decoder: ValueDecoder
    private var fields: [(name: Int, value: RawValue)] = []
    private var expected: Int = 0
    private var positions: [String: Int] = [:]

    init(_ decoder: ValueDecoder) throws(WireError) {
        self.decoder = decoder
        var keys = try decoder.value.contents.firstField()
        var values = decoder.value.contents
        fields.reserveCapacity(min(keys.count, 64))
        while let value = try values.nextValue() { fields.append((Int(try keys.varint()), value)) }
    }

    var codingPath: [any CodingKey] { decoder.codingPath }
    var allKeys: [Key] { fields.compactMap { Key(stringValue: decoder.body.names[$0.name]) } }

    /// A field that is left out still has its place in a class, whose size can't be known here.
    func contains(_ key: Key) -> Bool {
        if find(key.stringValue) != nil { return true }
        decoder.body.budget.spent += MemoryLayout<Int>.stride
        return false
    }

    func decodeNil(forKey key: Key) throws -> Bool { try field(key).kind == .null }

    func decode(_ type: Bool.Type, forKey key: Key) throws -> Bool { try decoder.bool(field(key), .key(key)) }
    func decode(_ type: String.Type, forKey key: Key) throws -> String { try decoder.text(field(key), .key(key)) }
    func decode(_ type: Double.Type, forKey key: Key) throws -> Double { try decoder.double(field(key), .key(key)) }
    func decode(_ type: Float.Type, forKey key: Key) throws -> Float { try decoder.float(field(key), .key(key)) }
    func decode(_ type: Int.Type, forKey key: Key) throws -> Int { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: Int8.Type, forKey key: Key) throws -> Int8 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: Int16.Type, forKey key: Key) throws -> Int16 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: Int32.Type, forKey key: Key) throws -> Int32 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: Int64.Type, forKey key: Key) throws -> Int64 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: Int128.Type, forKey key: Key) throws -> Int128 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: UInt.Type, forKey key: Key) throws -> UInt { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: UInt8.Type, forKey key: Key) throws -> UInt8 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: UInt16.Type, forKey key: Key) throws -> UInt16 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: UInt32.Type, forKey key: Key) throws -> UInt32 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: UInt64.Type, forKey key: Key) throws -> UInt64 { try decoder.integer(field(key), .key(key)) }
    func decode(_ type: UInt128.Type, forKey key: Key) throws -> UInt128 { try decoder.integer(field(key), .key(key)) }

    func decode<Value: Decodable>(_ type: Value.Type, forKey key: Key) throws -> Value {
        try decoder.body.keeping { try decoder.decodeChild(type, from: field(key), step: .key(key)) }
    }

    func decodeIfPresent<Value: Decodable>(_ type: Value.Type, forKey key: Key) throws -> Value? {
        try decoder.body.keeping {
            guard let value = find(key.stringValue) else { return nil }
            if value.kind == .null { return try decoder.decodeChild(Value?.self, from: value, step: .key(key)) }
            return .some(try decoder.decodeChild(type, from: value, step: .key(key)))
        }
    }

    func nestedContainer<Nested: CodingKey>(
        keyedBy type: Nested.Type, forKey key: Key
    ) throws -> KeyedDecodingContainer<Nested> {
        try decoder.child(field(key), step: .key(key)).container(keyedBy: type)
    }

    func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer {
        try decoder.child(field(key), step: .key(key)).unkeyedContainer()
    }

    func superDecoder() -> any Decoder { superDecoder(under: PlainKey.superclass) }
    func superDecoder(forKey key: Key) -> any Decoder { superDecoder(under: key) }

    private func superDecoder(under key: any CodingKey) -> any Decoder {
        decoder.child(find(key.stringValue) ?? RawValue(kind: .null), step: .key(key))
    }

    private func field(_ key: Key) throws -> RawValue {
        if let value = find(key.stringValue) { return value }
        throw DecodingError.keyNotFound(
            key, .init(codingPath: codingPath, debugDescription: "The field '\(key.stringValue)' is missing."))
    }

    private func find(_ name: String) -> RawValue? {
        guard let position = position(of: name) else { return nil }
        expected = position + 1
        return fields[position].value
    }

    private func position(of name: String) -> Int? {
        let names = decoder.body.names
        if expected < fields.count, names[fields[expected].name] == name { return expected }
        guard fields.count > 16 else { return fields.firstIndex { names[$0.name] == name } }
        if positions.isEmpty {
            for (position, field) in fields.enumerated() { positions[names[field.name]] = position }
        }
        return positions[name]
    }
}
