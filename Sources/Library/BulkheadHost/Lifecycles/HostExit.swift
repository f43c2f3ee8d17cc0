internal import BulkheadLaunch
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Glibc

/// Lets helpers clean up when their host exits normally. The lifeline would otherwise kill them at once.
enum HostExit {
    /// The process whose helpers they are.
    private static let owner: Int32 = {
        atexit { stopHelpers() }
        BeforeExit.set { stopHelpers() }
        return CurrentProcess.id
    }()

    /// How long a busy machine may take to run the thread that asks the helpers to exit. Their grace starts after that.
    private static let askingTime: Duration = .seconds(5)

    /// Comes before each launch.
    static func prepare() { _ = owner }

    /// Returns when they have all exited, or have had their time.
    private static func stopHelpers() {
        // A child that the host has forked inherits this handler, and the locks in whatever state they were.
        guard CurrentProcess.id == owner else { return }
        let endings = Promise<[Promise<ProcessEnding>]>()
        // This thread may be in a signal handler, and hold one of the locks that the asking takes.
        let started: Void? = try? Thread.start(name: "bulkhead-exit") {
            endings.fulfill(HelperRegistry.allHelpers.compactMap { $0.askToExit() })
        }
        if started == nil { endings.fulfill([]) }
        let asked = endings.wait(by: .now + askingTime) ?? []
        let limit = Instant.now + HelperLifetime.exitGrace
        for ending in asked { _ = ending.wait(by: limit) }
        DirectLauncher.finishAtExit(by: limit)
    }
}
