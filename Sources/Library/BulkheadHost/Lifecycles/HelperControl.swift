public import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
public import BulkheadSystem

extension AppExtensionPoint {
    /// This process's helpers for the point: to watch, stop and tune.
    public var helpers: HelperControl { HelperControl(point: id) }
}

/// Watches, stops and tunes the helpers that this process runs for one extension point.
public struct HelperControl: Sendable {
    fileprivate let point: String

    private var registry: HelperRegistry { .of(point: point) }

    /// Those that have been started and have not yet exited, oldest first.
    public var running: [HelperInstance] { registry.running }

    /// What they have done since this process started.
    public var statistics: HelperStatistics { registry.statistics }

    /// Each start and exit from now on. A reader that falls 4,096 behind misses the oldest.
    public func events() -> AsyncStream<HelperEvent> { registry.events() }

    /// Stops all that are running, and returns when they have exited. The next call starts another.
    public func stop() async {
        await registry.finishLaunches()
        let running = running
        for instance in running { instance.helper?.stop(instance.stopped) }
        for instance in running { await instance.stop() }
    }

    /// Sets the most processes that a `.pool` or `.perCall` point has at once. Busy ones finish their calls first.
    public func setPoolSize(_ size: Int) throws {
        guard try OwnManifest.point(point).policy.pool != nil else {
            throw misuse("'\(point)' has no pool. Give it Lifecycle(.pool(size:)) or Lifecycle(.perCall).")
        }
        registry.setPoolSize(try checked(size, "A pool's size", in: Pool.sizes))
    }

    /// Makes limits stricter than the definition has them, in place of any that were set here before. Later calls go
    /// to helpers that have these limits, and the present ones end when their calls have.
    ///
    /// - Throws: ``BulkheadError`` with the code `misuse` for a limit that is looser than the definition's, or for a
    ///   `.shared` point, whose helper is not this host's to limit.
    public func tightenLimits(
        memoryMebibytes: Int? = nil, cpuSeconds: Int? = nil, openFiles: Int? = nil, fileSizeMebibytes: Int? = nil,
        threads: Int? = nil
    ) throws {
        let policy = try OwnManifest.point(point).policy
        guard policy.lifecycle != .shared else {
            throw misuse("'\(point)' is shared between hosts, so only its definition or its unit can limit it.")
        }
        func limit(_ value: Int?, _ name: String, _ range: ClosedRange<Int>, _ defined: Int?, shift: Int = 0) throws
            -> Int?
        {
            let most = defined.map { $0 >> shift } ?? range.upperBound
            return try value.map { try checked($0, name, in: range.lowerBound...most) << shift }
        }
        let defined = policy.resources
        var limits = Resources()
        limits.memoryBytes = try limit(
            memoryMebibytes, "memoryMebibytes", Resources.memoryMebibytes, defined.memoryBytes, shift: 20)
        limits.processorSeconds = try limit(
            cpuSeconds, "cpuSeconds", Resources.processorSeconds, defined.processorSeconds)
        limits.openFiles = try limit(openFiles, "openFiles", Resources.openFiles, defined.openFiles)
        limits.fileBytes = try limit(
            fileSizeMebibytes, "fileSizeMebibytes", Resources.fileMebibytes, defined.fileBytes, shift: 20)
        limits.threads = try limit(threads, "threads", Resources.threads, defined.threads)
        registry.setLimits(limits)
    }

    private func checked(_ value: Int, _ name: String, in range: ClosedRange<Int>) throws -> Int {
        if range.contains(value) { return value }
        throw misuse("\(name) must be from \(range.lowerBound) to \(range.upperBound) for '\(point)', not \(value).")
    }

    private func misuse(_ message: String) -> BulkheadError { BulkheadError(code: .misuse, message: message) }
}

/// One process of a helper.
public struct HelperInstance: Identifiable, Sendable {
    /// Unique among the helpers that this process has started for the point.
    public let id: UInt64
    /// Which helper it is a process of.
    public let identity: AppExtensionIdentity
    /// Nil if systemd runs it.
    public let processID: Int32?
    weak let helper: RunningHelper?
    private let layers: Notice<Int>
    private let loop: EventLoop

    init(id: UInt64, identity: AppExtensionIdentity, helper: RunningHelper) {
        (self.id, self.identity, processID) = (id, identity, helper.processID)
        (self.helper, layers, loop) = (helper, helper.layers, helper.loop)
    }

    /// What keeps it from being idle besides its calls, in its own words: the reasons of its ``HelperActivity``s, and any
    /// callback client that it has kept. A shared service gives only the second.
    public var activities: [String] { helper?.activities ?? [] }

    /// What confines it, according to its launcher. Under systemd, this waits until the unit has started it or failed to.
    public var sandboxLayers: SandboxLayers {
        get async {
            await withCheckedContinuation { waiter in
                layers.observe(on: loop) { waiter.resume(returning: SandboxLayers(rawValue: $0)) }
            }
        }
    }

    /// Fails its calls with the code `helperStopped`, gives it a second to exit before it is killed, and returns when
    /// it has gone. A shared service is only disconnected from.
    public func stop() async {
        helper?.stop(stopped)
        await helper?.waitForExit()
    }

    fileprivate var stopped: BulkheadError {
        BulkheadError(
            code: .helperStopped, message: "The host stopped the helper '\(identity.localizedName.printable)'.")
    }
}

/// Something that has happened to a helper.
@nonexhaustive public enum HelperEvent: Sendable {
    /// Its process has been launched.
    case started(HelperInstance)
    /// Its process has gone. The reason's code is `helperExited` if that was not the host's doing.
    case exited(HelperInstance, reason: BulkheadError, exit: BulkheadError.HelperExit)
}

extension HelperInstance: CustomStringConvertible {
    /// Its name and number, and its process ID if that is known.
    public var description: String { "\(identity.localizedName) #\(id)" + (processID.map { " (process \($0))" } ?? "") }
}

extension HelperEvent: CustomStringConvertible {
    /// One line, for a log.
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
