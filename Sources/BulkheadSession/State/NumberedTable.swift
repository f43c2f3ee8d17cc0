/// A table by number, for sessions and calls. `Dictionary` would spend longer hashing than a lookup takes here.
struct NumberedTable<Number: FixedWidthInteger & UnsignedInteger & Sendable, Value>: Sequence {
    typealias Element = (key: Number, value: Value)

    /// A peer chooses its numbers, and can't make them collide without knowing this.
    private let multiplier: UInt64 = tableMultiplier
    /// Zero marks a free slot, and is never a key. There are a power of two, and at most half are used.
    private var numbers: [Number] = []
    private var slots: [Value?] = []
    private(set) var count: Int = 0

    var isEmpty: Bool { count == 0 }
    var keys: [Number] { numbers.filter { $0 != 0 } }
    var values: [Value] { slots.compactMap { $0 } }

    func makeIterator() -> [Element].Iterator { Array(zip(keys, values)).map { (key: $0, value: $1) }.makeIterator() }

    /// It is good until a value is added or removed.
    @inline(__always)
    func index(of key: Number) -> Int? {
        guard count > 0, key != 0 else { return nil }
        let index = place(for: key)
        return numbers[index] == key ? index : nil
    }

    subscript(at index: Int) -> Value {
        @inline(__always) _read { yield slots[index]! }
        @inline(__always) _modify { yield &slots[index]! }
    }

    /// For reading a value, or changing it where it is. It adds nothing.
    subscript(key: Number) -> Value? {
        get { index(of: key).map { self[at: $0] } }
        _modify {
            guard let index = index(of: key) else {
                var nothing: Value?
                yield &nothing
                precondition(nothing == nil, "use `add`")
                return
            }
            yield &slots[index]
            precondition(slots[index] != nil, "use `removeValue`")
        }
    }

    /// The key must be new, and not zero.
    mutating func add(_ value: consuming Value, forKey key: Number) {
        if 2 * count >= numbers.count { grow() }
        let index = place(for: key)
        precondition(key != 0 && numbers[index] == 0)
        numbers[index] = key
        slots[index] = consume value
        count += 1
    }

    @discardableResult
    mutating func removeValue(forKey key: Number) -> Value? {
        guard var gap = index(of: key) else { return nil }
        let (value, mask) = (slots[gap].take(), numbers.count &- 1)
        // Those that follow move back, unless that would put them before their first choice.
        var next = (gap &+ 1) & mask
        while numbers[next] != 0 {
            if (next &- firstChoice(for: numbers[next])) & mask >= (next &- gap) & mask {
                numbers[gap] = numbers[next]
                slots.swapAt(gap, next)
                gap = next
            }
            next = (next &+ 1) & mask
        }
        numbers[gap] = 0
        count -= 1
        return value
    }

    @inline(__always)
    private func firstChoice(for key: Number) -> Int {
        let mixed = UInt64(key) &* multiplier
        return Int(truncatingIfNeeded: ((mixed ^ mixed &>> 32) &* multiplier) &>> 32) & (numbers.count &- 1)
    }

    @inline(__always)
    private func place(for key: Number) -> Int {
        var index = firstChoice(for: key)
        while numbers[index] != key, numbers[index] != 0 { index = (index &+ 1) & (numbers.count &- 1) }
        return index
    }

    private mutating func grow() {
        let (old, size) = (Array(self), Swift.max(2 * numbers.count, 4))
        (numbers, slots, count) = (Array(repeating: 0, count: size), Array(repeating: nil, count: size), 0)
        for (key, value) in old { add(value, forKey: key) }
    }
}

extension NumberedTable: Sendable where Value: Sendable {}

private let tableMultiplier: UInt64 = .random(in: .min ... .max) | 1
