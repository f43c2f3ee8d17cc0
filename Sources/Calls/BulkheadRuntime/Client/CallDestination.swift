package import BulkheadSystem

/// Where a client's calls go.
package protocol CallDestination: AnyObject, Sendable {
    /// A session to try first, which needs no launch, no wait and no claim. If it has ended or retired, and so the call
    /// can't have run, the call goes to `send`.
    var liveSession: Session? { get }

    /// Where its calls are counted, if they are.
    var tally: CallTally? { get }

    /// Whether its helper is one client's own, whose loss that client must hear of.
    var keepsState: Bool { get }

    /// Whether its helpers take no other client's calls.
    var hasOwnProcesses: Bool { get }

    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome

    /// Gets a helper ready, if there is one to start. `call` is never sent, and gives only a name and a deadline.
    nonisolated(nonsending) func startHelper(for call: OutgoingCall) async throws
}

extension CallDestination {
    package var liveSession: Session? { nil }
    package var tally: CallTally? { nil }
    package var keepsState: Bool { false }
    package var hasOwnProcesses: Bool { keepsState }

    package nonisolated(nonsending) func startHelper(for call: OutgoingCall) async throws {}
}

extension BulkheadError {
    /// Whether a call that failed with this may be offered to another helper.
    package var allowsResending: Bool { !mayHaveRun && ![.timedOut, .messageTooLarge, .overloaded].contains(code) }
}

/// For a client that was made in a way that can't work. Its initializer can't throw, so its calls do.
package final class NoDestination: CallDestination {
    private let error: BulkheadError

    package init(_ error: BulkheadError) { self.error = error }

    package convenience init(misuse: String) { self.init(BulkheadError(code: .misuse, message: misuse)) }

    package func send(_ call: OutgoingCall) throws -> CallOutcome { throw error }

    package nonisolated(nonsending) func startHelper(for call: OutgoingCall) async throws { throw error }
}

extension Serving {
    package static func runningCall(on session: Session) -> IncomingCall? {
        call.flatMap { $0.isRunning && $0.session === session ? $0 : nil }
    }

    /// The callback that the current task is handling. Whatever made it may be holding up any call that this makes.
    static var runningCallback: IncomingCall? { call.flatMap { $0.isCallback && $0.isRunning ? $0 : nil } }
}
