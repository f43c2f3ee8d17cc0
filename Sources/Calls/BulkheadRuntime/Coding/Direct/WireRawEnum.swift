internal import BulkheadManifest

/// For generated code: an enum with raw values, whose source shows no coding of its own.
///
/// An extension of one of its protocols could still supply some. It has few values, so each is tried once through Codable,
/// and it is coded directly only if they all come out as their raw values.
@_documentation(visibility: internal)
public protocol _WireRawEnum: _WireCodable, RawRepresentable where RawValue: _WireCodable & Equatable {
    /// What `_codesAsRawValues` has said of all its cases.
    static var _isPlain: Bool { get }
}

extension _WireRawEnum {
    public static func _codesAsRawValues(_ cases: [Self]) -> Bool {
        cases.allSatisfy { value in
            guard let own = try? BodyEncoder.encode(value, limits: Limits()),
                let raw = try? BodyEncoder.encode(value.rawValue, limits: Limits())
            else { return false }
            return own.joined.withOwnBytes(Array.init) == raw.joined.withOwnBytes(Array.init)
                && (try? BodyDecoder.decode(Self.self, from: raw, limits: Limits()))?.rawValue == value.rawValue
        }
    }

    @inlinable public static var _isNumber: Bool { RawValue._isNumber }

    @inlinable public func _write(to writer: _WireWriter) throws {
        if Self._isPlain { try rawValue._write(to: writer) } else { try writer.writeCodable(self, isWrapped: true) }
    }

    @inlinable public init(_from reader: borrowing _WireReader) throws {
        guard Self._isPlain, let value = Self(rawValue: try RawValue(_from: reader)) else { throw Unusual() }
        self = value
    }

    @inlinable public static func _write(_ array: [Self], to writer: _WireWriter) throws {
        guard _isPlain else { return try writer.writeCodable(array, isWrapped: false) }
        try _isNumber ? RawValue.writeElements(array.map { $0.rawValue }, to: writer) : writeList(array, to: writer)
    }

    @inlinable public static func _readArray(from reader: _WireReader) throws -> [Self] {
        guard _isNumber else { return try readList(from: reader) }
        return try RawValue.readElements(from: reader).map { raw in
            guard _isPlain, let value = Self(rawValue: raw) else { throw Unusual() }
            return value
        }
    }
}
