/// Decides which call gets which of a pool's processes, and when another is started. It does nothing itself.
struct PoolState<Member: AnyObject & Sendable> {
    typealias Ticket = UInt64

    enum Grant {
        case member(Member)
        /// The call may start a process. If that fails, it must say so with `processEnded`.
        case start
    }

    /// The most processes at once, counting those that are starting or being ended.
    var size: Int
    private let queueLimit: Int
    private(set) var processes: Int = 0
    /// Grants that have not been handed back.
    private var leases: Int = 0
    private var idle: [Member] = []
    private var queue: [(ticket: Ticket, isNested: Bool)] = []
    /// Each call asks for at most one spare, so one that dies at start is not started in a loop.
    var wantsSpare: Bool = false
    private var isStartingSpare: Bool = false

    init(size: Int, queueLimit: Int) { (self.size, self.queueLimit) = (size, queueLimit) }

    /// Returns false if the call must fail. A nested one may be what the others are waiting for, so it goes first, and
    /// only if a place is bound to come free without any of them finishing.
    mutating func enqueue(_ ticket: Ticket, isNested: Bool) -> Bool {
        let ahead = isNested ? queue.prefix { $0.isNested }.count : queue.count
        guard leases + ahead < size + (isNested ? 0 : queueLimit) else { return false }
        queue.insert((ticket, isNested), at: ahead)
        return true
    }

    mutating func withdraw(_ ticket: Ticket) { queue.removeAll { $0.ticket == ticket } }

    /// Call it after each event, until it returns nil.
    mutating func nextGrant() -> (Ticket, Grant)? {
        guard !queue.isEmpty, leases < size, !idle.isEmpty || processes < size else { return nil }
        leases += 1
        // The last to be used goes first, so that those which aren't needed become idle and stop.
        if let member = idle.popLast() { return (queue.removeFirst().ticket, .member(member)) }
        processes += 1
        return (queue.removeFirst().ticket, .start)
    }

    mutating func endLease() { leases -= 1 }

    mutating func becameIdle(_ member: Member) { idle.append(member) }

    /// An idle member that there is no place for, since the pool has been made smaller.
    mutating func nextSurplus() -> Member? { !idle.isEmpty && leases + idle.count > size ? idle.removeFirst() : nil }

    mutating func processEnded(_ member: Member?) {
        processes -= 1
        idle.removeAll { $0 === member }
    }

    /// If this returns true, `spareStarted` must follow.
    mutating func beginSpare() -> Bool {
        if isStartingSpare || !idle.isEmpty { wantsSpare = false }
        guard wantsSpare, queue.isEmpty, processes < size else { return false }
        (wantsSpare, isStartingSpare) = (false, true)
        processes += 1
        return true
    }

    mutating func spareStarted() { isStartingSpare = false }
}
