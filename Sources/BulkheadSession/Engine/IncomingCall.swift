package import BulkheadLinux
package import BulkheadManifest
package import BulkheadWire
internal import Synchronization

/// A call from the peer. It gets exactly one final frame: the first answer, or a failure if it is dropped without one.
package final class IncomingCall: Sendable {
    package let header: CallHeader
    package let cancellation: Cancellation
    package let session: Session
    package let bodyBytes: Int
    package let hasAttachments: Bool
    let id: CallID
    private let request: Lock<Bytes?>
    private let trace: Trace?
    private let isAnswered: Atomic<Bool> = Atomic(false)
    private let excessBytes: Atomic<Int> = Atomic(0)

    init(_ id: CallID, in session: Session, header: CallHeader, body: Bytes, cancellation: Cancellation) {
        (self.id, self.session) = (id, session)
        (self.header, self.cancellation) = (header, cancellation)
        request = Lock(body)
        (bodyBytes, hasAttachments) = (body.count, body.attachments != nil)
        trace = .ifEnabled("served", header, bytes: body.count)
    }

    deinit {
        if isRunning { fail(FailureHeader(.thrown, text: "The handler finished without replying.")) }
        releaseExcess()
    }

    /// Empty once the call has been answered, since the window no longer accounts for it.
    package var body: Bytes { request.withLock { $0 } ?? .empty }
    package var deadline: Instant { Instant(nanoseconds: header.deadline) }
    /// What the body must keep within.
    package var receiveLimits: Limits { session.connection.limits }
    /// What the answer must keep within.
    package var sendLimits: Limits { session.connection.sendLimits }
    package var isRunning: Bool { !isAnswered.load(ordering: .relaxed) }

    /// Counts what its decoded arguments take beyond the ordinary, until it is answered. Returns false if there is no room.
    package func hold(excessBytes bytes: Int) -> Bool {
        guard session.connection.takeExcess(bytes) else { return false }
        releaseExcess()
        excessBytes.store(bytes, ordering: .relaxed)
        return true
    }

    private func releaseExcess() {
        guard excessBytes.load(ordering: .relaxed) > 0 else { return }
        _ = session.connection.takeExcess(-excessBytes.exchange(0, ordering: .relaxed))
    }

    /// Returns false if the call had already been answered.
    @discardableResult
    package func reply(_ body: Bytes) -> Bool { answer(failure: nil, body: body) }

    @discardableResult
    package func fail(_ failure: FailureHeader, body: Bytes = .empty) -> Bool { answer(failure: failure, body: body) }

    private func answer(failure: FailureHeader?, body: Bytes) -> Bool {
        guard !isAnswered.exchange(true, ordering: .relaxed) else { return false }
        releaseExcess()
        trace?.end(failure.map { "\($0.reason)" } ?? "ok", replyBytes: body.count)
        session.connection.answer(id, in: session.id, failure: failure, body: body)
        _ = request.withLock { $0.take() }
        return true
    }
}
