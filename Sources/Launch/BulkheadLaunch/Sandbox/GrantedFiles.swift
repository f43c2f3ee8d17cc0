internal import BulkheadSystem
internal import CBulkheadLinux

/// Tells when one of a helper's granted paths has come to lead to another file, as after a save by rename. Its sandbox
/// is for the files that were there at its launch and can't be widened, so it then has to be replaced.
final class GrantedFiles: Sendable {
    /// Watching starts after this, and first looks for what it has missed. So a brief helper needs no watches, and a
    /// brief host no inotify instance, which the kernel takes milliseconds to close.
    private static let delay: Duration = .milliseconds(100)

    let stale: Promise<Void> = Promise()
    fileprivate let paths: [MarkedPath]
    private let loop: any EventDispatcher
    private let timer: Alarm = Alarm()

    /// It must be made before the sandbox is, and watches for as long as it is kept. Nil if there is nothing to watch.
    init?(_ rules: [FilePolicy.Rule], loop: any EventDispatcher) {
        paths = rules.compactMap(\.absolute).map {
            MarkedPath($0.path, followingLink: $0.followsLink && $0.access != .link)
        }
        guard !paths.isEmpty else { return nil }
        self.loop = loop
        loop.timers.set(timer, at: .now + Self.delay) { [weak self] in
            if let self { BlockingPool.run(.files) { GrantWatcher.add(self, loop: loop) } }
        }
    }

    deinit { loop.timers.cancel(timer) }
}

/// Watches for all of this process's helpers, since a user can have few inotify instances.
private enum GrantWatcher {
    private struct Member {
        weak var files: GrantedFiles?
    }

    private static let members: Lock<[Member]> = Lock([])
    /// The inner value is nil if the first attempt to make it failed.
    private static let watcher: Lock<PathWatcher??> = Lock(.none)

    static func add(_ files: GrantedFiles, loop: any EventDispatcher) {
        guard let watcher = sharedWatcher(on: loop) else { return }
        // One of the others may have lost its last other owner meanwhile, and must not be released under the lock.
        _ = members.withLock { members in
            let others = members.compactMap(\.files)
            members = (others + [files]).map(Member.init)
            return others
        }
        watcher.watch(keepingOthers: true) { Set(files.paths.map(\.path)) }
        check([files])
    }

    private static func sharedWatcher(on loop: any EventDispatcher) -> PathWatcher? {
        watcher.withLock { watcher in
            if let watcher { return watcher }
            do { watcher = try PathWatcher(loop: loop, delay: .zero) { review(with: $0) } } catch {
                watcher = .some(nil)
                CurrentProcess.warn(
                    "Running helpers won't see a granted file that is replaced (\(error)). See fs.inotify.max_user_instances."
                )
            }
            return watcher!
        }
    }

    /// The watches of helpers that have gone are dropped here, so they cost at most one more wake.
    private static func review(with watcher: PathWatcher) {
        var watched: [GrantedFiles] = []
        watcher.watch(keepingOthers: false) {
            watched = members.withLock { $0.compactMap(\.files) }
            return Set(watched.flatMap(\.paths).map(\.path))
        }
        check(watched)
    }

    private static func check(_ watched: [GrantedFiles]) {
        for files in watched where files.paths.contains(where: \.leadsElsewhere) { files.stale.fulfill(()) }
    }
}
