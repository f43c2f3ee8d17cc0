/// The names of a generated struct's fields, in order, each followed by a line feed. Its address identifies it.
struct Shape: Sequence, IteratorProtocol {
    private(set) var address: UnsafePointer<UInt8>
    private var count: Int

    init(_ names: StaticString) { (address, count) = (names.utf8Start, names.utf8CodeUnitCount) }

    mutating func next() -> UnsafeRawBufferPointer? {
        guard let end = UnsafeBufferPointer(start: address, count: count).firstIndex(of: 0x0A) else { return nil }
        defer { (address, count) = (address + end + 1, count - end - 1) }
        return UnsafeRawBufferPointer(start: address, count: end)
    }
}

/// Where the direct coder is in a value, for the `codingPath` of any part that Codable has to code.
struct DirectPath: ~Copyable {
    private struct Step {
        /// Nil in a list.
        var shape: Shape?
        var index: Int
    }

    private static let capacity: Int = 1024

    /// The first stands for the message itself.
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
    mutating func enter(_ shape: Shape?, limit: Int) -> Bool {
        guard depth < min(limit, Self.capacity &- 1) else { return false }
        depth &+= 1
        steps[depth] = Step(shape: shape, index: -1)
        return true
    }

    mutating func leave() { depth -= 1 }

    mutating func reset() { depth = 0 }

    /// A copy that is cheap to make, since few types ever ask for their path.
    var snapshot: PathStep {
        guard depth > 0 else { return .none }
        let copy = Array(UnsafeBufferPointer(start: steps + 1, count: depth))
        return .several { copy.map(Self.key) }
    }

    private static func key(for step: Step) -> any CodingKey {
        guard let name = step.shape?.dropFirst(step.index).first(where: { _ in true }) else {
            return PlainKey(intValue: step.index)
        }
        return PlainKey(stringValue: String(decoding: name, as: UTF8.self))
    }
}
