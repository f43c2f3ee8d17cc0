package import BulkheadSession
internal import BulkheadWire

/// Where a client's calls go.
package protocol CallDestination: AnyObject, Sendable {
    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome
}

/// One session, which never reconnects.
final class SessionDestination: CallDestination {
    private let session: XPCSession

    init(_ session: XPCSession) { self.session = session }

    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        try session.requireActive()
        var call = call
        call.parent = call.parent ?? Serving.runningCall(on: session.session)
        return await session.session.call(call)
    }
}

/// The client that made a call, for its handler to call back.
final class CallbackDestination: CallDestination {
    private let origin: IncomingCall

    init(_ origin: IncomingCall) { self.origin = origin }

    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        var call = call
        call.header.callee = origin.header.caller
        call.parent = origin.isRunning ? origin : call.parent ?? Serving.runningCall(on: origin.session)
        return await origin.session.call(call)
    }
}

/// For a client that was made in a way that can't work. Its initializer can't throw, so its calls do.
final class NoDestination: CallDestination {
    private let error: BulkheadError

    init(_ error: BulkheadError) { self.error = error }

    convenience init(misuse: String) { self.init(BulkheadError(code: .misuse, message: misuse)) }

    func send(_ call: OutgoingCall) throws -> CallOutcome { throw error }
}

extension Serving {
    fileprivate static func runningCall(on session: Session) -> IncomingCall? {
        call.flatMap { $0.isRunning && $0.session === session ? $0 : nil }
    }

    /// The callback that the current task is handling. Whatever made it may be holding up any call that this makes.
    static var runningCallback: IncomingCall? { call.flatMap { $0.header.callee != 0 && $0.isRunning ? $0 : nil } }
}
