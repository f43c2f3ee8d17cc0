public import BulkheadRuntime
public import FoundationEssentials

/// Anything that an ``XPCDictionary`` or an ``XPCArray`` can hold. It stands in for Apple's `xpc_object_t`.
@nonexhaustive public enum XPCValue: Sendable {
    /// No value.
    case null
    /// True or false.
    case bool(Bool)
    /// A signed integer. An unsigned one that fits arrives as this too.
    case int64(Int64)
    /// An unsigned integer.
    case uint64(UInt64)
    /// A floating-point number.
    case double(Double)
    /// Text.
    case string(String)
    /// Bytes.
    case data(Data)
    /// An open file, pipe or socket.
    case file(SharedFile)
    /// Shared memory.
    case buffer(SharedBuffer)
    /// The way to a listener.
    case endpoint(XPCEndpoint)
    /// A dictionary.
    case dictionary(XPCDictionary)
    /// An array.
    case array(XPCArray)

    func integer<T: BinaryInteger>() -> T? {
        switch self {
        case .int64(let value): T(exactly: value)
        case .uint64(let value): T(exactly: value)
        case .double(let value): T(exactly: value)
        default: nil
        }
    }

    func floatingPoint<T: BinaryFloatingPoint>() -> T? {
        switch self {
        case .int64(let value): T(exactly: value)
        case .uint64(let value): T(exactly: value)
        case .double(let value): T(value)
        default: nil
        }
    }

    /// Nil, which removes a key, for one that has more than 64 bits.
    init?(integer: some BinaryInteger) {
        guard let value = Int64(exactly: integer).map(Self.int64) ?? UInt64(exactly: integer).map(Self.uint64) else {
            return nil
        }
        self = value
    }
}

extension XPCValue: Equatable {
    /// Files are equal if they are copies of one ``SharedFile``.
    public static func == (left: XPCValue, right: XPCValue) -> Bool {
        switch (left, right) {
        case (.null, .null): true
        case (.bool(let left), .bool(let right)): left == right
        case (.int64, .int64), (.int64, .uint64), (.uint64, .int64), (.uint64, .uint64):
            left.integer() as Int128? == right.integer()
        case (.double(let left), .double(let right)): left.bitPattern == right.bitPattern
        case (.string(let left), .string(let right)): left == right
        case (.data(let left), .data(let right)): left == right
        case (.file(let left), .file(let right)): left.isSame(as: right)
        case (.buffer(let left), .buffer(let right)): left == right
        case (.endpoint(let left), .endpoint(let right)): left == right
        case (.dictionary(let left), .dictionary(let right)): left == right
        case (.array(let left), .array(let right)): left == right
        default: false
        }
    }
}

/// A type that has a case of its own in ``XPCValue``, and so can be read and written with a subscript.
public protocol XPCValueRepresentable: Sendable {
    /// Nil if the value is of another kind.
    init?(xpcValue: XPCValue)
    /// Its case.
    var xpcValue: XPCValue { get }
}

extension Bool: XPCValueRepresentable {
    /// Nil unless the value is `.bool`.
    public init?(xpcValue: XPCValue) { if case .bool(let value) = xpcValue { self = value } else { return nil } }
    /// As `.bool`.
    public var xpcValue: XPCValue { .bool(self) }
}

extension String: XPCValueRepresentable {
    /// Nil unless the value is `.string`.
    public init?(xpcValue: XPCValue) { if case .string(let value) = xpcValue { self = value } else { return nil } }
    /// As `.string`.
    public var xpcValue: XPCValue { .string(self) }
}

extension Data: XPCValueRepresentable {
    /// Nil unless the value is `.data`.
    public init?(xpcValue: XPCValue) { if case .data(let value) = xpcValue { self = value } else { return nil } }
    /// As `.data`.
    public var xpcValue: XPCValue { .data(self) }
}

extension SharedFile: XPCValueRepresentable {
    /// Nil unless the value is `.file`.
    public init?(xpcValue: XPCValue) { if case .file(let value) = xpcValue { self = value } else { return nil } }
    /// As `.file`.
    public var xpcValue: XPCValue { .file(self) }
}

extension SharedBuffer: XPCValueRepresentable {
    /// Nil unless the value is `.buffer`.
    public init?(xpcValue: XPCValue) { if case .buffer(let value) = xpcValue { self = value } else { return nil } }
    /// As `.buffer`.
    public var xpcValue: XPCValue { .buffer(self) }
}

extension XPCEndpoint: XPCValueRepresentable {
    /// Nil unless the value is `.endpoint`.
    public init?(xpcValue: XPCValue) { if case .endpoint(let value) = xpcValue { self = value } else { return nil } }
    /// As `.endpoint`.
    public var xpcValue: XPCValue { .endpoint(self) }
}

extension XPCDictionary: XPCValueRepresentable {
    /// Nil unless the value is `.dictionary`.
    public init?(xpcValue: XPCValue) { if case .dictionary(let value) = xpcValue { self = value } else { return nil } }
    /// As `.dictionary`.
    public var xpcValue: XPCValue { .dictionary(self) }
}

extension XPCArray: XPCValueRepresentable {
    /// Nil unless the value is `.array`.
    public init?(xpcValue: XPCValue) { if case .array(let value) = xpcValue { self = value } else { return nil } }
    /// As `.array`.
    public var xpcValue: XPCValue { .array(self) }
}

extension XPCValue: XPCValueRepresentable {
    /// The value itself.
    public init(xpcValue: XPCValue) { self = xpcValue }
    /// The value itself.
    public var xpcValue: XPCValue { self }
}
