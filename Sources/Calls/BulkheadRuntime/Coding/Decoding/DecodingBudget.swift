internal import BulkheadManifest

/// How much memory a body's values may take once they are decoded. Two bytes can stand for a nil of any size, so the
/// limit on a message's bytes doesn't bound that.
struct DecodingBudget {
    /// An integer takes one byte to send and eight to keep, so this much growth is ordinary.
    private static let ordinaryGrowth: Int = 8

    private var ordinary: Int = 0
    private var most: Int = 0
    var spent: Int = 0

    init() {}

    init(for bytes: Bytes, limits: Limits) {
        ordinary = Self.ordinaryGrowth &* bytes.count
        most = max(ordinary, limits.messageBytes)
    }

    /// What has been spent beyond the ordinary.
    var excess: Int { max(spent &- ordinary, 0) }

    /// Returns false if that was too much.
    @inline(__always)
    mutating func allows(_ bytes: Int) -> Bool {
        spent &+= bytes
        return spent <= most
    }

    mutating func spend(_ bytes: Int) throws(WireError) {
        guard !allows(bytes) else { return }
        throw WireError(
            kind: .tooLarge,
            description: "a message's values would take more than \(most) bytes of memory, which MessageLimit raises")
    }
}
