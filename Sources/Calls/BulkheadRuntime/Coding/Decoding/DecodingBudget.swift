internal import BulkheadManifest

/// Shares memory between the bodies that are being decoded, or are in use, at the same time.
package protocol ExcessAccount: AnyObject {
    /// Counts at least so many bytes beyond the ordinary for this body. Returns false if the others leave no room.
    func hold(excessBytes bytes: Int) -> Bool
}

/// How much memory a body's values may take once they are decoded. Two bytes can stand for a nil of any size, so the
/// limit on a message's bytes doesn't bound that.
struct DecodingBudget {
    /// An integer takes one byte to send and eight to keep, so this much growth is ordinary.
    private static let ordinaryGrowth: Int = 8
    /// How much may be spent between two reports to the account.
    private static let step: Int = 16 << 10

    private var ordinary: Int = 0
    private var most: Int = 0
    /// How much may have been spent before the account has to be asked again.
    private var cleared: Int = 0
    var account: (any ExcessAccount)?
    var spent: Int = 0

    init() {}

    init(for bytes: Bytes, limits: Limits, account: (any ExcessAccount)?) {
        ordinary = Self.ordinaryGrowth &* bytes.count
        most = max(ordinary, limits.messageBytes)
        cleared = min(most, ordinary &+ Self.step)
        self.account = account
    }

    /// What has been spent beyond the ordinary.
    var excess: Int { max(spent &- ordinary, 0) }

    /// Returns false if that was too much.
    @inline(__always)
    mutating func allows(_ bytes: Int) -> Bool {
        spent &+= bytes
        return spent <= cleared || clearMore()
    }

    @inline(never)
    private mutating func clearMore() -> Bool {
        guard spent <= most, account?.hold(excessBytes: excess) ?? true else { return false }
        cleared = min(most, spent &+ Self.step)
        return true
    }

    mutating func spend(_ bytes: Int) throws(WireError) {
        guard !allows(bytes) else { return }
        throw WireError(
            kind: .tooLarge,
            description: "a message's values would take more than \(most) bytes of memory, which MessageLimit raises")
    }
}
