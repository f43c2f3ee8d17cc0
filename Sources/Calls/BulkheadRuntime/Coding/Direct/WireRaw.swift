/// For generated code: a type that the standard library codes as its raw value.
@_documentation(visibility: internal)
public protocol _WireRaw: _WireCodable, RawRepresentable where RawValue: _WireCodable {}

extension _WireRaw {
    @inlinable public static var _isLeaf: Bool { true }
    @inlinable public static var _isNumber: Bool { RawValue._isNumber }

    @inlinable public func _write(to writer: _WireWriter) throws { try rawValue._write(to: writer) }

    @inlinable public init(_from reader: borrowing _WireReader) throws {
        guard let value = Self(rawValue: try RawValue(_from: reader)) else { throw Unusual() }
        self = value
    }

    @inlinable public static func _write(_ array: [Self], to writer: _WireWriter) throws {
        try _isNumber ? RawValue.writeElements(array.map { $0.rawValue }, to: writer) : writeList(array, to: writer)
    }

    @inlinable public static func _readArray(from reader: _WireReader) throws -> [Self] {
        guard _isNumber else { return try readList(from: reader) }
        let numbers = try RawValue.readElements(from: reader)
        if MemoryLayout<Self>.stride > 8 { try reader.charge(numbers.count * MemoryLayout<Self>.stride) }
        return try numbers.map { raw in
            guard let value = Self(rawValue: raw) else { throw Unusual() }
            return value
        }
    }
}
