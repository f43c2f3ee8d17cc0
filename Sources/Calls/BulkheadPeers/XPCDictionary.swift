// Apple's API has overloads that differ only in their closures.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

internal import BulkheadSystem

/// An untyped message that holds values under string keys.
///
/// A dictionary holds numbers, `Bool`, `String`, `Data`, ``SharedFile``, ``SharedBuffer``, ``XPCEndpoint``, other
/// dictionaries and arrays.
///
/// Copies of a dictionary share their contents, as on Apple's systems. A change to one copy shows in all of them.
public struct XPCDictionary: Hashable, Sendable, CustomDebugStringConvertible {
    /// An entry of the dictionary, with its key and its value.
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

    /// Creates an empty dictionary.
    public init() { self.init([:]) }

    init(_ entries: [String: XPCValue], answering message: XPCReceivedMessage? = nil) {
        storage = Storage(entries, message: message)
    }

    var contents: [String: XPCValue] { storage.entries.withLock { $0 } }
    private var pairs: [KeyValuePair] { contents.sorted { $0.key < $1.key } }

    /// Whether the dictionary has no entries.
    public var isEmpty: Bool { contents.isEmpty }
    /// The number of entries in the dictionary.
    public var count: Int { contents.count }
    /// The dictionary's keys, in sorted order.
    public var keys: [String] { pairs.map(\.key) }
    /// The dictionary's values, in the order of their keys.
    public var values: [XPCValue] { pairs.map(\.value) }
    /// A description that lists the dictionary's entries.
    public var debugDescription: String {
        "XPCDictionary(\(pairs.map { "\($0.key): \($0.value)" }.joined(separator: ", ")))"
    }

    /// Copies each of this dictionary's entries into `destination`, replacing any entry that has the same key.
    public func copy(into destination: XPCDictionary) {
        for (key, value) in contents { destination.set(value, at: key) }
    }

    /// Removes an entry and returns its value, or returns nil if the key has no entry.
    @discardableResult
    public func removeValue(forKey key: String) -> XPCValue? {
        storage.entries.withLock { $0.removeValue(forKey: key) }
    }

    /// Calls `body` with each key and value, in the order of the keys.
    public func forEach(_ body: (_ key: String, _ value: XPCValue) throws -> Void) rethrows {
        for (key, value) in pairs { try body(key, value) }
    }

    /// Calls `body` with each entry, in the order of the keys.
    @_disfavoredOverload
    public func forEach(_ body: (KeyValuePair) throws -> Void) rethrows { for pair in pairs { try body(pair) } }

    /// Returns the results of calling `transform` with each entry, in the order of the keys.
    public func map<R>(_ transform: (KeyValuePair) throws -> R) rethrows -> [R] { try pairs.map(transform) }

    /// Replies to the message that this dictionary arrived as.
    ///
    /// To reply later, have the handler keep the dictionary and return nil. A second reply, or a reply that no sender
    /// expects, is dropped with a warning on standard error.
    public func reply(_ reply: XPCDictionary) {
        guard let message = storage.message else { return CurrentProcess.warn("Dropped a reply that nobody expects.") }
        message.reply(CodedValue(.dictionary(reply)))
    }

    /// Returns whether two dictionaries have equal entries.
    public static func == (left: XPCDictionary, right: XPCDictionary) -> Bool {
        left.storage === right.storage || left.contents == right.contents
    }

    /// Hashes only the keys.
    public func hash(into hasher: inout Hasher) { hasher.combine(keys) }

    private func value(at key: String) -> XPCValue? { storage.entries.withLock { $0[key] } }

    private func set(_ value: XPCValue?, at key: String) {
        _ = storage.entries.withLock { exchange(&$0[key], with: value) }
    }

    // MARK: Typed access

    /// The value for a key, or nil if the key has no value of this type.
    ///
    /// Setting nil removes the entry.
    public subscript<T: XPCValueRepresentable>(key: String) -> T? {
        get { value(at: key).flatMap { T(xpcValue: $0) } }
        set { set(newValue?.xpcValue, at: key) }
    }

    /// The number for a key, or nil if the key has no number that this integer type can hold exactly.
    ///
    /// Setting nil, or an integer that doesn't fit in 64 bits, removes the entry.
    public subscript<T: BinaryInteger>(key: String) -> T? {
        get { value(at: key)?.integer() }
        set { set(newValue.flatMap { XPCValue(integer: $0) }, at: key) }
    }

    /// The number for a key as a floating-point value, or nil if the key has no number.
    ///
    /// A `Double` is rounded, or gives nil if it is too large. An integer gives nil unless this type holds it exactly.
    /// Setting nil removes the entry.
    public subscript<T: BinaryFloatingPoint>(key: String) -> T? {
        get { value(at: key)?.floatingPoint() }
        set { set(newValue.map { .double(Double($0)) }, at: key) }
    }

    /// The value for a key as the named type, or nil if the key has no value of that type.
    public subscript<T: XPCValueRepresentable>(key: String, as type: T.Type) -> T? { self[key] }

    /// The value for a key, or `default` if the key has no value of this type.
    public subscript<T: XPCValueRepresentable>(key: String, as type: T.Type = T.self,
        default default: @autoclosure () -> T
    ) -> T {
        self[key] ?? `default`()
    }

    /// The value for a key as the named type, or nil if the key has no value of that type.
    public subscript<T: BinaryInteger>(key: String, as type: T.Type) -> T? { self[key] }

    /// The value for a key, or `default` if the key has no value of this type.
    public subscript<T: BinaryInteger>(key: String, as type: T.Type = T.self, default default: @autoclosure () -> T)
        -> T
    {
        self[key] ?? `default`()
    }

    /// The value for a key as the named type, or nil if the key has no value of that type.
    public subscript<T: BinaryFloatingPoint>(key: String, as type: T.Type) -> T? { self[key] }

    /// The value for a key, or `default` if the key has no value of this type.
    public subscript<T: BinaryFloatingPoint>(key: String, as type: T.Type = T.self,
        default default: @autoclosure () -> T
    ) -> T {
        self[key] ?? `default`()
    }
}
