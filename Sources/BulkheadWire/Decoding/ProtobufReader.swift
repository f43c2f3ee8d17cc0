/// A cursor over part of a message. Every read is checked against its end. Whoever holds one also holds the `Bytes`
/// that it points into.
struct ProtobufReader {
    struct Field {
        var tag: UInt64
        /// The value of a varint or of a fixed-width field.
        var bits: UInt64 = 0
        var contents: ProtobufReader = ProtobufReader()
    }

    private var position: UnsafeRawPointer?
    private(set) var count: Int = 0

    init() {}

    init(_ bytes: UnsafeRawBufferPointer) { (position, count) = (bytes.baseAddress, bytes.count) }

    var isEmpty: Bool { count == 0 }
    var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: position, count: count) }

    @inline(__always)
    mutating func take(_ length: UInt64) throws(WireError) -> ProtobufReader {
        guard length <= UInt64(count) else { throw .malformed("a field runs past the end of its message") }
        var part = self
        part.count = Int(truncatingIfNeeded: length)
        position = position.map { $0 + part.count }
        count &-= part.count
        return part
    }

    mutating func fixed<Integer: FixedWidthInteger & BitwiseCopyable>(_ type: Integer.Type) throws(WireError) -> UInt64
    {
        let start = try take(UInt64(MemoryLayout<Integer>.size)).position.unsafelyUnwrapped
        return UInt64(Integer(littleEndian: start.loadUnaligned(as: Integer.self)))
    }

    @inline(__always)
    mutating func varint() throws(WireError) -> UInt64 {
        guard count > 0, let first = position?.load(as: UInt8.self), first < 0x80 else { return try longVarint() }
        (position, count) = (position.unsafelyUnwrapped + 1, count &- 1)
        return UInt64(first)
    }

    private mutating func longVarint() throws(WireError) -> UInt64 {
        var result: UInt64 = 0
        var shift: UInt64 = 0
        while true {
            let byte = try fixed(UInt8.self)
            guard shift < 63 || byte <= 1 else { throw .malformed("a number is longer than 64 bits") }
            result |= (byte & 0x7F) &<< shift
            if byte < 0x80 { return result }
            shift += 7
        }
    }

    /// Steps over a nested message without looking inside, so no input makes this recurse.
    @inline(__always)
    mutating func field() throws(WireError) -> Field {
        var field = Field(tag: try varint())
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

    mutating func nextValue() throws(WireError) -> RawValue? {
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
    init(_ message: ProtobufReader) throws(WireError) {
        var message = message
        self.init(kind: message.isEmpty ? .null : .unknown)
        while !message.isEmpty {
            let field = try message.field()
            guard field.tag < 20 << 3 else { continue }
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
