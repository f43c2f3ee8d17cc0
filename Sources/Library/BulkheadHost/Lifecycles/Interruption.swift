internal import BulkheadSystem

/// A user's callback, which is not Sendable. Unchecked because it is called at most once, and on the actor that
/// supplied it if there was one.
final class Interruption: @unchecked Sendable {
    private let callback: () -> Void
    private let isolation: (any Actor)?
    private let state: Lock<(isEnabled: Bool, isPending: Bool)> = Lock((true, false))

    init(_ callback: @escaping () -> Void, on isolation: (any Actor)?) {
        self.callback = callback
        self.isolation = isolation
    }

    /// An interruption that happens while this is false is delivered when it becomes true.
    var isEnabled: Bool {
        get { state.withLock { $0.isEnabled } }
        set {
            let isPending = state.withLock { state in
                state.isEnabled = newValue
                return state.isPending
            }
            if newValue, isPending { Task.detached { await self.call(on: self.isolation) } }
        }
    }

    func deliver() {
        state.withLock { $0.isPending = true }
        Task.detached { await self.call(on: self.isolation) }
    }

    private func call(on _: isolated (any Actor)?) {
        if state.withLock({ $0.isEnabled && exchange(&$0.isPending, with: false) }) { callback() }
    }
}
