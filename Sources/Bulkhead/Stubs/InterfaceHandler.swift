internal import BulkheadLinux
public import BulkheadSession
internal import BulkheadWire

/// Serves an interface. The generated peer handlers conform to this.
public protocol InterfaceHandler: Sendable {
    /// The errors that keep their type.
    static var errorTypes: BulkheadStub.ErrorTypes { get }

    /// What each call passes through on its way in, outermost first.
    var interceptors: [any CallInterceptor] { get }

    /// Decodes a call's arguments, calls the implementation and encodes its result.
    func handle(_ call: BulkheadStub.Call) async throws -> CallResult
}

extension XPCListener.IncomingSessionRequest {
    /// Accepts the session and serves an interface on it, with a generated peer handler. Calls run concurrently.
    public func accept<Handler: InterfaceHandler>(_ inactiveSessionHandler: (XPCSession) -> Handler) -> Decision {
        acceptTypedCalls { InterfaceServer(handler: inactiveSessionHandler($0)) }
    }
}

/// Runs each call in a task of its own, which starts on the thread that read the call.
final class InterfaceServer<Handler: InterfaceHandler>: SessionHandler {
    private let handler: Handler
    private let interceptors: [any CallInterceptor]
    private let coding: Coding = Coding(errorTypes: Handler.errorTypes)

    init(handler: Handler) { (self.handler, interceptors) = (handler, handler.interceptors) }

    func receive(_ call: IncomingCall) {
        // The task's executor makes each `await` that could change threads costly, so there are as few as can be.
        call.session.connection.loop.execute { [self] in
            Task.immediateDetached(executorPreference: call.session.connection.handlerExecutor) { [self] in
                if call.session.connection.isBacklogged { await call.session.connection.waitForPeer() }
                defer { call.cancellation.detach() }
                guard call.cancellation.attach(for: call) else {
                    call.fail(.cancelledBeforeStart)
                    return
                }
                do {
                    try await Serving.$call.withValue(call) {
                        let stub = BulkheadStub.Call(call, coding: coding, isIntercepted: !interceptors.isEmpty)
                        call.reply(
                            try await interceptors.isEmpty ? handler.handle(stub).body : intercept(stub, call).body)
                    }
                } catch {
                    fail(call, with: error)
                }
            }
        }
    }

    func sessionEnded(_ reason: BulkheadError) {}

    private func fail(_ call: IncomingCall, with error: any Error) {
        let (failure, body) = coding.failure(
            for: error, of: "'\(call.header.method)'", isCancelled: call.cancellation.isCancelled,
            limits: call.sendLimits)
        call.fail(failure, body: body)
    }

    private func intercept(_ stub: BulkheadStub.Call, _ call: IncomingCall) async throws -> CallResult {
        let chain = CallChain(interceptors: interceptors[...]) { [handler] context in
            try await Serving.$intercepted.withValue(context) { try await handler.handle(stub) }
        }
        return try await chain(CallContext(call.header, argumentByteCount: call.bodyBytes))
    }
}
