internal import BulkheadRuntime
internal import BulkheadSystem
internal import Synchronization

/// One process at a time, which takes any number of calls, and is replaced by the first call after it has gone.
final class HelperSlot: HelperSupply {
    /// A helper's own callbacks keep it for as long as it runs, and its descriptors close when they let go.
    private struct Occupant {
        weak var helper: RunningHelper?
    }

    let live: LiveSession? = LiveSession()
    private let starter: HelperStarter
    private let occupant: Lock<Occupant> = Lock(Occupant())
    private let launches: LaunchQueue = LaunchQueue()
    private let queuedClaims: Atomic<Int> = Atomic(0)
    /// Held while launching, so that a caller who isn't async, and so can't use the queue, starts no second process.
    private let launching: Lock<Void> = Lock(())

    init(_ starter: HelperStarter) { self.starter = starter }

    /// Only a client's own slot is ever released.
    deinit { helper?.stop(BulkheadError(code: .sessionClosed, message: "Its client was released.")) }

    private var helper: RunningHelper? { occupant.withLock { $0.helper } }

    var isActive: Bool { helper?.acceptsCalls == true || queuedClaims.load(ordering: .relaxed) > 0 }

    nonisolated(nonsending) func claim(for call: OutgoingCall) async throws -> Claim {
        if let helper, let session = helper.beginCall() { return (helper, session) }
        return try await claimInQueue(for: call) {
            try self.claim { $0.beginCall() }
        } undo: {
            $0.helper.endCall()
        }
    }

    func claimOnThisThread() throws -> Claim? { try claim { $0.beginCall() } }

    /// For an async caller: runs `work`, which calls `claim`, where it may block.
    nonisolated(nonsending) func claimInQueue<Value: Sendable>(
        for call: CallHeader?, _ work: @escaping @Sendable () throws -> Value, undo: @escaping @Sendable (Value) -> Void
    ) async throws -> Value {
        _ = try EventLoop.forLaunching()
        let launch = starter.registry.beginLaunch()
        queuedClaims.add(1, ordering: .relaxed)
        return try await launches.run(
            for: call,
            {
                defer {
                    self.queuedClaims.subtract(1, ordering: .relaxed)
                    self.starter.registry.endLaunch(launch)
                }
                return try work()
            }, undo: undo)
    }

    func release(_ helper: RunningHelper) { helper.endCall(offeringSessionIn: live) }

    /// Applies `claim` to the running helper, or to a new one if there is none or it returns nil. It blocks.
    func claim<Value>(_ claim: (RunningHelper) -> Value?) throws(BulkheadError) -> (RunningHelper, Value) {
        var result: (RunningHelper, Value)?
        try launching.withLock { _ throws(BulkheadError) in
            if let helper, let claimed = claim(helper) {
                result = (helper, claimed)
                return
            }
            let (helper, claimed) = try starter.start(claim: claim)
            occupant.withLock { $0.helper = helper }
            result = (helper, claimed)
        }
        return result!
    }
}
