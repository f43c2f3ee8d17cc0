internal import Bulkhead
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// The processes of a test helper that can take a call: the one for all calls, or a pool's idle ones.
final class PretendSupply: Sendable {
    /// It is held while launching, which runs the test's code.
    let available: Lock<[PretendProcess]> = Lock([])
}

/// Takes a client's calls to the process of a test helper that its point's lifecycle chooses.
final class PretendRoute: CallDestination {
    let keepsState: Bool
    let hasOwnProcesses: Bool
    private let helper: TestHelper
    private let supply: PretendSupply
    private let limits: Limits
    private let pool: Pool?
    /// The process that has the client's state, until the client has heard of its end.
    private let stateHolder: Lock<PretendProcess?> = Lock(nil)

    init(to helper: TestHelper, replacing caller: BulkheadStub.Caller) {
        let options = caller.coding.options
        let policy = try? OwnManifest.point(options.point).policy
        self.helper = helper
        limits = options.limits
        pool = policy?.pool
        keepsState = policy?.lifecycle == .perClient
        hasOwnProcesses = caller.destination.hasOwnProcesses
        supply = hasOwnProcesses ? PretendSupply() : helper.supply
    }

    nonisolated(nonsending) func startHelper(for call: OutgoingCall) async throws { _ = try process(taking: false) }

    /// As with a real helper, a call that can't have run when its helper goes is offered to the next.
    nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> CallOutcome {
        if keepsState { return try await sendToStateHolder(call) }
        while true {
            let outcome = await send(call, to: try process(taking: pool != nil))
            guard case .error(let error) = outcome, !error.mayHaveRun,
                [.helperExited, .sessionClosed].contains(error.code)
            else { return outcome }
        }
    }

    private nonisolated(nonsending) func sendToStateHolder(_ call: OutgoingCall) async throws -> CallOutcome {
        let process = try stateHolder.withLock { $0 } ?? process(taking: false)
        stateHolder.withLock { $0 = $0 ?? process }
        let outcome = await send(call, to: process)
        guard case .error(let error) = outcome, error.code == process.session.endReason?.code else { return outcome }
        stateHolder.withLock { if $0 === process { $0 = nil } }
        return error.mayHaveRun ? outcome : .error(LossReport().make(error))
    }

    /// In a pool, the process is busy until the streams and objects of the result have gone.
    private nonisolated(nonsending) func send(_ call: OutgoingCall, to process: PretendProcess) async -> CallOutcome {
        guard let pool else {
            process.session.leaseToObjects(hasOwnProcesses ? self : helper)
            return await process.session.call(call)
        }
        process.callsBegun.withLock { $0 += 1 }
        let lease = Lease { [self] in
            guard process.callsBegun.withLock({ $0 }) < pool.callsPerHelper ?? .max else { return }
            supply.available.withLock { $0.append(process) }
        }
        process.session.leaseToObjects(lease)
        let outcome = await process.session.call(call)
        outcome.leaseStreams(lease)
        extendLifetime(lease)
        return outcome
    }

    private func process(taking isTaken: Bool) throws -> PretendProcess {
        try supply.available.withLock { available in
            available.removeAll { $0.session.hasEnded }
            if available.isEmpty { available.append(try helper.launch(limits: limits)) }
            return isTaken ? available.removeLast() : available.last!
        }
    }
}
