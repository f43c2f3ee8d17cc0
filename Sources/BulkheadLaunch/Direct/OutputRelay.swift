internal import BulkheadLinux
internal import BulkheadSession
internal import Synchronization

/// Copies one of a helper's output streams to the host's standard error, and remembers how it ends.
///
/// Each line gets the helper's name and has its control characters escaped, so a helper can neither pass for its host
/// nor steer the terminal. While the host's standard error is full the pipe isn't read, so only the helper waits.
final class OutputRelay: Sendable {
    private struct State {
        var watch: Poller.Watch?
        /// What follows the last line feed.
        var partialLine: [UInt8] = []
        var tail: [UInt8] = []
        var unwritten: String = ""
        var isWriting: Bool = false
    }

    private static let longestLine: Int = 8 << 10
    private static let tailBytes: Int = 32 << 10
    private static let endingLength: Int = 2000
    /// What a pipe holds.
    private static let readBytes: Int = 64 << 10
    private static let lineFeed: UInt8 = 0x0A

    private let pipe: Descriptor
    private let prefix: String
    private let loop: EventLoop
    private let state: Mutex<State> = Mutex(State())

    init(_ pipe: consuming Descriptor, name: String, loop: EventLoop) {
        self.pipe = pipe
        self.loop = loop
        prefix = "[\(name.printable.split(separator: "\n").joined(separator: " "))] "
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
    /// lines.
    func finish() -> String {
        state.withLock { state in
            read(&state, isLast: true)
            return Self.ending(of: state.tail)
        }
    }

    /// The last lines, without the stack trace that Swift prints after a fatal error, which would crowd out its message.
    private static func ending(of tail: [UInt8]) -> String {
        var kept: [String] = []
        var room = endingLength
        var isInTrace = false
        let lines = lines(in: tail[...]).filter { line in
            isInTrace = line == "Current stack trace:" || isInTrace && line.first?.isNumber == true
            return !isInTrace && !line.isEmpty
        }
        for line in lines.reversed() {
            guard kept.isEmpty || line.count <= room else { break }
            kept.append(line.count > room ? line.prefix(room) + "…" : line)
            room -= line.count + 1
        }
        return kept.reversed().joined(separator: "\n")
    }

    private func read(_ state: inout State, isLast: Bool) {
        guard let watch = state.watch else { return }
        var count: Int? = 0
        let bytes = [UInt8](unsafeUninitializedCapacity: Self.readBytes) { buffer, filled in
            do { count = try pipe.read(into: UnsafeMutableRawBufferPointer(buffer)) } catch { count = 0 }
            filled = count ?? 0
        }
        let hasEnded = isLast || count == 0
        state.tail = (state.tail + bytes).suffix(Self.tailBytes)
        state.partialLine += bytes

        let isAll = hasEnded || state.partialLine.count > Self.longestLine && !bytes.contains(Self.lineFeed)
        let end = isAll ? state.partialLine.count : state.partialLine.lastIndex(of: Self.lineFeed).map { $0 + 1 } ?? 0
        for line in Self.lines(in: state.partialLine[..<end]) { state.unwritten += prefix + line + "\n" }
        state.partialLine.removeFirst(end)

        if hasEnded {
            state.watch = nil
            loop.poller.cancel(watch)
        }
        guard !state.unwritten.isEmpty, !state.isWriting else { return }
        state.isWriting = true
        if !hasEnded { loop.poller.change(watch, reading: false) }
        loop.execute { self.write() }
    }

    private func write() {
        while true {
            let text = state.withLock { state in
                state.isWriting = !state.unwritten.isEmpty
                if !state.isWriting, let watch = state.watch { loop.poller.change(watch, reading: true) }
                return exchange(&state.unwritten, with: "")
            }
            if text.isEmpty { return }
            CurrentProcess.writeToStandardError(text)
        }
    }

    private static func lines(in bytes: ArraySlice<UInt8>) -> [String] {
        guard !bytes.isEmpty else { return [] }
        return (bytes.last == lineFeed ? bytes.dropLast() : bytes).split(
            separator: lineFeed, omittingEmptySubsequences: false
        )
        .map { String(decoding: $0.last == 0x0D ? $0.dropLast() : $0, as: UTF8.self).printable }
    }
}
