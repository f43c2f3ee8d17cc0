internal import BulkheadLinux
internal import BulkheadWire
internal import Synchronization

extension SocketTransport {
    func adopt(_ new: Mailboxes) { _ = mailboxes.storeIfNil(new) }

    /// Returns false if it is worth trying again later. The frame goes at once or not at all, so that no call ever
    /// waits behind it, and it isn't among `framesSent`.
    func offerMailboxes() -> Bool {
        writer.withLock { writer in
            guard writer.outbox.isEmpty else { return false }
            guard !writer.isClosed, let file = Mailboxes.makeFile(), let new = Mailboxes(mapping: file, isMaker: true)
            else { return true }
            var frame = Frame(.mailboxes)
            var bytes = ByteBuffer()
            frame.descriptorCount = 1
            frame.appendHead(to: &bytes)
            // A Unix socket doesn't split so few bytes.
            guard let count = try? socket.send(bytes.bytes, attaching: [file]), count > 0 else { return true }
            writer.socketBytes += count
            adopt(new)
            return true
        }
    }

    /// Like `flush`, for a call that is alone. This thread may then read for a moment, until `waiter` has ended, which
    /// spares waking the event loop and then the caller.
    func flushAndRead(until waiter: Waiter) {
        let hasMailboxes = mailboxes.load() != nil
        if hasMailboxes { beginPolling() }
        defer { if hasMailboxes { endPolling() } }
        let mayRead = writer.withLock { writer in
            guard !writer.isCallerReading, writer.outbox.unsentBytes <= Self.congestedBytes / 8,
                writer.spinning.shouldSpin()
            else { return false }
            // With a core each, the peer can be at work meanwhile. On one, it may have answered before the write returns.
            if SpinPolicy.isAvailable { write(&writer) }
            writer.isCallerReading = !hasMailboxes
            if writer.isCallerReading { updateInterest(writer) }
            if !SpinPolicy.isAvailable { write(&writer) }
            return true
        }
        guard mayRead else { return flush() }
        func attempt() -> Bool {
            if hasMailboxes { poll() } else { read() }
            return waiter.hasEnded
        }
        let hit =
            SpinPolicy.isAvailable
            ? SpinPolicy.spin(until: attempt) : SpinPolicy.sleep(on: socket.descriptor, until: attempt)
        writer.withLock { writer in
            writer.spinning.record(hit: hit)
            guard !hasMailboxes else { return }
            writer.isCallerReading = false
            updateInterest(writer)
        }
    }

    func read() {
        if !isWaitingForDescriptors.load(ordering: .relaxed) { readNow() }
    }

    private func readNow() {
        withInbox { inbox, receiver in
            let ending = try inbox.read(from: socket, mailboxes.load(), to: receiver, noteSender: note)
            if let number = inbox.resultDescriptor.take() { waitIfOutOfDescriptors(after: number) }
            return ending
        }
    }

    /// Does nothing once the connection has ended, and ends it if `body` returns how or throws.
    @inline(__always)
    private func withInbox(_ body: (inout Inbox, Connection) throws -> TransportEnding?) {
        let end = reader.withLock { reader -> (Connection, TransportEnding)? in
            guard let receiver = reader?.receiver else { return nil }
            let ending: TransportEnding
            do {
                guard let returned = try body(&reader!.inbox, receiver) else {
                    if frameTime != nil, reader!.timedFrame == nil { timeFrame(&reader!) }
                    return nil
                }
                ending = returned
            } catch {
                ending = .failed(Self.explain(error))
            }
            reader = nil
            return (receiver, ending)
        }
        guard let (receiver, ending) = end else { return }
        if let watch = writer.withLock({ $0.watch.take() }) { loop.poller.cancel(watch) }
        receiver.transportEnded(ending)
    }

    /// There is one timer at most, however many frames come in parts.
    private func timeFrame(_ reader: inout Reader) {
        guard let frameTime, let (number, missingBytes) = reader.inbox.unfinishedFrame else { return }
        reader.timedFrame = number
        loop.timers.set(loop.timers.makeID(), at: .now + frameTime * (1 + missingBytes / (10 << 20))) { [weak self] in
            self?.checkFrame(number)
        }
    }

    private func checkFrame(_ number: Int) {
        // This side may be the one that was held up, as by being stopped.
        for _ in 0..<4 { readNow() }
        reader.withLock { $0?.timedFrame = nil }
        withInbox { inbox, _ in
            inbox.unfinishedFrame?.number == number ? .failed(.violation("it took too long to send a frame")) : nil
        }
    }

    private static func explain(_ error: any Error) -> BulkheadError {
        if let error = error as? WireError {
            guard error.kind == .noMemory else { return .violation(error.description) }
            return BulkheadError(code: .systemFailure, message: error.description)
        }
        return error as? BulkheadError
            ?? BulkheadError(code: .sessionClosed, message: "Can't read: \(error).", cause: error)
    }

    private func note(sender credentials: Credentials, process: PeerProcess?) {
        sender.withLock { $0 = $0 ?? (credentials, process) }
        socket.reportSender(false)
    }
}

extension SocketTransport: PolledSource {
    package func beginPolling() {
        guard let mailboxes = mailboxes.load() else { return }
        reader.withLock { $0?.inbox.open(mailboxes) }
    }

    @discardableResult
    package func poll() -> Bool {
        guard let mailboxes = mailboxes.load() else { return false }
        switch mailboxes.look() {
        case .nothing: return false
        case .seeSocket: read()
        case .full:
            withInbox { inbox, receiver in
                try inbox.take(from: mailboxes, to: receiver)
                return nil
            }
        }
        return true
    }

    package func endPolling() {
        guard let mailboxes = mailboxes.load() else { return }
        withInbox { inbox, receiver in
            try inbox.close(mailboxes, to: receiver)
            return nil
        }
    }
}
