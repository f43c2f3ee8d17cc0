/// First in, first out, in a ring that grows.
package struct Queue<Element> {
    private var slots: [Element?] = []
    private var head: Int = 0
    package private(set) var count: Int = 0

    package init() {}

    package var isEmpty: Bool { count == 0 }
    package var first: Element? { isEmpty ? nil : slots[head] }

    package mutating func append(_ element: Element) {
        if count == slots.count {
            slots = slots[head...] + slots[..<head] + Array(repeating: nil, count: max(count, 8))
            head = 0
        }
        slots[index(count)] = element
        count += 1
    }

    package mutating func popFirst() -> Element? {
        guard !isEmpty else { return nil }
        defer {
            head = index(1)
            count -= 1
        }
        return slots[head].take()
    }

    package mutating func popLast() -> Element? {
        guard !isEmpty else { return nil }
        count -= 1
        return slots[index(count)].take()
    }

    /// The capacity is always a power of two.
    private func index(_ offset: Int) -> Int { (head + offset) & (slots.count - 1) }
}

extension Queue: Sendable where Element: Sendable {}
