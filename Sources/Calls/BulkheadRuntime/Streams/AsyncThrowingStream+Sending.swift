internal import BulkheadSystem

extension AsyncThrowingStream where Failure == any Error, Element: Sendable {
    /// Creates a stream with backpressure, whose producer waits for the reader to take each element.
    ///
    /// A stream that is made from a continuation never makes its producer wait, and buffers the elements instead.
    ///
    /// `produce` starts in a new task at the first read. The stream ends when `produce` returns or throws, and the
    /// reader gets any error that it throws. If the reader is cancelled or drops the stream, the producer's task is
    /// cancelled, and sending throws `CancellationError`. So does the cancelled reader's loop.
    public init(sending produce: @escaping @Sendable (StreamSender<Element>) async throws -> Void) {
        let reader = Rendezvous<Element>.Reader(produce)
        self.init(pulling: { try await reader.next() })
    }
}

/// The value that the producer of an `AsyncThrowingStream(sending:)` calls to send each element.
public struct StreamSender<Element: Sendable>: Sendable {
    fileprivate let rendezvous: Rendezvous<Element>

    /// Sends an element, and returns when the reader has taken it.
    ///
    /// - Throws: `CancellationError` if the reader has been cancelled or has dropped the stream, or the stream has
    ///   ended.
    public func callAsFunction(_ element: Element) async throws { try await rendezvous.send(element) }
}

/// The sending of one stream to another process, which isn't over until the producers that it has cancelled have left.
final class Production: Sendable {
    @TaskLocal static var current: Production?

    private let cancelled: Lock<[Task<Void, Never>]> = Lock([])

    fileprivate func waitLater(for task: Task<Void, Never>) { cancelled.withLock { $0.append(task) } }

    func waitForCancelledProducers() async {
        while let task = cancelled.withLock({ $0.popLast() }) { await task.value }
    }
}

private final class Rendezvous<Element: Sendable>: Sendable {
    /// The reader's side, whose release stops the producer.
    final class Reader: Sendable {
        private let rendezvous: Rendezvous = Rendezvous()
        private let produce: @Sendable (StreamSender<Element>) async throws -> Void
        private let task: Lock<(task: Task<Void, Never>, production: Production?)?> = Lock(nil)

        init(_ produce: @escaping @Sendable (StreamSender<Element>) async throws -> Void) { self.produce = produce }

        deinit { cancel() }

        func next() async throws -> Element? {
            task.withLock { task in
                guard task == nil else { return }
                // A producer may block, as a handler may, which the event loop's threads allow for.
                let executor = Production.current == nil && Serving.call == nil ? nil : try? EventLoop.shared()
                let started = Task(executorPreference: executor) { [rendezvous, produce] in
                    do {
                        try await produce(StreamSender(rendezvous: rendezvous))
                        // A producer that has been cancelled may just return.
                        try Task.checkCancellation()
                        rendezvous.end(.success(nil))
                    } catch {
                        rendezvous.end(.failure(error))
                    }
                }
                task = (started, Production.current)
            }
            return try await withTaskCancellationHandler {
                try await rendezvous.receive()
            } onCancel: {
                cancel()
            }
        }

        private func cancel() {
            guard let (task, production) = task.withLock({ $0 }), !rendezvous.hasEnded else { return }
            production?.waitLater(for: task)
            task.cancel()
            rendezvous.end(.failure(CancellationError()))
        }
    }

    private struct State {
        var senders: [(element: Element, waiter: UnsafeContinuation<Void, any Error>)] = []
        var receivers: [UnsafeContinuation<Element?, any Error>] = []
        var ending: Result<Element?, any Error>?
    }

    private let state: Lock<State> = Lock(State())

    private var hasEnded: Bool { state.withLock { $0.ending != nil } }

    func send(_ element: Element) async throws {
        try await withUnsafeThrowingContinuation { (sender: UnsafeContinuation<Void, any Error>) in
            let (hasEnded, receiver) = state.withLock { state -> (Bool, UnsafeContinuation<Element?, any Error>?) in
                guard state.ending == nil else { return (true, nil) }
                guard state.receivers.isEmpty else { return (false, state.receivers.removeFirst()) }
                state.senders.append((element, sender))
                return (false, nil)
            }
            if hasEnded { sender.resume(throwing: CancellationError()) }
            guard let receiver else { return }
            receiver.resume(returning: element)
            sender.resume()
        }
    }

    private func receive() async throws -> Element? {
        try await withUnsafeThrowingContinuation { receiver in
            let (result, sender) = state.withLock {
                state -> (Result<Element?, any Error>?, UnsafeContinuation<Void, any Error>?) in
                guard state.senders.isEmpty else {
                    let (element, sender) = state.senders.removeFirst()
                    return (.success(element), sender)
                }
                if state.ending == nil { state.receivers.append(receiver) }
                return (state.ending, nil)
            }
            sender?.resume()
            if let result { receiver.resume(with: result) }
        }
    }

    private func end(_ ending: Result<Element?, any Error>) {
        let (senders, receivers) = state.withLock { state in
            state.ending = state.ending ?? ending
            return (exchange(&state.senders, with: []), exchange(&state.receivers, with: []))
        }
        for sender in senders { sender.waiter.resume(throwing: CancellationError()) }
        for receiver in receivers { receiver.resume(with: ending) }
    }
}
