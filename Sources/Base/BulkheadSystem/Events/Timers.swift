internal import CBulkheadLinux

/// One thing to be done later, which `Timers` can set, move and cancel. Unchecked because the timers' lock guards it.
package final class Alarm: @unchecked Sendable {
    fileprivate var instant: Instant = .never
    fileprivate var action: (@Sendable () -> Void)?
    /// Its index in the heap, while it is set.
    fileprivate var index: Int?

    package init() {}
}

/// Alarms that share one timerfd.
package final class Timers: Sendable {
    /// A binary heap, with the earliest alarm first.
    private struct Heap {
        private var alarms: [Alarm] = []

        var first: Alarm? { alarms.first }

        mutating func insert(_ alarm: Alarm) {
            alarm.index = alarms.count
            alarms.append(alarm)
            restoreOrder(at: alarms.count - 1)
        }

        mutating func remove(_ alarm: Alarm) {
            guard let index = alarm.index else { return }
            swapAlarms(index, alarms.count - 1)
            alarms.removeLast().index = nil
            if index < alarms.count { restoreOrder(at: index) }
        }

        private mutating func restoreOrder(at index: Int) {
            let parent = (index - 1) / 2
            let left = 2 * index + 1
            let child = isEarlier(left + 1, than: left) ? left + 1 : left
            let other = isEarlier(index, than: parent) ? parent : isEarlier(child, than: index) ? child : index
            guard other != index else { return }
            swapAlarms(index, other)
            restoreOrder(at: other)
        }

        private func isEarlier(_ one: Int, than other: Int) -> Bool {
            one < alarms.count && alarms[one].instant < alarms[other].instant
        }

        private mutating func swapAlarms(_ one: Int, _ other: Int) {
            alarms.swapAt(one, other)
            alarms[one].index = one
            alarms[other].index = other
        }
    }

    private let timer: Descriptor
    private let heap: Lock<Heap> = Lock(Heap())

    package init(poller: Poller) throws(SystemError) {
        timer = Descriptor(owning: try systemCall("timerfd_create") { bulkhead_timerfd_create() })
        _ = try poller.watch(timer) { [weak self] _ in self?.fire() }
    }

    /// Replaces whatever the alarm was set for. The action runs as a poller's callback does, so it must never wait.
    package func set(_ alarm: Alarm = Alarm(), at instant: Instant, _ action: @escaping @Sendable () -> Void) {
        // The old action is released outside the lock, since what it captured may cancel an alarm as it goes.
        _ = heap.withLock { heap in
            let earliest = heap.first?.instant
            heap.remove(alarm)
            alarm.instant = instant
            if instant != .never { heap.insert(alarm) }
            if heap.first?.instant != earliest { rearm(for: heap) }
            return exchange(&alarm.action, with: instant == .never ? nil : action)
        }
    }

    package func cancel(_ alarm: Alarm) { set(alarm, at: .never) {} }

    private func fire() {
        let due = heap.withLock { heap in
            let now = Instant.now
            var due: [@Sendable () -> Void] = []
            while let alarm = heap.first, alarm.instant <= now {
                heap.remove(alarm)
                due.append(alarm.action.take()!)
            }
            rearm(for: heap)
            return due
        }
        for action in due { action() }
    }

    private func rearm(for heap: Heap) {
        bulkhead_timerfd_set(timer.number, heap.first.map { max($0.instant.nanoseconds, 1) } ?? 0)
    }
}
