/// The first byte of each field of wire.proto's `Body` and `Value`: its number times eight, plus its wire type.
@usableFromInline
enum Tag {
    /// `Body.names`, `Record.keys` and the packed arrays' `values`.
    @inlinable static var first: UInt8 { 1 << 3 | 2 }
    /// `values` of `Body`, `List` and `Record`.
    @inlinable static var values: UInt8 { 2 << 3 | 2 }
}

/// The field of `Value` that is set, as its tag.
@usableFromInline
package enum ValueKind: UInt8 {
    case null = 0x08
    case boolean = 0x10
    case integer = 0x18
    case unsignedInteger = 0x20
    case float64 = 0x29
    case float32 = 0x35
    case text = 0x3A
    case data = 0x42
    case list = 0x4A
    case record = 0x52
    case integers = 0x5A
    case float64s = 0x62
    case float32s = 0x6A
    case integer128 = 0x72
    case unsignedInteger128 = 0x7A
    case file = 0x80
    case buffer = 0x88
    case endpoint = 0x90
    case stream = 0x98
    case object = 0xA0
    /// A kind from a later version. It is an error only if something tries to decode it.
    case unknown = 0

    var name: String {
        switch self {
        case .null: "nil"
        case .boolean: "a Boolean"
        case .integer, .unsignedInteger, .integer128, .unsignedInteger128: "an integer"
        case .float64, .float32: "a floating-point number"
        case .text: "text"
        case .data: "data"
        case .list, .integers, .float64s, .float32s: "a list"
        case .record: "a record"
        case .file: "a SharedFile"
        case .buffer: "a SharedBuffer"
        case .endpoint: "an XPCEndpoint"
        case .stream: "a stream"
        case .object: "an object or a closure"
        case .unknown: "a kind of value that this version doesn't know"
        }
    }

    /// The first four bytes of a value with contents of this length, which must be under 126.
    @inline(__always)
    func head(forLength length: UInt32) -> UInt32 {
        UInt32(Tag.values) | (length &+ 2) << 8 | UInt32(rawValue) << 16 | length << 24
    }

    /// The first three bytes of a scalar whose bits take this many.
    @inlinable @inline(__always)
    func scalarHead(size: Int) -> UInt32 {
        UInt32(Tag.values) | UInt32(truncatingIfNeeded: size &+ 1) << 8 | UInt32(scalarTag) << 16
    }

    /// `rawValue`, which other modules can't inline.
    @inlinable var scalarTag: UInt8 {
        switch self {
        case .boolean: 0x10
        case .integer: 0x18
        case .unsignedInteger: 0x20
        case .float64: 0x29
        case .float32: 0x35
        default: rawValue
        }
    }

    var isAttachment: Bool { rawValue >= Self.file.rawValue }

    /// Whether it counts towards the nesting limit.
    var isLevel: Bool { self == .list || self == .record || element != nil }

    /// The kind of container that can add to it. Data may have been a `[UInt8]`.
    var container: ValueKind? { self == .record ? .record : isLevel || self == .data ? .list : nil }

    /// The kind of a packed array of these.
    var packed: ValueKind? {
        switch self {
        case .integer: .integers
        case .float64: .float64s
        case .float32: .float32s
        default: nil
        }
    }

    /// For a packed array, the kind of its elements.
    var element: ValueKind? {
        switch self {
        case .integers: .integer
        case .float64s: .float64
        case .float32s: .float32
        default: nil
        }
    }
}

extension Int64 {
    @inlinable var zigZag: UInt64 { UInt64(bitPattern: self << 1 ^ self >> 63) }

    @inlinable init(zigZag: UInt64) { self = Int64(bitPattern: zigZag >> 1) ^ -Int64(bitPattern: zigZag & 1) }
}
