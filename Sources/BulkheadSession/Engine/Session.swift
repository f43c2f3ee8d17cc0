internal import BulkheadLinux
internal import BulkheadWire
internal import Synchronization

/// Serves a session. Its methods are called in the order of the frames, often on the event loop, so they must hand on
/// any work that takes time.
package protocol SessionHandler: Sendable {
    func receive(_ call: IncomingCall)
    func sessionEnded(_ reason: BulkheadError)
}

/// One conversation on a connection, in which either side may call the other.
package final class Session: Sendable {
    private struct State {
        var handler: (any SessionHandler)?
        /// How many things the handler's calls and its end are waiting for: the handler itself, and a check of the peer.
        var holds: Int = 1
        /// Calls that came during a hold. The window bounds them.
        var early: [IncomingCall] = []
        var endReason: BulkheadError?
        var ownsConnection: Bool = false
        var callees: Callees = Callees()
        var requirement: XPCPeerRequirement?
    }

    private final class End: Sendable {
        let reason: BulkheadError

        init(_ reason: BulkheadError) { self.reason = reason }
    }

    private static let callsBetweenYields: CallID = 256

    package let connection: Connection
    let id: SessionID
    private let end: AtomicLazyReference<End> = AtomicLazyReference()
    private let state: Lock<State> = Lock(State())

    init(id: SessionID, connection: Connection) {
        self.id = id
        self.connection = connection
    }

    /// Why the session ended, if it has. It is known before any call fails for that reason.
    package var endReason: BulkheadError? { end.load()?.reason }

    package var hasEnded: Bool { end.load() != nil }

    /// It takes no lock, so the connection's may be held. `ended` follows.
    func noteEnd(_ reason: BulkheadError) { _ = end.storeIfNil(End(reason)) }

    /// Whether it has ended with nothing in it for a handler.
    var isAbandoned: Bool { hasEnded && state.withLock { $0.early.isEmpty } }

    /// Starts delivering calls. It must be called at most once. The session keeps `handler` until it ends.
    package func serve(with handler: any SessionHandler) {
        state.withLock { $0.handler = handler }
        liftHold()
    }

    /// The last hold stays until the calls that it has kept are delivered, so that no later one overtakes them.
    private func liftHold() {
        while true {
            let (handler, calls, endReason) = state.withLock {
                state -> ((any SessionHandler)?, [IncomingCall], BulkheadError?) in
                if state.holds == 1, !state.early.isEmpty {
                    return (state.handler, exchange(&state.early, with: []), nil)
                }
                state.holds -= 1
                return (state.holds == 0 && state.endReason != nil ? state.handler.take() : nil, [], state.endReason)
            }
            for call in calls { handler?.receive(call) }
            if let endReason { handler?.sessionEnded(endReason) }
            if calls.isEmpty { return }
        }
    }

    /// Ends the session, before any call passes in it, unless the peer meets the requirement.
    func restrictPeer(to requirement: XPCPeerRequirement) {
        state.withLock { $0.requirement = requirement }
        if connection.isGreeted { checkPeer() }
    }

    var isRefused: Bool { endReason?.code == .peerRefused }

    /// For the poller, at the peer's hello. A check can take long, as when it hashes a file, so it is made elsewhere,
    /// and no call passes in either direction meanwhile.
    func holdUntilPeerIsChecked() {
        let hasRequirement = state.withLock { state in
            if state.requirement != nil { state.holds += 1 }
            return state.requirement != nil
        }
        guard hasRequirement else { return }
        connection.update { $0.setHeld(true, session: id) }
        connection.loop.execute { [self] in
            checkPeer()
            connection.update { $0.setHeld(false, session: id) }
            liftHold()
        }
    }

    private func checkPeer() {
        if let reason = state.withLock({ $0.requirement })?.refusal(ofPeerOn: connection) { close(reason) }
    }

    /// For the only session of a connection.
    func closeConnectionAtEnd() {
        let reason = state.withLock { state in
            state.ownsConnection = true
            return state.endReason
        }
        if let reason { connection.close(reason) }
    }

    /// Tells the peer why, fails this side's calls and cancels the peer's.
    package func close(_ reason: BulkheadError) {
        if let ending = connection.update({ $0.closeSession(id, reason: reason) }) { connection.finish(ending) }
        _ = state.withLock { exchange(&$0.early, with: []) }
    }

    /// Fails the calls that are still waiting for room in the window.
    package func withdrawUnsentCalls(with error: BulkheadError) {
        for completion in connection.update({ $0.withdrawUnsentCalls(in: id, with: error) }) { completion.deliver() }
    }

    /// Sends a call, or queues it until the window has room. `waiter` is told exactly once, unless this throws.
    func start(_ header: CallHeader, body: Bytes, flushing: Bool = true, waiter: Waiter) throws(BulkheadError)
        -> StartedCall
    {
        waiter.trace = .ifEnabled("called", header, bytes: body.count)
        let call = try connection.update(flushing: flushing) { state throws(BulkheadError) in
            try state.startCall(in: id, header, body: body, waiter: waiter)
        }
        if let call { return call }
        throw endReason ?? BulkheadError(code: .sessionClosed, message: "The session has ended.")
    }

    /// Makes a call. Cancelling the task ends it at once, and tells the peer.
    package nonisolated(nonsending) func call(_ call: OutgoingCall) async -> CallOutcome {
        if Task.isCancelled { return .cancelled }
        let (waiter, id): (Waiter, CallID)
        do { (waiter, id) = try begin(call) } catch { return .error(error) }
        if !waiter.hasEnded {
            await withTaskCancellationHandler {
                await withUnsafeContinuation { waiter.suspend($0, on: connection.transport) }
            } onCancel: {
                cancel(id)
            }
            connection.transport.callerHasWoken()
        }
        // A call that is answered quickly never suspends, so a loop of them could keep other tasks off its actor.
        if id.isMultiple(of: Self.callsBetweenYields) { await Task.yield() }
        return waiter.takeOutcome()
    }

    private func begin(_ call: OutgoingCall) throws(BulkheadError) -> (Waiter, CallID) {
        if let parent = call.parent {
            call.header.parent = parent.session === self ? parent.id : CallHeader.parentElsewhere
        }
        if let callee = call.callee {
            call.header.caller = callee.id
            _ = state.withLock { $0.callees.add(callee) }
        }
        let waiter = Waiter()
        let started = try start(call.header, body: call.body, flushing: false, waiter: waiter)
        // With other calls in flight, the thread is better spent on their tasks.
        if started.isAlone {
            connection.transport.flushAndRead(until: waiter)
            connection.noteCallAlone()
        } else {
            connection.transport.flushCall()
        }
        return (waiter, started.id)
    }

    private func cancel(_ call: CallID) { connection.update { $0.cancelCall(call, in: id, now: .now) }?.deliver() }

    func received(_ call: IncomingCall) {
        guard call.header.callee == 0 else {
            let callee = state.withLock {
                $0.holds == 0 || $0.requirement == nil ? $0.callees[call.header.callee] : nil
            }
            if let callee { return callee.handler.receive(call) }
            call.fail(
                FailureHeader(.thrown, text: "The client that '\(call.header.method)' calls back has been released."))
            return
        }
        let handler = state.withLock { state -> (any SessionHandler)? in
            if state.holds == 0 { return state.handler }
            if state.endReason == nil { state.early.append(call) }
            return nil
        }
        handler?.receive(call)
    }

    func ended(_ reason: BulkheadError) {
        let (handler, ownsConnection) = state.withLock { state in
            state.endReason = reason
            return (state.holds == 0 ? state.handler.take() : nil, state.ownsConnection)
        }
        if ownsConnection { connection.close(reason) }
        handler?.sessionEnded(reason)
    }
}

/// For a side that only calls.
package struct CallRefuser: SessionHandler {
    package init() {}

    package func receive(_ call: IncomingCall) {
        call.fail(FailureHeader(.unknownMethod, text: "This side of the session takes no calls."))
    }

    package func sessionEnded(_ reason: BulkheadError) {}
}
