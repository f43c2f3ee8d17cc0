package import BulkheadSystem

/// A type that serves the calls of an interface.
///
/// The generated peer handlers conform to this protocol, so you don't need to implement it.
public protocol InterfaceHandler: Sendable {
    /// The error types that keep their type when a handler throws them.
    static var errorTypes: BulkheadStub.ErrorTypes { get }

    /// For generated code: the point whose timeout and limits apply to the objects that a call passes, if it passes any.
    static var _pointOfObjects: String? { get }

    /// The interceptors that each incoming call passes through, outermost first.
    var interceptors: [any CallInterceptor] { get }

    /// Decodes a call's arguments, calls the implementation and encodes its result.
    nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult
}

extension InterfaceHandler {
    /// For generated code.
    public static var _pointOfObjects: String? { nil }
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

    package static func serving(_ handler: some InterfaceHandler) -> InterfaceServer { HandlerServer(handler) }

    nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult {
        preconditionFailure("each subclass serves its own calls")
    }

    package final func receive(_ call: IncomingCall) {
        call.server = self
        let connection = call.session.connection
        (call.parent == 0 ? connection.handlers : connection.nestedHandlers).add(call)
    }

    package final func sessionEnded(_ reason: BulkheadError) {}

    /// Each `await` costs some hundreds of instructions in a task that has an executor, so there are as few as can be.
    @inline(__always)
    final nonisolated(nonsending) func serve(_ call: IncomingCall) async {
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
        return try await chain(CallContext(call, argumentByteCount: call.load.bytes))
    }
}

private final class HandlerServer<Handler: InterfaceHandler>: InterfaceServer, @unchecked Sendable {
    private let handler: Handler

    init(_ handler: Handler) {
        self.handler = handler
        var options = Coding.Options(point: Handler._pointOfObjects, errorTypes: Handler.errorTypes)
        options.servingInterceptors = handler.interceptors
        super.init(coding: Coding(options))
    }

    override nonisolated(nonsending) func handle(_ call: BulkheadStub.Call) async throws -> CallResult {
        try await handler.handle(call)
    }
}
