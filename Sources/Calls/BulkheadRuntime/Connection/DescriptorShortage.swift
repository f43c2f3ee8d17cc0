internal import BulkheadSystem

/// Decides how a connection reads while this process has few descriptors left. No window bounds those of results, which
/// can arrive faster than their callers let go of them.
struct DescriptorShortage {
    enum Step {
        case end
        case wait
        /// Leave a message in the socket if its descriptors don't fit.
        case readIfThereIsRoom
        /// Take it all the same, which fails its call.
        case read
    }

    /// How long reading waits at first, so that the rest of the program has some descriptors too.
    private static let courtesy: Duration = .seconds(1)
    /// How long a message may wait for room. The program may be keeping its descriptors until it has that very message.
    private static let patience: Duration = .seconds(60)

    let began: Instant
    /// When the next message was first found not to fit.
    var fullSince: Instant?

    /// `isAwaited` says whether a caller or a stream's reader could still use a message.
    func next(in table: DescriptorTable, isAwaited: Bool, now: Instant) -> Step {
        let room = table.room
        if room >= table.ample { return .end }
        guard isAwaited, now < (fullSince ?? now) + Self.patience else { return .read }
        return room < table.reserve && now < began + Self.courtesy ? .wait : .readIfThereIsRoom
    }
}
