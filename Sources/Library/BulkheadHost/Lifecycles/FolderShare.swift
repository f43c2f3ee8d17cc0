internal import BulkheadRuntime
internal import Synchronization

/// The part of a pool that serves one client with a granted folder. Its processes take no other's calls, and count
/// towards the pool's size.
final class FolderShare: HelperSupply {
    private static let lastOwner: Atomic<UInt64> = Atomic(0)

    private let pool: HelperPool
    private let starter: HelperStarter
    private let owner: UInt64 = lastOwner.add(1, ordering: .relaxed).newValue

    init(of pool: HelperPool, starter: HelperStarter) {
        self.pool = pool
        self.starter = starter
    }

    deinit { pool.dismissIdle(of: owner) }

    var isActive: Bool { pool.isActive }

    var live: LiveSession? { nil }

    nonisolated(nonsending) func claim(for call: OutgoingCall) async throws -> Claim {
        try await pool.claim(for: call, owner: owner, starter: starter)
    }

    func release(_ helper: RunningHelper) { pool.release(helper, owner: owner) }
}
