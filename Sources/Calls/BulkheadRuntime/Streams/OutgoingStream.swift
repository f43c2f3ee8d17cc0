package import BulkheadManifest
internal import BulkheadSystem
internal import Synchronization

/// A stream in a message that is to be sent. It isn't touched until its reader asks for an item, so the message can
/// be offered to another helper if this one never takes it.
package final class StreamSource: Sendable {
    /// Sends the items. It returns how the stream failed, if it did.
    package typealias Producer = @Sendable (StreamWriter) async -> (failure: FailureHeader, body: Bytes)?

    /// For a stream among a call's arguments, how long the call has to finish once its streams have been read. If
    /// it is nil, the call's deadline stands meanwhile.
    fileprivate let callTime: Duration?
    fileprivate let produce: Producer
    fileprivate let hasStarted: Atomic<Bool> = Atomic(false)
    private let leases: Lock<[any Sendable]> = Lock([])

    package init(callTime: Duration?, produce: @escaping Producer) {
        self.callTime = callTime
        self.produce = produce
    }

    var isSpent: Bool { hasStarted.load(ordering: .relaxed) }

    func keep(_ lease: any Sendable) { leases.withLock { $0.append(lease) } }
}

/// The record of a stream that this side produces. Unchecked because the connection's lock guards it.
final class OutgoingStream: @unchecked Sendable {
    let id: StreamID
    fileprivate let callTime: Duration?
    /// Nil once the producer has been started or stopped.
    fileprivate var source: StreamSource?
    fileprivate var task: Task<Void, Never>?
    fileprivate var credit: Credit = Credit()
    fileprivate var waiter: UnsafeContinuation<Void, Never>?
    fileprivate(set) var cancelledAt: Instant = .never

    fileprivate init(_ id: StreamID, source: StreamSource) {
        self.id = id
        self.source = source
        callTime = source.callTime
    }

    fileprivate var isStopped: Bool { cancelledAt != .never }
    /// Whether it is an argument that is being read, and so lifts its call's deadline.
    fileprivate var liftsDeadline: Bool = false
}

extension ConnectionState {
    mutating func openOutgoingStreams(of body: Bytes, first: StreamID) {
        for case (let index, let source as StreamSource) in body.attachments!.streams.enumerated() {
            outgoingStreams[first[index]] = OutgoingStream(first[index], source: source)
        }
    }

    /// The first credit starts the producer.
    mutating func creditArrived(_ credit: Credit, for stream: OutgoingStream, on connection: Connection) {
        stream.credit += credit
        wakeIfThereIsRoom(stream)
        guard let source = stream.source.take() else { return }
        source.hasStarted.store(true, ordering: .relaxed)
        if !stream.id.isOfReply, stream.callTime != nil {
            stream.liftsDeadline = true
            if let call = call(sending: stream), call.place == .sent { call.expiry = .never }
        }
        effects.append(.run { StreamWriter(stream: stream, connection: connection).start(source) })
    }

    mutating func stop(_ stream: OutgoingStream, now: Instant) {
        guard !stream.isStopped else { return }
        stream.cancelledAt = now
        wakeIfThereIsRoom(stream)
        if let task = stream.task { effects.append(.run { BlockingPool.run(.cancel) { task.cancel() } }) }
        guard let source = stream.source.take() else { return }
        end(stream, failure: nil, body: .empty, now: now)
        effects.append(.releaseOnLoop(Released([source])))
    }

    /// Ends it now, without waiting for its producer.
    mutating func cut(_ stream: OutgoingStream, with failure: FailureHeader, now: Instant) {
        end(stream, failure: failure, body: .empty, now: now)
        stop(stream, now: now)
    }

    mutating func stopArguments(of call: CallID, in session: SessionID, now: Instant) {
        for stream in arguments(of: call, in: session) { stop(stream, now: now) }
    }

    /// A producer that has been cancelled just ends, which must not pass for its having finished.
    mutating func end(_ stream: OutgoingStream, failure: FailureHeader?, body: Bytes, now: Instant) {
        guard outgoingStreams.removeValue(forKey: stream.id) != nil else { return }
        let stopped = FailureHeader(.cancelled, text: "The stream was cancelled before its end.")
        send(.end(stream.id, stream.isStopped ? stopped : failure), body: stream.isStopped ? .empty : body)
        lastUse = now
        guard stream.liftsDeadline, let time = stream.callTime, let call = call(sending: stream),
            !arguments(of: stream.id.call, in: stream.id.session).contains(where: \.liftsDeadline)
        else { return }
        limit(call, to: now + time)
    }

    /// For a session that has ended, so that no frame is sent.
    mutating func endStreams(in session: SessionID, reason: BulkheadError, now: Instant) {
        for stream in outgoingStreams.values where stream.id.session == session {
            outgoingStreams[stream.id] = nil
            stop(stream, now: now)
        }
        latestStream = nil
        for stream in incomingStreams.values where stream.id.session == session {
            incomingStreams[stream.id] = nil
            end(stream, .error(reason.marked(mayHaveRun: true)))
        }
    }

    /// For when the peer has read some of what was waiting.
    mutating func wakeCongestedProducers() {
        guard hasCongestedProducer, output.unsentBytes < OutputProgress.congestedBytes / 2 else { return }
        hasCongestedProducer = false
        wakeOneWayCallers()
        for stream in outgoingStreams.values { wakeIfThereIsRoom(stream) }
    }

    fileprivate mutating func hasRoom(in stream: OutgoingStream) -> Bool {
        let isCongested = output.unsentBytes >= OutputProgress.congestedBytes
        if isCongested { hasCongestedProducer = true }
        return stream.credit.allowsAnItem && !isCongested
    }

    fileprivate mutating func wakeIfThereIsRoom(_ stream: OutgoingStream) {
        guard stream.isStopped || hasRoom(in: stream), let waiter = stream.waiter.take() else { return }
        effects.append(.run { waiter.resume() })
    }

    private func call(sending stream: OutgoingStream) -> OutgoingCall? {
        sessions[stream.id.session]?.sent[stream.id.call]
    }

    /// The open streams among the arguments of one of this side's calls.
    private func arguments(of call: CallID, in session: SessionID) -> [OutgoingStream] {
        let first = StreamID(session: session, call: call, isOfReply: false)
        let streams = outgoingStreams
        return streams.isEmpty ? [] : (0..<Limits.mostStreams).compactMap { streams[first[$0]] }
    }
}

/// What a producer sends through.
package struct StreamWriter: Sendable {
    fileprivate let stream: OutgoingStream
    fileprivate let connection: Connection

    package var limits: Limits { connection.sendLimits }

    /// Returns once an item may be sent, or returns false if the reader wants no more.
    package nonisolated(nonsending) func waitForRoom() async -> Bool {
        await withUnsafeContinuation { waiter in
            connection.update { state in
                stream.waiter = waiter
                state.wakeIfThereIsRoom(stream)
            }
        }
        return connection.update { _ in !stream.isStopped }
    }

    /// Returns whether another may be sent at once. It throws if the reader can't take the item's objects.
    package func send(_ item: Bytes) throws -> Bool {
        try connection.update(expectingMore: true) { state in
            guard !stream.isStopped else { return false }
            var counts = FrameCounts(descriptors: item.descriptorCount)
            if item.objectCount > 0, let session = state.sessions[stream.id.session] {
                if let error = state.objectError(for: item, in: session) {
                    throw BulkheadStub.Refusal(failure: FailureHeader(refusingReply: error))
                }
                counts.objects = state.exportObjects(of: item, in: session)
            }
            stream.credit -= Credit(for: item)
            state.send(body: item) { Envelope.item(stream.id).put(into: &$0, counts: counts) }
            return state.hasRoom(in: stream)
        }
    }

    fileprivate func start(_ source: StreamSource) {
        let task = Task.detached(executorPreference: connection.loop) {
            let ending = await source.produce(self)
            connection.update { $0.end(stream, failure: ending?.failure, body: ending?.body ?? .empty, now: .now) }
            extendLifetime(source)
        }
        let isStopped = connection.update { _ in
            stream.task = task
            return stream.isStopped
        }
        if isStopped { BlockingPool.run(.cancel) { task.cancel() } }
    }
}
