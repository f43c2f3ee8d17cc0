package import BulkheadSystem

/// Brings a fact about a process together with its observers, whichever comes first. Only the first posting counts.
package final class Notice<Value: Sendable>: Sendable {
    private let state: Lock<(value: Value?, observers: [@Sendable (Value) -> Void])> = Lock((nil, []))

    package init() {}

    package func observe(on loop: any EventDispatcher, _ observer: @escaping @Sendable (Value) -> Void) {
        let value = state.withLock { state in
            if state.value == nil { state.observers.append(observer) }
            return state.value
        }
        if let value { loop.execute { observer(value) } }
    }

    package func post(_ value: Value) {
        let observers = state.withLock { state in
            state.value = state.value ?? value
            return exchange(&state.observers, with: [])
        }
        for observer in observers { observer(value) }
    }
}
