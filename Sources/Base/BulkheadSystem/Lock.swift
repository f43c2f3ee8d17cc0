public import Synchronization

/// The runtime's only kind of lock. What its body returns is released after unlocking, even if the caller ignores it.
///
/// With a bare `Mutex`, the optimiser releases an unused result while the lock is still held, and a `deinit` that takes
/// the same lock then traps. So to let go of something that the state holds, return it. `Scripts/lint` refuses any other
/// use of `Mutex`.
@usableFromInline
package struct Lock<Value: ~Copyable>: ~Copyable, Sendable {
    @usableFromInline let mutex: Mutex<Value>
    /// ThreadSanitizer can't see the kernel hand a `Mutex` from one thread to the next, and would report all that it
    /// guards. It does see this.
    @usableFromInline let handover: Atomic<Bool>

    @inlinable
    package init(_ value: consuming sending Value) {
        mutex = Mutex(value)
        handover = Atomic(false)
    }

    @inlinable @inline(__always)
    package func withLock<Result: ~Copyable, Failure>(_ body: (inout sending Value) throws(Failure) -> sending Result)
        throws(Failure) -> sending Result
    {
        let result = try mutex.withLock { value throws(Failure) in
            _ = handover.load(ordering: .acquiring)
            defer { handover.store(true, ordering: .releasing) }
            return try body(&value)
        }
        extendLifetime(result)
        return result
    }
}
