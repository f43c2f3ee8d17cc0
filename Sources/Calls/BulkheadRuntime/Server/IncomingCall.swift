package import BulkheadManifest
internal import BulkheadSystem
internal import Synchronization

/// The one record of a call from the peer. It gets exactly one final frame, which is the first answer.
///
/// Unchecked because `progress` hands `task` to whoever cancels it, the connection's lock guards its times, and
/// the rest is set before a task has the call.
package final class IncomingCall: CallHeader, ExcessAccount, @unchecked Sendable {
    private enum Progress {
        static let hasTask: UInt8 = 1
        static let hasBegun: UInt8 = 2
        static let isCancelled: UInt8 = 4
        static let isAnswered: UInt8 = 8
        /// Its task has finished with it, and may be serving another call.
        static let isDone: UInt8 = 16
        static let isCrowdedOut: UInt8 = 32
    }

    @exclusivity(unchecked) package private(set) var session: Session!
    private(set) var id: CallID = 0
    private(set) var load: Load = Load()
    private(set) var hasAttachments: Bool = false
    @exclusivity(unchecked) var acceptedAt: Instant = .never
    var cancelledAt: Instant = .never
    /// Only until its handler starts. Each task that the handler starts keeps this record, and must not keep the object.
    @exclusivity(unchecked) var server: InterfaceServer?
    /// The caller's object that takes callbacks. Whatever may still call back keeps this record, and so keeps that.
    @exclusivity(unchecked) var host: ImportedObject?
    /// From when its handler starts.
    @exclusivity(unchecked) var point: String = ""
    /// For a callback: what this side's call, in which it is nested, was made with. The first is kept only until it is served.
    @exclusivity(unchecked) var callersTaskLocals: CallersTaskLocals?
    @exclusivity(unchecked) var callersMetadata: [String: String] = [:]
    @exclusivity(unchecked) private var task: HandlerTask?
    private let request: Lock<Bytes?> = Lock(nil)
    private var trace: Trace?
    private let progress: Atomic<UInt8> = Atomic(0)
    private let excessBytes: Atomic<Int> = Atomic(0)
    private let logNumber: Atomic<Int> = Atomic(0)
    private static let lastLogNumber: Atomic<Int> = Atomic(0)

    /// For when its frame has been read, and has reached its session.
    @inline(__always)
    func arrive(as id: CallID, in session: Session, body: Bytes, streams: Int) {
        self.id = id
        self.session = session
        load = Load(body)
        hasAttachments = body.attachments != nil || streams > 0
        request.withLock { $0 = body }
        if Trace.isEnabled { trace = Trace("served", self, bytes: body.count) }
    }

    /// Empty once the call has been answered, since the window no longer accounts for it.
    package var body: Bytes { request.withLock { $0 } ?? .empty }
    /// What the answer must keep within.
    package var sendLimits: Limits { session.sendLimits }
    package var isRunning: Bool { progress.load(ordering: .relaxed) & Progress.isAnswered == 0 }
    /// Whether it is a call on an object that a helper has made, or that is nested in another call.
    var isCallback: Bool { callee != 0 && (parent != 0 || session.connection.side == .host) }
    var isCancelled: Bool { progress.load(ordering: .relaxed) & Progress.isCancelled != 0 }
    /// Whether it has a task, and nothing else has happened to it.
    var isWaitingToBegin: Bool { progress.load(ordering: .relaxed) == Progress.hasTask }

    /// Tells it from the other calls that this process has logged about. `id` is unique only in its session.
    package var numberInLog: Int {
        if logNumber.load(ordering: .relaxed) == 0 {
            let next = Self.lastLogNumber.add(1, ordering: .relaxed).newValue
            _ = logNumber.compareExchange(expected: 0, desired: next, ordering: .relaxed)
        }
        return logNumber.load(ordering: .relaxed)
    }

    // MARK: Its task

    /// Has cancellation reach this task. Returns false if the call has been cancelled already.
    func attach(to task: HandlerTask) -> Bool {
        self.task = task
        return note(Progress.hasTask) & Progress.isCancelled == 0
    }

    /// Returns whether the handler may start.
    func begin() -> Bool { note(Progress.hasBegun) & Progress.isCancelled == 0 }

    /// Returns whether the task may serve another call, as it may unless a cancellation is on its way to it.
    func detach() -> Bool {
        releaseExcess()
        return note(Progress.isDone) & Progress.isCancelled == 0
    }

    /// It also answers a call that is only waiting for its turn, so that it isn't taken for a stuck one.
    func cancel() {
        let earlier = note(Progress.isCancelled)
        guard earlier & (Progress.hasTask | Progress.isDone) == Progress.hasTask else { return }
        BlockingPool.run(.cancel) { [self] in
            task?.handle?.cancel()
            if earlier & Progress.hasBegun == 0 { fail(.cancelledBeforeStart) }
        }
    }

    /// Returns the earlier progress.
    private func note(_ step: UInt8) -> UInt8 { progress.bitwiseOr(step, ordering: .acquiringAndReleasing).oldValue }

    // MARK: Its answer

    /// Whether its connection's other calls have left no room for its decoded arguments.
    var isCrowdedOut: Bool { progress.load(ordering: .relaxed) & Progress.isCrowdedOut != 0 }

    /// Counts what its arguments take beyond the ordinary, from while they are decoded until it is answered.
    package func hold(excessBytes bytes: Int) -> Bool {
        guard !isCrowdedOut else { return false }
        let held = excessBytes.exchange(0, ordering: .relaxed)
        guard session.connection.changeExcess(from: held, to: max(held, bytes)) else {
            _ = note(Progress.isCrowdedOut)
            return false
        }
        excessBytes.store(max(held, bytes), ordering: .relaxed)
        return true
    }

    private func releaseExcess() {
        guard excessBytes.load(ordering: .relaxed) > 0 else { return }
        _ = session.connection.changeExcess(from: excessBytes.exchange(0, ordering: .relaxed), to: 0)
    }

    /// Returns false if the call had already been answered.
    @discardableResult
    package func reply(_ body: Bytes) -> Bool { answer(failure: nil, body: body) }

    @discardableResult
    package func fail(_ failure: FailureHeader, body: Bytes = .empty) -> Bool { answer(failure: failure, body: body) }

    @inline(__always)
    private func answer(failure: FailureHeader?, body: Bytes) -> Bool {
        guard isRunning, note(Progress.isAnswered) & Progress.isAnswered == 0 else { return false }
        releaseExcess()
        trace?.end(failure.map { "\($0.reason)" } ?? "ok", replyBytes: body.count)
        let now = Instant.now
        session.connection.update { $0.answer(self, failure: failure, body: body, now: now) }
        _ = request.withLock { $0.take() }
        return true
    }
}

/// The task that makes it, for others to cancel. Unchecked because the handle keeps its task alive, so that cancelling one
/// that has just ended is harmless.
final class HandlerTask: @unchecked Sendable {
    fileprivate let handle: UnsafeCurrentTask? = withUnsafeCurrentTask { $0 }
    private let priority: TaskPriority = Task.currentPriority

    /// False once a handler has cancelled it or raised its priority, which another call must not inherit.
    var isAsNew: Bool { !Task.isCancelled && Task.currentPriority == priority }
}
