internal import CBulkheadLinux

/// Alarms that share one timerfd. They are few: a connection has one for all of its calls.
package final class Timers: Sendable {
    package struct ID: Hashable, Sendable {
        fileprivate let number: UInt64
    }

    private struct Alarm {
        let instant: Instant
        let action: @Sendable () -> Void
    }

    private struct State {
        var alarms: [ID: Alarm] = [:]
        var armedFor: Instant = .never
        var lastNumber: UInt64 = 0
    }

    private let timer: Descriptor
    private let state: Lock<State> = Lock(State())

    package init(poller: Poller) throws(SystemError) {
        timer = Descriptor(owning: try systemCall("timerfd_create") { bulkhead_timerfd_create() })
        _ = try poller.watch(timer) { [weak self] _ in self?.fire() }
    }

    package func makeID() -> ID {
        state.withLock { state in
            state.lastNumber += 1
            return ID(number: state.lastNumber)
        }
    }

    /// Replaces the alarm with this ID. The action runs as a poller's callback does, so it must never wait.
    package func set(_ id: ID, at instant: Instant, _ action: @escaping @Sendable () -> Void) {
        replace(id, with: instant == .never ? nil : Alarm(instant: instant, action: action))
    }

    package func cancel(_ id: ID) { replace(id, with: nil) }

    private func replace(_ id: ID, with alarm: Alarm?) {
        // The old action is released outside the lock, since what it captured may cancel an alarm as it goes.
        _ = state.withLock { state in
            let old = state.alarms[id]
            state.alarms[id] = alarm
            if old?.instant == state.armedFor || alarm?.instant ?? .never < state.armedFor { rearm(&state) }
            return old
        }
    }

    private func fire() {
        let due = state.withLock { state in
            let now = Instant.now
            let due = state.alarms.filter { $0.value.instant <= now }
            for id in due.keys { state.alarms[id] = nil }
            rearm(&state)
            return due.values.sorted { $0.instant < $1.instant }
        }
        for alarm in due { alarm.action() }
    }

    private func rearm(_ state: inout State) {
        state.armedFor = state.alarms.values.lazy.map(\.instant).min() ?? .never
        bulkhead_timerfd_set(timer.number, state.armedFor == .never ? 0 : max(state.armedFor.nanoseconds, 1))
    }
}
