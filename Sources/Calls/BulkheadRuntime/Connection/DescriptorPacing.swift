internal import BulkheadSystem

/// Decides how a connection reads once its results have brought descriptors. The call window limits the descriptors in
/// calls, but results can bring theirs faster than their callers close them.
struct DescriptorPacing {
    enum Step {
        case wait
        /// Leave a message in the socket if its descriptors don't fit.
        case readIfThereIsRoom
        /// Take it all the same, which fails its call.
        case read
    }

    /// How long reading waits when few descriptors are free, so that the rest of the program has some too.
    private static let courtesy: Duration = .seconds(1)
    /// How long a message may wait for room. The program may be keeping its descriptors until it has that very message.
    private static let patience: Duration = .seconds(60)

    /// Since when few descriptors have been free.
    var scarceSince: Instant?
    /// Since when the next message has been found not to fit.
    var fullSince: Instant?

    /// `isAwaited` says whether a caller or a stream's reader could still use a message.
    mutating func next(now: Instant, isAwaited: () -> Bool) -> Step {
        if let fullSince { return now < fullSince + Self.patience && isAwaited() ? .readIfThereIsRoom : .read }
        if scarceSince != nil, DescriptorTable().hasReserve { scarceSince = nil }
        guard let scarceSince, now < scarceSince + Self.courtesy, isAwaited() else { return .readIfThereIsRoom }
        return .wait
    }
}
