internal import BulkheadManifest
internal import BulkheadSystem

/// How far the peer is behind with its reading. Positions count all that the connection has ever queued.
struct OutputProgress {
    /// With this much unsent, streams pause, whatever credit a peer that doesn't read has given them.
    static let congestedBytes: Int = 1 << 20
    /// A peer that is a window behind counts as stalled if it reads less than an eighth of a window in this time.
    private static let stallTime: Duration = .seconds(2)

    /// Unsent answers keep their descriptors open, so no window's worth may be more than this.
    private let mostDescriptors: Int = max(DescriptorTable().limit / 4, 1)

    var queuedBytes: Int = 0
    /// What the writer has taken out of the outbox.
    var takenBytes: Int = 0
    var sentBytes: Int = 0
    var queuedDescriptors: Int = 0
    var sentDescriptors: Int = 0
    /// Set once writing has failed or the connection has closed. What is queued after that is dropped.
    var hasStopped: Bool = false
    /// When the peer last read anything, while more is waiting for room in the socket. Otherwise it is `.never`.
    var blockedSince: Instant = .never
    /// From when the peer is found to be stalled until it has caught up.
    private(set) var isPeerStalled: Bool = false
    private(set) var nextStallCheck: Instant = .never
    private var sentAtLastCheck: (bytes: Int, descriptors: Int) = (0, 0)

    var unsentBytes: Int { hasStopped ? 0 : queuedBytes &- sentBytes }

    /// How many whole windows of bytes or descriptors are unsent.
    @inline(__always)
    func unsentWindows(_ limits: Limits) -> Int {
        guard unsentBytes >= Self.congestedBytes || queuedDescriptors > sentDescriptors, !hasStopped else { return 0 }
        return windows(bytes: unsentBytes, descriptors: queuedDescriptors - sentDescriptors, limits)
    }

    /// For when the peer has fallen a window behind.
    mutating func watchForStall(now: Instant) {
        nextStallCheck = now + Self.stallTime
        sentAtLastCheck = (sentBytes, sentDescriptors)
    }

    mutating func peerCaughtUp() {
        isPeerStalled = false
        nextStallCheck = .never
    }

    mutating func checkForStall(now: Instant, limits: Limits) {
        guard nextStallCheck <= now else { return }
        let eighths = windows(
            bytes: 8 * (sentBytes - sentAtLastCheck.bytes),
            descriptors: 8 * (sentDescriptors - sentAtLastCheck.descriptors), limits)
        guard eighths == 0 else { return watchForStall(now: now) }
        isPeerStalled = true
        nextStallCheck = .never
    }

    private func windows(bytes: Int, descriptors: Int, _ limits: Limits) -> Int {
        max(
            bytes / max(limits.windowBytes, limits.messageBytes, Self.congestedBytes),
            descriptors / min(max(limits.windowDescriptors, limits.descriptors), mostDescriptors))
    }
}
