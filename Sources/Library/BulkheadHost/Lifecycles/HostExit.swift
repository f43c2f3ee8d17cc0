internal import BulkheadLaunch
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Dispatch
internal import Glibc

/// Lets helpers clean up when their host exits normally. The lifeline would otherwise kill them at once.
enum HostExit {
    /// The process whose helpers they are.
    private static let owner: Int32 = {
        atexit { stopHelpers() }
        BeforeExit.set { stopHelpers() }
        return CurrentProcess.id
    }()

    /// The first temporary folder adds a handler that removes them all, and the last handler to be added runs first.
    private static let handlerBeforeFolders: Void = { atexit { stopHelpers() } }()
    private static let hasRun: Lock<Bool> = Lock(false)

    /// Follows each launch.
    static func prepare(afterMakingFolder: Bool) {
        _ = owner
        if afterMakingFolder { _ = handlerBeforeFolders }
    }

    /// Returns when they have all exited, or have had their time.
    private static func stopHelpers() {
        // A child that the host has forked inherits this handler, and the locks in whatever state they were.
        guard CurrentProcess.id == owner, !hasRun.withLock({ exchange(&$0, with: true) }) else { return }
        let exits = DispatchGroup()
        exits.enter()
        // This thread may be in a signal handler, and hold one of the locks that the work takes.
        let started: Void? = try? Thread.start(name: "bulkhead-exit") {
            for helper in HelperRegistry.allHelpers {
                exits.enter()
                if !helper.askToExit(onExit: { exits.leave() }) { exits.leave() }
            }
            exits.leave()
        }
        if started == nil { exits.leave() }
        let limit = Instant.now + HelperLifetime.exitGrace
        _ = exits.wait(timeout: .now() + .nanoseconds(Int(HelperLifetime.exitGrace.nanoseconds)))
        // Their last words may still be on the way to standard error.
        while OutputWriter.hasWaitingLines, .now < limit { Thread.sleep(until: .now + .microseconds(200)) }
    }
}
