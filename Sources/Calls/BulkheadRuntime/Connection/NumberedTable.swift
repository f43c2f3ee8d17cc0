/// A table of records by number, for sessions, calls and objects. `Dictionary` would spend longer hashing than a lookup takes here.
struct NumberedTable<Number: FixedWidthInteger & UnsignedInteger & Sendable, Value>: ~Copyable {
    private struct Slot {
        /// Zero marks a free slot, and is never a key.
        var key: Number = 0
        var value: Value?
    }

    /// A peer chooses its numbers, and can't make them collide without knowing this.
    private let multiplier: UInt64 = tableMultiplier
    /// There are none or a power of two, and at most half are used.
    private var slots: UnsafeMutableBufferPointer<Slot> = UnsafeMutableBufferPointer(start: nil, count: 0)
    private(set) var count: Int = 0

    init() {}

    deinit {
        slots.deinitialize()
        slots.deallocate()
    }

    var isEmpty: Bool { count == 0 }
    var keys: [Number] { slots.map(\.key).filter { $0 != 0 } }
    var values: [Value] { slots.compactMap(\.value) }

    subscript(key: Number) -> Value? { count == 0 ? nil : slots[place(for: key)].value }

    func contains(where matches: (Value) -> Bool) -> Bool {
        count > 0 && slots.contains { $0.value.map(matches) == true }
    }

    /// The key must be new, and not zero.
    mutating func add(_ value: consuming Value, forKey key: Number) {
        if 2 &* count >= slots.count { grow() }
        let index = place(for: key)
        precondition(key != 0 && slots[index].key == 0)
        slots[index] = Slot(key: key, value: value)
        count &+= 1
    }

    @discardableResult
    mutating func removeValue(forKey key: Number) -> Value? {
        guard count > 0, case var gap = place(for: key), let value = slots[gap].value.take() else { return nil }
        slots[gap].key = 0
        // Those that follow move back, unless that would put them before their first choice.
        let mask = slots.count &- 1
        var next = (gap &+ 1) & mask
        while slots[next].key != 0 {
            if (next &- firstChoice(for: slots[next].key)) & mask >= (next &- gap) & mask {
                slots.swapAt(gap, next)
                gap = next
            }
            next = (next &+ 1) & mask
        }
        count &-= 1
        return value
    }

    @inline(__always)
    private func firstChoice(for key: Number) -> Int {
        let mixed = UInt64(key) &* multiplier
        return Int(truncatingIfNeeded: ((mixed ^ mixed &>> 32) &* multiplier) &>> 32) & (slots.count &- 1)
    }

    @inline(__always)
    private func place(for key: Number) -> Int {
        var index = firstChoice(for: key)
        while slots[index].key != key, slots[index].key != 0 { index = (index &+ 1) & (slots.count &- 1) }
        return index
    }

    @inline(never)
    private mutating func grow() {
        let old = exchange(&slots, with: .allocate(capacity: max(2 * slots.count, 4)))
        slots.initialize(repeating: Slot())
        for slot in old where slot.key != 0 { slots[place(for: slot.key)] = slot }
        old.deinitialize()
        old.deallocate()
    }
}

// It owns its memory, as an array does.
extension NumberedTable: @unchecked Sendable where Value: Sendable {}

private let tableMultiplier: UInt64 = .random(in: .min ... .max) | 1
