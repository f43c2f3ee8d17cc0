/// For generated code: a type that can be coded without Codable's containers, to just the same bytes and values.
public protocol _WireCodable: Codable {
    /// Writes one value.
    func _write(to writer: _WireWriter) throws
    /// Reads one value. It may throw at anything unusual, which Codable then reads.
    init(_from reader: borrowing _WireReader) throws

    /// Whether it holds no value that Codable might code, and so has no need of its place in the coding path.
    static var _isLeaf: Bool { get }
    /// Whether a list of these can be packed.
    static var _isNumber: Bool { get }
    /// For an optional, its nil.
    static var _nil: Self? { get }

    static func _write(_ array: [Self], to writer: _WireWriter) throws
    static func _readArray(from reader: _WireReader) throws -> [Self]
}

// What is generic here is inlinable, so that it is specialised for the user's types. The work is in what it calls.

/// For generated code: a type whose values hold no others.
public protocol _WireLeaf: _WireCodable {}

extension _WireLeaf {
    @inlinable public static var _isLeaf: Bool { true }
}

/// For generated code: a type that is sent as a number.
public protocol _WireNumber: _WireLeaf {}

extension _WireNumber {
    @inlinable public static var _isNumber: Bool { true }
}

extension _WireCodable {
    @inlinable public static var _isLeaf: Bool { false }
    @inlinable public static var _isNumber: Bool { false }
    @inlinable public static var _nil: Self? { nil }

    @inlinable public static func _write(_ array: [Self], to writer: _WireWriter) throws {
        try writeList(array, to: writer)
    }
    @inlinable public static func _readArray(from reader: _WireReader) throws -> [Self] { try readList(from: reader) }

    @inlinable @inline(__always)
    static func writeList(
        _ array: [Self], to writer: _WireWriter,
        _ write: (borrowing Self, _WireWriter) throws -> Void = { try $0._write(to: $1) }
    ) throws {
        let list = try writer.beginList()
        let elements = array.span
        for index in elements.indices {
            if !_isLeaf { writer.step(to: index) }
            try write(elements[index], writer)
        }
        writer.end(list)
    }

    @inlinable @inline(__always)
    static func readList(from reader: _WireReader, _ read: (_WireReader) throws -> Self = { try Self(_from: $0) })
        throws -> [Self]
    {
        let list = try reader.beginList()
        var array: [Self] = []
        array.reserveCapacity(reader.expectedElements(ofSize: MemoryLayout<Self>.stride))
        while reader.step(toElement: array.count, ofSize: MemoryLayout<Self>.stride) {
            array.append(try read(reader))
        }
        try reader.end(list)
        return array
    }
}

extension Bool: _WireLeaf {
    @inlinable public func _write(to writer: _WireWriter) { writer.write(.boolean, varint: self ? 1 : 0) }
    @inlinable public init(_from reader: borrowing _WireReader) throws { self = try reader.cursor.boolean() }
}

extension String: _WireLeaf {
    public func _write(to writer: _WireWriter) throws {
        try utf8.span.bytes.withUnsafeBytes { try writer.write(.text, bytes: $0) }
    }

    public init(_from reader: borrowing _WireReader) throws {
        guard let text = String(validatingUTF8Bytes: try reader.cursor.bytes(of: .text)) else { throw Unusual() }
        self = text
    }
}

extension Double: _WireNumber {
    @inlinable public func _write(to writer: _WireWriter) { writer.write(.float64, fixed: bitPattern) }
    @inlinable public init(_from reader: borrowing _WireReader) throws {
        self.init(bitPattern: try reader.cursor.fixed(of: .float64))
    }

    public static func _write(_ array: [Double], to writer: _WireWriter) throws {
        try writer.write(.float64s, floats: array)
    }
    public static func _readArray(from reader: _WireReader) throws -> [Double] { try reader.floats(of: .float64s) }
}

extension Float: _WireNumber {
    @inlinable public func _write(to writer: _WireWriter) { writer.write(.float32, fixed: bitPattern) }
    @inlinable public init(_from reader: borrowing _WireReader) throws {
        self.init(bitPattern: try reader.cursor.fixed(of: .float32))
    }

    public static func _write(_ array: [Float], to writer: _WireWriter) throws {
        try writer.write(.float32s, floats: array)
    }
    public static func _readArray(from reader: _WireReader) throws -> [Float] { try reader.floats(of: .float32s) }
}

extension _WireNumber where Self: FixedWidthInteger {
    @inlinable public func _write(to writer: _WireWriter) { writer.write(integer: self) }
    @inlinable public init(_from reader: borrowing _WireReader) throws { self = try reader.cursor.integer() }
}

// Each has its own methods for arrays, so that those are specialised here.

extension UInt8: _WireNumber {
    public static func _write(_ array: [UInt8], to writer: _WireWriter) throws {
        try array.withUnsafeBytes { try writer.write(.data, bytes: $0) }
    }

    public static func _readArray(from reader: _WireReader) throws -> [UInt8] {
        Array(try reader.cursor.bytes(of: .data))
    }
}

extension Int: _WireNumber {
    public static func _write(_ array: [Int], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [Int] { try reader.integers() }
}

extension Int8: _WireNumber {
    public static func _write(_ array: [Int8], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [Int8] { try reader.integers() }
}

extension Int16: _WireNumber {
    public static func _write(_ array: [Int16], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [Int16] { try reader.integers() }
}

extension Int32: _WireNumber {
    public static func _write(_ array: [Int32], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [Int32] { try reader.integers() }
}

extension Int64: _WireNumber {
    public static func _write(_ array: [Int64], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [Int64] { try reader.integers() }
}

extension UInt: _WireNumber {
    public static func _write(_ array: [UInt], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [UInt] { try reader.integers() }
}

extension UInt16: _WireNumber {
    public static func _write(_ array: [UInt16], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [UInt16] { try reader.integers() }
}

extension UInt32: _WireNumber {
    public static func _write(_ array: [UInt32], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [UInt32] { try reader.integers() }
}

extension UInt64: _WireNumber {
    public static func _write(_ array: [UInt64], to writer: _WireWriter) throws { try writer.write(integers: array) }
    public static func _readArray(from reader: _WireReader) throws -> [UInt64] { try reader.integers() }
}
