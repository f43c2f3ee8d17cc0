// Apple's API has overloads that differ only in their closures.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

internal import BulkheadSystem

/// An ordered list of values, of the same kinds that an ``XPCDictionary`` holds.
///
/// Copies of an array share their contents, unlike copies of a Swift `Array`. A change to one copy shows in all of
/// them.
///
/// Reading beyond the end of the array gives nil. Writing at the index `count` appends the value. Writing at any other
/// index outside the array is ignored, with a warning on standard error.
public struct XPCArray: Hashable, Sendable, CustomDebugStringConvertible {
    /// An element of the array, with its index.
    public typealias IndexValuePair = (index: Int, value: XPCValue)

    private final class Storage: Sendable {
        let elements: Lock<[XPCValue]>

        init(_ elements: [XPCValue]) { self.elements = Lock(elements) }
    }

    private let storage: Storage

    /// Creates an empty array.
    public init() { self.init([]) }

    init(_ elements: [XPCValue]) { storage = Storage(elements) }

    var contents: [XPCValue] { storage.elements.withLock { $0 } }
    private var pairs: [IndexValuePair] { contents.enumerated().map { ($0, $1) } }

    /// Whether the array has no elements.
    public var isEmpty: Bool { contents.isEmpty }
    /// The number of elements in the array.
    public var count: Int { contents.count }
    /// A description that lists the array's elements.
    public var debugDescription: String { "XPCArray(\(contents.map { "\($0)" }.joined(separator: ", ")))" }

    /// Adds a value at the end.
    public func append(_ value: some XPCValueRepresentable) {
        let element = value.xpcValue
        storage.elements.withLock { $0.append(element) }
    }

    /// Adds an integer at the end, or `.null` if the integer doesn't fit in 64 bits.
    public func append(_ value: some BinaryInteger) { append(XPCValue(integer: value) ?? .null) }

    /// Adds a floating-point number at the end, as a `Double`.
    public func append(_ value: some BinaryFloatingPoint) { append(XPCValue.double(Double(value))) }

    /// Appends each of this array's elements to `destination`.
    public func copy(into destination: XPCArray) { for value in contents { destination.append(value) } }

    /// Calls `body` with each index and element, in order.
    public func forEach(_ body: (_ index: Int, _ value: XPCValue) throws -> Void) rethrows {
        for (index, value) in pairs { try body(index, value) }
    }

    /// Calls `body` with each pair of an index and an element, in order.
    @_disfavoredOverload
    public func forEach(_ body: (IndexValuePair) throws -> Void) rethrows { for pair in pairs { try body(pair) } }

    /// Returns the results of calling `transform` with each index and element, in order.
    public func map<R>(_ transform: (IndexValuePair) throws -> R) rethrows -> [R] { try pairs.map(transform) }

    /// Returns whether two arrays have equal elements in the same order.
    public static func == (left: XPCArray, right: XPCArray) -> Bool {
        left.storage === right.storage || left.contents == right.contents
    }

    /// Hashes only the number of elements.
    public func hash(into hasher: inout Hasher) { hasher.combine(count) }

    private func value(at index: Int) -> XPCValue? {
        storage.elements.withLock { $0.indices.contains(index) ? $0[index] : nil }
    }

    private func set(_ value: XPCValue?, at index: Int) {
        let old = storage.elements.withLock { elements -> XPCValue? in
            if index == elements.count { elements.append(.null) }
            return elements.indices.contains(index) ? exchange(&elements[index], with: value ?? .null) : nil
        }
        if old == nil { CurrentProcess.warn("Ignored a value set at index \(index), outside its XPCArray.") }
    }

    // MARK: Typed access

    /// The element at an index, or nil if there is no element of this type there.
    ///
    /// Setting nil stores `.null`.
    public subscript<T: XPCValueRepresentable>(index: Int) -> T? {
        get { value(at: index).flatMap { T(xpcValue: $0) } }
        set { set(newValue?.xpcValue, at: index) }
    }

    /// The number at an index, or nil if there is no number there that this integer type can hold exactly.
    ///
    /// Setting nil stores `.null`.
    public subscript<T: BinaryInteger>(index: Int) -> T? {
        get { value(at: index)?.integer() }
        set { set(newValue.flatMap { XPCValue(integer: $0) }, at: index) }
    }

    /// The number at an index as a floating-point value, or nil if there is no number there.
    ///
    /// A `Double` is rounded, or gives nil if it is too large. An integer gives nil unless this type holds it exactly.
    /// Setting nil stores `.null`.
    public subscript<T: BinaryFloatingPoint>(index: Int) -> T? {
        get { value(at: index)?.floatingPoint() }
        set { set(newValue.map { .double(Double($0)) }, at: index) }
    }

    /// The element at an index as the named type, or nil if there is no element of that type there.
    public subscript<T: XPCValueRepresentable>(index: Int, as type: T.Type) -> T? { self[index] }

    /// The element at an index, or `default` if there is no element of this type there.
    public subscript<T: XPCValueRepresentable>(index: Int, as type: T.Type = T.self,
        default default: @autoclosure () -> T
    ) -> T {
        self[index] ?? `default`()
    }

    /// The element at an index as the named type, or nil if there is no element of that type there.
    public subscript<T: BinaryInteger>(index: Int, as type: T.Type) -> T? { self[index] }

    /// The element at an index, or `default` if there is no element of this type there.
    public subscript<T: BinaryInteger>(index: Int, as type: T.Type = T.self, default default: @autoclosure () -> T) -> T
    {
        self[index] ?? `default`()
    }

    /// The element at an index as the named type, or nil if there is no element of that type there.
    public subscript<T: BinaryFloatingPoint>(index: Int, as type: T.Type) -> T? { self[index] }

    /// The element at an index, or `default` if there is no element of this type there.
    public subscript<T: BinaryFloatingPoint>(index: Int, as type: T.Type = T.self, default default: @autoclosure () -> T)
        -> T
    {
        self[index] ?? `default`()
    }
}
