internal import BulkheadManifest
internal import BulkheadSystem

/// The rules for this side's calls.
extension ConnectionState {
    /// How long a call that has timed out may run on before its handler counts as stuck.
    private static let overdueDelay: Duration = .seconds(1)
    /// The same for a call that has been cancelled. It is longer, because programs cancel work that is going well.
    static let cancellationGrace: Duration = .seconds(3)
    /// How long a stopped stream's producer has to finish, or a cancelled call with no deadline that may be queued.
    static let cancelledCallTime: Duration = .seconds(60)

    /// Sends a call, or queues it until the window has room. Unless this throws, the call is completed exactly once.
    @inline(__always)
    mutating func start(_ call: OutgoingCall, in session: Session) throws(BulkheadError) {
        if let error = call.sizeError(sendLimits) { throw error }
        if session.reason != nil { throw session.reason! }
        if call.origin != 0, !call.isNested, session.running[call.origin] != nil { call.parent = call.origin }
        if call.callee != 0, !call.isNested, let error = session.withdrawal { throw error }
        let isOpen = phase == .open && !session.isCheckingPeer
        if isOpen, call.isNested || session.unsentCount == 0, fits(call, in: session) {
            if let error = objectError(for: call, in: session) { throw error }
            send(call, in: session)
        } else if isOpen, call.isNested, session.running[call.parent]?.parent != 0 {
            // The calls that fill the window may be waiting for this one, so it can't wait for them. None of them is
            // waiting for a call whose parent is not itself nested.
            throw BulkheadError(
                code: .overloaded,
                message: "'\(call.method)' is a nested call, and the call window and its reserve are full.")
        } else {
            call.place = .unsent
            session.unsent.append(call)
            session.unsentCount += 1
            session.unsentBytes += call.footprint
        }
        waitingCalls &+= 1
        expire(at: call.expiry)
    }

    /// Sends, oldest first, the waiting calls that now fit.
    mutating func sendWaiting(in session: Session) {
        guard phase == .open, !session.isCheckingPeer else { return }
        while let call = session.unsent.first {
            if call.place == .unsent {
                guard fits(call, in: session) else { return }
                session.unsentCount -= 1
                if let error = objectError(for: call, in: session) {
                    complete(call, .error(error))
                } else {
                    send(call, in: session)
                }
            }
            _ = session.unsent.popFirst()
            session.unsentBytes -= call.footprint
        }
    }

    @inline(__always)
    private func fits(_ call: OutgoingCall, in session: Session) -> Bool {
        session.outgoingLoad.allows(call.load, in: sendLimits, isNested: call.isNested)
            && (!session.takesTurns || call.isNested || session.sent.isEmpty)
    }

    @inline(__always)
    private func objectError(for call: OutgoingCall, in session: Session) -> BulkheadError? {
        objectError(for: call.body, withHost: call.host != nil, in: session).map {
            BulkheadError(code: $0.code, message: "'\(call.method)' was not sent. \($0.message)")
        }
    }

    @inline(__always)
    private mutating func send(_ call: OutgoingCall, in session: Session) {
        if session.takesTurns { sendReleases(in: session) }
        let id = session.lastSent + 1
        session.lastSent = id
        session.outgoingLoad += call.load
        session.sent.add(call, forKey: id)
        if let host = call.host { call.caller = export(host, in: session) }
        let counts = FrameCounts(of: call.body, objects: exportObjects(of: call.body, in: session))
        send(body: call.body) { $0.put(call: id, in: session.id, call, counts: counts) }
        if counts.streams > 0 {
            openOutgoingStreams(of: call.body, first: StreamID(session: session.id, call: id, isOfReply: false))
        }
        writing.callWasQueued()
        call.id = id
        call.frameEnd = output.queuedBytes
        call.place = .sent
    }

    /// The call that a final frame names. Nothing in that frame may be acted on before this check.
    @inline(__always)
    func answeredCall(_ id: CallID, in session: Session) throws(BulkheadError) -> OutgoingCall {
        guard let call = session.sent[id] else { throw .violation("it answered call \(id), which is not in flight") }
        // Otherwise a peer that guessed the numbers could keep the window open, and have calls pile up unread.
        guard mayHaveLeft(call.frameEnd) else { throw .violation("it answered call \(id) without reading it") }
        return call
    }

    @inline(__always)
    mutating func finalFrameArrived(
        for call: OutgoingCall, in session: Session, _ outcome: consuming CallOutcome, now: Instant
    ) {
        session.sent.removeValue(forKey: call.id)
        session.outgoingLoad -= call.load
        lastUse = now
        complete(call, outcome)
        if session.takesTurns { sendReleases(in: session) }
        if session.unsentCount > 0 { sendWaiting(in: session) }
    }

    /// Does nothing if its caller has been told already.
    @inline(__always)
    mutating func complete(_ call: OutgoingCall, _ outcome: consuming CallOutcome) {
        guard call.place != .ended else { return }
        call.place = .ended
        waitingCalls &-= 1
        effects.append(.complete(call, outcome))
    }

    mutating func cancel(_ call: OutgoingCall, in session: Session, now: Instant) {
        guard call.place != .ended else { return }
        if call.place == .sent {
            limit(call, to: now + Self.cancelledCallTime)
            call.cancellationCheck = now + (Self.cancellationGrace - Self.overdueDelay)
            expire(at: call.cancellationCheck)
        }
        abandon(call, in: session, .cancelled, now: now)
        sendWaiting(in: session)
    }

    /// Gives a call that has no deadline one.
    mutating func limit(_ call: OutgoingCall, to deadline: Instant) {
        guard call.expiry == .never else { return }
        call.expiry = deadline
        expire(at: deadline)
    }

    /// A call that has been sent keeps its place in the window until its final frame.
    private mutating func abandon(_ call: OutgoingCall, in session: Session, _ outcome: CallOutcome, now: Instant) {
        let place = call.place
        complete(call, outcome)
        switch place {
        case .sent:
            send(.cancel(session.id, call.id))
            stopArguments(of: call.id, in: session.id, now: now)
        case .unsent:
            session.unsentCount -= 1
            if session.unsent.count > 2 * session.unsentCount { failUnsent(in: session) { _ in nil } }
        case .ended:
            break
        }
    }

    mutating func expireCalls(in session: Session, now: Instant) {
        let sent = session.sent.values.sorted { $0.id < $1.id }
        expireCancelledCalls(among: sent, now: now)
        for call in session.unsent.elements + sent {
            guard call.expiry <= now else {
                expire(at: call.expiry)
                continue
            }
            if call.place != .ended {
                let wasSent = call.place == .sent
                let message =
                    "'\(call.method)' timed out" + (wasSent ? "." : " before it could be sent.")
                    + (lacksDescriptors ? " This process has too many files open to receive a result." : "")
                let error = BulkheadError(code: .timedOut, message: message, mayHaveRun: wasSent)
                abandon(call, in: session, .error(error), now: now)
            }
            guard session.sent[call.id] === call else { continue }
            // The grace counts from now, when its handler is told, and only while its answer could be read.
            var graceEnd = (lacksDescriptors ? nil : call.graceEnd) ?? now + Self.overdueDelay
            if graceEnd.endsGrace(at: now) {
                graceEnd = .never
                effects.append(.tell(.overdue(method: call.method)))
            }
            call.graceEnd = graceEnd
            expire(at: graceEnd)
        }
        sendWaiting(in: session)
    }

    /// From its check on, a cancelled call is treated as one that has timed out. That is put off while an earlier call is
    /// still wanted, because a helper that takes one call at a time can't answer before it has finished that one.
    private mutating func expireCancelledCalls(among sent: [OutgoingCall], now: Instant) {
        let firstWanted = sent.first { $0.place == .sent }?.id ?? .max
        for call in sent {
            if call.cancellationCheck <= now {
                let mayBeQueued = firstWanted < call.id
                if !mayBeQueued { call.expiry = min(call.expiry, now) }
                call.cancellationCheck = mayBeQueued ? now + Self.overdueDelay : .never
            }
            expire(at: call.cancellationCheck)
        }
    }

    /// Fails the unsent calls for which `error` returns one, and forgets those that have ended.
    mutating func failUnsent(in session: Session, _ error: (OutgoingCall) -> BulkheadError?) {
        for call in exchange(&session.unsent, with: Queue()).elements where call.place == .unsent {
            if let error = error(call) { complete(call, .error(error)) } else { session.unsent.append(call) }
        }
        session.unsentCount = session.unsent.count
        session.unsentBytes = session.unsent.elements.reduce(0) { $0 + $1.footprint }
    }
}
