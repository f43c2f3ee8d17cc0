internal import BulkheadLinux
internal import BulkheadManifest
internal import Synchronization

/// Holds back whichever side is ahead: this side's handlers while the peer has much to read, and the peer's results while
/// this process has no room for their descriptors.
extension SocketTransport {
    /// A peer that is a window behind counts as stalled if it reads less than an eighth of a window in this time.
    private static let stallTime: Duration = .seconds(2)
    /// How long reading waits for descriptors while none is being closed.
    private static let descriptorPatience: Duration = .seconds(1)
    /// The same, while callers that have been answered have yet to run. Also how long it then does without waiting.
    private static let longDescriptorPatience: Duration = .seconds(10)

    // MARK: What is unsent

    var unsentWindows: Int { backlog.load(ordering: .relaxed) }

    /// From when the peer is found to be stalled until it has caught up.
    var isPeerStalled: Bool { writer.withLock { $0.isPeerStalled } }

    @inline(__always)
    func measureBacklog(_ writer: inout Writer) {
        let (bytes, descriptors) = (writer.outbox.unsentBytes, writer.outbox.unsentDescriptors)
        guard bytes >= Self.congestedBytes || descriptors > 0 || unsentWindows > 0 else { return }
        let new = windows(bytes: bytes, descriptors: descriptors)
        guard (backlog.exchange(new, ordering: .relaxed) > 0) != (new > 0) else { return }
        handlerExecutor.setPaused(new > 0)
        writer.isPeerStalled = false
        if new > 0, !isOnlyPeer, !writer.isTimingBacklog { timeBacklog(&writer) }
    }

    private func windows(bytes: Int, descriptors: Int) -> Int {
        max(
            bytes / max(limits.windowBytes, limits.messageBytes, Self.congestedBytes),
            descriptors / max(limits.windowDescriptors, limits.descriptors))
    }

    /// Other peers may need what a paused handler holds, such as an actor, so handlers don't wait for a stalled peer.
    private func timeBacklog(_ writer: inout Writer) {
        let (bytes, descriptors) = (writer.outbox.bytesSent, writer.outbox.descriptorsSent)
        writer.isTimingBacklog = true
        loop.timers.set(loop.timers.makeID(), at: .now + Self.stallTime) { [self] in
            self.writer.withLock { writer in
                // This side may be the one that was held up.
                write(&writer)
                writer.isTimingBacklog = false
                guard unsentWindows > 0 else { return }
                let eighths = windows(
                    bytes: 8 * (writer.outbox.bytesSent - bytes),
                    descriptors: 8 * (writer.outbox.descriptorsSent - descriptors))
                guard eighths == 0 else { return timeBacklog(&writer) }
                writer.isPeerStalled = true
                handlerExecutor.setPaused(false)
            }
        }
    }

    // MARK: What is unread

    /// For the newest descriptor that has come in a result. No window bounds those, and results can arrive faster than
    /// their callers let go of them.
    func waitIfOutOfDescriptors(after number: Int32) {
        let table = DescriptorTable()
        guard table.isNearItsEnd(number), writer.withLock({ $0.nextWaitForDescriptors <= .now }) else { return }
        guard case let room = table.room, room < table.reserve, !setWaitingForDescriptors(true) else { return }
        awaitDescriptors(beyond: room, since: .now)
    }

    private func awaitDescriptors(beyond earlier: Int, since start: Instant) {
        loop.timers.set(loop.timers.makeID(), at: .now + .milliseconds(1)) { [self] in
            let (table, now) = (DescriptorTable(), Instant.now)
            let room = table.room
            if room < table.reserve {
                if room > earlier { return awaitDescriptors(beyond: room, since: now) }
                let areCallersWaking = wakingCallers.load(ordering: .relaxed) > 0
                let patience = areCallersWaking ? Self.longDescriptorPatience : Self.descriptorPatience
                if now < start + patience { return awaitDescriptors(beyond: earlier, since: start) }
                // The program is keeping them, perhaps until it has the results that are waiting.
                writer.withLock { $0.nextWaitForDescriptors = now + Self.longDescriptorPatience }
            }
            _ = setWaitingForDescriptors(false)
        }
    }

    /// Returns whether it was waiting.
    private func setWaitingForDescriptors(_ isWaiting: Bool) -> Bool {
        writer.withLock { writer in
            defer { updateInterest(writer) }
            return isWaitingForDescriptors.exchange(isWaiting, ordering: .relaxed)
        }
    }
}
