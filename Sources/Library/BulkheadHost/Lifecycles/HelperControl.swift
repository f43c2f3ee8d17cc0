public import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
public import BulkheadSystem

extension AppExtensionPoint {
    /// The control with which you watch, stop and tune this process's helpers for the point.
    public var helpers: HelperControl { HelperControl(point: id) }
}

/// Watches, stops and tunes the helpers that this process runs for one extension point.
public struct HelperControl: Sendable {
    fileprivate let point: String

    private var registry: HelperRegistry { .of(point: point) }

    /// The helpers that have started and have not yet exited, oldest first.
    public var running: [HelperInstance] { registry.running }

    /// A snapshot of what the point's helpers have done since this process started.
    public var statistics: HelperStatistics { registry.statistics }

    /// Returns a stream that reports each start and exit of a helper from now on.
    ///
    /// The stream buffers 4,096 events. A reader that falls further behind misses the oldest ones.
    public func events() -> AsyncStream<HelperEvent> { registry.events() }

    /// Stops all of the point's running helpers, and returns when they have exited.
    ///
    /// Their calls in flight fail with the code `helperStopped`, and the next call starts a new helper. Cancelling the
    /// task doesn't shorten the wait.
    public func stop() async {
        for supply in registry.supplies { supply.update { $0.allowsSpares = false } }
        let helpers = registry.helpers
        for helper in helpers { helper.stopForHost() }
        let reason = BulkheadError(code: .helperStopped, message: "The host stopped the helpers of '\(point)'.")
        let templates = registry.templates
        // A helper that is waiting for a template can't go until that has been given up.
        for supply in templates { supply.giveUpSetUp(reason) }
        for helper in helpers { await helper.gone.value() }
        for ending in templates.flatMap({ $0.stop() }) { _ = await ending.value() }
    }

    /// Sets the most processes that a `.pool` or `.perCall` point may have at once.
    ///
    /// If you shrink the pool, busy processes finish their calls first.
    ///
    /// - Throws: ``BulkheadError`` with the code `misuse` if the point has another lifecycle, or if `size` is not from
    ///   1 to 1,000.
    public func setPoolSize(_ size: Int) throws {
        let record = try OwnManifest.point(point)
        guard record.policy.pool != nil else {
            throw BulkheadError(
                code: .misuse,
                message: "'\(point)' has no pool. Give it Lifecycle(.pool(size:)) or Lifecycle(.perCall).")
        }
        registry.setPoolSize(try record.checked(size, "A pool's size", in: Pool.sizes))
    }

    /// Gives the point's helpers stricter resource limits than the definition does.
    ///
    /// Each use replaces all of the limits that you set here before, so a nil argument restores the definition's limit.
    /// Later calls go to new helpers that have the new limits. The helpers that are running end when their calls have
    /// finished. To limit one client alone, use ``AppExtensionIdentity/tighteningLimits(memoryMebibytes:cpuSeconds:openFiles:fileSizeMebibytes:threads:processes:temporaryDiskMebibytes:)``.
    ///
    /// - Throws: ``BulkheadError`` with the code `misuse` if a limit is looser than the definition's or is out of
    ///   range. A `.shared` point always throws that error, because one host may not limit a helper that serves others.
    public func tightenLimits(
        memoryMebibytes: Int? = nil, cpuSeconds: Int? = nil, openFiles: Int? = nil, fileSizeMebibytes: Int? = nil,
        threads: Int? = nil, processes: Int? = nil, temporaryDiskMebibytes: Int? = nil
    ) throws {
        registry.setLimits(
            try OwnManifest.point(point).tighterLimits(
                memoryMebibytes, cpuSeconds, openFiles, fileSizeMebibytes, threads, processes, temporaryDiskMebibytes))
    }
}

/// One process of a helper.
public struct HelperInstance: Identifiable, Sendable {
    /// A number that is unique among the helpers that this process has started for the point.
    public let id: UInt64
    /// The identity of the helper that this instance is a process of.
    public let identity: AppExtensionIdentity
    /// The helper's process ID, or nil if systemd runs the helper.
    public let processID: Int32?
    let helper: RunningHelper
    private let layers: Promise<Int>

    init(id: UInt64, helper: RunningHelper, process: LaunchedProcess) {
        self.id = id
        self.helper = helper
        identity = helper.owner.identity
        processID = process.id
        layers = process.layers
    }

    /// The reasons, apart from calls, why the helper is not idle.
    ///
    /// The list has the reason that the helper gave for each ``HelperActivity``, and reports any callback client that
    /// the helper has kept, and any objects that either side holds. A shared service doesn't report its activities.
    public var activities: [String] { helper.activities }

    /// The sandbox layers that confine the helper, as its launcher reports them.
    ///
    /// Under systemd, reading this property waits until the unit has started the helper or has failed to.
    public var sandboxLayers: SandboxLayers {
        get async { SandboxLayers(rawValue: await layers.value()) }
    }

    /// Stops the helper, and returns when it has exited.
    ///
    /// The helper's calls fail with the code `helperStopped`. The helper has one second to exit, and is then killed.
    /// Cancelling the task doesn't shorten the wait. For a shared service, this method only disconnects the host.
    public func stop() async {
        helper.stopForHost()
        await helper.gone.value()
    }
}

extension RunningHelper {
    fileprivate func stopForHost() {
        let name = owner.identity.localizedName.printable
        stop(BulkheadError(code: .helperStopped, message: "The host stopped the helper '\(name)'."))
    }
}

/// The start or the exit of a helper's process.
@nonexhaustive public enum HelperEvent: Sendable {
    /// The helper's process has been launched.
    case started(HelperInstance)
    /// The helper's process has ended.
    ///
    /// The code of `reason` is `helperExited` if the host didn't cause the exit.
    case exited(HelperInstance, reason: BulkheadError, exit: BulkheadError.HelperExit)
}

extension HelperInstance: CustomStringConvertible {
    /// The helper's name and number, with its process ID if that is known.
    public var description: String { "\(identity.localizedName) #\(id)" + (processID.map { " (process \($0))" } ?? "") }
}

extension HelperEvent: CustomStringConvertible {
    /// A one-line description of the event, for a log.
    public var description: String {
        switch self {
        case .started(let instance):
            return "\(instance) started"
        case .exited(let instance, let reason, _):
            let line = reason.message.prefix { $0 != "\n" }.replacing(" Its standard error ended with:", with: "")
            return "\(instance) ended: \(line)"
        }
    }
}
