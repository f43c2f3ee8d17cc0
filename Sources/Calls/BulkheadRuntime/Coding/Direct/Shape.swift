/// The names of a generated struct's fields, in order and as a body has them: each after its tag and a length of one
/// byte. Its address identifies it.
struct Shape: Sequence, IteratorProtocol {
    /// Into a StaticString, which is never freed.
    private(set) var address: UnsafePointer<UInt8>
    private var length: Int

    @inline(__always)
    init(_ names: StaticString) { (address, length) = (names.utf8Start, names.utf8CodeUnitCount) }

    var encoded: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: address, count: length) }

    @inline(__always)
    mutating func next() -> UnsafeRawBufferPointer? {
        guard length >= 2, case let count = Int(address[1]), count <= length &- 2 else { return nil }
        defer { (address, length) = (address + 2 + count, length &- 2 &- count) }
        return UnsafeRawBufferPointer(start: address + 2, count: count)
    }
}

/// Where the direct coder is in a value, for the `codingPath` of any part that Codable has to code.
struct DirectPath: ~Copyable {
    private struct Step {
        /// Nil in a list or a dictionary.
        var shape: Shape?
        /// In a dictionary, the index is the number of a name.
        var isDictionary: Bool
        var index: Int
    }

    private static let capacity: Int = 1024

    /// The first stands for the message itself. `enter` keeps `depth` below the capacity.
    private let steps: UnsafeMutablePointer<Step> = .allocate(capacity: capacity)
    private(set) var depth: Int = 0

    deinit { steps.deallocate() }

    /// The place in the innermost container.
    var index: Int {
        get { steps[depth].index }
        set { steps[depth].index = newValue }
    }

    /// Returns false if it would be deeper than the limit.
    @inline(__always)
    mutating func enter(_ shape: Shape?, isDictionary: Bool, limit: Int) -> Bool {
        guard depth < min(limit, Self.capacity &- 1) else { return false }
        depth &+= 1
        steps[depth] = Step(shape: shape, isDictionary: isDictionary, index: -1)
        return true
    }

    mutating func leave() { depth -= 1 }

    mutating func reset() { depth = 0 }

    /// A copy that is cheap to make, since few types ever ask for their path.
    func snapshot(name: (Int) -> String) -> PathStep {
        guard depth > 0 else { return .none }
        let copy = UnsafeBufferPointer(start: steps + 1, count: depth).map {
            ($0, $0.isDictionary ? name($0.index) : nil)
        }
        return .several { copy.map { step, name in name.map(Self.key(named:)) ?? Self.key(for: step) } }
    }

    private static func key(named name: String) -> any CodingKey { PlainKey(stringValue: name) }

    private static func key(for step: Step) -> any CodingKey {
        guard let name = step.shape?.dropFirst(step.index).first(where: { _ in true }) else {
            return PlainKey(intValue: step.index)
        }
        return PlainKey(stringValue: String(decoding: name, as: UTF8.self))
    }
}
