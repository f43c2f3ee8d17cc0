internal import BulkheadManifest
internal import BulkheadSystem
internal import Synchronization

/// The calls of one of this side's one-way closures that have arrived and have yet to run. It exists while there are
/// any, and one job at a time runs them in order. Unchecked because the connection's lock guards `calls`.
final class OneWayQueue: @unchecked Sendable {
    struct Call {
        /// The arguments, or why the peer couldn't send them.
        let content: CallOutcome
        let cost: Int
        /// This side's call whose handler made it.
        let parent: OutgoingCall?
        /// Those of `parent`, which keeps them.
        let taskLocals: ObjectIdentifier?
    }

    let id: ObjectID
    let server: ObjectServer
    let session: Session
    fileprivate var calls: [Call] = []

    fileprivate init(_ id: ObjectID, server: ObjectServer, session: Session) {
        self.id = id
        self.server = server
        self.session = session
    }
}

/// The one-way calls of a connection that have been sent and have not yet run, measured by their cost.
struct OneWayBacklog {
    /// A caller waits while its closure, or all closures together, are this far behind.
    static let closureWindow: Int = 1 << 20
    static let connectionWindow: Int = 16 << 20
    /// A closure's first calls are written at once, so that a crash doesn't lose them. Beyond this, they share writes.
    static let unbatched: Int = 32 * callCost
    /// What a call costs besides its body and its descriptors.
    private static let callCost: Int = 512

    var sent: Int = 0
    var received: Int = 0
    /// Threads that are waiting for room.
    var waiters: [Promise<Void>] = []

    static func cost(of body: Bytes) -> Int { Credit(for: body).bytes + callCost }
}

/// The rules for one-way calls.
extension ConnectionState {
    // MARK: Making them

    /// Sends the call, or else returns what to wait for. Nothing is sent once the session has ended.
    mutating func sendOneWayCall(_ call: OneWayCall, body: Bytes, failure: FailureHeader?, in session: Session)
        -> Promise<Void>?
    {
        guard session.reason == nil, !isClosed else { return nil }
        let isCongested = output.unsentBytes >= OutputProgress.congestedBytes
        guard session.oneWayCosts[call.closure, default: 0] < OneWayBacklog.closureWindow,
            oneWay.sent < OneWayBacklog.connectionWindow, !isCongested
        else {
            // A handler that went on waiting could not heed its cancellation, and would be taken for a stuck one.
            if session.running[call.parent]?.cancelledAt ?? .never != .never { return nil }
            if isCongested { hasCongestedProducer = true }
            oneWay.waiters.append(Promise())
            return oneWay.waiters.last
        }
        let failure = failure ?? objectError(for: body, in: session).map(FailureHeader.init(refusingReply:))
        if let failure {
            send(.oneWayFailure(call, failure))
        } else {
            let counts = FrameCounts(of: body, objects: exportObjects(of: body, in: session))
            send(body: body) { $0.put(call, counts: counts) }
        }
        let cost = OneWayBacklog.cost(of: failure == nil ? body : .empty)
        session.oneWayCosts[call.closure, default: 0] += cost
        oneWay.sent += cost
        return nil
    }

    mutating func oneWayCallsRan(on id: ObjectID, cost: Int, in session: Session) throws(BulkheadError) {
        guard let sent = session.oneWayCosts[id], cost <= sent else {
            throw .violation("it reported more calls of closure \(id) than were made")
        }
        session.oneWayCosts[id] = cost < sent ? sent - cost : nil
        oneWay.sent -= cost
        wakeOneWayCallers()
    }

    mutating func wakeOneWayCallers() {
        for waiter in exchange(&oneWay.waiters, with: []) { effects.append(.run { waiter.fulfill(()) }) }
    }

    /// The calls that have arrived still run.
    mutating func endOneWayCalls(in session: Session) {
        oneWay.sent -= exchange(&session.oneWayCosts, with: [:]).values.reduce(0, +)
        wakeOneWayCallers()
    }

    // MARK: Taking them

    mutating func oneWayCallArrived(_ call: OneWayCall, body: Bytes, failure: FailureHeader?, in session: Session)
        throws(BulkheadError)
    {
        guard case .object(let server) = session.objects.exports[call.closure], server.isOneWay else {
            throw .violation("it called closure \(call.closure), which it doesn't hold")
        }
        // The margin is for sessions that have ended, whose calls the peer no longer counts.
        guard oneWay.received < 2 * OneWayBacklog.connectionWindow else {
            throw .violation("it is more than \(OneWayBacklog.connectionWindow >> 20) MiB of one-way calls ahead")
        }
        let parent = session.sent[call.parent].flatMap { $0.place == .sent ? $0 : nil }
        if let parent {
            parent.oneWayCalls.waiting += 1
            parent.hasOneWayCalls.store(true, ordering: .relaxed)
        }
        let queue =
            session.oneWayQueues[call.closure]
            ?? addQueue(call.closure, server: server, to: session, with: parent?.taskLocals)
        let cost = OneWayBacklog.cost(of: body)
        queue.calls.append(
            OneWayQueue.Call(
                content: failure.map { .failure($0, .empty) } ?? .reply(body), cost: cost, parent: parent,
                taskLocals: parent?.taskLocals.map(ObjectIdentifier.init)))
        oneWay.received += cost
    }

    private mutating func addQueue(
        _ id: ObjectID, server: ObjectServer, to session: Session, with taskLocals: CallersTaskLocals?
    ) -> OneWayQueue {
        let queue = OneWayQueue(id, server: server, session: session)
        session.oneWayQueues.add(queue, forKey: id)
        effects.append(.run { queue.start(with: taskLocals) })
        return queue
    }

    /// Returns the calls to run next, of those that are for a job with these values. When there are none, that job is at an
    /// end, and another is started for any calls that are left.
    mutating func takeCalls(from queue: OneWayQueue, with taskLocals: CallersTaskLocals?) -> [OneWayQueue.Call] {
        if queue.calls.isEmpty { queue.session.oneWayQueues.removeValue(forKey: queue.id) }
        guard let other = queue.calls.firstIndex(where: { $0.taskLocals != taskLocals.map(ObjectIdentifier.init) })
        else {
            return exchange(&queue.calls, with: [])
        }
        if other == 0 { effects.append(.run { [next = queue.calls[0].parent?.taskLocals] in queue.start(with: next) }) }
        defer { queue.calls.removeFirst(other) }
        return Array(queue.calls[..<other])
    }

    mutating func finish(_ calls: ArraySlice<OneWayQueue.Call>, of queue: OneWayQueue) {
        var cost = 0
        for call in calls {
            cost += call.cost
            guard let parent = call.parent else { continue }
            parent.oneWayCalls.waiting -= 1
            if parent.oneWayCalls.waiting == 0, let done = parent.oneWayCalls.done.take() {
                effects.append(.run { done.fulfill(()) })
            }
        }
        oneWay.received -= cost
        if queue.session.reason == nil, !isClosed { send(.oneWayCallsRan(queue.session.id, queue.id, cost: cost)) }
    }
}
