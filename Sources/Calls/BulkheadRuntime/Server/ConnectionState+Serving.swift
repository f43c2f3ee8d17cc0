internal import BulkheadManifest
internal import BulkheadSystem

/// The rules for the peer's calls.
extension ConnectionState {
    @inline(__always)
    mutating func accept(_ call: IncomingCall, body: Bytes, streams: Int, now: Instant) throws(BulkheadError) {
        let session: Session = call.session
        try checkWindow(for: call, in: session)
        if call.caller != 0 { try importHost(of: call) }
        if call.parent != 0, call.callee != 0, let parent = session.sent[call.parent] {
            call.callersTaskLocals = parent.taskLocals
            call.callersMetadata = parent.metadata
        }
        call.acceptedAt = now
        session.running.add(call, forKey: call.id)
        session.incomingLoad += call.load
        session.lastAccepted = call.id
        incomingLoad += call.load
        reading.peerMakesCalls = true
        guard incomingLoad.fitsConnection(limits) else {
            let text =
                "The calls in this connection's sessions would fill more than \(Limits.windowsOfCalls) call windows."
            return answer(call, failure: FailureHeader(.overloaded, text: text), body: .empty, now: now)
        }
        if streams > 0 {
            let first = StreamID(session: session.id, call: call.id, isOfReply: false)
            guard openIncomingStreams(streams, of: body, first: first, on: session.connection) else {
                return answer(call, failure: .tooManyStreams(.overloaded), body: .empty, now: now)
            }
        }
        if call.parent == 0, session.releasesInTurn > 0 || isHoldingCalls && (call.callee == 0 || isObjectGraceOver) {
            session.held.append(call)
        } else {
            deliver(call, now: now)
        }
    }

    @inline(__always)
    mutating func deliver(_ call: IncomingCall, now: Instant) {
        let session: Session = call.session
        callsDelivered &+= 1
        if call.callee != 0 {
            deliverToObject(call, now: now)
        } else if session.holds == 0, let handler = session.handler {
            effects.append(.serve(call, handler))
        } else {
            session.early.append(call)
        }
    }

    @inline(__always)
    private func checkWindow(for call: IncomingCall, in session: Session) throws(BulkheadError) {
        guard call.id > session.lastAccepted else {
            throw .violation("call \(call.id) came after call \(session.lastAccepted)")
        }
        while let end = session.answerEnds.first, mayHaveLeft(end) { _ = session.answerEnds.popFirst() }
        let isNested = call.parent != 0
        guard
            session.running.count + session.answerEnds.count < limits.windowCalls
                + (isNested ? Limits.nestedReserve : 0)
        else { throw .violation("it has more than \(limits.windowCalls) calls in flight") }
        guard session.incomingLoad.allows(call.load, in: limits, isNested: isNested) else {
            throw .violation(
                "it has more than \(limits.windowBytes) bytes or \(limits.windowDescriptors) descriptors of calls in flight"
            )
        }
    }

    private mutating func deliverToObject(_ call: IncomingCall, now: Instant) {
        let isAllowed = call.session.holds == 0 || call.session.peerCheck == nil
        let export = isAllowed ? call.session.objects.exports[call.callee] : nil
        if let handler = export?.handler { return effects.append(.serve(call, handler)) }
        let failure =
            export != nil || objects.peerLimit == 0
            ? FailureHeader(.thrown, text: "The client that '\(call.method)' calls back has been released.")
            : FailureHeader(
                .unknownMethod, text: "'\(call.method)' is for object \(call.callee), which its caller doesn't hold.")
        answer(call, failure: failure, body: .empty, now: now)
    }

    mutating func cancel(_ call: IncomingCall, now: Instant) {
        guard call.cancelledAt == .never else { return }
        call.cancelledAt = now
        effects.append(.cancel(call))
        wakeOneWayCallers()
    }

    /// Sends a call's final frame, unless it has had one or its session has ended.
    @inline(__always)
    mutating func answer(_ call: IncomingCall, failure: FailureHeader?, body: Bytes, now: Instant) {
        let session: Session = call.session
        guard session.running.removeValue(forKey: call.id) != nil else { return }
        session.incomingLoad -= call.load
        incomingLoad -= call.load
        lastUse = now
        guard session.reason == nil else {
            if session.running.isEmpty { draining[session.id] = nil }
            return
        }
        if let refusal = refusal(toSend: body, in: session) {
            sendFailure(refusal, body: .empty, to: call)
        } else if let failure {
            sendFailure(failure, body: body, to: call)
        } else {
            let counts = FrameCounts(of: body, objects: exportObjects(of: body, in: session))
            send(body: body) { $0.put(replyTo: call.id, in: session.id, counts: counts) }
            if counts.streams > 0 {
                openOutgoingStreams(of: body, first: StreamID(session: session.id, call: call.id, isOfReply: true))
            }
        }
        session.answerEnds.append(output.queuedBytes)
    }

    private mutating func sendFailure(_ failure: FailureHeader, body: Bytes, to call: IncomingCall) {
        send(.failure(call.session.id, call.id, failure), body: body)
    }

    @inline(__always)
    private func refusal(toSend body: Bytes, in session: Session) -> FailureHeader? {
        if let error = objectError(for: body, in: session) { return FailureHeader(refusingReply: error) }
        if body.streamCount > 0, outgoingStreams.count + body.streamCount > Limits.mostOpenStreams {
            return .tooManyStreams(.replyOverloaded)
        }
        guard output.isPeerStalled, body.count > 0, output.unsentWindows(limits) >= Limits.windowsOfAnswers else {
            return nil
        }
        let text = "More than \(Limits.windowsOfAnswers) call windows of answers are waiting for the caller to read."
        return FailureHeader(.replyOverloaded, text: text)
    }
}

extension FailureHeader {
    static let cancelledBeforeStart: FailureHeader = FailureHeader(
        .cancelled, text: "The call was cancelled before it started.")

    static func tooManyStreams(_ reason: Reason) -> FailureHeader {
        FailureHeader(reason, text: "More than \(Limits.mostOpenStreams) streams would be open at once.")
    }
}
