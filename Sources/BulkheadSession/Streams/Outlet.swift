internal import BulkheadLinux
package import BulkheadManifest
package import BulkheadWire
internal import Synchronization

/// A stream in a message that is to be sent. It isn't touched until its reader asks for an item, so the message can
/// be offered to another helper if this one never takes it.
package final class StreamSource: Sendable {
    /// Sends the items. It returns how the stream failed, if it did.
    package typealias Producer = @Sendable (StreamWriter) async -> (failure: FailureHeader, body: Bytes)?

    /// For a stream among a call's arguments, how long the call has to finish once its streams have been read. If
    /// it is nil, the call's deadline stands meanwhile.
    let callTime: Duration?
    let produce: Producer
    fileprivate let hasStarted: Atomic<Bool> = Atomic(false)
    private let leases: Lock<[any Sendable]> = Lock([])

    package init(callTime: Duration?, produce: @escaping Producer) {
        (self.callTime, self.produce) = (callTime, produce)
    }

    var isSpent: Bool { hasStarted.load(ordering: .relaxed) }

    func keep(_ lease: any Sendable) { leases.withLock { $0.append(lease) } }
}

/// What a producer sends through.
package struct StreamWriter: Sendable {
    fileprivate let outlet: Outlet
    fileprivate let connection: Connection

    package var limits: Limits { connection.sendLimits }

    /// Returns once an item may be sent, or returns false if the reader wants no more.
    package nonisolated(nonsending) func waitForRoom() async -> Bool { await outlet.waitForRoom() }

    /// Returns whether another may be sent at once.
    package func send(_ item: Bytes) -> Bool {
        let hasCredit = outlet.charge(for: item)
        guard !connection.sendItem(item, of: outlet.id) else { return hasCredit }
        outlet.setCongested(true)
        connection.transport.whenDrained { [outlet] in outlet.setCongested(false) }
        return false
    }
}

/// Runs the producer of a stream, as far as its reader gives credit.
final class Outlet: Sendable {
    private struct State {
        /// Nil once it has been started or stopped.
        var source: StreamSource?
        var credit: Credit = Credit()
        var isCongested: Bool = false
        var isStopped: Bool = false
        var waiter: UnsafeContinuation<Void, Never>?

        var mustWait: Bool { !isStopped && (isCongested || !credit.allowsAnItem) }
    }

    let id: StreamID
    let callTime: Duration?
    let cancellation: Cancellation = Cancellation()
    private let state: Lock<State>

    init(_ id: StreamID, source: StreamSource) {
        (self.id, callTime) = (id, source.callTime)
        state = Lock(State(source: source))
    }

    /// The first credit starts the producer.
    func grant(_ credit: Credit, on connection: Connection) {
        guard let source = change({ $0.credit += credit }, takingSource: true) else { return }
        source.hasStarted.store(true, ordering: .relaxed)
        Task.detached(executorPreference: connection.loop) { [self] in
            cancellation.attach()
            var ending = await source.produce(StreamWriter(outlet: self, connection: connection))
            cancellation.detach()
            // A producer that has been cancelled just ends, which must not pass for its having finished.
            if state.withLock({ $0.isStopped }) { ending = (Self.stopped, .empty) }
            connection.endStream(id, failure: ending?.failure, body: ending?.body ?? .empty)
            extendLifetime(source)
        }
    }

    func stop(on connection: Connection) {
        guard let source = change({ $0.isStopped = true }, takingSource: true) else {
            return cancellation.cancel()
        }
        connection.endStream(id, failure: Self.stopped, body: .empty)
        connection.loop.release(consume source)
    }

    /// Returns whether there is room for another.
    fileprivate func charge(for item: Bytes) -> Bool {
        state.withLock { state in
            state.credit -= Credit(for: item)
            return !state.mustWait && !state.isStopped
        }
    }

    fileprivate func setCongested(_ isCongested: Bool) { _ = change { $0.isCongested = isCongested } }

    fileprivate nonisolated(nonsending) func waitForRoom() async -> Bool {
        while true {
            let (mustWait, isStopped) = state.withLock { ($0.mustWait, $0.isStopped) }
            guard mustWait else { return !isStopped }
            await withUnsafeContinuation { waiter in _ = change { $0.waiter = waiter } }
        }
    }

    private static let stopped: FailureHeader = FailureHeader(
        .cancelled, text: "The stream was cancelled before its end.")

    private func change(_ event: (inout State) -> Void, takingSource: Bool = false) -> StreamSource? {
        let (waiter, source) = state.withLock { state in
            event(&state)
            return (state.mustWait ? nil : state.waiter.take(), takingSource ? state.source.take() : nil)
        }
        waiter?.resume()
        return source
    }
}
