internal import BulkheadDiscovery
internal import BulkheadSystem

/// Decides which call gets which of a supply's processes, and when another is started. It starts and ends none itself.
struct SupplyState {
    struct Request {
        let owner: HelperOwner
        let isNested: Bool
        /// False if nothing would end its wait for a place.
        let hasDeadline: Bool
        let staysUntilIdle: Bool
        /// It gets nil if its caller gives up first.
        let grant: Promise<RunningHelper?> = Promise()
    }

    enum Effect {
        case launch(RunningHelper)
        case grant(Request, RunningHelper)
        /// The text completes "The helper …".
        case dismiss(RunningHelper, String)
    }

    /// What an owner has to make up for when its spare is ended unused. With more owners than places, each call would
    /// otherwise cost two launches.
    private static let callsAfterWastedSpare: Int = 8

    /// The most processes at once, counting those that are starting or being ended.
    var capacity: Int = .max
    /// How many more spares may be started, and for whom. Only a call asks for them, so one that dies at start is not
    /// started in a loop.
    private var wantedSpares: [(owner: HelperOwner, count: Int)] = []
    /// False from when the host stops its helpers until its next call.
    var allowsSpares: Bool = true
    /// Whether each process takes one call at a time. Otherwise each owner has one process, for all its calls.
    private let isPool: Bool
    private let queueLimit: Int
    private let mostSpares: Int
    private var processes: Int = 0
    private var claims: Int = 0
    /// The helpers that can take a call, whether or not they have started yet.
    private var available: [RunningHelper] = []
    private var queue: [Request] = []
    /// An idle helper that is being ended, to make room for another owner's.
    private var evicted: ObjectIdentifier?

    init(isPool: Bool, queueLimit: Int, mostSpares: Int) {
        self.mostSpares = mostSpares
        self.isPool = isPool
        self.queueLimit = queueLimit
    }

    /// The places that won't come free until a call ends or a client goes.
    private var placesTaken: Int { isPool ? claims : available.count }

    func hasProcess(for owner: HelperOwner) -> Bool {
        isPool ? processes > 0 : available.contains { $0.owner === owner && $0.acceptsCalls }
    }

    /// Returns false if the call must fail. A nested one may be what the others are waiting for, so it goes first, and
    /// only if a place is bound to come free without any of them finishing.
    mutating func enqueue(_ request: Request) -> Bool {
        let needsPlace = isPool || !available.contains { $0.owner === request.owner }
        let ahead = !needsPlace ? 0 : request.isNested ? queue.prefix(while: \.isNested).count : queue.count
        let mayWait = request.hasDeadline && !request.isNested
        guard !needsPlace || placesTaken + ahead - (mayWait ? queueLimit : 0) < capacity else { return false }
        queue.insert(request, at: ahead)
        allowsSpares = true
        return true
    }

    mutating func withdraw(_ request: Request) { queue.removeAll { $0.grant === request.grant } }

    mutating func askForSpares(for owner: HelperOwner) {
        wantedSpares.removeAll { $0.owner === owner }
        if owner.callsBeforeSpares.withLock({ $0 == 0 }) { wantedSpares.append((owner, mostSpares)) }
    }

    /// The helpers that could take a call of this owner's now, or once they have started.
    func availableHelpers(of owner: HelperOwner) -> [RunningHelper] { available.filter { $0.owner === owner } }

    /// Takes those that have never had a call, and asks for others in their place.
    mutating func takeSpares(of identity: AppExtensionIdentity) -> [RunningHelper] {
        let spares = isPool ? available.filter { $0.callsBegun == 0 && $0.owner.identity == identity } : []
        available.removeAll { helper in spares.contains { $0 === helper } }
        for spare in spares { askForSpares(for: spare.owner) }
        return spares
    }

    mutating func endClaim() { claims -= 1 }

    /// For a pool's helper that has finished with its call.
    mutating func becameIdle(_ helper: RunningHelper) { if helper.acceptsCalls { available.append(helper) } }

    mutating func takeAvailable(of owner: HelperOwner) -> [RunningHelper] {
        wantedSpares.removeAll { $0.owner === owner }
        defer { available.removeAll { $0.owner === owner } }
        return available.filter { $0.owner === owner }
    }

    mutating func processEnded(_ helper: RunningHelper) {
        processes -= 1
        available.removeAll { $0 === helper }
        if evicted == ObjectIdentifier(helper) { evicted = nil }
        if helper.wasStopped { wantedSpares.removeAll { $0.owner === helper.owner } }
    }

    /// Follows each event.
    mutating func settle(makeHelper: (HelperOwner) -> RunningHelper) -> [Effect] {
        var effects: [Effect] = []
        func addProcess(for owner: HelperOwner) {
            let helper = makeHelper(owner)
            processes += 1
            available.append(helper)
            effects.append(.launch(helper))
        }
        while isPool, !available.isEmpty, claims + available.count > capacity {
            effects.append(.dismiss(available.removeFirst(), "was not needed in a smaller pool"))
        }
        while let next = queue.first, !isPool || claims < capacity {
            // The last to be used goes first, so that those which aren't needed become idle and stop.
            if let index = available.lastIndex(where: { $0.owner === next.owner }) {
                let isClaimed = available[index].claim(staysUntilIdle: next.staysUntilIdle)
                if isClaimed {
                    claims += 1
                    effects.append(.grant(queue.removeFirst(), available[index]))
                }
                if isPool || !isClaimed { available.remove(at: index) }
            } else if processes < capacity {
                addProcess(for: next.owner)
                // The owner's other calls need no place now, so they don't wait behind calls that do.
                if !isPool {
                    queue = queue.filter { $0.owner === next.owner } + queue.filter { $0.owner !== next.owner }
                }
            } else {
                guard isPool, evicted == nil, let idle = available.first else { break }
                evicted = ObjectIdentifier(idle)
                if idle.callsBegun == 0 {
                    idle.owner.callsBeforeSpares.withLock { $0 = max($0, Self.callsAfterWastedSpare) }
                }
                effects.append(.dismiss(available.removeFirst(), "made way for another client's"))
            }
        }
        for (owner, wanted) in exchange(&wantedSpares, with: []) where allowsSpares {
            var count = min(wanted, mostSpares - available.count { $0.owner === owner })
            while count > 0, queue.isEmpty, processes < capacity {
                count -= 1
                addProcess(for: owner)
            }
            if count > 0 { wantedSpares.append((owner, count)) }
        }
        return effects
    }
}
