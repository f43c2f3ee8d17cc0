package import BulkheadSystem
internal import Synchronization

/// Whether a client that has a process to itself has been told that the process has gone.
package final class LossReport: Sendable {
    private let flag: Atomic<Bool> = Atomic(false)

    package init() {}

    package var isMade: Bool { flag.load(ordering: .acquiring) }

    /// Returns the error for a call that finds the process gone for this reason.
    package func make(_ reason: BulkheadError) -> BulkheadError {
        markAsMade()
        return BulkheadError(
            code: reason.code, message: "This client's process has gone, and its state with it. \(reason.message)",
            cause: reason.cause, helperExit: reason.helperExit)
    }

    fileprivate func markAsMade() { flag.store(true, ordering: .releasing) }
}

extension Session {
    /// For a call that is about to fail because the peer has gone, with the connection's lock held. If the peer had its
    /// client's state, this failure is the report of that, and the call must not go to another process. An object's failure
    /// is not such a report, since its client may never hear of it.
    func noteLoss(_ error: BulkheadError, failing call: OutgoingCall) {
        guard let lossReport, lastSent > 0, call.place != .ended, call.callee == 0 else { return }
        lossReport.markAsMade()
        call.loss = .error(error)
    }
}
