internal import BulkheadManifest
package import BulkheadSystem

/// Serves a session. Its methods are called in the order of the frames, often on the event loop, so they must hand on
/// any work that takes time. Each call must be answered.
package protocol SessionHandler: AnyObject, Sendable {
    func receive(_ call: IncomingCall)
    func sessionEnded(_ reason: BulkheadError)
}

/// Returns why the peer is refused, if it is.
package typealias PeerCheck = @Sendable (Connection) -> BulkheadError?

/// One conversation on a connection, in which either side may call the other. Unchecked because the connection's lock
/// guards it.
package final class Session: @unchecked Sendable {
    package let connection: Connection
    let id: SessionID

    // This side's calls.
    @exclusivity(unchecked) var sent: NumberedTable<CallID, OutgoingCall> = NumberedTable()
    /// Those that wait for room. Some may have ended meanwhile, and `unsentCount` leaves those out.
    var unsent: Queue<OutgoingCall> = Queue()
    var unsentCount: Int = 0
    /// The memory that those in `unsent` take.
    var unsentBytes: Int = 0
    var lastSent: CallID = 0
    var outgoingLoad: Load = Load()
    var lastAcceptedByPeer: CallID?
    /// Whether a call waits until the others have been answered, unless it is nested.
    var takesTurns: Bool = false
    /// Set if the peer keeps the state of one client.
    var lossReport: LossReport?

    // The peer's calls.
    @exclusivity(unchecked) var running: NumberedTable<CallID, IncomingCall> = NumberedTable()
    /// Where the answers end that may not have left yet. The peer can't have seen those, so their calls still fill its
    /// window; otherwise one that never reads could have replies pile up here without end.
    @exclusivity(unchecked) var answerEnds: Queue<Int> = Queue()
    var lastAccepted: CallID = 0
    var incomingLoad: Load = Load()
    var handler: (any SessionHandler)?
    /// How many things the handler's calls and its end are waiting for: the handler itself, and a check of the peer.
    var holds: Int = 1
    /// Calls that came during a hold. The window bounds them.
    var early: [IncomingCall] = []
    /// Calls that came while the connection was holding them. They count as running, so the window bounds them too.
    var held: [IncomingCall] = []
    /// How many batches of released objects have yet to be freed before another call may start.
    var releasesInTurn: Int = 0

    @exclusivity(unchecked) var objects: SessionObjects = SessionObjects()
    /// For each of the peer's one-way closures, the cost of this side's calls that have yet to run.
    @exclusivity(unchecked) var oneWayCosts: [ObjectID: Int] = [:]
    @exclusivity(unchecked) var oneWayQueues: NumberedTable<ObjectID, OneWayQueue> = NumberedTable()
    var hasLostOneWayCall: Bool = false

    /// Why the helper is not idle, as it last said. Both sides keep this.
    var activities: [String] = []
    var lastNotice: OutgoingCall?

    /// What the peer takes. It is set before any of its calls is served, and never changes after that.
    var sendLimits: Limits
    var peerCheck: PeerCheck?
    /// While this is set, its own calls wait unsent.
    var isCheckingPeer: Bool = false
    var ownsConnection: Bool = false
    /// Whether it has stopped being anyone's live session.
    var isRetired: Bool = false
    /// Set once its helper is bound to be ended. The peer's objects then take only nested calls.
    var withdrawal: BulkheadError?
    var reason: BulkheadError?

    init(id: SessionID, connection: Connection, sendLimits: Limits) {
        self.id = id
        self.connection = connection
        self.sendLimits = sendLimits
    }

    /// Why the session ended, if it has. It is known before any call fails for that reason.
    package var endReason: BulkheadError? { connection.guarded.withLock { _ in reason } }

    package var hasEnded: Bool { endReason != nil }

    /// Whether it has ended with nothing in it for a handler.
    package var isAbandoned: Bool { connection.guarded.withLock { _ in reason != nil && early.isEmpty } }

    /// Starts delivering calls. It must be called at most once. The session keeps `handler` until it ends.
    package func serve(with handler: any SessionHandler) {
        connection.guarded.withLock { _ in self.handler = handler }
        liftHold()
    }

    /// The last hold stays until the calls that it has kept are delivered, so that no later one overtakes them.
    private func liftHold() {
        var isLifted = false
        while !isLifted {
            connection.update { state in
                if holds == 1, !early.isEmpty, let handler {
                    state.effects += exchange(&early, with: []).map { .serve($0, handler) }
                    return
                }
                isLifted = true
                holds -= 1
                guard holds == 0, let reason, let handler = handler.take() else { return }
                state.effects.append(.run { handler.sessionEnded(reason) })
            }
        }
    }

    /// Ends the session, before any call passes in it, unless the peer passes the check.
    package func restrictPeer(by check: @escaping PeerCheck) {
        let (isGreeted, _) = connection.update { ($0.phase != .awaitingHello, exchange(&peerCheck, with: check)) }
        if isGreeted, let refusal = check(connection) { close(refusal) }
    }

    /// For the peer's hello. A check can take long, as when it hashes a file, so it is not made by the reader.
    func checkPeerAndGoOn() {
        connection.loop.execute { [self] in
            if let refusal = connection.update({ _ in peerCheck })?(connection) { close(refusal) }
            connection.update { state in
                isCheckingPeer = false
                state.sendWaiting(in: self)
            }
            liftHold()
        }
    }

    /// For the only session of a connection.
    package func closeConnectionAtEnd() {
        connection.update { state in
            ownsConnection = true
            if let reason { state.sayGoodbye(reason) }
        }
    }

    /// Tells the peer why, fails this side's calls and cancels the peer's.
    package func close(_ reason: BulkheadError) { connection.update { $0.close(self, reason: reason, now: .now) } }

    /// Refuses further calls that come to it as a destination's live session. It calls nobody, so a lock may be held.
    package func retire() { connection.guarded.withLock { _ in isRetired = true } }

    /// Fails the calls that are still waiting for room in the window, and later calls on the peer's objects.
    package func withdrawUnsentCalls(with error: BulkheadError) {
        connection.update { state in
            withdrawal = error
            for call in unsent.elements { noteLoss(error, failing: call) }
            state.failUnsent(in: self) { _ in error }
        }
    }

    /// For a peer that keeps the state of one client. It calls nobody, so a lock may be held.
    package func reportLoss(in report: LossReport) { connection.guarded.withLock { _ in lossReport = report } }
}

/// For a side that only calls.
package final class CallRefuser: SessionHandler {
    package init() {}

    package func receive(_ call: IncomingCall) {
        call.fail(FailureHeader(.unknownMethod, text: "This side of the session takes no calls."))
    }

    package func sessionEnded(_ reason: BulkheadError) {}
}

extension Session {
    /// Starts the host's side of a connection that closes when its peer goes, and opens a session on it.
    package static func only(on socket: consuming Socket, settings: Connection.Settings) throws -> Session {
        let connection = Connection(.host, socket: socket, settings: settings, loop: try EventLoop.shared())
        let session = try connection.openSession()
        try connection.start { event in
            switch event {
            case .ready, .sessionOpened, .overdue, .unused: break
            case .hungUp(let reason), .failed(let reason): connection.close(reason)
            }
        }
        return session
    }
}
