/// What one side of a connection is willing to receive.
package struct Limits: Codable, Hashable, Sendable {
    package var messageBytes: Int = 64 << 20
    package var nesting: Int = 128
    /// Calls in flight in one session.
    package var windowCalls: Int = 1024
    /// The bytes of the calls in flight in one session.
    package var windowBytes: Int = 128 << 20
    /// Sessions that the other side may have open.
    package var sessions: Int = 256

    /// Protocol Buffers libraries stop at 2 GiB.
    package static let largestMessageBytes: Int = 1 << 30
    /// Codable recurses, and this many levels fit the smallest stack that a helper's threads have.
    package static let deepestNesting: Int = 512

    package init() {}

    /// The stricter of each pair of limits.
    package func intersection(_ other: Limits) -> Limits {
        var result = self
        for limit in Self.all { result[keyPath: limit] = min(self[keyPath: limit], other[keyPath: limit]) }
        return result
    }

    private static var all: [WritableKeyPath<Limits, Int>] {
        [\.messageBytes, \.nesting, \.windowCalls, \.windowBytes, \.sessions]
    }
}

/// The form in which a launcher tells a helper its limits: the numbers, separated by commas.
extension Limits: LosslessStringConvertible {
    package init?(_ description: String) {
        let numbers = description.split(separator: ",").map { Int($0) }
        guard numbers.count >= Self.all.count else { return nil }
        self.init()
        for (limit, number) in zip(Self.all, numbers) {
            guard let number, number > 0 else { return nil }
            self[keyPath: limit] = number
        }
    }

    package var description: String { Self.all.map { String(self[keyPath: $0]) }.joined(separator: ",") }
}
