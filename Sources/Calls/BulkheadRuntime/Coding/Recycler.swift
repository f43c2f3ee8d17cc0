internal import Synchronization

/// Keeps one object for reuse, with its buffers. Unchecked because an object has one holder at a time.
final class Recycler<Object: AnyObject>: @unchecked Sendable {
    private let spare: Atomic<Unmanaged<Object>?> = Atomic(nil)

    func take() -> Object? { spare.exchange(nil, ordering: .acquiring)?.takeRetainedValue() }

    func put(_ object: Object) { spare.exchange(.passRetained(object), ordering: .acquiringAndReleasing)?.release() }
}
