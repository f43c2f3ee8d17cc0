internal import BulkheadManifest
package import BulkheadSystem
internal import Synchronization

/// How a call ended, for its caller. The rare cases are boxed, to keep a reply cheap to pass on.
package enum CallOutcome: Sendable {
    case reply(Bytes)
    indirect case failure(FailureHeader, Bytes)
    case cancelled
    /// It failed on this side, or got no answer.
    indirect case error(BulkheadError)

    package var hasStreams: Bool { if case .reply(let reply) = self { reply.streamCount > 0 } else { false } }

    /// Has each stream of the result keep the lease until just before its reader can see its end.
    package func leaseStreams(_ lease: any Sendable) {
        guard case .reply(let reply) = self else { return }
        for case let stream as ArrivedStream in reply.attachments?.streams ?? [] { stream.keep(lease) }
    }
}

/// The one record of a call that this side makes. One that can't have run may be started again, in any session.
///
/// Unchecked because its caller fills it in, the connection's lock guards it from when it is started until it is
/// completed, and `phase` hands the outcome back.
package final class OutgoingCall: CallHeader, @unchecked Sendable {
    enum Place {
        case unsent
        case sent
        /// Its caller has been told, or it has yet to be started.
        case ended
    }

    private enum Phase: UInt8, AtomicRepresentable {
        case pending
        case suspended
        /// Its caller has lent its thread to a callback.
        case inCallback
        case ended
    }

    @exclusivity(unchecked) package private(set) var body: Bytes
    /// Who takes the calls that its handler makes back.
    @exclusivity(unchecked) package var host: CallbackHost?
    /// The call that is waiting for this one, if that could be what keeps this one from being served.
    @exclusivity(unchecked) package var parentCall: IncomingCall?

    /// For a call on an object, the peer's call that had the object as an argument.
    @exclusivity(unchecked) var origin: CallID = 0
    /// Set if a task has made it, and it passes something that its handler can call.
    @exclusivity(unchecked) var taskLocals: CallersTaskLocals?
    @exclusivity(unchecked) var oneWayCalls: OneWayProgress = OneWayProgress()
    let hasOneWayCalls: Atomic<Bool> = Atomic(false)

    let load: Load
    var place: Place = .ended
    /// Its number on the wire, and where its frame ends in the connection's output.
    var id: CallID = 0
    var frameEnd: Int = 0
    /// Unlike `deadline`, this is lifted while the call's streams are being read.
    var expiry: Instant = .never
    /// When its handler counts as stuck. It is set once the deadline is seen to have passed.
    var graceEnd: Instant?
    /// Once it has been cancelled, when to look whether its handler has heeded that.
    var cancellationCheck: Instant = .never
    /// Its outcome for good, if its helper has gone with its client's state.
    package internal(set) var loss: CallOutcome?

    private let phase: Atomic<Phase> = Atomic(.pending)
    private let action: (@Sendable (CallOutcome) -> Void)?
    @exclusivity(unchecked) private var outcome: CallOutcome = .cancelled
    private var task: UnsafeContinuation<Void, Never>?
    private var suspendedJob: UnownedJob?
    private var trace: Trace?

    init(_ method: _Method, body: Bytes, deadline: Int64) {
        self.body = body
        action = nil
        load = Load(body)
        super.init(method, deadline: deadline)
    }

    /// With `action`, which must never wait, the outcome goes there and not to a task.
    package init(_ header: CallHeader, body: Bytes, action: (@Sendable (CallOutcome) -> Void)? = nil) {
        self.body = body
        self.action = action
        load = Load(body)
        super.init(header.selector, deadline: header.deadline, isOneWay: header.isOneWay, isBlocking: header.isBlocking)
        parent = header.parent
    }

    /// About how much memory it takes while it waits to be sent.
    var footprint: Int { load.bytes + 512 }
    var isNested: Bool { parent != 0 }
    var hasEnded: Bool { phase.load(ordering: .acquiring) == .ended }

    /// Whether some of one of its streams has been read, so that sending it again would send only the rest.
    var hasSpentStream: Bool { body.attachments?.streams.contains { ($0 as? StreamSource)?.isSpent == true } ?? false }

    /// Has each of its streams keep the lease until it ends.
    func leaseStreams(_ lease: any Sendable) {
        for case let source as StreamSource in body.attachments?.streams ?? [] { source.keep(lease) }
    }

    @inline(__always)
    func sizeError(_ limits: Limits) -> BulkheadError? {
        if load.descriptors > limits.descriptors {
            return BulkheadError(encoding: "the call", cause: WireError.tooManyDescriptors(limit: limits.descriptors))
        }
        guard load.bytes > limits.messageBytes else { return nil }
        return BulkheadError(encoding: "the call", cause: WireError.tooLarge(load.bytes, limit: limits.messageBytes))
    }

    func begin(in session: Session) {
        if let parentCall { parent = parentCall.session === session ? parentCall.id : CallHeader.parentElsewhere }
        id = 0
        expiry = Instant(nanoseconds: deadline)
        graceEnd = nil
        phase.store(.pending, ordering: .relaxed)
        if Trace.isEnabled { trace = Trace("called", self, bytes: load.bytes) }
    }

    func complete(_ outcome: consuming CallOutcome) {
        trace?.end(outcome)
        if let action {
            action(outcome)
            return phase.store(.ended, ordering: .releasing)
        }
        self.outcome = outcome
        switch phase.exchange(.ended, ordering: .acquiringAndReleasing) {
        case .suspended: task?.resume()
        case .inCallback: CallersThread.resumeElsewhere(suspendedJob!)
        case .pending, .ended: break
        }
    }

    /// For when its caller's thread is to run a callback. Returns false if the call has ended.
    func beginCallback(suspending job: UnownedJob) -> Bool {
        suspendedJob = job
        return phase.compareExchange(expected: .pending, desired: .inCallback, ordering: .acquiringAndReleasing)
            .exchanged
    }

    /// Returns false if the call has ended meanwhile, and its caller has been resumed on another thread.
    func endCallback() -> Bool {
        phase.compareExchange(expected: .inCallback, desired: .pending, ordering: .acquiringAndReleasing).exchanged
    }

    func suspend(_ task: UnsafeContinuation<Void, Never>) {
        self.task = task
        if !phase.compareExchange(expected: .pending, desired: .suspended, ordering: .acquiringAndReleasing).exchanged {
            task.resume()
        }
    }

    func takeOutcome() -> CallOutcome {
        // ThreadSanitizer sees the order that this gives, and not always that of a continuation.
        precondition(hasEnded, "a call's outcome is taken after its end")
        return exchange(&outcome, with: .cancelled)
    }

    /// For a caller that has given up. The connection keeps the record until the final frame, and must not keep these.
    func releaseContents() {
        body = .empty
        host = nil
        parentCall = nil
    }
}
