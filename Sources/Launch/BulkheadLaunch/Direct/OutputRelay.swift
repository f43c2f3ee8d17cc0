internal import BulkheadSystem
internal import CBulkheadLaunch
internal import Glibc
internal import Synchronization

/// Copies one of a helper's output streams to the host's standard error or log handler, and remembers how it ends.
///
/// Either of those can keep lines for ever. The pipe isn't read meanwhile, so only the helper waits.
final class OutputRelay: Sendable {
    private struct State {
        var watch: Poller.Watch?
        var output: bulkhead_output = bulkhead_output()
        /// Fulfilled when the latest lines have been delivered. It is nil while there are none to wait for.
        var delivery: Promise<Void>?
    }

    /// A running helper waits for its lines to be taken. This bounds what helpers that have ended leave behind.
    private static let mostWaitingBytes: Int = 32 << 20
    private static let waitingBytes: Atomic<Int> = Atomic(0)
    private static let droppedLines: Atomic<Int> = Atomic(0)

    /// Whether any helper's lines have been read and not yet delivered.
    static var hasWaitingLines: Bool { waitingBytes.load(ordering: .relaxed) > 0 }

    private let pipe: Descriptor
    private let name: String
    private let processID: Int32
    private let poller: Poller
    private let state: Lock<State> = Lock(State())

    init(owning pipe: Int32, name: String, processID: Int32, poller: Poller) {
        self.pipe = Descriptor(owning: pipe)
        self.name = name
        self.processID = processID
        self.poller = poller
    }

    deinit { state.withLock { free($0.output.bytes) } }

    func start() throws(SystemError) {
        try state.withLock { state throws(SystemError) in
            state.watch = try poller.watch(pipe) { [self] _ in relay(isLast: false) }
        }
    }

    /// Relays what is left in the pipe, and returns the last bytes that it carried.
    @discardableResult
    func finish() -> [UInt8] {
        relay(isLast: true)
        return state.withLock {
            Array(UnsafeRawBufferPointer(start: $0.output.bytes, count: $0.output.count).suffix(bulkhead_tail_bytes))
        }
    }

    private func relay(isLast: Bool) {
        let deliver = state.withLock { state -> (@Sendable () -> Void)? in
            guard let watch = state.watch, isLast || state.delivery == nil else { return nil }
            if isLast { bulkhead_output_read_rest(&state.output, pipe.number) }
            let hasEnded = isLast || !bulkhead_output_read(&state.output, pipe.number, 64 << 10)
            if hasEnded {
                state.watch = nil
                poller.cancel(watch)
            }
            return prepareDelivery(
                of: OutputLine.take(from: &state.output, isLast: hasEnded, helper: name, processID: processID), &state)
        }
        deliver?()
    }

    /// Returns what queues the lines behind this stream's earlier ones, to be called with no lock held.
    private func prepareDelivery(of lines: [OutputLine], _ state: inout State) -> (@Sendable () -> Void)? {
        guard !lines.isEmpty else { return nil }
        guard Self.waitingBytes.load(ordering: .relaxed) < Self.mostWaitingBytes else {
            Self.droppedLines.add(lines.count, ordering: .relaxed)
            return nil
        }
        let bytes = lines.reduce(512) { $0 + $1.text.utf8.count + MemoryLayout<OutputLine>.stride }
        Self.waitingBytes.add(bytes, ordering: .relaxed)
        if let watch = state.watch { poller.change(watch, reading: false) }
        let delivery = Promise<Void>()
        let earlier = exchange(&state.delivery, with: delivery)
        // The job must not keep the pipe open, since it may be stalled for longer than any number of helpers live.
        let job: BlockingPool.Job = { [weak self] in
            OutputLine.deliver(lines)
            Self.waitingBytes.subtract(bytes, ordering: .relaxed)
            if case let dropped = Self.droppedLines.exchange(0, ordering: .relaxed), dropped > 0 {
                CurrentProcess.warn(
                    "\(dropped) lines of helpers' output were dropped, as the earlier ones weren't taken.")
            }
            self?.resumeReading()
            delivery.fulfill(())
        }
        guard let earlier else { return { BlockingPool.run(.output, job) } }
        return { earlier.observe { BlockingPool.run(.output, job) } }
    }

    private func resumeReading() {
        state.withLock { state in
            state.delivery = nil
            if let watch = state.watch { poller.change(watch, reading: true) }
        }
    }
}
