// Apple's API has overloads that differ only in their closures.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

internal import BulkheadSystem

/// Values in order, of the kinds that an ``XPCDictionary`` holds. Copies of an array share its contents.
///
/// Reading beyond its end gives nil. Writing just past its end appends, and further out is ignored with a warning.
public struct XPCArray: Hashable, Sendable, CustomDebugStringConvertible {
    /// One of its elements, with its place.
    public typealias IndexValuePair = (index: Int, value: XPCValue)

    private final class Storage: Sendable {
        let elements: Lock<[XPCValue]>

        init(_ elements: [XPCValue]) { self.elements = Lock(elements) }
    }

    private let storage: Storage

    /// An empty array.
    public init() { self.init([]) }

    init(_ elements: [XPCValue]) { storage = Storage(elements) }

    var contents: [XPCValue] { storage.elements.withLock { $0 } }
    private var pairs: [IndexValuePair] { contents.enumerated().map { ($0, $1) } }

    /// Whether it has no elements.
    public var isEmpty: Bool { contents.isEmpty }
    /// How many elements it has.
    public var count: Int { contents.count }
    /// Its elements.
    public var debugDescription: String { "XPCArray(\(contents.map { "\($0)" }.joined(separator: ", ")))" }

    /// Adds a value at the end.
    public func append(_ value: some XPCValueRepresentable) {
        let element = value.xpcValue
        storage.elements.withLock { $0.append(element) }
    }

    /// Adds an integer at the end.
    public func append(_ value: some BinaryInteger) { append(XPCValue(integer: value) ?? .null) }

    /// Adds a number at the end.
    public func append(_ value: some BinaryFloatingPoint) { append(XPCValue.double(Double(value))) }

    /// Appends each of its elements to `destination`.
    public func copy(into destination: XPCArray) { for value in contents { destination.append(value) } }

    /// Visits its elements in order.
    public func forEach(_ body: (_ index: Int, _ value: XPCValue) throws -> Void) rethrows {
        for (index, value) in pairs { try body(index, value) }
    }

    /// Visits its elements in order.
    @_disfavoredOverload
    public func forEach(_ body: (IndexValuePair) throws -> Void) rethrows { for pair in pairs { try body(pair) } }

    /// Transforms its elements in order.
    public func map<R>(_ transform: (IndexValuePair) throws -> R) rethrows -> [R] { try pairs.map(transform) }

    /// Compares the elements.
    public static func == (left: XPCArray, right: XPCArray) -> Bool {
        left.storage === right.storage || left.contents == right.contents
    }

    /// Hashes the count.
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

    /// The value if it is of this type. Setting nil stores `.null`.
    public subscript<T: XPCValueRepresentable>(index: Int) -> T? {
        get { value(at: index).flatMap { T(xpcValue: $0) } }
        set { set(newValue?.xpcValue, at: index) }
    }

    /// The number if this type can hold it exactly. Setting nil stores `.null`.
    public subscript<T: BinaryInteger>(index: Int) -> T? {
        get { value(at: index)?.integer() }
        set { set(newValue.flatMap { XPCValue(integer: $0) }, at: index) }
    }

    /// The number, rounded if it is a `Double` and this type is narrower. Setting nil stores `.null`.
    public subscript<T: BinaryFloatingPoint>(index: Int) -> T? {
        get { value(at: index)?.floatingPoint() }
        set { set(newValue.map { .double(Double($0)) }, at: index) }
    }

    /// The value as the named type.
    public subscript<T: XPCValueRepresentable>(index: Int, as type: T.Type) -> T? { self[index] }

    /// The value, or `default` if there is none of this type.
    public subscript<T: XPCValueRepresentable>(index: Int, as type: T.Type = T.self,
        default default: @autoclosure () -> T
    ) -> T {
        self[index] ?? `default`()
    }

    /// The value as the named type.
    public subscript<T: BinaryInteger>(index: Int, as type: T.Type) -> T? { self[index] }

    /// The value, or `default` if there is none of this type.
    public subscript<T: BinaryInteger>(index: Int, as type: T.Type = T.self, default default: @autoclosure () -> T) -> T
    {
        self[index] ?? `default`()
    }

    /// The value as the named type.
    public subscript<T: BinaryFloatingPoint>(index: Int, as type: T.Type) -> T? { self[index] }

    /// The value, or `default` if there is none of this type.
    public subscript<T: BinaryFloatingPoint>(index: Int, as type: T.Type = T.self, default default: @autoclosure () -> T)
        -> T
    {
        self[index] ?? `default`()
    }
}
