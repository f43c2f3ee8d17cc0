package import BulkheadSystem

/// A type that serves the calls of an interface.
///
/// The generated peer handlers conform to this protocol, so you don't need to implement it.
public protocol InterfaceHandler: Sendable {
    /// The error types that keep their type when a handler throws them.
    static var errorTypes: BulkheadStub.ErrorTypes { get }

    /// For generated code: the identifier of the interface's point.
    static var _point: String { get }

    /// For generated code: whether a call can pass objects, to which the point's timeout and limits then apply.
    static var _passesObjects: Bool { get }

    /// The interceptors that each incoming call passes through, outermost first.
    var interceptors: [any CallInterceptor] { get }

    /// Decodes a call's arguments, calls the implementation and encodes its result.
    nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult
}

extension InterfaceHandler {
    /// For generated code.
    public static var _point: String { "" }

    /// For generated code.
    public static var _passesObjects: Bool { false }
}

/// Serves the typed calls of a session or of an object. Unchecked because it has subclasses; nothing in them changes.
package class InterfaceServer: SessionHandler, @unchecked Sendable {
    final let coding: Coding
    /// Whether an interceptor may see a call's result, or have it handled again.
    final let isIntercepted: Bool

    init(coding: Coding) {
        self.coding = coding
        isIntercepted = !coding.options.servingInterceptors.isEmpty
    }

    /// Several points can have one host interface, so a client names its own.
    package static func serving<Handler: InterfaceHandler>(_ handler: Handler, at point: String = Handler._point)
        -> InterfaceServer
    {
        HandlerServer(handler, at: point)
    }

    nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult {
        preconditionFailure("each subclass serves its own calls")
    }

    package final func receive(_ call: IncomingCall) {
        call.server = self
        if call.parent != 0, call.callersTaskLocals.take()?.serve(.call(call)) == true { return }
        let connection = call.session.connection
        (call.parent == 0 ? connection.handlers : connection.nestedHandlers).add(call)
    }

    package final func sessionEnded(_ reason: BulkheadError) {}

    /// Each `await` costs some hundreds of instructions in a task that has an executor, so there are as few as can be.
    @inline(__always)
    final nonisolated(nonsending) func serve(_ call: IncomingCall) async {
        call.point = coding.options.point
        do {
            let result = try await Serving.$call.withValue(call) {
                try await isIntercepted ? intercept(call) : handle(BulkheadStub.Call(call, server: self))
            }
            if call.isRunning { call.reply(result.body) }
        } catch {
            let (failure, body) = coding.failure(
                for: error, of: "'\(call.method)'", isCancelled: call.isCancelled, limits: call.sendLimits)
            call.fail(failure, body: body)
        }
    }

    private func intercept(_ call: IncomingCall) async throws -> CallResult {
        let chain = CallChain(interceptors: coding.options.servingInterceptors[...]) { context in
            try await Serving.$intercepted.withValue(context) {
                try await self.handle(BulkheadStub.Call(call, server: self))
            }
        }
        return try await chain(CallContext(serving: call))
    }
}

private final class HandlerServer<Handler: InterfaceHandler>: InterfaceServer, @unchecked Sendable {
    private let handler: Handler

    init(_ handler: Handler, at point: String) {
        self.handler = handler
        var options = Coding.Options(
            point: Handler._passesObjects ? Handler._point : nil, errorTypes: Handler.errorTypes)
        options.point = point
        options.servingInterceptors = handler.interceptors
        super.init(coding: Coding(options))
    }

    override nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult {
        try await handler.handle(call)
    }
}
