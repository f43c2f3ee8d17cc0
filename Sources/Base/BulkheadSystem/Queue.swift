/// First in, first out, in a ring that grows. It is inlinable so that other modules specialise it.
@usableFromInline
package struct Queue<Element> {
    @usableFromInline var slots: [Element?] = []
    @usableFromInline var head: Int = 0
    @usableFromInline var used: Int = 0

    @inlinable package init() {}

    @inlinable package var count: Int { used }
    @inlinable package var isEmpty: Bool { used == 0 }
    @inlinable package var first: Element? { isEmpty ? nil : slots[head] }

    @inlinable package mutating func append(_ element: consuming Element) {
        if used == slots.count { grow() }
        slots[index(used)] = element
        used &+= 1
    }

    @inlinable @inline(never) mutating func grow() {
        var larger = [Element?](repeating: nil, count: used + max(used, 8))
        for offset in 0..<used { larger[offset] = slots[index(offset)].take() }
        slots = larger
        head = 0
    }

    @inlinable package mutating func popFirst() -> Element? {
        guard !isEmpty else { return nil }
        defer {
            head = index(1)
            used -= 1
        }
        return slots[head].take()
    }

    /// Oldest first.
    @inlinable package var elements: [Element] { (0..<used).map { slots[index($0)]! } }

    /// The capacity is always a power of two.
    @inlinable func index(_ offset: Int) -> Int { (head &+ offset) & (slots.count &- 1) }
}

extension Queue: Sendable where Element: Sendable {}
