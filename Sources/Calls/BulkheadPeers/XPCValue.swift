public import BulkheadRuntime
public import FoundationEssentials

/// A value that an ``XPCDictionary`` or an ``XPCArray`` can hold.
///
/// This type takes the place of Apple's `xpc_object_t`.
@nonexhaustive public enum XPCValue: Sendable {
    /// No value.
    case null
    /// True or false.
    case bool(Bool)
    /// A signed integer.
    ///
    /// An unsigned integer that fits in `Int64` also arrives in this case.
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
    /// A reference to a listener.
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
        case .double(let value): T(value).isFinite == value.isFinite ? T(value) : nil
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
    /// Returns whether two values are equal.
    ///
    /// Signed and unsigned integers are compared by value, and doubles by bit pattern. Two files are equal only if they
    /// are copies of one ``SharedFile``.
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

/// A type that has its own case in ``XPCValue``, so that a dictionary's or an array's subscripts can read and write it.
public protocol XPCValueRepresentable: Sendable {
    /// Unwraps an `XPCValue`, or returns nil if the value is of another kind.
    init?(xpcValue: XPCValue)
    /// This value, wrapped in its case of `XPCValue`.
    var xpcValue: XPCValue { get }
}

extension Bool: XPCValueRepresentable {
    /// Unwraps a `.bool` value, or returns nil for any other case.
    public init?(xpcValue: XPCValue) { if case .bool(let value) = xpcValue { self = value } else { return nil } }
    /// This value, wrapped as `.bool`.
    public var xpcValue: XPCValue { .bool(self) }
}

extension String: XPCValueRepresentable {
    /// Unwraps a `.string` value, or returns nil for any other case.
    public init?(xpcValue: XPCValue) { if case .string(let value) = xpcValue { self = value } else { return nil } }
    /// This value, wrapped as `.string`.
    public var xpcValue: XPCValue { .string(self) }
}

extension Data: XPCValueRepresentable {
    /// Unwraps a `.data` value, or returns nil for any other case.
    public init?(xpcValue: XPCValue) { if case .data(let value) = xpcValue { self = value } else { return nil } }
    /// This value, wrapped as `.data`.
    public var xpcValue: XPCValue { .data(self) }
}

extension SharedFile: XPCValueRepresentable {
    /// Unwraps a `.file` value, or returns nil for any other case.
    public init?(xpcValue: XPCValue) { if case .file(let value) = xpcValue { self = value } else { return nil } }
    /// This value, wrapped as `.file`.
    public var xpcValue: XPCValue { .file(self) }
}

extension SharedBuffer: XPCValueRepresentable {
    /// Unwraps a `.buffer` value, or returns nil for any other case.
    public init?(xpcValue: XPCValue) { if case .buffer(let value) = xpcValue { self = value } else { return nil } }
    /// This value, wrapped as `.buffer`.
    public var xpcValue: XPCValue { .buffer(self) }
}

extension XPCEndpoint: XPCValueRepresentable {
    /// Unwraps an `.endpoint` value, or returns nil for any other case.
    public init?(xpcValue: XPCValue) { if case .endpoint(let value) = xpcValue { self = value } else { return nil } }
    /// This value, wrapped as `.endpoint`.
    public var xpcValue: XPCValue { .endpoint(self) }
}

extension XPCDictionary: XPCValueRepresentable {
    /// Unwraps a `.dictionary` value, or returns nil for any other case.
    public init?(xpcValue: XPCValue) { if case .dictionary(let value) = xpcValue { self = value } else { return nil } }
    /// This value, wrapped as `.dictionary`.
    public var xpcValue: XPCValue { .dictionary(self) }
}

extension XPCArray: XPCValueRepresentable {
    /// Unwraps an `.array` value, or returns nil for any other case.
    public init?(xpcValue: XPCValue) { if case .array(let value) = xpcValue { self = value } else { return nil } }
    /// This value, wrapped as `.array`.
    public var xpcValue: XPCValue { .array(self) }
}

extension XPCValue: XPCValueRepresentable {
    /// Creates a copy of the value.
    public init(xpcValue: XPCValue) { self = xpcValue }
    /// The value itself.
    public var xpcValue: XPCValue { self }
}
