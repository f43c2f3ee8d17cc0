internal import BulkheadDiscovery
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Dispatch

/// Follows the extensions of the open points that this process monitors or runs. It tells monitors of each change, and
/// stops the helpers of an extension that may no longer run.
final class PointWatcher: Sendable {
    typealias State = AppExtensionPoint.Monitor.State
    typealias Observer = @Sendable (State) -> Void

    /// Its observer is told of changes for as long as this is kept.
    final class Subscription: Sendable {
        private let observer: Lock<Observer?>
        fileprivate let point: String

        fileprivate init(point: String, observer: @escaping Observer) {
            self.point = point
            self.observer = Lock(observer)
        }

        /// After this, the observer is not called again.
        func cancel() { shared.inTurn { _ = observer.withLock { $0.take() } } }

        fileprivate func tell(_ state: State) { observer.withLock { $0 }?(state) }
    }

    private struct Entry {
        weak let subscription: Subscription?
    }

    private struct Watched {
        var points: [String: PointRecord] = [:]
        var entries: [Entry] = []
        var folders: PathWatcher?
    }

    private static let shared: PointWatcher = PointWatcher()
    /// A copy or an upgrade makes many changes, which are told of together.
    private static let delay: Duration = .milliseconds(30)

    private let watched: Lock<Watched> = Lock(Watched())
    /// Looking and telling take turns, so that no observer hears of an older state after a newer one.
    private let queue: DispatchQueue = DispatchQueue(label: "bulkhead.extensions")
    private let key: DispatchSpecificKey<Bool> = DispatchSpecificKey()

    private init() { queue.setSpecific(key: key, value: true) }

    /// The observer is told of the present state before this returns.
    static func subscribe(to point: PointRecord, _ observer: @escaping Observer) throws -> Subscription {
        let subscription = Subscription(point: point.identifier, observer: observer)
        guard point.scope == .open else {
            observer(State(identities: try HelperSearch(for: point).identities, installedExtensions: []))
            return subscription
        }
        shared.watched.withLock { watched in
            watched.points[point.identifier] = point
            watched.entries.append(Entry(subscription: subscription))
        }
        try shared.inTurn { try shared.refresh() }
        return subscription
    }

    /// For a point one of whose extensions has just been started, and may have been turned off meanwhile.
    static func follow(_ point: PointRecord) {
        shared.watched.withLock { $0.points[point.identifier] = point }
        shared.queue.async { shared.refreshOrWarn() }
    }

    /// For a change that this process has made, so that its monitors and helpers reflect it at once.
    static func noteChange() { shared.inTurn { shared.refreshOrWarn() } }

    /// An observer may itself approve an extension, which then must not wait for the observer's turn to end.
    private func inTurn(_ body: () throws -> Void) rethrows {
        if DispatchQueue.getSpecific(key: key) == true { try body() } else { try queue.sync(execute: body) }
    }

    private func refreshOrWarn() {
        do { try refresh() } catch { CurrentProcess.warn("Changes to extensions may go unnoticed. \(error)") }
    }

    private func refresh() throws {
        let points = watched.withLock { Array($0.points.values) }
        guard !points.isEmpty else { return }
        var folders: Set<String> = []
        for point in points {
            let search = try HelperSearch(for: point)
            folders.formUnion(ExtensionFolders.watched(for: point.identifier) + search.installed.flatMap(\.folders))
            stopLapsedHelpers(of: point, among: search.installed)
            let subscriptions = watched.withLock { watched in
                watched.entries.removeAll { $0.subscription == nil }
                return watched.entries.compactMap(\.subscription)
            }
            let state = State(identities: search.identities, installedExtensions: search.installed)
            for subscription in subscriptions where subscription.point == point.identifier { subscription.tell(state) }
        }
        do throws(SystemError) {
            if watched.withLock({ $0.folders }) == nil {
                let watcher = try PathWatcher(loop: EventLoop.shared(), delay: Self.delay) { _ in
                    Self.shared.queue.async { Self.shared.refreshOrWarn() }
                }
                watched.withLock { $0.folders = watcher }
            }
            if try watched.withLock({ $0.folders })?.watch(folders: folders) == true {
                queue.async { self.refreshOrWarn() }
            }
        } catch {
            throw BulkheadError(
                failedTo: "watch the extensions' folders", cause: error,
                advice: "See the limits in /proc/sys/fs/inotify.")
        }
    }

    private func stopLapsedHelpers(of point: PointRecord, among installed: [InstalledExtension]) {
        for instance in HelperRegistry.of(point: point.identifier).running where instance.identity.isSeparate {
            let helper = instance.helper
            let id = instance.identity.bundleIdentifier
            let current = installed.first { $0.id == id }
            if let refusal = current.map(\.refusal) ?? InstalledExtension.absence(of: id) {
                helper.stop(refusal)
            } else if current?.verified?.verifiedFiles != helper.origin?.verifiedFiles {
                helper.replace()
            }
        }
    }
}
