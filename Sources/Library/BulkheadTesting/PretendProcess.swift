internal import Bulkhead
internal import BulkheadManifest
internal import BulkheadSystem

/// Both ends of a connection, in this process.
struct PretendProcess {
    /// The host's end.
    let session: Session

    init(limits: Limits, serving handler: @escaping RequestHandler) throws {
        let loop = try EventLoop.shared()
        var ends = try DescriptorPair.sockets()
        _ = try SessionOffers(limits: limits, loop: loop, handler: handler).connect(Socket(ends.takeSecond())) { _ in }
        session = try Session.only(on: Socket(ends.takeFirst()), settings: Connection.Settings(limits: limits))
        session.serve(with: CallRefuser())
    }

    func end(_ reason: BulkheadError) { session.connection.close(reason) }
}

/// Serves `handler` with one more interceptor, outside its own.
func intercepting(_ handler: some InterfaceHandler, with interceptor: some CallInterceptor) -> RequestHandler {
    { $0.accept { _ in Intercepted(base: handler, interceptors: [interceptor] + handler.interceptors) } }
}

private struct Intercepted<Base: InterfaceHandler>: InterfaceHandler {
    static var errorTypes: BulkheadStub.ErrorTypes { Base.errorTypes }
    static var _pointOfObjects: String? { Base._pointOfObjects }

    let base: Base
    let interceptors: [any CallInterceptor]

    func handle(_ call: BulkheadStub.Call) async throws -> CallResult { try await base.handle(call) }
}
