// What is generic here is inlinable, so that it is specialised for the user's types.

extension Array: _WireCodable where Element: _WireCodable {
    @inlinable public func _write(to writer: _WireWriter) throws { try Element._write(self, to: writer) }
    @inlinable public init(_from reader: borrowing _WireReader) throws { self = try Element._readArray(from: reader) }
}

extension _WireCodable {
    /// For the elements of something that is not an array. Only an array of bytes is sent as data.
    @inlinable static func writeElements(_ elements: [Self], to writer: _WireWriter) throws {
        guard Self.self == UInt8.self else { return try _write(elements, to: writer) }
        try (elements as! [UInt8]).map(UInt16.init)._write(to: writer)
    }

    @inlinable static func readElements(from reader: _WireReader) throws -> [Self] {
        guard Self.self == UInt8.self else { return try _readArray(from: reader) }
        return try reader.packedBytes() as! [Self]
    }
}

extension Set: _WireCodable where Element: _WireCodable {
    @inlinable public func _write(to writer: _WireWriter) throws { try Element.writeElements(Array(self), to: writer) }

    @inlinable public init(_from reader: borrowing _WireReader) throws {
        self.init(try Element.readElements(from: reader))
    }
}

/// An optional inside another is left to Codable, which has to tell their nils apart.
extension Optional: _WireCodable where Wrapped: _WireCodable {
    @inlinable public static var _isLeaf: Bool { Wrapped._isLeaf && Wrapped._nil == nil }
    @inlinable public static var _isNumber: Bool { Wrapped._isNumber }
    @inlinable public static var _nil: Wrapped?? { .some(nil) }

    @inlinable public func _write(to writer: _WireWriter) throws {
        guard let value = self else { return writer.writeNil() }
        if case .none = Wrapped._nil {
            try value._write(to: writer)
        } else {
            try writer.writeCodable(value, isWrapped: true)
        }
    }

    @inlinable public init(_from reader: borrowing _WireReader) throws {
        guard case .none = Wrapped._nil else {
            self = try reader.nextByCodable()
            return
        }
        self = reader.cursor.takeNil() ? nil : try Wrapped(_from: reader)
    }

    /// Numbers with no nil among them are packed.
    @inlinable public static func _write(_ array: [Wrapped?], to writer: _WireWriter) throws {
        guard case .none = Wrapped._nil else { return try writer.writeCodable(array, isWrapped: false) }
        guard _isNumber, !array.contains(where: { $0 == nil }) else { return try writeList(array, to: writer) }
        try Wrapped.writeElements(array.map { $0! }, to: writer)
    }

    @inlinable public static func _readArray(from reader: _WireReader) throws -> [Wrapped?] {
        guard case .none = Wrapped._nil else { return try reader.nextByCodable() }
        guard _isNumber, reader.isAtPackedNumbers else { return try readList(from: reader) }
        let numbers = try Wrapped.readElements(from: reader)
        try reader.charge(numbers.count * MemoryLayout<Wrapped?>.stride)
        return numbers
    }
}

/// As Codable has it, a dictionary is a record if its keys are `String` or `Int`, and otherwise a list of keys and values.
extension Dictionary: _WireCodable where Key: _WireCodable, Value: _WireCodable {
    @inlinable static var isRecord: Bool { Key.self == String.self || Key.self == Int.self }

    /// Keys with names of their own are rare, and so is a list that would be packed.
    @inlinable static var isLeftToCodable: Bool {
        Key._isNumber && Value._isNumber || Key.self is any CodingKeyRepresentable.Type
    }

    @inlinable public func _write(to writer: _WireWriter) throws {
        guard Self.isRecord else {
            return Self.isLeftToCodable ? try writer.writeCodable(self, isWrapped: false) : try writePairs(to: writer)
        }
        func name(_ key: Key) -> String { Key.self == String.self ? key as! String : String(key as! Int) }
        let record = try writer.beginDictionary()
        for key in keys { try writer.write(key: name(key)) }
        writer.endKeys(of: record)
        if Value._isLeaf {
            for value in values { try value._write(to: writer) }
        } else {
            for (key, value) in self {
                writer.step(toKey: name(key))
                try value._write(to: writer)
            }
        }
        writer.end(record)
    }

    @inlinable func writePairs(to writer: _WireWriter) throws {
        let list = try writer.beginList()
        for (index, (key, value)) in enumerated() {
            writer.step(to: 2 * index)
            try key._write(to: writer)
            writer.step(to: 2 * index + 1)
            try value._write(to: writer)
        }
        writer.end(list)
    }

    /// A key that comes twice is unusual, even in two spellings.
    @inlinable public init(_from reader: borrowing _WireReader) throws {
        guard Self.isRecord else {
            self = Self.isLeftToCodable ? try reader.nextByCodable() : try Self.readPairs(from: reader)
            return
        }
        var (record, keys, count) = try reader.beginDictionary(
            entrySize: MemoryLayout<Key>.stride + MemoryLayout<Value>.stride)
        self.init(minimumCapacity: count)
        for _ in 0..<count {
            let name = try reader.nextKey(in: &keys)
            guard let key = Key.self == String.self ? name as? Key : Int(name) as? Key,
                updateValue(try Value(_from: reader), forKey: key) == nil
            else { throw Unusual() }
        }
        guard keys.isEmpty else { throw Unusual() }
        try reader.end(record)
    }

    @inlinable static func readPairs(from reader: _WireReader) throws -> Self {
        let list = try reader.beginList()
        var pairs = Self()
        while reader.step(toElement: 2 * pairs.count, ofSize: MemoryLayout<Key>.stride + MemoryLayout<Value>.stride) {
            let key = try Key(_from: reader)
            reader.step(toField: 2 * pairs.count + 1)
            guard pairs.updateValue(try Value(_from: reader), forKey: key) == nil else { throw Unusual() }
        }
        try reader.end(list)
        return pairs
    }
}
