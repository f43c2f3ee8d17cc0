internal import BulkheadManifest
internal import BulkheadSystem

/// The record of a stream that the peer produces. It holds items until they are read, and the credit that it gives
/// bounds them. Unchecked because the connection's lock guards it.
final class IncomingStream: @unchecked Sendable {
    let id: StreamID
    @exclusivity(unchecked) fileprivate var items: Queue<Bytes> = Queue()
    /// A reply stands for a good end.
    @exclusivity(unchecked) fileprivate var ending: CallOutcome?
    @exclusivity(unchecked) fileprivate var readers: [UnsafeContinuation<Void, Never>] = []
    /// What the producer may still send.
    fileprivate var allowance: Credit = Credit()
    /// What has been read, or was never granted, and so can be granted.
    fileprivate var free: Credit
    /// Whether it has one of its connection's windows. Without one, it gets an item only when a reader is waiting.
    fileprivate var hasWindow: Bool = false
    /// What has been read while it had no window.
    fileprivate var readWithoutWindow: Credit = Credit()
    /// Whether its last item had descriptors, or none has been read. A descriptor can stand for any amount of memory.
    fileprivate var mayCarryFiles: Bool = true
    /// The relayed pipes that its call was given, which its producer may write. They are set before it has a reader.
    var pipes: [FileStatus] = []
    fileprivate var leases: [any Sendable] = []
    /// Set while its leases are being released. A reader sees the end only afterwards, so that a pool's helper is free
    /// for that reader's next call.
    fileprivate var isReleasing: Bool = false
    /// When its producer, having been told to stop, counts as stuck.
    fileprivate(set) var overdue: Instant = .never

    fileprivate init(_ id: StreamID, limits: Limits) {
        self.id = id
        free = Credit(items: limits.streamItems, bytes: limits.streamBytes)
    }

    func releaseLeases(on connection: Connection) {
        _ = connection.update { _ in exchange(&leases, with: []) }
        connection.update { state in
            isReleasing = false
            state.wakeReaders(of: self)
        }
    }
}

extension ConnectionState {
    /// How many of a connection's streams may run ahead of their readers. The budget counts streams and not bytes,
    /// because any credit lets a producer send an item as large as a message, and credit can't be taken back.
    private static let streamWindows: Int = 16
    /// How many items with descriptors may be on their way to a reader.
    private static let filesAhead: Int = 2

    /// Attaches them to the body. Returns false if there is no room for them.
    mutating func openIncomingStreams(_ count: Int, of body: Bytes, first: StreamID, on connection: Connection) -> Bool
    {
        guard incomingStreams.count + count <= Limits.mostOpenStreams else { return false }
        let attachments = body.attachments ?? Attachments()
        body.attachments = attachments
        for index in 0..<count {
            let stream = IncomingStream(first[index], limits: limits)
            incomingStreams[stream.id] = stream
            attachments.streams.append(ArrivedStream(stream, connection: connection))
        }
        return true
    }

    mutating func openResultStreams(_ count: Int, of body: Bytes, call: CallID, in session: Session) -> CallOutcome {
        let first = StreamID(session: session.id, call: call, isOfReply: true)
        if openIncomingStreams(count, of: body, first: first, on: session.connection) {
            return .reply(body)
        }
        // They get no credit, so no item can come.
        for index in 0..<count { send(.stop(first[index])) }
        return .failure(.tooManyStreams(.replyOverloaded), .empty)
    }

    @inline(__always)
    mutating func itemArrived(_ item: Bytes, in stream: IncomingStream) throws(BulkheadError) {
        guard stream.allowance.allowsAnItem else { throw .violation("it sent more of a stream than it had credit for") }
        stream.allowance -= Credit(for: item)
        if case .none = stream.ending { stream.items.append(item) }
        if !stream.readers.isEmpty { wakeReaders(of: stream) }
    }

    /// Credit goes back half a window at a time, and none goes before the first read.
    mutating func take(from stream: IncomingStream) -> StreamReader.Next? {
        let item = stream.items.popFirst()
        if let ending = stream.ending {
            freeWindowIfDone(of: stream)
            return item.map { .item($0) } ?? (stream.isReleasing ? nil : .ended(ending))
        }
        if let item {
            let wasHeldBack = exchange(&stream.mayCarryFiles, with: item.descriptorCount > 0)
            if wasHeldBack, !stream.mayCarryFiles, stream.hasWindow, stream.free.items > 0 {
                grant(stream.free, to: stream)
            }
            stream.free += Credit(for: item)
        }
        if stream.hasWindow || findWindow(for: stream, afterReading: item) {
            if stream.mayCarryFiles {
                let room = min(Self.filesAhead, limits.streamItems) - (limits.streamItems - stream.free.items)
                if room > 0 || !stream.allowance.allowsAnItem && stream.items.isEmpty {
                    grant(Credit(items: max(room, 0), bytes: stream.free.bytes), to: stream)
                }
            } else if 2 * stream.free.items >= limits.streamItems || 2 * stream.free.bytes >= limits.streamBytes {
                grant(stream.free, to: stream)
            }
        } else if case .none = item, !stream.allowance.allowsAnItem {
            grant(Credit(items: 1, bytes: stream.free.bytes), to: stream)
        }
        return item.map { .item($0) }
    }

    private mutating func grant(_ credit: Credit, to stream: IncomingStream) {
        stream.free -= credit
        stream.allowance += credit
        send(.credit(stream.id, credit))
    }

    /// Half of the windows are kept for streams that have carried a window's worth, so that quiet subscriptions and
    /// streams that stall at once can't slow a busy one for long.
    private mutating func findWindow(for stream: IncomingStream, afterReading item: Bytes?) -> Bool {
        if let item { stream.readWithoutWindow += Credit(for: item) }
        let read = stream.readWithoutWindow
        let isBusy = read.items >= limits.streamItems || read.bytes >= limits.streamBytes
        guard streamsWithWindows < (isBusy ? Self.streamWindows : Self.streamWindows / 2) else { return false }
        streamsWithWindows += 1
        stream.hasWindow = true
        return true
    }

    /// A stream that has ended keeps its window until its items have been read or dropped.
    private mutating func freeWindowIfDone(of stream: IncomingStream) {
        guard stream.items.isEmpty, exchange(&stream.hasWindow, with: false) else { return }
        streamsWithWindows -= 1
    }

    /// For a reader that wants no more.
    mutating func stop(_ stream: IncomingStream, now: Instant) {
        abandon(stream, now: now)
        release(exchange(&stream.items, with: Queue()))
        end(stream, .cancelled)
    }

    /// Tells its producer to stop.
    mutating func abandon(_ stream: IncomingStream, now: Instant) {
        guard incomingStreams[stream.id] === stream, stream.overdue == .never else { return }
        stream.overdue = now + Self.cancelledCallTime
        expire(at: stream.overdue)
        send(.stop(stream.id))
    }

    /// Items that have arrived can still be read.
    mutating func end(_ stream: IncomingStream, _ outcome: CallOutcome) {
        if case .cancelled = outcome { release(stream.ending.take()) }
        if case .none = stream.ending { stream.ending = outcome }
        freeWindowIfDone(of: stream)
        guard !stream.leases.isEmpty else { return wakeReaders(of: stream) }
        stream.isReleasing = true
        effects.append(.releaseLeases(stream))
    }

    mutating func expireStreams(now: Instant) {
        for stream in incomingStreams.values {
            if stream.overdue.endsGrace(at: now) {
                effects.append(.tell(.overdue(method: "a stream")))
            } else {
                expire(at: stream.overdue)
            }
        }
    }

    fileprivate mutating func wakeReaders(of stream: IncomingStream) {
        let readers = exchange(&stream.readers, with: [])
        // The stream goes with the effect, since it may hold items whose files must not be closed under the lock.
        effects.append(.run { withExtendedLifetime(stream) { for reader in readers { reader.resume() } } })
    }
}

/// The right to read a stream that the peer produces. Letting go of it stops the producer.
package final class StreamReader: Sendable {
    package enum Next {
        case item(Bytes)
        /// A reply stands for a good end.
        case ended(CallOutcome)
    }

    private let stream: IncomingStream
    private let connection: Connection

    fileprivate init(_ stream: IncomingStream, connection: Connection) {
        self.stream = stream
        self.connection = connection
    }

    deinit { stop() }

    var pipes: [FileStatus] { stream.pipes }

    package func nextIfReady() -> Next? { connection.update { $0.take(from: stream) } }

    package nonisolated(nonsending) func next() async -> Next {
        while true {
            if let next = nextIfReady() { return next }
            await withTaskCancellationHandler {
                await withUnsafeContinuation { reader in
                    connection.update { state in
                        stream.readers.append(reader)
                        if !stream.items.isEmpty || stream.ending != nil && !stream.isReleasing {
                            state.wakeReaders(of: stream)
                        }
                    }
                }
            } onCancel: {
                stop()
            }
        }
    }

    package func stop() { connection.update { $0.stop(stream, now: .now) } }
}

/// A stream in a message that has arrived. If nobody takes it before the message goes, its producer is stopped.
package final class ArrivedStream: Sendable {
    let stream: IncomingStream
    private let connection: Connection
    private let reader: Lock<StreamReader?>

    fileprivate init(_ stream: IncomingStream, connection: Connection) {
        self.stream = stream
        self.connection = connection
        reader = Lock(StreamReader(stream, connection: connection))
    }

    /// Nil if it has been taken.
    package func take() -> StreamReader? { reader.withLock { $0.take() } }

    /// Keeps the lease until the stream ends.
    func keep(_ lease: any Sendable) {
        connection.update { _ in if case .none = stream.ending { stream.leases.append(lease) } }
    }
}
