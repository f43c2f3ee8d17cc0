internal import BulkheadManifest

/// A cursor over part of a message. Every read is checked against its end. Whoever holds one also holds the `Bytes`
/// that it points into.
struct ProtobufReader {
    struct Field {
        var tag: UInt64
        /// The value of a varint or of a fixed-width field.
        var bits: UInt64 = 0
        var contents: ProtobufReader = ProtobufReader()
    }

    private var position: UnsafeRawPointer = ProtobufReader.nowhere
    private(set) var count: Int = 0

    /// Stands for the address of no bytes, so that reading never has to unwrap one.
    private static var nowhere: UnsafeRawPointer { UnsafeRawPointer(bitPattern: 1).unsafelyUnwrapped }

    init() {}

    init(_ bytes: UnsafeRawBufferPointer) { (position, count) = (bytes.baseAddress ?? Self.nowhere, bytes.count) }

    var isEmpty: Bool { count == 0 }
    var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: position, count: count) }

    @inline(__always)
    mutating func take(_ length: UInt64) throws(WireError) -> ProtobufReader {
        guard length <= UInt64(truncatingIfNeeded: count) else {
            throw .malformed("a field runs past the end of its message")
        }
        var part = self
        part.count = Int(truncatingIfNeeded: length)
        position += part.count
        count &-= part.count
        return part
    }

    @inline(__always)
    mutating func fixed<Integer: FixedWidthInteger & BitwiseCopyable>(_ type: Integer.Type) throws(WireError) -> UInt64
    {
        let start = try take(UInt64(MemoryLayout<Integer>.size)).position
        return UInt64(Integer(littleEndian: start.loadUnaligned(as: Integer.self)))
    }

    @inline(__always)
    mutating func varint() throws(WireError) -> UInt64 {
        if count > 0, case let byte = position.load(as: UInt8.self), byte < 0x80 {
            position += 1
            count &-= 1
            return UInt64(byte)
        }
        var result: UInt64 = 0
        var shift: UInt64 = 0
        while true {
            guard count > 0 else { throw .malformed("a field runs past the end of its message") }
            let byte = UInt64(position.load(as: UInt8.self))
            position += 1
            count &-= 1
            result |= (byte & 0x7F) &<< shift
            guard shift < 63 || byte <= 1 else { throw .malformed("a number is longer than 64 bits") }
            if byte < 0x80 { return result }
            shift &+= 7
        }
    }

    /// Steps over a nested message without looking inside, so no input makes this recurse.
    @inline(__always)
    mutating func field() throws(WireError) -> Field { try field(withTag: varint()) }

    @inline(__always)
    mutating func field(withTag tag: UInt64) throws(WireError) -> Field {
        var field = Field(tag: tag)
        guard field.tag >> 3 != 0 else { throw .malformed("a field has the number 0") }
        switch field.tag & 7 {
        case 0: field.bits = try varint()
        case 1: field.bits = try fixed(UInt64.self)
        case 2: field.contents = try take(varint())
        case 5: field.bits = try fixed(UInt32.self)
        default: throw .malformed("a field has the unsupported wire type \(field.tag & 7)")
        }
        return field
    }

    /// The contents of the next field with this tag.
    mutating func next(_ tag: UInt8) throws(WireError) -> ProtobufReader? {
        while !isEmpty {
            let field = try field()
            if field.tag == UInt64(tag) { return field.contents }
            guard field.tag >> 3 != UInt64(tag >> 3) else {
                throw .malformed("a field has the wrong wire type; numbers must be packed")
            }
        }
        return nil
    }

    /// The packed field of a record or an array.
    func firstField() throws(WireError) -> ProtobufReader {
        var rest = self
        return try rest.next(Tag.first) ?? ProtobufReader()
    }

    @inline(__always)
    mutating func nextValue() throws(WireError) -> RawValue? {
        guard count >= 2, position.load(as: UInt8.self) == Tag.values else { return try laterValue() }
        position += 1
        count &-= 1
        return try RawValue(take(varint()))
    }

    /// For when other fields come before it.
    private mutating func laterValue() throws(WireError) -> RawValue? {
        guard let message = try next(Tag.values) else { return nil }
        return try RawValue(message)
    }
}

/// wire.proto's `Value`, parsed one level deep.
struct RawValue {
    var kind: ValueKind
    var bits: UInt64 = 0
    var contents: ProtobufReader = ProtobufReader()
}

extension RawValue {
    @inline(__always)
    init(_ message: ProtobufReader) throws(WireError) {
        // Nearly every value is one field, of a kind whose tag is one byte.
        var rest = message
        guard !rest.isEmpty, case let field = try rest.field(), rest.isEmpty, field.tag < ValueKind.integer128.rawValue,
            let kind = ValueKind(rawValue: UInt8(truncatingIfNeeded: field.tag))
        else {
            try self.init(unusual: message)
            return
        }
        self.init(kind: kind, bits: field.bits, contents: field.contents)
    }

    private init(unusual message: ProtobufReader) throws(WireError) {
        var message = message
        self.init(kind: message.isEmpty ? .null : .unknown)
        while !message.isEmpty {
            let field = try message.field()
            guard field.tag < 21 << 3 else { continue }
            guard let found = ValueKind(rawValue: UInt8(field.tag)) else {
                throw .malformed("a value's field has the wrong wire type")
            }
            guard kind == .unknown else { throw .malformed("a value has two kinds") }
            (kind, bits, contents) = (found, field.bits, field.contents)
        }
        if kind == .integer128 || kind == .unsignedInteger128, contents.count != 16 {
            throw .malformed("a 128-bit integer has \(contents.count) bytes")
        }
    }
}

/// The values in a list, a packed array or data.
struct Elements {
    private let kind: ValueKind
    private var rest: ProtobufReader

    init?(of value: RawValue) throws(WireError) {
        kind = value.kind
        guard kind == .list || kind == .data || kind.element != nil else { return nil }
        rest = kind.element == nil ? value.contents : try value.contents.firstField()
    }

    mutating func next() throws(WireError) -> RawValue? {
        if rest.isEmpty { return nil }
        switch kind {
        case .integers: return RawValue(kind: .integer, bits: try rest.varint())
        case .float64s: return RawValue(kind: .float64, bits: try rest.fixed(UInt64.self))
        case .float32s: return RawValue(kind: .float32, bits: try rest.fixed(UInt32.self))
        case .data: return RawValue(kind: .integer, bits: try rest.fixed(UInt8.self) << 1)
        default: return try rest.nextValue()
        }
    }
}
