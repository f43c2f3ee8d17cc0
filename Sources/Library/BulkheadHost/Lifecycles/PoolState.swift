/// Decides which call gets which of a pool's processes, and when another is started. It does nothing itself.
struct PoolState<Member: AnyObject & Sendable> {
    typealias Ticket = UInt64
    /// Whose calls a process takes: those of one client that has granted a folder or, if nil, everyone else's.
    typealias Owner = UInt64?

    private struct Waiting {
        let ticket: Ticket
        let owner: Owner
        let isNested: Bool
    }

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
    private var idle: [(member: Member, owner: Owner)] = []
    private var queue: [Waiting] = []
    /// An idle member that is being ended, to make room for another owner's.
    private var evicted: ObjectIdentifier?
    /// Each call asks for at most one spare, so one that dies at start is not started in a loop.
    var wantsSpare: Bool = false
    private var isStartingSpare: Bool = false

    init(size: Int, queueLimit: Int) { (self.size, self.queueLimit) = (size, queueLimit) }

    /// Returns false if the call must fail. A nested one may be what the others are waiting for, so it goes first, and
    /// only if a place is bound to come free without any of them finishing.
    mutating func enqueue(_ ticket: Ticket, for owner: Owner = nil, isNested: Bool) -> Bool {
        let ahead = isNested ? queue.prefix { $0.isNested }.count : queue.count
        guard leases + ahead < size + (isNested ? 0 : queueLimit) else { return false }
        queue.insert(Waiting(ticket: ticket, owner: owner, isNested: isNested), at: ahead)
        return true
    }

    mutating func withdraw(_ ticket: Ticket) { queue.removeAll { $0.ticket == ticket } }

    /// Call it after each event, until it returns nil.
    mutating func nextGrant() -> (Ticket, Grant)? {
        guard let next = queue.first, leases < size else { return nil }
        // The last to be used goes first, so that those which aren't needed become idle and stop.
        let place = idle.lastIndex { $0.owner == next.owner }
        guard place != nil || processes < size else { return nil }
        leases += 1
        if let place { return (queue.removeFirst().ticket, .member(idle.remove(at: place).member)) }
        processes += 1
        return (queue.removeFirst().ticket, .start)
    }

    mutating func endLease() { leases -= 1 }

    mutating func becameIdle(_ member: Member, for owner: Owner = nil) { idle.append((member, owner)) }

    /// An idle member that there is no place for, since the pool has been made smaller.
    mutating func nextSurplus() -> Member? {
        !idle.isEmpty && leases + idle.count > size ? idle.removeFirst().member : nil
    }

    /// An idle member that holds the place which the next call needs. Call it when `nextGrant` has returned nil.
    mutating func nextEviction() -> Member? {
        guard !queue.isEmpty, leases < size, !idle.isEmpty, evicted == nil else { return nil }
        let member = idle.removeFirst().member
        evicted = ObjectIdentifier(member)
        return member
    }

    mutating func takeIdle(of owner: Owner) -> [Member] {
        defer { idle.removeAll { $0.owner == owner } }
        return idle.filter { $0.owner == owner }.map(\.member)
    }

    mutating func processEnded(_ member: Member?) {
        processes -= 1
        idle.removeAll { $0.member === member }
        if evicted == member.map(ObjectIdentifier.init) { evicted = nil }
    }

    /// If this returns true, `spareStarted` must follow.
    mutating func beginSpare() -> Bool {
        if isStartingSpare || idle.contains(where: { $0.owner == nil }) { wantsSpare = false }
        guard wantsSpare, queue.isEmpty, processes < size else { return false }
        (wantsSpare, isStartingSpare) = (false, true)
        processes += 1
        return true
    }

    mutating func spareStarted() { isStartingSpare = false }
}
