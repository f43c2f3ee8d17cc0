package import BulkheadSystem
internal import Synchronization

extension Session {
    private static let callsBetweenYields: CallID = 256
    /// Sending more than this takes too long for a caller to wait on its own thread.
    private static let mostBytesToWaitFor: Int = 128 << 10
    /// No caller waits for a call that has an `action`, so nothing else would bound those.
    private static let mostUnsentBytes: Int = 64 << 20

    /// Sends a call whose outcome goes to its `action`, exactly once unless this throws.
    package func start(_ call: OutgoingCall) throws(BulkheadError) {
        call.begin(in: self)
        try connection.update { state throws(BulkheadError) in
            guard unsentBytes < Self.mostUnsentBytes else {
                let message =
                    "\(Self.mostUnsentBytes >> 20) MiB of messages are waiting for the other side to take them."
                throw BulkheadError(code: .overloaded, message: message)
            }
            try state.start(call, in: self)
        }
    }

    /// Makes a call, and blocks this thread until it has ended. The thread reads its own reply if that comes quickly.
    package func callAndWait(_ header: CallHeader, body: Bytes) -> CallOutcome {
        let outcome = Promise<CallOutcome>()
        let call = OutgoingCall(header, body: body) { outcome.fulfill($0) }
        do { _ = try begin(call, unlessRetired: false, mayLendThread: false) } catch { return .error(error) }
        return outcome.current ?? connection.loop.whileWaiting(outcome.wait)
    }

    /// Makes a call. Cancelling the task ends it at once, and tells the peer.
    @inline(__always)
    package nonisolated(nonsending) func call(_ call: OutgoingCall, unlessRetired: Bool = false) async -> CallOutcome {
        if Task.isCancelled { return .cancelled }
        let isolation: (any Actor)? = #isolation
        if call.host != nil || call.body.attachments?.objects.isEmpty == false {
            call.taskLocals = CallersTaskLocals(servingOn: connection.nestedHandlers)
        }
        defer { call.taskLocals?.finish() }
        let hasCallback: Bool
        do { hasCallback = try begin(call, unlessRetired: unlessRetired, mayLendThread: isolation == nil) } catch {
            return .error(error)
        }
        if hasCallback || !call.hasEnded {
            await withTaskCancellationHandler {
                if hasCallback { await CallersThread.lend(during: call, on: connection) }
                if !call.hasEnded { await withUnsafeContinuation { call.suspend($0) } }
            } onCancel: {
                connection.update { $0.cancel(call, in: self, now: .now) }
            }
        }
        // A call that is answered quickly never suspends, so a loop of them could keep other tasks from running.
        if call.id % Self.callsBetweenYields == Self.callsBetweenYields - 1 {
            connection.gatherCallers()
            await Task.yield()
        }
        guard call.hasOneWayCalls.load(ordering: .relaxed) else { return call.takeOutcome() }
        return await afterOneWayCalls(of: call, call.takeOutcome())
    }

    /// Returns whether a callback has arrived for this thread to run.
    private func begin(_ call: OutgoingCall, unlessRetired: Bool, mayLendThread: Bool) throws(BulkheadError) -> Bool {
        call.begin(in: self)
        let connection = connection
        let turn = try connection.update { state throws(BulkheadError) -> (ReadRule.Patience, isWriter: Bool)? in
            if unlessRetired, isRetired {
                throw BulkheadError(code: .sessionClosed, message: "The helper is retiring.")
            }
            try state.start(call, in: self)
            let isSmall = state.output.unsentBytes <= Self.mostBytesToWaitFor
            guard let patience = state.reading.callWasQueued(isAlone: state.waitingCalls == 1, isSmall: isSmall) else {
                return nil
            }
            connection.beginBorrowing(patience, &state)
            return (patience, connection.beginFlush(&state))
        }
        guard let (patience, isWriter) = turn else { return false }
        return connection.borrowedTurn(patience, isWriter: isWriter, until: call, mayLendThread: mayLendThread)
    }
}
