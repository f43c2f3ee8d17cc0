package import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc

/// Gives a peer a pipe of its own in place of one that other programs use, and passes the bytes between the two.
///
/// Whoever has a pipe can open it again through /proc, in any direction that its mode allows, and no sandbox layer judges
/// that. Narrowing the mode would take `/dev/stdin` or `/dev/stdout` from the program at the other end, so only the
/// peer's pipe is narrowed. That pipe holds one page, so that the relay hears when it has been emptied.
///
/// Unchecked because the lock of `live` guards the state of every relay. No step waits.
package final class PipeRelay: @unchecked Sendable {
    private static let live: Lock<[PipeRelay]> = Lock([])
    /// A forked process has the exit handler too, and must leave its parent's pipes alone.
    private static let process: pid_t = {
        atexit { PipeRelay.finishAtExit() }
        return getpid()
    }()

    /// The user's pipe, opened again so that it doesn't block, and this side of the peer's.
    private let outer: Descriptor
    private let inner: Descriptor
    private let pipes: (outer: FileStatus, inner: FileStatus)
    private let peerReads: Bool
    private let poller: Poller
    private var watches: [Poller.Watch] = []
    private var hasEnded: Bool = false
    /// For a peer that reads: how many bytes its pipe was given. They leave the user's pipe only once it has read them.
    private var offered: Int = 0
    /// For a peer that writes: what the user's pipe has had no room for, and how much it has taken in all.
    private var unwritten: ArraySlice<UInt8> = []
    private var written: Int = 0

    /// What to send in place of a pipe.
    static func standIn(for pipe: OpenFile) throws -> OpenFile {
        let (status, flags) = (try pipe.status(), fcntl(pipe.number, F_GETFL))
        let (access, poller) = (flags & O_ACCMODE, try EventLoop.shared().poller)
        _ = process
        return try live.withLock { relays in
            defer { relays.removeAll(where: \.hasEnded) }
            // Readers share a relay, or each would be offered the same bytes.
            if access == O_RDONLY, let relay = relays.first(where: { $0.isReading(status) }) {
                let end = try reopen(relay.inner.number, flags: O_RDONLY | O_NONBLOCK)
                try relay.withdrawOffer(through: end)
                try relay.advance()
                _ = fcntl(end.number, F_SETFL, flags & O_NONBLOCK)
                return OpenFile(end)
            }
            var ends = try DescriptorPair.pipe()
            let end = OpenFile(access == O_RDONLY ? ends.takeFirst() : ends.takeSecond())
            _ = fcntl(end.number, F_SETFL, flags & O_NONBLOCK)
            try systemCall("fchmod") { fchmod(end.number, access == O_RDONLY ? 0o400 : 0o200) }
            let relay = try PipeRelay(
                outer: reopen(pipe.number, flags: access | O_NONBLOCK),
                inner: access == O_RDONLY ? ends.takeSecond() : ends.takeFirst(), peerReads: access == O_RDONLY,
                poller: poller)
            try relay.start()
            relays.append(relay)
            return end
        }
    }

    /// Every pipe that is relayed.
    package static var allPipes: [FileStatus] { live.withLock { $0.map(\.pipes.outer) } }

    /// Those of these files that are relayed, or that stand in for one that is.
    package static func pipes(among files: [OpenFile]) -> [FileStatus] {
        live.withLock { $0.isEmpty } ? [] : files.compactMap { try? $0.status() }.filter(isRelayed)
    }

    /// Brings the user's pipes up to date with what peers have read and written so far, as if there were no relay.
    /// Returns false if the deadline passes, or the task is cancelled, while a pipe has no room.
    @discardableResult
    package static func settle(_ pipes: [FileStatus], by deadline: Instant) async -> Bool {
        let owed = live.withLock { relays in
            relays.filter { pipes.contains(where: $0.joins) }.map { (pipe: $0.pipes.inner, count: $0.totalFromPeer) }
        }
        while true {
            let isSettled = live.withLock { relays in
                defer { relays.removeAll(where: \.hasEnded) }
                return owed.allSatisfy { pipe, count in
                    guard let relay = relays.first(where: { $0.joins(pipe) }) else { return true }
                    try? relay.advance()
                    return relay.hasEnded || relay.written >= count
                }
            }
            if isSettled { return true }
            guard .now < deadline, (try? await Task.sleep(for: .milliseconds(5))) != nil else { return false }
        }
    }

    private static func isRelayed(_ pipe: FileStatus) -> Bool { live.withLock { $0.contains { $0.joins(pipe) } } }

    /// Waiting for a reader could hang the exit, so a full pipe is made larger.
    private static func finishAtExit() {
        guard getpid() == process else { return }
        live.withLock { relays in
            for relay in relays {
                try? relay.advance()
                guard !relay.unwritten.isEmpty else { continue }
                bulkhead_pipe_grow(relay.outer.number)
                try? relay.advance()
            }
        }
    }

    private static func reopen(_ number: Int32, flags: Int32) throws(SystemError) -> Descriptor {
        Descriptor(owning: try systemCall("open a pipe again") { open("/proc/self/fd/\(number)", flags | O_CLOEXEC) })
    }

    private init(outer: consuming Descriptor, inner: consuming Descriptor, peerReads: Bool, poller: Poller) throws {
        try inner.makeNonblocking()
        try systemCall("fcntl") { bulkhead_pipe_shrink(inner.number) }
        pipes = (try outer.status(), try inner.status())
        self.outer = outer
        self.inner = inner
        self.peerReads = peerReads
        self.poller = poller
    }

    private func joins(_ pipe: FileStatus) -> Bool {
        pipes.outer.isSameFile(as: pipe) || pipes.inner.isSameFile(as: pipe)
    }

    private func isReading(_ pipe: FileStatus) -> Bool { peerReads && pipes.outer.isSameFile(as: pipe) }

    private var totalFromPeer: Int { peerReads ? 0 : written + unwritten.count + bulkhead_unread_bytes(inner.number) }

    /// A pipe whose other end has gone already is never watched, so that the peer finds its own pipe closed.
    private func start() throws(SystemError) {
        try advance()
        guard !hasEnded else { return }
        let wake: @Sendable (Readiness) -> Void = { [self] _ in
            Self.live.withLock { relays in
                try? advance()
                if hasEnded { relays.removeAll(where: \.hasEnded) }
            }
        }
        do {
            watches.append(try poller.watch(outer, wake))
            watches.append(try poller.watch(inner, wake))
        } catch {
            end()
            throw error
        }
        try advance()
    }

    private func advance() throws(SystemError) {
        guard !hasEnded else { return }
        var goesOn = false
        defer { if !goesOn { end() } }
        goesOn = try peerReads ? offer() : forward()
        guard let forOuter = watches.first, let forInner = watches.last else { return }
        // A writing end is "readable" when its reader has gone.
        let (source, target) = peerReads ? (forOuter, forInner) : (forInner, forOuter)
        let isFull = offered > 0 || !unwritten.isEmpty
        poller.change(source, reading: !isFull)
        poller.change(target, reading: true, writing: isFull)
    }

    /// The descriptors close when the poller and `live` have let go.
    private func end() {
        hasEnded = true
        for watch in exchange(&watches, with: []) { poller.cancel(watch) }
    }

    // MARK: A peer that reads

    /// Returns false once the user's pipe has ended, or no peer has the other.
    private func offer() throws(SystemError) -> Bool {
        let isAbandoned = Self.events(of: inner) & POLLERR != 0
        try discard(allBut: bulkhead_unread_bytes(inner.number))
        guard !isAbandoned else { return false }
        guard offered == 0 else {
            // A peer that enlarged its pipe would keep it writable, and the poller busy.
            bulkhead_pipe_shrink(inner.number)
            return true
        }
        offered = try nonblockingCall("tee") { bulkhead_pipe_peek(outer.number, inner.number) } ?? 0
        return offered > 0 || Self.events(of: outer) != POLLHUP
    }

    /// This process may have read the user's pipe since the offer was made.
    private func withdrawOffer(through end: borrowing Descriptor) throws(SystemError) {
        try discard(allBut: Self.read(offered, from: end)?.count ?? 0)
        offered = 0
    }

    private func discard(allBut unread: Int) throws(SystemError) {
        guard unread < offered else { return }
        _ = try Self.read(exchange(&offered, with: unread) - unread, from: outer)
    }

    // MARK: A peer that writes

    /// Returns false once either pipe's other end has gone. A piece is written whole, so writers' records stay apart.
    private func forward() throws(SystemError) -> Bool {
        guard Self.events(of: outer) & POLLERR == 0 else { return false }
        for _ in 0..<16 {
            if unwritten.isEmpty {
                guard let piece = try Self.read(Int(getpagesize()), from: inner) else { break }
                guard !piece.isEmpty else { return false }
                unwritten = piece[...]
            }
            let count = try nonblockingCall("write") {
                unwritten.withUnsafeBytes { bulkhead_write_quietly(outer.number, $0.baseAddress!, $0.count) }
            }
            guard let count else { break }
            unwritten = unwritten.dropFirst(count)
            written += count
        }
        return true
    }

    // MARK: System calls

    private static func read(_ count: Int, from pipe: borrowing Descriptor) throws(SystemError) -> [UInt8]? {
        var bytes = [UInt8](repeating: 0, count: count)
        guard let length = try nonblockingCall("read", { Glibc.read(pipe.number, &bytes, count) }) else { return nil }
        bytes.removeLast(count - length)
        return bytes
    }

    private static func events(of pipe: borrowing Descriptor) -> Int32 {
        var entry = pollfd(fd: pipe.number, events: Int16(POLLIN), revents: 0)
        return poll(&entry, 1, 0) > 0 ? Int32(entry.revents) : 0
    }
}
