internal import BulkheadSystem
internal import Glibc
internal import Synchronization

/// The writer swaps the outbox for an empty one under the lock, and sends outside it.
extension Connection {
    /// The most that is moved before the loop gets to look at its other descriptors.
    private static let bytesPerTurn: Int = 1 << 20

    /// Starts sending what has been queued.
    func flush(retrying: Bool = false) {
        if guarded.withLock({ beginFlush(&$0.state, retrying: retrying) }) { write() }
    }

    /// Returns whether this thread is now the writer.
    func beginFlush(_ state: inout ConnectionState, retrying: Bool = false) -> Bool {
        guard state.writing.flush(hasFrames: state.output.unsentBytes > 0, retrying: retrying) else { return false }
        takeFrames(&state)
        return true
    }

    /// For the writer. Frames that it has already taken go first.
    func takeFrames(_ state: inout ConnectionState) {
        guard sending.isEmpty else { return }
        swap(&sending, &state.outbox)
        state.output.takenBytes = state.output.queuedBytes
        mayOfferMailboxes = state.peerTakesMailboxes
    }

    /// For the writer, which it then no longer is. It `isClosing` if it was this thread that closed the connection.
    func write(isClosing: Bool = false) {
        var budget = Self.bytesPerTurn
        while true {
            let before = (bytes: sending.byteCount, descriptors: sending.descriptorCount)
            let obstacle = sendTakenFrames(budget: &budget)
            let sent = (
                bytes: before.bytes - sending.byteCount, descriptors: before.descriptors - sending.descriptorCount
            )
            if hasStoppedWriting { sending = Outbox() }
            var effects: [ConnectionState.Effect]?
            let (isStillWriter, isLast) = guarded.withLock { guarded in
                guarded.state.output.sentBytes &+= sent.bytes
                guarded.state.output.sentDescriptors &+= sent.descriptors
                guarded.state.output.hasStopped = hasStoppedWriting
                if obstacle == nil || sent.bytes > 0 || guarded.state.output.blockedSince == .never {
                    guarded.state.output.blockedSince = obstacle == nil ? .never : .now
                }
                if guarded.state.isClosed, obstacle != nil || guarded.state.outbox.isEmpty { return (false, true) }
                guarded.state.writing.writer = obstacle ?? .nobody
                if obstacle == .waitingToRetry { guarded.state.wake(at: .now + .milliseconds(5)) }
                guarded.state.wakeCongestedProducers()
                let isWriter = settle(&guarded)
                if !guarded.state.effects.isEmpty { effects = exchange(&guarded.state.effects, with: []) }
                return (isWriter, false)
            }
            if let effects { perform(effects) }
            // Any other thread may hold locks that the ending of calls and sessions would take.
            if isLast { return isClosing ? stopForGood() : loop.execute { self.stopForGood() } }
            if !isStillWriter { return }
        }
    }

    /// Returns what kept it from sending them all, unless that is for good.
    private func sendTakenFrames(budget: inout Int) -> WriteRule.Writer? {
        guard !hasStoppedWriting else { return nil }
        lastWriteBytes.store(sending.byteCount, ordering: .relaxed)
        let mailboxes = mailboxes.load()
        if let mailboxes { sending.sendWhole { mailboxes.put($0, after: socketBytes) } }
        while !sending.isEmpty {
            guard budget > 0 else { return .waitingForRoom }
            do {
                let count = try sending.send { try socket.send($0, then: $1, attaching: $2) ?? 0 }
                socketBytes += count
                mailboxes?.noteSent(socketBytes: socketBytes)
                budget = count == 0 ? 0 : budget - count
            } catch let error as SystemError where error.number == ETOOMANYREFS {
                return .waitingToRetry
            } catch {
                // The reader still has the peer's last frames to deliver, and then reports the end.
                hasStoppedWriting = true
                socket.shutDown()
                return nil
            }
        }
        if let writes = writesBeforeMailboxes, mayOfferMailboxes {
            writesBeforeMailboxes = writes > 0 ? writes - 1 : nil
            if writes == 0 { offerMailboxes() }
        }
        return nil
    }

    /// The frame goes at once or not at all, so that no call ever waits behind it.
    private func offerMailboxes() {
        guard let file = Mailboxes.makeFile(), let new = Mailboxes(mapping: file, isMaker: true) else { return }
        var frame = ByteBuffer()
        Envelope.mailboxes.appendHead(to: &frame, bodyBytes: 0, counts: FrameCounts(descriptors: 1))
        // A Unix socket doesn't split so few bytes.
        guard let count = try? socket.send(frame.bytes, attaching: [file]), count > 0 else { return }
        socketBytes += count
        mailboxes.storeIfNil(new)
    }

    /// Drops what is unsent. This thread stays the writer, so that there is never another.
    private func stopForGood() {
        socket.shutDown()
        sending = Outbox()
        guarded.withLock { guarded in
            guarded.state.output.hasStopped = true
            swap(&sending, &guarded.state.outbox)
        }
        sending = Outbox()
        finishClosing()
    }
}
