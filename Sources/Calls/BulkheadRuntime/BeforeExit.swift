internal import BulkheadSystem

/// What a helper has to do last if it has helpers of its own. A helper ends without running exit handlers.
package enum BeforeExit {
    private static let action: Lock<(@Sendable () -> Void)?> = Lock(nil)

    package static func set(_ new: @escaping @Sendable () -> Void) { action.withLock { $0 = new } }

    package static func run() { action.withLock { $0 }?() }
}
