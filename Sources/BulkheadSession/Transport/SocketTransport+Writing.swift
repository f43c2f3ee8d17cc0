internal import BulkheadLinux
internal import BulkheadWire
internal import Glibc
internal import Synchronization

extension SocketTransport {
    /// The most that is moved before the loop gets to look at its other descriptors.
    private static let bytesPerTurn: Int = 1 << 20
    /// With this much unsent, nothing is gained by waiting for more to share the write.
    private static let fullWriteBytes: Int = 32 << 10
    /// With this much unsent, streams pause, whatever credit a peer that doesn't read has given them.
    static let congestedBytes: Int = 1 << 20
    /// The most calls that wait for others to share their write, and for how long.
    private static let mostHeldCalls: Int = 24
    private static let longestHold: Duration = .microseconds(500)

    /// How many frames have wholly left, so that the peer may have read them.
    var framesSent: Int { writer.withLock { $0.outbox.framesSent } }

    /// Fixes the frames' place in the order. It neither waits nor calls the receiver, so a lock may be held.
    func enqueue(_ frames: [Frame]) {
        writer.withLock { writer in
            for index in frames.indices where !writer.isClosed { writer.outbox.append(frames[index]) }
            measureBacklog(&writer)
        }
    }

    /// Like `flush`, for a call among others. While answered callers are waking, most likely to call again, it is left
    /// for the last of them to send, so that the calls share a write.
    func flushCall() {
        let isHeld = writer.withLock { writer in
            guard wakingCallers.load(ordering: .sequentiallyConsistent) > 0,
                writer.outbox.unsentFrames < Self.mostHeldCalls,
                writer.outbox.unsentBytes < Self.fullWriteBytes
            else { return false }
            // The last may be slow to wake, as on an actor that is busy.
            if !exchange(&writer.isHoldLimited, with: true) { limitHold() }
            return true
        }
        if !isHeld { flush() }
    }

    func callerWillWake() { wakingCallers.add(1, ordering: .sequentiallyConsistent) }

    func callerHasWoken() { if wakingCallers.subtract(1, ordering: .sequentiallyConsistent).newValue == 0 { flush() } }

    private func limitHold() {
        loop.timers.set(loop.timers.makeID(), at: .now + Self.longestHold) { [self] in
            writer.withLock { writer in
                writer.isHoldLimited = false
                write(&writer)
            }
        }
    }

    /// Starts sending what has been queued.
    func flush() {
        writer.withLock { writer in
            guard !writer.isWaitingForRoom, !writer.isFlushDeferred, !writer.outbox.isEmpty else { return }
            writer.isFlushDeferred = loop.deferToEndOfTurn({ [self] in
                self.writer.withLock { writer in
                    writer.isFlushDeferred = false
                    write(&writer)
                }
            })
            if !writer.isFlushDeferred { write(&writer) }
        }
    }

    /// Like `enqueue` and `flush`, but gives further frames a moment to share the write. Returns false if so much is
    /// unsent that the caller should wait for `whenDrained`.
    func sendSoon(_ frame: Frame) -> Bool {
        writer.withLock { writer in
            if !writer.isClosed { writer.outbox.append(frame) }
            if writer.outbox.unsentBytes >= Self.fullWriteBytes, !writer.isWaitingForRoom {
                write(&writer)
            } else if !writer.isWaitingForRoom {
                if !exchange(&writer.isFlushScheduled, with: true) {
                    loop.afterJob { [self] in
                        self.writer.withLock { writer in
                            writer.isFlushScheduled = false
                            write(&writer)
                        }
                    }
                }
                // The job may go on for long without another frame.
                if !exchange(&writer.isHoldLimited, with: true) { limitHold() }
            }
            return writer.outbox.unsentBytes < Self.congestedBytes
        }
    }

    /// Calls `body` once little is unsent, or the transport is closed.
    func whenDrained(_ body: @escaping @Sendable () -> Void) {
        writer.withLock { writer in
            writer.drainObservers.append(body)
            reportDraining(&writer)
        }
    }

    /// Calls `body` once less than a window is unsent, or the transport is closed.
    func whenCaughtUp(_ body: @escaping @Sendable () -> Void) {
        writer.withLock { writer in
            writer.backlogObservers.append(body)
            reportDraining(&writer)
        }
    }

    private func reportDraining(_ writer: inout Writer) {
        measureBacklog(&writer)
        if !writer.backlogObservers.isEmpty, unsentWindows == 0 {
            for observer in exchange(&writer.backlogObservers, with: []) { loop.execute(observer) }
        }
        guard !writer.drainObservers.isEmpty, writer.outbox.unsentBytes < Self.congestedBytes / 2, unsentWindows == 0
        else { return }
        for observer in exchange(&writer.drainObservers, with: []) { loop.execute(observer) }
    }

    /// Lets what the peer has sent be read, and then reports a hang-up even if another process holds the peer's end.
    package func hangUp() { socket.shutDown() }

    /// Sends what it can without waiting and drops the rest. After this, `framesSent` no longer changes.
    func close() {
        let watch = writer.withLock { writer in
            write(&writer)
            stopWriting(&writer)
            return writer.watch.take()
        }
        if let watch { loop.poller.cancel(watch) }
        // This may be running inside a delivery, so the receiver is let go afterwards.
        loop.execute {
            _ = self.reader.withLock { reader -> Connection? in
                let receiver = reader?.receiver
                reader = nil
                return receiver
            }
        }
    }

    /// The lock is held across the system call, which never waits, so that `framesSent` is exact.
    func write(_ writer: inout Writer) {
        let mailboxes = mailboxes.load()
        if let mailboxes, case let sent = writer.socketBytes {
            writer.outbox.sendWhole { mailboxes.put($0, after: sent) }
        }
        var budget = Self.bytesPerTurn
        while !writer.outbox.isEmpty, !writer.isWaitingToRetry, budget > 0 {
            do {
                let count = try writer.outbox.send { try socket.send($0, attaching: $1) ?? 0 }
                writer.socketBytes += count
                mailboxes?.noteSent(socketBytes: writer.socketBytes)
                budget = count == 0 ? 0 : budget - count
            } catch let error as SystemError where error.number == ETOOMANYREFS {
                retryLater(&writer)
            } catch {
                // The reader still has the peer's last frames to deliver, and then reports the end.
                stopWriting(&writer)
            }
        }
        reportDraining(&writer)
        let needsRoom = !writer.outbox.isEmpty && !writer.isWaitingToRetry
        if exchange(&writer.isWaitingForRoom, with: needsRoom) != needsRoom { updateInterest(writer) }
    }

    private func retryLater(_ writer: inout Writer) {
        writer.isWaitingToRetry = true
        loop.timers.set(loop.timers.makeID(), at: .now + .milliseconds(5)) { [self] in
            self.writer.withLock { writer in
                writer.isWaitingToRetry = false
                write(&writer)
            }
        }
    }

    func updateInterest(_ writer: borrowing Writer) {
        guard let watch = writer.watch else { return }
        let isReading = !writer.isCallerReading && !isWaitingForDescriptors.load(ordering: .relaxed)
        loop.poller.change(watch, reading: isReading, writing: writer.isWaitingForRoom)
    }

    private func stopWriting(_ writer: inout Writer) {
        writer.isClosed = true
        writer.outbox.discard()
        reportDraining(&writer)
        socket.shutDown()
    }
}
