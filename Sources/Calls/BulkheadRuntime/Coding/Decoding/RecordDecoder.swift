/// A record's fields.
struct RecordDecoder<Key: CodingKey>: KeyedDecodingContainerProtocol {
    let decoder: ValueDecoder

    var codingPath: [any CodingKey] { decoder.codingPath }
    var allKeys: [Key] { decoder.fieldNames.compactMap(Key.init(stringValue:)) }

    func contains(_ key: Key) -> Bool { optionalField(key) != nil }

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

    func decodeIfPresent(_ type: Bool.Type, forKey key: Key) throws -> Bool? {
        try presentField(key).map { try decoder.bool($0, .key(key)) }
    }

    func decodeIfPresent(_ type: String.Type, forKey key: Key) throws -> String? {
        try presentField(key).map { try decoder.text($0, .key(key)) }
    }

    func decodeIfPresent(_ type: Double.Type, forKey key: Key) throws -> Double? {
        try presentField(key).map { try decoder.double($0, .key(key)) }
    }

    func decodeIfPresent(_ type: Int.Type, forKey key: Key) throws -> Int? {
        try presentField(key).map { try decoder.integer($0, .key(key)) }
    }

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

    /// A field that is left out still has its place in a class, whose size can't be known here.
    private func optionalField(_ key: Key) -> RawValue? {
        let value = find(key.stringValue)
        if value == nil { decoder.body.budget.spent += MemoryLayout<Int>.stride }
        return value
    }

    /// The other types' `decodeIfPresent` looks for the field three times, which these usual ones are spared.
    private func presentField(_ key: Key) -> RawValue? { optionalField(key).flatMap { $0.kind == .null ? nil : $0 } }

    private func find(_ name: String) -> RawValue? { decoder.field(named: name) }
}

/// Finds a record's fields by their names. The next that is asked for is usually right after the last.
struct FieldFinder {
    /// A record with keys of more bytes than this is indexed, once a field is asked for out of order.
    private static let fewKeyBytes: Int = 16

    private var keys: ProtobufReader = ProtobufReader()
    private var values: ProtobufReader = ProtobufReader()
    private var index: [String: RawValue]?

    mutating func start(at record: RawValue) throws(WireError) {
        values = record.contents
        keys = try values.firstField()
    }

    /// The field after the last that was found, if its key is the one wanted. The body has been checked, so reading it
    /// can't fail.
    @inline(__always)
    mutating func next(ifKey isWanted: (Int) -> Bool) -> RawValue? {
        var following = keys
        guard !keys.isEmpty, let key = try? following.varint(), isWanted(Int(key)) else { return nil }
        keys = following
        return try? values.nextValue()
    }

    mutating func search(for name: String, in record: RawValue, names: borrowing [String]) -> RawValue? {
        if let index { return index[name] }
        var rest = record.contents
        guard var all = try? rest.firstField() else { return nil }
        let isMany = all.count > Self.fewKeyBytes
        var position = 0
        var found: [String: RawValue] = [:]
        while !all.isEmpty, let key = try? all.varint() {
            if isMany {
                found[names[Int(key)]] = try? rest.nextValue()
            } else if names[Int(key)] == name {
                for _ in 0..<position { _ = try? rest.next(Tag.values) }
                defer { (keys, values) = (all, rest) }
                return try? rest.nextValue()
            }
            position += 1
        }
        if isMany { index = found }
        return found.isEmpty ? nil : found[name]
    }
}
