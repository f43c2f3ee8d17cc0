internal import BulkheadSession
internal import Synchronization

/// One process at a time, which takes any number of calls, and is replaced by the first call after it has gone.
final class HelperSlot: HelperSupply {
    /// A helper's own callbacks keep it for as long as it runs, and its descriptors close when they let go.
    private struct Occupant {
        weak var helper: RunningHelper?
    }

    private let starter: HelperStarter
    private let occupant: Mutex<Occupant> = Mutex(Occupant())
    /// Held while launching, so that callers who arrive together start one process.
    private let launching: Mutex<Void> = Mutex(())

    init(_ starter: HelperStarter) { self.starter = starter }

    /// Only a client's own slot is ever released.
    deinit { helper?.stop(BulkheadError(code: .sessionClosed, message: "Its client was released.")) }

    private var helper: RunningHelper? { occupant.withLock { $0.helper } }

    var isActive: Bool { helper?.acceptsCalls == true }

    func claimRunning() -> Claim? { helper.flatMap { helper in helper.beginCall().map { (helper, $0) } } }

    func claim(for call: OutgoingCall) throws -> Claim { try claim { $0.beginCall() } }

    func release(_ helper: RunningHelper) { helper.endCall() }

    /// Applies `claim` to the running helper, or to a new one if there is none or it returns nil.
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
