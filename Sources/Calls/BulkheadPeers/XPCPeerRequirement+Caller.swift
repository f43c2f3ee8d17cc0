internal import BulkheadRuntime
internal import BulkheadSystem

extension XPCPeerRequirement {
    /// Throws unless the process that made the current call meets the requirement.
    ///
    /// Use this method to restrict who may call one method of an interface. Call it at the start of the handler, or in
    /// an interceptor, and let its error propagate.
    ///
    /// - Throws: An error that reaches the caller with the code `peerRefused`, if the caller doesn't meet the
    ///   requirement. If the current task is not handling a call, this method throws `BulkheadError` with the code
    ///   `misuse`.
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
