internal import BulkheadManifest
internal import BulkheadSystem

extension BulkheadStub.Caller {
    /// Calls a one-way closure. It blocks while the closure's backlog is full, and does nothing if its owner has gone.
    public func callOneWay(_ write: (_WireWriter) throws -> Void) {
        guard let (object, session) = try? objectHandle?.resolve() else { return }
        var (body, failure) = (Bytes.empty, nil as FailureHeader?)
        do { body = try _WireWriter.body(limits: session.sendLimits, context: coding, write) } catch {
            failure = FailureHeader(encodingReply: "the arguments of a one-way closure", cause: error)
        }
        let parent = Serving.runningCall(on: session)?.id ?? object.origin
        let call = OneWayCall(session: session.id, closure: object.id, parent: parent)
        session.send(call, body: body, failure: failure, patience: coding.options.timeout)
        extendLifetime(object)
    }
}

/// What a call knows of the one-way calls that its handler has made. The connection's lock guards it.
struct OneWayProgress {
    var waiting: Int = 0
    /// Set while its caller waits for those to run.
    var done: Promise<Void>?
    /// Why the first that was lost couldn't be sent or decoded.
    var failure: BulkheadError?
}

extension Session {
    /// `patience` is how long the peer may go without making room, in nanoseconds.
    fileprivate func send(_ call: OneWayCall, body: Bytes, failure: FailureHeader?, patience: Int64?) {
        while true {
            var isBehind = false
            let room = connection.update(expectingMore: true) { state in
                isBehind = oneWayCosts[call.closure, default: 0] > OneWayBacklog.unbatched
                return state.sendOneWayCall(call, body: body, failure: failure, in: self)
            }
            if !isBehind || room != nil { connection.flush() }
            guard let room else { return }
            // A helper that has one host is ended by that host if need be. Any other process must not hang on its peer.
            let time = connection.settings.isOnlyPeer || Debugging.isEnabled ? nil : patience
            let deadline = time.map { Instant.now.adding(nanoseconds: $0) } ?? .never
            guard connection.loop.whileWaiting({ room.wait(by: deadline) }) == nil else { continue }
            let message = "A one-way closure's backlog stayed full for a whole call timeout."
            return close(BulkheadError(code: .sessionClosed, message: message))
        }
    }

    /// Holds back a call's outcome until the one-way calls that its handler made have run.
    nonisolated(nonsending) func afterOneWayCalls(of call: OutgoingCall, _ outcome: CallOutcome) async -> CallOutcome {
        let (done, deadline) = connection.guarded.withLock { _ in
            if call.oneWayCalls.waiting > 0 { call.oneWayCalls.done = Promise() }
            return (call.oneWayCalls.done, call.expiry)
        }
        do {
            if let done, try await done.value(by: deadline, timers: connection.loop.timers) == nil {
                guard case .reply = outcome else { return outcome }
                let message = "'\(call.method)' timed out while its one-way closures were still running."
                return .error(BulkheadError(code: .timedOut, message: message, mayHaveRun: true))
            }
        } catch {
            return .cancelled
        }
        guard case .reply = outcome, let failure = connection.guarded.withLock({ _ in call.oneWayCalls.failure }) else {
            return outcome
        }
        return .error(failure)
    }
}

extension OneWayQueue {
    /// The peer hears of those that have run after so many or so long, so that it can send more while the rest do.
    private static let callsPerReport: Int = 512
    private static let nanosecondsPerReport: Int64 = 5_000_000

    func start(with taskLocals: CallersTaskLocals?) {
        guard taskLocals?.serve(.oneWayCalls(self)) != true else { return }
        session.connection.loop.execute { self.run(with: taskLocals) }
    }

    func run(with taskLocals: CallersTaskLocals?) {
        let connection = session.connection
        let (limits, coding) = (connection.limits, server.coding)
        while case let calls = connection.update({ $0.takeCalls(from: self, with: taskLocals) }), !calls.isEmpty {
            var next = 0
            while next < calls.count {
                let first = next
                let due = Instant.roughlyNow.adding(nanoseconds: Self.nanosecondsPerReport)
                repeat {
                    run(calls.span[next], limits: limits, coding: coding)
                    next += 1
                } while next < min(first + Self.callsPerReport, calls.count) && .roughlyNow < due
                connection.update { $0.finish(calls[first..<next], of: self) }
                connection.flush()
            }
        }
    }

    private func run(_ call: borrowing Call, limits: Limits, coding: Coding) {
        do {
            guard case .reply(let body) = call.content else {
                if case .failure(let failure, _) = call.content { fail(call, BulkheadError(failure)) }
                return
            }
            try server.runOneWayCall(.reading(body, limits: limits, context: coding, isLastReader: true))
        } catch {
            fail(call, BulkheadError(decoding: "the arguments of a one-way closure", cause: error))
        }
    }

    /// The closure can't throw, so the call that made it does. With no such call, only the log is left, and a peer
    /// must not be able to flood that.
    private func fail(_ call: borrowing Call, _ error: BulkheadError) {
        let needsWarning = session.connection.guarded.withLock { [parent = call.parent] _ in
            guard let parent else { return !exchange(&session.hasLostOneWayCall, with: true) }
            parent.oneWayCalls.failure = parent.oneWayCalls.failure ?? error.marked(mayHaveRun: true)
            return false
        }
        if needsWarning { CurrentProcess.warn("A call of a one-way closure was lost. \(error.message)") }
    }
}
