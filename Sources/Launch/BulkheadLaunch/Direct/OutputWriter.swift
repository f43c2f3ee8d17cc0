internal import BulkheadSystem
internal import Synchronization

/// Delivers the lines of one output stream in order, on threads that do nothing else, since a full standard error or a
/// slow log handler can keep them for ever.
package struct OutputWriter {
    private static let threads: WaitingThreads = WaitingThreads(name: "bulkhead-output")
    /// A running helper waits for its lines to be taken. This bounds what helpers that have ended leave behind.
    private static let mostWaitingBytes: Int = 32 << 20
    private static let waitingBytes: Atomic<Int> = Atomic(0)
    private static let droppedLines: Atomic<Int> = Atomic(0)

    private let queue: WorkQueue = WorkQueue(on: threads)

    /// Whether any helper's lines have been read and not yet delivered.
    package static var hasWaitingLines: Bool { waitingBytes.load(ordering: .relaxed) > 0 }

    /// Returns false, and doesn't call `done`, if the lines had to be dropped.
    func write(_ lines: [OutputLine], loop: any EventDispatcher, then done: @escaping @Sendable () -> Void) -> Bool {
        guard Self.waitingBytes.load(ordering: .relaxed) < Self.mostWaitingBytes else {
            Self.droppedLines.add(lines.count, ordering: .relaxed)
            return false
        }
        let bytes = lines.reduce(512) { $0 + $1.text.utf8.count + MemoryLayout<OutputLine>.stride }
        Self.waitingBytes.add(bytes, ordering: .relaxed)
        queue.add(or: loop) {
            OutputLine.deliver(lines)
            Self.waitingBytes.subtract(bytes, ordering: .relaxed)
            if case let dropped = Self.droppedLines.exchange(0, ordering: .relaxed), dropped > 0 {
                CurrentProcess.warn(
                    "\(dropped) lines of helpers' output were dropped, as the earlier ones weren't taken.")
            }
            done()
        }
        return true
    }
}
