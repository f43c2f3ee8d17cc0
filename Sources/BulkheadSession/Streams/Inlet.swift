internal import BulkheadLinux
package import BulkheadWire

/// Holds the items of a stream that the peer produces until they are read. The credit that it gives bounds them.
final class Inlet: Sendable {
    private typealias Reader = UnsafeContinuation<Void, Never>

    private struct State {
        var items: Queue<Bytes> = Queue()
        /// A reply stands for a good end.
        var ending: CallOutcome?
        var readers: [Reader] = []
        /// What the producer may still send.
        var allowance: Credit = Credit()
        /// What has been read, or was never granted, and so can be granted.
        var free: Credit
        /// Nil once it is ending.
        var leases: [any Sendable]? = []
    }

    let id: StreamID
    private let window: Credit
    private let state: Lock<State>

    init(_ id: StreamID, window: Credit) {
        (self.id, self.window) = (id, window)
        state = Lock(State(free: window))
    }

    func receive(_ item: Bytes) throws(BulkheadError) {
        let readers = try state.withLock { state throws(BulkheadError) in
            guard state.allowance.allowsAnItem else {
                throw .violation("it sent more of a stream than it had credit for")
            }
            state.allowance -= Credit(for: item)
            if case .none = state.ending { state.items.append(item) }
            return state.readers.isEmpty ? [] : exchange(&state.readers, with: [])
        }
        for reader in readers { reader.resume() }
    }

    /// Items that have arrived can still be read, unless the reader itself has given up.
    func end(_ outcome: CallOutcome) {
        _ = state.withLock { $0.leases.take() }
        let (readers, _) = state.withLock { state in
            var dropped = Queue<Bytes>()
            if case .cancelled = outcome { (state.ending, dropped) = (outcome, exchange(&state.items, with: Queue())) }
            if case .none = state.ending { state.ending = outcome }
            return (exchange(&state.readers, with: []), dropped)
        }
        for reader in readers { reader.resume() }
    }

    func keep(_ lease: any Sendable) { state.withLock { $0.leases?.append(lease) } }

    /// Also returns any credit to send. It goes back half a window at a time, and none goes before the first read.
    func take() -> (StreamReader.Next?, Credit?) {
        state.withLock { state in
            let item = state.items.popFirst()
            if let ending = state.ending { return (item.map { .item($0) } ?? .ended(ending), nil) }
            if let item { state.free += Credit(for: item) }
            let step: StreamReader.Next? = item.map { .item($0) }
            guard 2 * state.free.items >= window.items || 2 * state.free.bytes >= window.bytes else {
                return (step, nil)
            }
            state.allowance += state.free
            return (step, exchange(&state.free, with: Credit()))
        }
    }

    nonisolated(nonsending) func waitForChange() async {
        await withUnsafeContinuation { (reader: Reader) in
            let isWaiting = state.withLock { state in
                guard state.items.isEmpty, case .none = state.ending else { return false }
                state.readers.append(reader)
                return true
            }
            if !isWaiting { reader.resume() }
        }
    }
}

/// The right to read a stream that the peer produces. Letting go of it stops the producer.
package final class StreamReader: Sendable {
    package enum Next {
        case item(Bytes)
        /// A reply stands for a good end.
        case ended(CallOutcome)
    }

    private let inlet: Inlet
    private let connection: Connection

    fileprivate init(_ inlet: Inlet, connection: Connection) { (self.inlet, self.connection) = (inlet, connection) }

    deinit { stop() }

    package func nextIfReady() -> Next? {
        let (step, credit) = inlet.take()
        if let credit { connection.update { $0.grant(credit, to: inlet.id) } }
        return step
    }

    package nonisolated(nonsending) func next() async -> Next {
        while true {
            if let next = nextIfReady() { return next }
            await withTaskCancellationHandler {
                await inlet.waitForChange()
            } onCancel: {
                stop()
            }
        }
    }

    package func stop() {
        connection.update { $0.stopStream(inlet.id, now: .now) }
        inlet.end(.cancelled)
    }
}

/// A stream in a message that has arrived. If nobody takes it before the message goes, its producer is stopped.
package final class ArrivedStream: Sendable {
    let inlet: Inlet
    private let reader: Lock<StreamReader?>

    init(_ inlet: Inlet, connection: Connection) {
        self.inlet = inlet
        reader = Lock(StreamReader(inlet, connection: connection))
    }

    /// Nil if it has been taken.
    package func take() -> StreamReader? { reader.withLock { $0.take() } }
}
