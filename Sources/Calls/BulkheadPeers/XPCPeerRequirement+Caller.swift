internal import BulkheadRuntime
internal import BulkheadSystem

extension XPCPeerRequirement {
    /// Guards one method. Call it first thing in a handler, or in an interceptor.
    ///
    /// - Throws: An error that gives the caller the code `peerRefused`, unless the process whose call the current task
    ///   is handling meets the requirement. It also throws if the task is handling none.
    public func checkCaller() throws {
        guard let call = Serving.call else {
            throw BulkheadError(
                code: .misuse, message: "No call is being handled here, so there is no caller to check.")
        }
        guard let refusal = refusal(ofPeerOn: call.session.connection) else { return }
        throw BulkheadStub.Refusal(
            failure: FailureHeader(.callerRefused, text: "'\(call.method)' was refused. \(refusal.message)"))
    }
}
