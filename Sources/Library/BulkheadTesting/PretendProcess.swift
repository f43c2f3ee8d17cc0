internal import Bulkhead
internal import BulkheadManifest
internal import BulkheadSystem

/// Both ends of a connection, in this process, with an implementation of its own.
final class PretendProcess: Sendable {
    /// The host's end.
    let session: Session
    let callsBegun: Lock<Int> = Lock(0)

    /// `saboteur` runs outside the handler's own interceptors.
    init(serving handler: some InterfaceHandler, limits: Limits, saboteur: Saboteur) throws {
        let loop = try EventLoop.shared()
        let intercepted = Intercepted(base: handler, interceptors: [saboteur] + handler.interceptors)
        let offers = SessionOffers(limits: limits, loop: loop) { $0.accept { _ in intercepted } }
        var ends = try DescriptorPair.sockets()
        _ = try offers.connect(Socket(ends.takeSecond())) { _ in }
        session = try Session.only(on: Socket(ends.takeFirst()), settings: Connection.Settings(limits: limits))
        session.serve(with: CallRefuser())
        saboteur.process.withLock { $0.value = self }
    }

    deinit { end(TestHelper.Fault.closing) }

    func end(_ reason: BulkheadError) { session.connection.close(reason) }
}

/// Notes each call of one process, and applies the fault that has been injected for it.
final class Saboteur: CallInterceptor {
    let process: Lock<Weak<PretendProcess>> = Lock(Weak())
    private let fault: @Sendable (String) -> TestHelper.Fault?

    init(fault: @escaping @Sendable (_ method: String) -> TestHelper.Fault?) { self.fault = fault }

    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult {
        switch fault(call.method)?.kind {
        case nil:
            break
        case .delay(let duration):
            try await Task.sleep(for: duration)
        case .end(let reason):
            process.withLock { $0.value }?.end(reason)
            throw CancellationError()
        }
        return try await next(call)
    }
}

private struct Intercepted<Base: InterfaceHandler>: InterfaceHandler {
    static var errorTypes: BulkheadStub.ErrorTypes { Base.errorTypes }
    static var _point: String { Base._point }
    static var _passesObjects: Bool { Base._passesObjects }

    let base: Base
    let interceptors: [any CallInterceptor]

    func handle(_ call: BulkheadStub.Call) async throws -> CallResult { try await base.handle(call) }
}
