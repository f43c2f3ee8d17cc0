internal import BulkheadSystem

/// Copies one of a helper's output streams to the host's standard error or log handler, and remembers how it ends.
///
/// Each line gets the helper's name and has its control characters escaped, so a helper can neither pass for its host
/// nor steer the terminal. While the host's standard error is full the pipe isn't read, so only the helper waits.
final class OutputRelay: Sendable {
    private struct State {
        var watch: Poller.Watch?
        /// What follows the last line feed.
        var partialLine: [UInt8] = []
        var tail: [UInt8] = []
        var isWriting: Bool = false
    }

    private static let longestLine: Int = 8 << 10
    private static let tailBytes: Int = 32 << 10
    private static let readBytes: Int = 64 << 10
    /// A pipe holds 16 pages, which may be of 64 KiB.
    private static let mostLastReads: Int = 16

    private let pipe: Descriptor
    private let name: String
    private let loop: any EventDispatcher
    private let writer: OutputWriter = OutputWriter()
    private let state: Lock<State> = Lock(State())

    init(_ pipe: consuming Descriptor, name: String, loop: any EventDispatcher) {
        self.pipe = pipe
        self.loop = loop
        self.name = name
    }

    func start() throws(SystemError) {
        try pipe.makeNonblocking()
        try state.withLock { state throws(SystemError) in
            state.watch = try loop.poller.watch(pipe) { [self] _ in
                self.state.withLock { if !$0.isWriting { read(&$0, isLast: false) } }
            }
        }
    }

    /// Takes what is left without waiting for the pipe's end, which another process may hold open, and returns the last
    /// bytes.
    func finish() -> [UInt8] {
        state.withLock { state in
            read(&state, isLast: true)
            return state.tail
        }
    }

    private func read(_ state: inout State, isLast: Bool) {
        guard let watch = state.watch else { return }
        var (bytes, count): ([UInt8], Int?) = ([], 1)
        for _ in 0..<(isLast ? Self.mostLastReads : 1) where count ?? 0 > 0 {
            bytes += [UInt8](unsafeUninitializedCapacity: Self.readBytes) { buffer, filled in
                do { count = try pipe.read(into: UnsafeMutableRawBufferPointer(buffer)) } catch { count = 0 }
                filled = count ?? 0
            }
        }
        let hasEnded = isLast || count == 0
        state.tail = (state.tail + bytes).suffix(Self.tailBytes)
        state.partialLine += bytes

        let isAll = hasEnded || state.partialLine.count > Self.longestLine && !bytes.contains(HelperOutput.lineFeed)
        let end =
            isAll ? state.partialLine.count : state.partialLine.lastIndex(of: HelperOutput.lineFeed).map { $0 + 1 } ?? 0
        let lines = HelperOutput.lines(in: state.partialLine[..<end]).map { OutputLine($0, from: name) }
        state.partialLine.removeFirst(end)

        if hasEnded {
            state.watch = nil
            loop.poller.cancel(watch)
        }
        // The writer must not keep the pipe open, since it may be stalled for longer than any number of helpers live.
        guard !lines.isEmpty, writer.write(lines, loop: loop, then: { [weak self] in self?.readOn() }) else { return }
        state.isWriting = true
        if !hasEnded { loop.poller.change(watch, reading: false) }
    }

    private func readOn() {
        state.withLock { state in
            state.isWriting = false
            if let watch = state.watch { loop.poller.change(watch, reading: true) }
        }
    }
}
