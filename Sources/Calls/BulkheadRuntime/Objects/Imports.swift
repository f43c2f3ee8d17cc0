internal import BulkheadSystem
internal import Synchronization

/// This side's hold on one of the peer's objects. When the last reference to it goes, the peer is told.
final class ImportedObject: Sendable {
    let imports: Imports
    let id: ObjectID
    /// The peer's call that had it as an argument, or 0. Calls on the object are nested in that one while it runs.
    let origin: CallID

    fileprivate init(_ id: ObjectID, origin: CallID, in imports: Imports) {
        self.id = id
        self.origin = origin
        self.imports = imports
    }

    deinit { imports.release(id) }
}

/// What the imports of one session share.
///
/// An import can be released on any thread and under any lock, so this has a lock of its own, and releases gather here.
/// They leave with the session's next call or answer, or after a millisecond. Once the session has ended, this keeps only
/// the reason, so a dead object holds no connection.
final class Imports: Sendable {
    private struct State {
        var session: Result<Session, BulkheadError>
        var liveCount: Int = 0
        var released: [ObjectID] = []
        var isAlarmSet: Bool = false
        weak var lease: (any AnyObject & Sendable)?
        /// The lease, while there are imports.
        var heldLease: (any AnyObject & Sendable)?
    }

    private static let releaseDelay: Duration = .milliseconds(1)

    private let loop: EventLoop
    private let usesTimer: Bool
    private let state: Lock<State>
    private let hasReleased: Atomic<Bool> = Atomic(false)

    /// Without `usesTimer`, which is for tests that control time, releases wait for the session's next frame.
    init(of session: Session, usesTimer: Bool = true) {
        loop = session.connection.loop
        self.usesTimer = usesTimer
        state = Lock(State(session: session.reason.map { .failure($0.marked(mayHaveRun: false)) } ?? .success(session)))
    }

    func session() throws(BulkheadError) -> Session { try state.withLock { $0.session }.get() }

    func setLease(_ lease: any AnyObject & Sendable) { state.withLock { $0.lease = lease } }

    func add(_ id: ObjectID, origin: CallID) -> ImportedObject {
        state.withLock { state in
            state.liveCount += 1
            if state.heldLease == nil { state.heldLease = state.lease }
        }
        return ImportedObject(id, origin: origin, in: self)
    }

    @inline(__always)
    func takeReleased() -> [ObjectID]? {
        guard hasReleased.load(ordering: .relaxed) else { return nil }
        return state.withLock { state in
            hasReleased.store(false, ordering: .relaxed)
            return exchange(&state.released, with: [])
        }
    }

    func end(_ reason: BulkheadError) {
        let hasLease = state.withLock { state in
            state.session = .failure(reason.marked(mayHaveRun: false))
            state.released = []
            state.liveCount = 0
            return state.heldLease != nil
        }
        if hasLease { dropLeaseIfUnused() }
    }

    fileprivate func release(_ id: ObjectID) {
        let (needsAlarm, endsLease) = state.withLock { state in
            guard case .success = state.session else { return (false, false) }
            state.released.append(id)
            state.liveCount -= 1
            hasReleased.store(true, ordering: .relaxed)
            return (!exchange(&state.isAlarmSet, with: true), state.liveCount == 0 && state.heldLease != nil)
        }
        if needsAlarm, usesTimer { loop.timers.set(at: .now + Self.releaseDelay) { self.sendReleases() } }
        if endsLease { dropLeaseIfUnused() }
    }

    private func sendReleases() {
        state.withLock { $0.isAlarmSet = false }
        guard let session = try? session() else { return }
        session.connection.update { $0.sendReleases(in: session) }
    }

    /// The end of a lease takes the host's locks, so it can't happen on this thread.
    private func dropLeaseIfUnused() {
        loop.execute { [self] in _ = state.withLock { $0.liveCount == 0 ? $0.heldLease.take() : nil } }
    }
}
