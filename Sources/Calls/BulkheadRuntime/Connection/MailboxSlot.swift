internal import BulkheadSystem
internal import Synchronization

/// A connection's mailboxes, which are set once and read at each poll.
///
/// `AtomicLazyReference` would do, but its `load` isn't specialised, and looks up generic metadata each time.
struct MailboxSlot: ~Copyable {
    private let address: Atomic<Int> = Atomic(0)
    private let owned: Lock<Mailboxes?> = Lock(nil)

    @inline(__always)
    func load() -> Mailboxes? {
        guard let pointer = UnsafeRawPointer(bitPattern: address.load(ordering: .acquiring)) else { return nil }
        return Unmanaged<Mailboxes>.fromOpaque(pointer).takeUnretainedValue()
    }

    func storeIfNil(_ new: Mailboxes) {
        owned.withLock { owned in
            guard owned == nil else { return }
            owned = new
            address.store(Int(bitPattern: Unmanaged.passUnretained(new).toOpaque()), ordering: .releasing)
        }
    }
}
