internal import Synchronization

/// Is told a call's outcome, once, often on the event loop.
///
/// Unchecked because `phase` hands each of the other fields from the one side that writes it to the one that reads it.
final class Waiter: @unchecked Sendable {
    private enum Phase: UInt8, AtomicRepresentable {
        case pending
        case suspended
        case ended
    }

    private let phase: Atomic<Phase> = Atomic(.pending)
    private var outcome: CallOutcome = .cancelled
    private var sleeper: (task: UnsafeContinuation<Void, Never>, transport: SocketTransport)?
    private let action: (@Sendable (CallOutcome) -> Void)?
    var trace: Trace?

    /// For a task.
    init() { action = nil }

    /// `action` must never wait.
    init(_ action: @escaping @Sendable (CallOutcome) -> Void) { self.action = action }

    var hasEnded: Bool { phase.load(ordering: .acquiring) == .ended }

    /// Only once it has ended.
    func takeOutcome() -> CallOutcome { exchange(&outcome, with: .cancelled) }

    func deliver(_ outcome: CallOutcome) {
        trace?.end(outcome)
        if let action { return action(outcome) }
        self.outcome = outcome
        guard phase.exchange(.ended, ordering: .acquiringAndReleasing) == .suspended, let sleeper else { return }
        sleeper.transport.callerWillWake()
        sleeper.task.resume()
    }

    /// Resumes `task` when it has ended. The task must then call `callerHasWoken`.
    func suspend(_ task: UnsafeContinuation<Void, Never>, on transport: SocketTransport) {
        sleeper = (task, transport)
        if phase.compareExchange(expected: .pending, desired: .suspended, ordering: .acquiringAndReleasing).exchanged {
            return
        }
        transport.callerWillWake()
        task.resume()
    }
}
