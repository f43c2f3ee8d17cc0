internal import BulkheadLaunch
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Synchronization

/// What a `.perClient` client needs to know of its helper's end. It outlives the helper, and keeps none of its descriptors.
final class Departure: Sendable {
    /// Why it takes no more calls, or nil if it never became ready, and so had no state.
    let reason: Notice<BulkheadError?> = Notice()
    let report: LossReport = LossReport()
    /// Whether its client knows that it has the state. Until then, no call may go straight to its session.
    let isWatched: Atomic<Bool> = Atomic(false)
}

/// Remembers which process has a `.perClient` client's state, so that no call goes on to another in silence.
final class StateHolder: Sendable {
    private struct Holder {
        weak var helper: RunningHelper?
        let departure: Departure
        let loop: EventLoop
    }

    private let current: Lock<Holder?> = Lock(nil)

    /// Throws the reason if that process has gone and the client hasn't been told. Otherwise `next`, which has been
    /// claimed for the call, has the state from now on.
    nonisolated(nonsending) func reportLoss(to call: OutgoingCall, beforeUsing next: RunningHelper? = nil) async throws
    {
        while let lost = lostHolder(orAdopt: next) {
            let departure = lost.departure
            // The process may be gone before the reason is known.
            let reason = departure.report.isMade ? nil : try await Self.reason(for: lost, until: call)
            current.withLock { if $0?.departure === departure { $0 = nil } }
            if let reason { throw departure.report.make(reason) }
        }
    }

    private func lostHolder(orAdopt next: RunningHelper?) -> Holder? {
        let holder = current.withLock { current in
            current = current ?? next.map { Holder(helper: $0, departure: $0.departure, loop: $0.loop) }
            current?.departure.isWatched.store(true, ordering: .relaxed)
            return current
        }
        guard let holder, holder.departure !== next?.departure else { return nil }
        return holder.helper?.acceptsCalls != true || next?.acceptsCalls == true ? holder : nil
    }

    private nonisolated(nonsending) static func reason(for holder: Holder, until call: OutgoingCall) async throws
        -> BulkheadError?
    {
        let race = Race<BulkheadError?>()
        holder.departure.reason.observe(on: holder.loop) { race.settle(.success($0)) }
        return try await race.value(for: call, timers: holder.loop.timers)
    }
}
