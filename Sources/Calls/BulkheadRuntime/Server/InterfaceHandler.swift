package import BulkheadSystem
internal import Synchronization

/// A type that serves the calls of an interface.
///
/// The generated peer handlers conform to this protocol, so you don't need to implement it.
public protocol InterfaceHandler: Sendable {
    /// The error types that keep their type when a handler throws them.
    static var errorTypes: BulkheadStub.ErrorTypes { get }

    /// The interceptors that each incoming call passes through, outermost first.
    var interceptors: [any CallInterceptor] { get }

    /// Decodes a call's arguments, calls the implementation and encodes its result.
    nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult
}

/// Serves a session's typed calls, through a generated peer handler.
package final class InterfaceServer: SessionHandler {
    let coding: Coding
    /// Whether an interceptor may see a call's result, or have it handled again.
    let isIntercepted: Bool
    private let handler: any InterfaceHandler
    private let interceptors: [any CallInterceptor]

    package init<Handler: InterfaceHandler>(handler: Handler) {
        self.handler = handler
        interceptors = handler.interceptors
        isIntercepted = !interceptors.isEmpty
        coding = Coding(errorTypes: Handler.errorTypes)
    }

    package func receive(_ call: IncomingCall) {
        call.server = self
        let connection = call.session.connection
        (call.parent == 0 ? connection.handlers : connection.nestedHandlers).add(call)
    }

    package func sessionEnded(_ reason: BulkheadError) {}

    /// Each `await` costs some hundreds of instructions in a task that has an executor, so there are as few as can be.
    @inline(__always)
    nonisolated(nonsending) func serve(_ call: IncomingCall) async {
        do {
            let result = try await Serving.$call.withValue(call) {
                try await isIntercepted ? intercept(call) : handler.handle(BulkheadStub.Call(call))
            }
            if call.caller != 0 { announceKeptClient(in: call.session) }
            if call.isRunning { call.reply(result.body) }
        } catch {
            if call.caller != 0 { announceKeptClient(in: call.session) }
            let (failure, body) = coding.failure(
                for: error, of: "'\(call.method)'", isCancelled: call.isCancelled, limits: call.sendLimits)
            call.fail(failure, body: body)
        }
    }

    /// It comes before the reply, so that the host never takes the helper for idle meanwhile.
    private func announceKeptClient(in session: Session) {
        if session.callbackClients.load(ordering: .relaxed) > 0 { session.announceActivities() }
    }

    private func intercept(_ call: IncomingCall) async throws -> CallResult {
        let chain = CallChain(interceptors: interceptors[...]) { [handler] context in
            try await Serving.$intercepted.withValue(context) { try await handler.handle(BulkheadStub.Call(call)) }
        }
        return try await chain(CallContext(call, argumentByteCount: call.load.bytes))
    }
}
