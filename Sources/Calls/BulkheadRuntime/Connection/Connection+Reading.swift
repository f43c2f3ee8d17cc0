internal import BulkheadSystem
internal import Synchronization

/// The reader takes frames from the socket or the mailbox outside the lock, and puts each batch to the state under it.
extension Connection {
    /// What one turn as the reader has come to.
    struct Turn {
        var answered: Int = 0
        var luck: ReadRule.Luck = ReadRule.Luck()
        var owesFollowUp: Bool = false
        var mayLendThread: Bool = false
        /// Whether this thread is to run a callback as the loop's guest, and then the follow-up.
        var isGuest: Bool = false
        var hasEnded: Bool = false
        /// Whether it may only empty the mailbox.
        var isPaused: Bool = false
    }

    /// The most that are put to the state at once, so that callers and readers of streams don't wait long for the lock.
    private static let framesPerBatch: Int = 64

    // MARK: The event loop's turns

    /// For when the socket is readable.
    func readOnLoop() {
        guard update({ $0.reading.beginOnLoop(woken: true) }) else { return }
        var turn = Turn()
        readSocket(&turn)
        finish(turn)
        if mailboxes.load() != nil { loop.prefer(self) }
    }

    /// For the loop's leader, which looks in the mailbox from `beginPolling` until `endPolling`. A borrower that is
    /// reading meanwhile does that for it, and leaves the mailbox closed until the next `poll`.
    func beginPolling() { withMailboxes { mailboxes, _ in inbox.open(mailboxes) } }

    /// Returns whether there may have been anything.
    func poll() -> Bool {
        guard let news = mailboxes.load()?.look(), news != .nothing else { return false }
        withMailboxes { mailboxes, turn in
            inbox.open(mailboxes)
            read(news, in: mailboxes, &turn)
        }
        return true
    }

    func endPolling() { withMailboxes { mailboxes, turn in receive(&turn) { try inbox.close(mailboxes) } } }

    @inline(__always)
    private func withMailboxes(_ body: (Mailboxes, inout Turn) -> Void) {
        guard let mailboxes = mailboxes.load() else { return }
        let turn = guarded.withLock {
            $0.state.reading.beginOnLoop(woken: false) ? Turn(isPaused: $0.state.reading.isPaused) : nil
        }
        guard var turn else { return }
        body(mailboxes, &turn)
        finish(turn)
    }

    // MARK: A borrower's turn

    /// For the reader. It sends what is queued if it `isWriter`, and waits a moment for `call` or else for any answer.
    /// Returns whether the thread is now the loop's guest, which `CallersThread` must see through.
    @discardableResult
    func borrowedTurn(
        _ patience: ReadRule.Patience, isWriter: Bool, until call: OutgoingCall?, mayLendThread: Bool = false
    )
        -> Bool
    {
        var turn = Turn(mayLendThread: mayLendThread && patience.polls)
        func isDone(_ turn: Turn) -> Bool {
            turn.hasEnded || turn.owesFollowUp || call?.hasEnded ?? (turn.answered > 0)
        }
        // The mailbox opens first, since a quick reply would otherwise take the socket.
        let mailboxes = patience.polls ? mailboxes.load() : nil
        if let mailboxes { inbox.open(mailboxes) }
        if isWriter { write() }
        if patience.polls {
            let hit = SpinPolicy.spin(afterSending: lastWriteBytes.load(ordering: .relaxed)) {
                if let mailboxes { read(mailboxes.look(), in: mailboxes, &turn) } else { readSocket(&turn) }
                return isDone(turn)
            }
            turn.luck.polling = hit
        }
        if let mailboxes = self.mailboxes.load() { receive(&turn) { try inbox.close(mailboxes) } }
        if patience.sleeps, !isDone(turn) {
            if mailboxes != nil { update { $0.reading.muteLoop() } }
            let hit = SpinPolicy.sleep(on: socket.descriptor) {
                readSocket(&turn)
                return isDone(turn)
            }
            turn.luck.sleeping = hit
        }
        finish(turn)
        return turn.isGuest
    }

    /// For a thread that has just become the reader, under the lock.
    @inline(__always)
    func beginBorrowing(_ patience: ReadRule.Patience, _ state: inout ConnectionState) {
        if !patience.polls || mailboxes.load() == nil { state.reading.muteLoop() }
    }

    /// For a caller that is about to yield: any others that are waiting to run then share their writes and reads.
    func gatherCallers() {
        if update({ promiseFollowUp(&$0, now: .now) }) { queueFollowUp() }
    }

    /// Returns whether this thread must queue one.
    private func promiseFollowUp(_ state: inout ConnectionState, now: Instant) -> Bool {
        guard state.reading.requestFollowUp() else { return false }
        state.writing.promiseFlush()
        state.limitLoan(now: now)
        return true
    }

    func queueFollowUp() { Task.detached { [self] in _ = followUp(until: nil, mayLendThread: false) } }

    /// Returns what `borrowedTurn` does.
    func followUp(until call: OutgoingCall?, mayLendThread: Bool) -> Bool {
        let (patience, isWriter) = update { state in
            let patience = state.reading.followUpBegan(awaitsReplies: state.waitingCalls > 0)
            if let patience { beginBorrowing(patience, &state) }
            return (patience, beginFlush(&state))
        }
        if let patience { return borrowedTurn(patience, isWriter: isWriter, until: call, mayLendThread: mayLendThread) }
        if isWriter { write() }
        return false
    }

    // MARK: Any reader's steps

    @inline(__always)
    private func read(_ news: Mailboxes.News, in mailboxes: Mailboxes, _ turn: inout Turn) {
        switch news {
        case .nothing, .closed: break
        case .seeSocket: if !turn.isPaused { readSocket(&turn) }
        case .full: receive(&turn) { try inbox.take(from: mailboxes) }
        }
    }

    private func readSocket(_ turn: inout Turn) {
        if let pacing = inbox.pacing {
            readSocket(&turn, paced: pacing)
        } else {
            _ = readSocket(&turn, room: nil)
        }
        guard let number = inbox.resultDescriptor.take() else { return }
        var pacing = inbox.pacing ?? DescriptorPacing()
        if pacing.scarceSince == nil, DescriptorTable().isNearItsEnd(number) { pacing.scarceSince = .now }
        inbox.pacing = pacing
    }

    private func readSocket(_ turn: inout Turn, room: Int?) -> Socket.Received? {
        var received: Socket.Received? = .nothingYet
        receive(&turn) {
            received = try inbox.read(from: socket, mailboxes.load(), room: room)
        }
        if received == .end { end(&turn, with: .hungUp(inbox.reasonForHangUp())) }
        return received
    }

    /// Delivers the frames that `read` puts in the inbox, even if it then fails.
    @inline(__always)
    private func receive(_ turn: inout Turn, _ read: () throws -> Void) {
        var failure: (any Error)?
        do { try read() } catch { failure = error }
        while !inbox.frames.isEmpty || inbox.sender != nil { deliver(&turn) }
        if let failure { end(&turn, with: .failed(Self.explain(failure))) }
    }

    private func deliver(_ turn: inout Turn) {
        let now = Instant.now
        let sender = inbox.sender.take()
        if sender != nil { socket.reportSender(false) }
        let isWriter = guarded.withLock { guarded in
            if let sender, guarded.sender == nil { guarded.sender = sender }
            let (waitingCalls, callsDelivered) = (guarded.state.waitingCalls, guarded.state.callsDelivered)
            swap(&batchEffects, &guarded.state.effects)
            do throws(BulkheadError) {
                for _ in 0..<min(inbox.frames.count, Self.framesPerBatch) {
                    try guarded.state.received(inbox.frames.popFirst()!, on: self, now: now)
                }
            } catch {
                guarded.state.interrupt(.failed(error))
            }
            // Answered callers may run at once, so the follow-up that their next calls wait for is promised now.
            turn.answered &+= waitingCalls &- guarded.state.waitingCalls
            if waitingCalls > max(guarded.state.waitingCalls, 1), promiseFollowUp(&guarded.state, now: now) {
                turn.owesFollowUp = true
            } else if guarded.state.callsDelivered != callsDelivered, turn.mayLendThread {
                becomeGuest(&turn, &guarded.state, now: now)
            }
            defer { swap(&batchEffects, &guarded.state.effects) }
            return settle(&guarded)
        }
        if isWriter { write() }
        perform(batchEffects)
        batchEffects.removeAll(keepingCapacity: true)
    }

    /// A callback has arrived. Its answer waits for the follow-up, which opens the mailbox for what comes next.
    private func becomeGuest(_ turn: inout Turn, _ state: inout ConnectionState, now: Instant) {
        guard state.reading.mayRequestFollowUp, CallersThread.canBeLent, loop.admitGuest() else { return }
        turn.owesFollowUp = promiseFollowUp(&state, now: now)
        turn.isGuest = true
    }

    private func end(_ turn: inout Turn, with event: Event) {
        turn.hasEnded = true
        update { $0.interrupt(event) }
    }

    private func finish(_ turn: Turn) {
        let now = Instant.now
        update { state in
            if let time = settings.frameTime { state.limitFrame(inbox.unfinishedFrame, to: time, now: now) }
            let isQuiet = turn.answered == 1 && state.waitingCalls == 0 && !state.hasStreams
            state.reading.finish(luck: turn.luck, isQuiet: isQuiet, now: now)
            state.limitLoan(now: now)
        }
        if turn.owesFollowUp, !turn.isGuest { queueFollowUp() }
    }

    private static func explain(_ error: any Error) -> BulkheadError {
        if let error = error as? WireError {
            guard error.kind == .noMemory else { return .violation(error.description) }
            return BulkheadError(code: .systemFailure, message: error.description)
        }
        return error as? BulkheadError
            ?? BulkheadError(code: .sessionClosed, message: "Can't read: \(error).", cause: error)
    }

    /// If they can't be had, the socket carries everything.
    func adoptMailboxes(in body: Bytes) {
        guard let file = body.attachments?.descriptors.first, let new = Mailboxes(mapping: file, isMaker: false) else {
            return
        }
        mailboxes.storeIfNil(new)
    }

    // MARK: Running out of descriptors

    private func readSocket(_ turn: inout Turn, paced earlier: DescriptorPacing) {
        let now = Instant.now
        var pacing = earlier
        let step = pacing.next(now: now) { guarded.withLock { $0.state.isInUse } }
        var isFull = false
        if case .read(let room) = step { isFull = readSocket(&turn, room: room) == nil }
        pacing.fullSince = isFull ? pacing.fullSince ?? now : nil
        inbox.pacing = pacing
        if isFull != (earlier.fullSince != nil) { update { $0.lacksDescriptors = isFull } }
        guard isFull || step == .wait else { return }
        turn.hasEnded = true
        update { $0.reading.isPaused = true }
        loop.timers.set(at: now + .milliseconds(isFull ? 5 : 1)) { [self] in update { $0.reading.isPaused = false } }
    }
}
