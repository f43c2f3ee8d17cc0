internal import BulkheadManifest
internal import BulkheadSystem

/// The peer's events.
extension ConnectionState {
    /// More than streams and one-way calls can have queued, since they pause while a mebibyte is unsent.
    private static let mostStreamFrames: Int = 1 << 17

    /// Throws if the peer has broken the protocol.
    @inline(__always)
    mutating func received(_ frame: consuming Frame, on connection: Connection, now: Instant) throws(BulkheadError) {
        let (body, streams, objects) = (frame.body, frame.streamCount, frame.objects)
        if frame.descriptorCount > 0 || streams > 0 || objects.count > 0 { release(body) }
        guard frame.descriptorCount <= limits.descriptors else {
            throw .violation(
                "a message has \(frame.descriptorCount) descriptors, and the limit is \(limits.descriptors)")
        }
        framesReceived &+= 1
        if framesReceived.isMultiple(of: 4096), isOverdueToRead(outbox.frames - Self.mostStreamFrames) {
            throw .violation("it sends and does not read")
        }
        guard phase == .open else { return try receivedWhileNotOpen(frame.envelope) }
        switch frame.envelope {
        case .call(let session, let id, let header):
            guard let session = try self.session(session) else { return }
            let call = header as! IncomingCall
            if objects.count > 0 { try importObjects(objects, into: body, origin: id, in: session) }
            call.arrive(as: id, in: session, body: body, streams: streams)
            try accept(call, body: body, streams: streams, now: now)
        case .reply(let session, let id):
            guard let session = try self.session(session) else { return }
            let call = try answeredCall(id, in: session)
            if objects.count > 0 { try importObjects(objects, into: body, in: session) }
            let outcome = streams == 0 ? .reply(body) : openResultStreams(streams, of: body, call: id, in: session)
            finalFrameArrived(for: call, in: session, outcome, now: now)
        case .item(let id):
            if objects.count > 0, let session = try session(id.session) {
                try importObjects(objects, into: body, in: session)
            }
            if latestStream?.id != id { latestStream = incomingStreams[id] }
            if let latestStream { return try itemArrived(body, in: latestStream) }
            guard try session(id.session) == nil else {
                throw .violation("it sent an item of a stream that is not open")
            }
        case .oneWay(let call):
            guard let session = try session(call.session) else { return }
            if objects.count > 0 { try importObjects(objects, into: body, in: session) }
            try oneWayCallArrived(call, body: body, failure: nil, in: session)
        case let other:
            try receivedControl(other, body: body, on: connection, now: now)
        }
    }

    private mutating func receivedWhileNotOpen(_ envelope: Envelope) throws(BulkheadError) {
        guard phase == .awaitingHello else { return }
        guard case .hello(let granted, let takesMailboxes, let mostObjects) = envelope else {
            throw .violation("its first frame was not a hello")
        }
        phase = .open
        peerTakesMailboxes = takesMailboxes
        objects.peerLimit = min(mostObjects, Limits.mostObjects)
        sendLimits = limits.intersection(granted)
        // A hello says nothing of buffers.
        sendLimits.bufferBytes = limits.bufferBytes
        for session in sessions.values.sorted(by: { $0.id < $1.id }) {
            session.sendLimits = sendLimits
            failUnsent(in: session) { [sendLimits] in $0.sizeError(sendLimits) }
            if session.peerCheck != nil {
                session.holds += 1
                session.isCheckingPeer = true
                effects.append(.run { session.checkPeerAndGoOn() })
            }
            sendWaiting(in: session)
        }
        effects.append(.tell(.ready))
    }

    private mutating func receivedControl(_ envelope: Envelope, body: Bytes, on connection: Connection, now: Instant)
        throws(BulkheadError)
    {
        switch envelope {
        case .call, .reply, .item, .oneWay:
            preconditionFailure("`received` takes these itself")
        case .hello:
            throw .violation("it sent a second hello")
        case .mailboxes:
            guard exchange(&takesMailboxes, with: false) else {
                throw .violation("it sent mailboxes, which were not wanted")
            }
            effects.append(.run { connection.adoptMailboxes(in: body) })
        case .open(let id):
            try openArrived(id, on: connection)
        case .failure(let session, let id, let failure):
            stopArguments(of: id, in: session, now: now)
            guard let session = try self.session(session) else { return }
            finalFrameArrived(for: try answeredCall(id, in: session), in: session, .failure(failure, body), now: now)
        case .cancel(let session, let id):
            // A cancel can cross the answer on its way.
            if let call = try self.session(session)?.running[id] { cancel(call, now: now) }
        case .end(let id, let failure):
            guard let stream = incomingStreams.removeValue(forKey: id) else { return }
            lastUse = now
            latestStream = nil
            end(stream, failure.map { .failure($0, body) } ?? .reply(.empty))
        case .credit(let id, let credit):
            if let stream = outgoingStreams[id] { creditArrived(credit, for: stream, on: connection) }
        case .stop(let id):
            if let stream = outgoingStreams[id] { stop(stream, now: now) }
        case .release(let session, let ids, let takesTurn):
            guard let session = try self.session(session) else { return }
            try releasesArrived(ids, takingTurn: takesTurn, in: session, now: now)
        case .returning(let session, let ids):
            if let session = try self.session(session) { try returningArrived(ids, in: session) }
        case .oneWayFailure(let call, let failure):
            guard let session = try session(call.session) else { return }
            try oneWayCallArrived(call, body: .empty, failure: failure, in: session)
        case .oneWayCallsRan(let session, let id, let cost):
            if let session = try self.session(session) { try oneWayCallsRan(on: id, cost: cost, in: session) }
        case .goodbye(let id, let lastAccepted, let text, let isClosing):
            let reason = BulkheadError(
                code: .sessionClosed, message: "The other side ended the session: \(text.printable)")
            guard id != 0 else {
                peerHasLeft = true
                return interrupt(.failed(reason))
            }
            guard let session = try session(id) else { return }
            // Its calls then end with the connection, when their callers can see that another is needed.
            guard !isClosing else {
                session.lastAcceptedByPeer = lastAccepted
                return
            }
            end(session, reason: reason, lastRun: lastAccepted, now: now)
        }
    }

    private mutating func openArrived(_ id: SessionID, on connection: Connection) throws(BulkheadError) {
        guard !isOwn(id), id > lastPeerSession else { throw .violation("it may not open session \(id)") }
        let mayRunAhead = hasStreams || objects.imported + objects.exported > 0
        guard !isOverdueToRead(outbox.frames - (mayRunAhead ? Self.mostStreamFrames : 0)) else {
            throw .violation("it opens sessions and does not read")
        }
        lastPeerSession = id
        reading.peerMakesCalls = true
        let parity = nextOwnSession % 2
        guard (sessions.keys + draining.keys).count(where: { $0 % 2 != parity }) < limits.sessions else {
            return send(.goodbye(id, lastAccepted: 0, reason: "It takes at most \(limits.sessions) sessions at once."))
        }
        let session = Session(id: id, connection: connection, sendLimits: sendLimits)
        sessions.add(session, forKey: id)
        effects.append(.tell(.sessionOpened(session)))
    }

    /// Nil for a session that has ended, since frames can cross its goodbye.
    @inline(__always)
    private func session(_ id: SessionID) throws(BulkheadError) -> Session? {
        if let session = sessions[id] { return session }
        guard id != 0, isOwn(id) ? id < nextOwnSession : id <= lastPeerSession else {
            throw .violation("it used session \(id), which was never opened")
        }
        return nil
    }

    /// Each call in a full window, with its cancel and the answers going the other way, is all that can be waiting.
    private func isOverdueToRead(_ unsentFrames: Int) -> Bool {
        unsentFrames / (3 * limits.windowCalls + 2) > sessions.count + limits.sessions
    }
}
