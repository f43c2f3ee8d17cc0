/// Counts times in buckets, of which there are eight for each doubling.
package struct TimeHistogram: Hashable, Sendable {
    private static let stepBits: Int = 3

    package private(set) var count: Int = 0
    package private(set) var total: Int128 = 0
    package private(set) var longest: Int64 = 0
    private var buckets: [Int] = Array(repeating: 0, count: Int64.bitWidth << stepBits)

    package init() {}

    @inline(__always)
    package mutating func add(nanoseconds: Int64) {
        let shift = max(Int64.bitWidth &- nanoseconds.leadingZeroBitCount &- Self.stepBits &- 1, 0)
        buckets[shift &<< Self.stepBits &+ Int(nanoseconds &>> shift)] += 1
        count += 1
        total &+= Int128(nanoseconds)
        longest = max(longest, nanoseconds)
    }

    /// A time that so many of those counted don't exceed. It is at most an eighth above the shortest such time.
    package func nanoseconds(covering wanted: Int) -> Int64 {
        var covered = 0
        for (bucket, count) in buckets.enumerated() {
            covered += count
            guard covered >= wanted else { continue }
            let shift = max(bucket >> Self.stepBits - 1, 0)
            return min(Int64(bucket - shift << Self.stepBits + 1) << shift &- 1, longest)
        }
        return longest
    }
}
