internal import CBulkheadLinux
internal import Glibc

/// What a descriptor is ready for.
package struct Readiness: Sendable {
    /// Also true at the end of input and after an error, which a read then reveals.
    package let isReadable: Bool
    package let isWritable: Bool
}

private let readable: UInt32 = bulkhead_event_readable.rawValue
private let writable: UInt32 = bulkhead_event_writable.rawValue

/// An epoll instance and the callbacks of the descriptors in it. One thread polls at a time.
package final class Poller: Sendable {
    package struct Watch: Sendable {
        fileprivate let descriptor: Int32
        fileprivate let token: UInt64
    }

    private struct Registry {
        var callbacks: [UInt64: @Sendable (Readiness) -> Void] = [:]
        /// The watches that have been told not to read.
        var muted: Set<UInt64> = []
        var lastReady: UInt64 = Poller.wakeToken
        var lastToken: UInt64 = Poller.wakeToken
    }

    private static let wakeToken: UInt64 = 0
    private let epoll: Descriptor
    private let waker: Descriptor
    private let registry: Lock<Registry> = Lock(Registry())

    package init() throws(SystemError) {
        let epoll = Descriptor(owning: try systemCall("epoll_create1") { bulkhead_epoll_create() })
        let waker = Descriptor(owning: try systemCall("eventfd") { bulkhead_eventfd_create() })
        self.epoll = epoll
        self.waker = waker
        try add(Watch(descriptor: self.waker.number, token: Self.wakeToken))
    }

    /// Calls `callback` for as long as the descriptor is readable, and sometimes when it is not.
    /// Callbacks run one at a time and must never wait.
    /// The callback must keep the descriptor open, since it can run once more after `cancel`.
    package func watch(
        _ descriptor: borrowing Descriptor, _ callback: @escaping @Sendable (Readiness) -> Void
    ) throws(SystemError) -> Watch {
        let token = registry.withLock { registry in
            registry.lastToken += 1
            registry.callbacks[registry.lastToken] = callback
            return registry.lastToken
        }
        let watch = Watch(descriptor: descriptor.number, token: token)
        do {
            try add(watch)
        } catch {
            cancel(watch)
            throw error
        }
        return watch
    }

    /// With neither, the callback runs at most once more until the next change.
    package func change(_ watch: Watch, reading: Bool, writing: Bool = false) {
        registry.withLock { registry in
            if reading {
                registry.muted.remove(watch.token)
            } else if registry.callbacks[watch.token] != nil {
                registry.muted.insert(watch.token)
            }
        }
        // epoll reports a hang-up whatever the interest, and only a one-shot entry stops it repeating that.
        let flags =
            reading || writing ? (reading ? readable : 0) | (writing ? writable : 0) : bulkhead_event_once.rawValue
        bulkhead_epoll_change(epoll.number, watch.descriptor, bulkhead_event(token: watch.token, flags: flags))
    }

    package func cancel(_ watch: Watch) {
        let callback = registry.withLock { registry in
            registry.muted.remove(watch.token)
            return registry.callbacks.removeValue(forKey: watch.token)
        }
        guard let callback else { return }
        withExtendedLifetime(callback) { _ = bulkhead_epoll_remove(epoll.number, watch.descriptor) }
    }

    /// Makes a waiting `poll` return.
    package func wake() {
        var one: UInt64 = 1
        write(waker.number, &one, MemoryLayout<UInt64>.size)
    }

    /// `epoll_wait(2)`. If it waited or something is ready, it then calls `awake` and the callbacks, and returns true.
    @discardableResult
    package func poll(waiting: Bool, awake: () -> Void) -> Bool {
        withUnsafeTemporaryAllocation(of: bulkhead_event.self, capacity: bulkhead_events_per_wait) { events in
            let count = bulkhead_epoll_wait(epoll.number, events.baseAddress!, waiting)
            precondition(count >= 0 || errno == EINTR, "something else closed Bulkhead's epoll descriptor")
            guard waiting || count > 0 else { return false }
            awake()
            for event in events.prefix(max(Int(count), 0)) { dispatch(event) }
            return true
        }
    }

    /// Calls the callback that ran last as if its descriptor were readable. If it is, that saves a system call.
    package func retryLast() {
        let callback = registry.withLock { $0.muted.contains($0.lastReady) ? nil : $0.callbacks[$0.lastReady] }
        callback?(Readiness(isReadable: true, isWritable: false))
    }

    private func dispatch(_ event: bulkhead_event) {
        if event.token == Self.wakeToken {
            var ignored: UInt64 = 0
            read(waker.number, &ignored, MemoryLayout<UInt64>.size)
        } else {
            let callback = registry.withLock { registry in
                registry.lastReady = event.token
                return registry.callbacks[event.token]
            }
            callback?(Readiness(isReadable: event.flags & readable != 0, isWritable: event.flags & writable != 0))
        }
    }

    private func add(_ watch: Watch) throws(SystemError) {
        let interest = bulkhead_event(token: watch.token, flags: readable)
        try systemCall("epoll_ctl") { bulkhead_epoll_add(epoll.number, watch.descriptor, interest) }
    }
}
