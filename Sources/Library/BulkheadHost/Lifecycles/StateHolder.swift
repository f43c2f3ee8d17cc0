internal import BulkheadRuntime
internal import BulkheadSystem

/// Remembers which process has a `.perClient` client's state, so that no call goes on to another in silence.
final class StateHolder: Sendable {
    private let current: Lock<RunningHelper?> = Lock(nil)

    /// Throws the reason if that process has gone and the client hasn't been told. Otherwise `next`, which has been
    /// claimed for the call, has the state from now on.
    nonisolated(nonsending) func reportLoss(to call: OutgoingCall, beforeUsing next: RunningHelper? = nil) async throws
    {
        while let lost = lostHolder(orAdopt: next) {
            // The process may be gone before the reason is known.
            let reason = lost.lossReport.isMade ? nil : try await lost.retired.value(for: call)
            current.withLock { if $0 === lost { $0 = nil } }
            if let reason { throw lost.lossReport.make(reason) }
        }
    }

    private func lostHolder(orAdopt next: RunningHelper?) -> RunningHelper? {
        let holder = current.withLock { current in
            current = current ?? next
            return current
        }
        guard let holder, holder !== next else { return nil }
        return !holder.acceptsCalls || next?.acceptsCalls == true ? holder : nil
    }
}
