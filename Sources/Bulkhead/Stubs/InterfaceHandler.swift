internal import BulkheadLinux
public import BulkheadSession
internal import BulkheadWire

/// Serves an interface. The generated peer handlers conform to this.
public protocol InterfaceHandler: Sendable {
    /// The errors that keep their type.
    static var errorTypes: BulkheadStub.ErrorTypes { get }

    /// Decodes a call's arguments, calls the implementation and encodes its result.
    func handle(_ call: BulkheadStub.Call) async throws -> BulkheadStub.Reply
}

extension XPCListener.IncomingSessionRequest {
    /// Accepts the session and serves an interface on it, with a generated peer handler. Calls run concurrently.
    public func accept<Handler: InterfaceHandler>(_ inactiveSessionHandler: (XPCSession) -> Handler) -> Decision {
        acceptTypedCalls { InterfaceServer(handler: inactiveSessionHandler($0), loop: $0.session.connection.loop) }
    }
}

/// Runs each call of a session in a task of its own, which starts on the thread that read the call.
private struct InterfaceServer<Handler: InterfaceHandler>: SessionHandler {
    let handler: Handler
    let loop: EventLoop

    func receive(_ call: IncomingCall) {
        loop.execute {
            Task.immediateDetached(executorPreference: loop) {
                await call.cancellation.run(answerEarly: { call.fail(.cancelledBeforeStart) }, { await answer(call) })
            }
        }
    }

    func sessionEnded(_ reason: BulkheadError) {}

    private func answer(_ call: IncomingCall) async {
        do {
            call.reply(try await handler.handle(BulkheadStub.Call(call)).body)
        } catch let refusal as BulkheadStub.Refusal {
            call.fail(refusal.failure)
        } catch {
            fail(call, with: error)
        }
    }

    private func fail(_ call: IncomingCall, with error: any Error) {
        let isCancellation = error is CancellationError && call.cancellation.isCancelled
        var failure = FailureHeader(
            isCancellation ? .cancelled : .thrown, text: "'\(call.header.method)' threw: \(error)")
        var body = Bytes.empty
        if let name = Handler.errorTypes.first(where: { $0.value == type(of: error) })?.key,
            let value = error as? any Encodable, let encoded = try? BodyEncoder.encode(value, limits: call.sendLimits)
        {
            (failure.errorType, body) = (name, encoded)
        }
        call.fail(failure, body: body)
    }
}
