// Apple's API has overloads that differ only in their closures.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

internal import BulkheadSystem

/// An untyped message: values by name. As on Apple's systems, copies of a dictionary share its contents.
///
/// It holds numbers, `Bool`, `String`, `Data`, ``SharedFile``, ``SharedBuffer``, ``XPCEndpoint``, dictionaries and arrays.
public struct XPCDictionary: Hashable, Sendable, CustomDebugStringConvertible {
    /// One of its entries.
    public typealias KeyValuePair = (key: String, value: XPCValue)

    private final class Storage: Sendable {
        let entries: Lock<[String: XPCValue]>
        let message: XPCReceivedMessage?

        init(_ entries: [String: XPCValue], message: XPCReceivedMessage?) {
            self.entries = Lock(entries)
            self.message = message
        }
    }

    private let storage: Storage

    /// An empty dictionary.
    public init() { self.init([:]) }

    init(_ entries: [String: XPCValue], answering message: XPCReceivedMessage? = nil) {
        storage = Storage(entries, message: message)
    }

    var contents: [String: XPCValue] { storage.entries.withLock { $0 } }
    private var pairs: [KeyValuePair] { contents.sorted { $0.key < $1.key } }

    /// Whether it has no entries.
    public var isEmpty: Bool { contents.isEmpty }
    /// How many entries it has.
    public var count: Int { contents.count }
    /// Its keys, in order.
    public var keys: [String] { pairs.map(\.key) }
    /// Its values, in the order of their keys.
    public var values: [XPCValue] { pairs.map(\.value) }
    /// Its entries.
    public var debugDescription: String {
        "XPCDictionary(\(pairs.map { "\($0.key): \($0.value)" }.joined(separator: ", ")))"
    }

    /// Sets each of its entries in `destination`.
    public func copy(into destination: XPCDictionary) {
        for (key, value) in contents { destination.set(value, at: key) }
    }

    /// Removes an entry, and returns its value.
    @discardableResult
    public func removeValue(forKey key: String) -> XPCValue? {
        storage.entries.withLock { $0.removeValue(forKey: key) }
    }

    /// Visits its entries in the order of their keys.
    public func forEach(_ body: (_ key: String, _ value: XPCValue) throws -> Void) rethrows {
        for (key, value) in pairs { try body(key, value) }
    }

    /// Visits its entries in the order of their keys.
    @_disfavoredOverload
    public func forEach(_ body: (KeyValuePair) throws -> Void) rethrows { for pair in pairs { try body(pair) } }

    /// Transforms its entries in the order of their keys.
    public func map<R>(_ transform: (KeyValuePair) throws -> R) rethrows -> [R] { try pairs.map(transform) }

    /// Replies to the message that this dictionary arrived as. A handler that returns nil may do so later.
    public func reply(_ reply: XPCDictionary) {
        guard let message = storage.message else { return CurrentProcess.warn("Dropped a reply that nobody expects.") }
        message.reply(CodedValue(.dictionary(reply)))
    }

    /// Compares the entries.
    public static func == (left: XPCDictionary, right: XPCDictionary) -> Bool {
        left.storage === right.storage || left.contents == right.contents
    }

    /// Hashes the keys.
    public func hash(into hasher: inout Hasher) { hasher.combine(keys) }

    private func value(at key: String) -> XPCValue? { storage.entries.withLock { $0[key] } }

    private func set(_ value: XPCValue?, at key: String) {
        _ = storage.entries.withLock { exchange(&$0[key], with: value) }
    }

    // MARK: Typed access

    /// The value if it is of this type. Setting nil removes it.
    public subscript<T: XPCValueRepresentable>(key: String) -> T? {
        get { value(at: key).flatMap { T(xpcValue: $0) } }
        set { set(newValue?.xpcValue, at: key) }
    }

    /// The number if this type can hold it exactly. Setting nil removes it.
    public subscript<T: BinaryInteger>(key: String) -> T? {
        get { value(at: key)?.integer() }
        set { set(newValue.flatMap { XPCValue(integer: $0) }, at: key) }
    }

    /// The number, rounded if it is a `Double` and this type is narrower. Setting nil removes it.
    public subscript<T: BinaryFloatingPoint>(key: String) -> T? {
        get { value(at: key)?.floatingPoint() }
        set { set(newValue.map { .double(Double($0)) }, at: key) }
    }

    /// The value as the named type.
    public subscript<T: XPCValueRepresentable>(key: String, as type: T.Type) -> T? { self[key] }

    /// The value, or `default` if there is none of this type.
    public subscript<T: XPCValueRepresentable>(key: String, as type: T.Type = T.self,
        default default: @autoclosure () -> T
    ) -> T {
        self[key] ?? `default`()
    }

    /// The value as the named type.
    public subscript<T: BinaryInteger>(key: String, as type: T.Type) -> T? { self[key] }

    /// The value, or `default` if there is none of this type.
    public subscript<T: BinaryInteger>(key: String, as type: T.Type = T.self, default default: @autoclosure () -> T)
        -> T
    {
        self[key] ?? `default`()
    }

    /// The value as the named type.
    public subscript<T: BinaryFloatingPoint>(key: String, as type: T.Type) -> T? { self[key] }

    /// The value, or `default` if there is none of this type.
    public subscript<T: BinaryFloatingPoint>(key: String, as type: T.Type = T.self,
        default default: @autoclosure () -> T
    ) -> T {
        self[key] ?? `default`()
    }
}
