/// The elements of a list, a packed array or data.
struct ListDecoder: UnkeyedDecodingContainer {
    private let decoder: ValueDecoder
    private var elements: Elements
    private var upcoming: RawValue?
    private(set) var currentIndex: Int = 0

    init(_ decoder: ValueDecoder, elements: Elements) throws(WireError) {
        self.decoder = decoder
        self.elements = elements
        upcoming = try self.elements.next()
    }

    var codingPath: [any CodingKey] { decoder.codingPath }
    var count: Int? { decoder.elementCount }
    var isAtEnd: Bool { upcoming == nil }

    mutating func decodeNil() throws -> Bool {
        if let upcoming, upcoming.kind != .null { return false }
        return try take { _, _, _ in true }
    }

    mutating func decode(_ type: Bool.Type) throws -> Bool { try take { try $0.bool($1, $2) } }
    mutating func decode(_ type: String.Type) throws -> String { try take { try $0.text($1, $2) } }
    mutating func decode(_ type: Double.Type) throws -> Double { try take { try $0.double($1, $2) } }
    mutating func decode(_ type: Float.Type) throws -> Float { try take { try $0.float($1, $2) } }
    mutating func decode(_ type: Int.Type) throws -> Int { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: Int8.Type) throws -> Int8 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: Int16.Type) throws -> Int16 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: Int32.Type) throws -> Int32 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: Int64.Type) throws -> Int64 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: Int128.Type) throws -> Int128 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: UInt.Type) throws -> UInt { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: UInt8.Type) throws -> UInt8 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: UInt16.Type) throws -> UInt16 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: UInt32.Type) throws -> UInt32 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: UInt64.Type) throws -> UInt64 { try take { try $0.integer($1, $2) } }
    mutating func decode(_ type: UInt128.Type) throws -> UInt128 { try take { try $0.integer($1, $2) } }

    mutating func decode<Value: Decodable>(_ type: Value.Type) throws -> Value {
        try take { try $0.decodeChild(type, from: $1, step: $2) }
    }

    mutating func decodeIfPresent<Value: Decodable>(_ type: Value.Type) throws -> Value? {
        isAtEnd ? nil : try decode(Value?.self)
    }

    mutating func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) throws -> KeyedDecodingContainer<Nested>
    {
        try take { try $0.child($1, step: $2).container(keyedBy: type) }
    }

    mutating func nestedUnkeyedContainer() throws -> any UnkeyedDecodingContainer {
        try take { try $0.child($1, step: $2).unkeyedContainer() }
    }

    mutating func superDecoder() throws -> any Decoder { try take { $0.child($1, step: $2) } }

    /// Moves on only if `decode` succeeds, so that the caller can try another type.
    private mutating func take<Value>(_ decode: (ValueDecoder, RawValue, PathStep) throws -> Value) throws -> Value {
        guard let upcoming else {
            throw DecodingError.valueNotFound(
                Value.self,
                .init(codingPath: codingPath, debugDescription: "The list has only \(currentIndex) elements."))
        }
        let value = try decoder.body.keeping { try decode(decoder, upcoming, .index(currentIndex)) }
        self.upcoming = try elements.next()
        currentIndex += 1
        return value
    }
}
