internal import BulkheadSystem

/// Decides how a connection reads once its results have brought descriptors. The call window limits the descriptors in
/// calls, but results can bring theirs faster than their callers close them.
///
/// The kernel drops the descriptors that don't fit in a process's table. So the reader peeks at each message, and takes
/// the message only if they all came.
struct DescriptorPacing {
    enum Step: Equatable {
        case wait
        /// A message with more descriptors than `room` stays in the socket. With nil it is taken, and may fail its call.
        case read(room: Int?)
    }

    /// libdispatch traps if it can't open a file, so results never take the last few descriptors.
    private static let neverTaken: Int = 4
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
        if scarceSince != nil, DescriptorTable().isEndFree { scarceSince = nil }
        guard let since = scarceSince ?? fullSince else { return .read(room: .max) }
        guard now < (fullSince ?? now) + Self.patience, isAwaited() else { return .read(room: nil) }
        let table = DescriptorTable()
        let room = table.room
        return room < table.reserve && now < since + Self.courtesy ? .wait : .read(room: max(room - Self.neverTaken, 0))
    }
}
