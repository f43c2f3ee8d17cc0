internal import BulkheadSystem
internal import CBulkheadLinux
internal import Synchronization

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
            if let self { BlockingPool.run(.files) { GrantWatcher.shared(on: loop)?.add(self) } }
        }
    }

    deinit { loop.timers.cancel(timer) }
}

/// Watches for all of this process's helpers, since a user can have few inotify instances.
private final class GrantWatcher: Sendable {
    private struct Member {
        weak var files: GrantedFiles?
    }

    private struct State {
        var members: [Member] = []
        var watches: Set<Int32> = []
    }

    private static let instance: Lock<GrantWatcher??> = Lock(.none)

    /// Nil if the first attempt to make it failed.
    static func shared(on loop: any EventDispatcher) -> GrantWatcher? {
        instance.withLock { instance in
            if case .none = instance { instance = .some(make(on: loop)) }
            return instance!
        }
    }

    private static func make(on loop: any EventDispatcher) -> GrantWatcher? {
        do { return try GrantWatcher(loop: loop) } catch {
            CurrentProcess.warn(
                "Running helpers won't see a granted file that is replaced (\(error)). See fs.inotify.max_user_instances."
            )
            return nil
        }
    }

    private let inotify: PathWatcher
    /// It is held while looking at paths, which can wait, so a poller's callback never takes it.
    private let state: Lock<State> = Lock(State())
    private let isReviewPending: Atomic<Bool> = Atomic(false)

    private init(loop: any EventDispatcher) throws(SystemError) {
        inotify = try PathWatcher()
        _ = try loop.poller.watch(inotify.descriptor) { [self] _ in
            guard inotify.discardEvents(), !isReviewPending.exchange(true, ordering: .sequentiallyConsistent) else {
                return
            }
            BlockingPool.run(.files) { self.review() }
        }
    }

    func add(_ files: GrantedFiles) {
        let others = state.withLock { state in
            let others = state.members.compactMap(\.files)
            state.members = (others + [files]).map(Member.init)
            state.watches.formUnion(files.paths.flatMap { inotify.watch($0.path) })
            return others
        }
        // One of them may have lost its last other owner meanwhile, and must not be released under the lock.
        extendLifetime(others)
        check([files])
    }

    /// The watches of helpers that have gone are dropped here, so they cost at most one more wake.
    private func review() {
        let members = state.withLock { state in
            isReviewPending.store(false, ordering: .sequentiallyConsistent)
            let members = state.members.compactMap(\.files)
            let needed = Set(Set(members.flatMap { $0.paths.map(\.path) }).flatMap { inotify.watch($0) })
            for watch in state.watches.subtracting(needed) { inotify.remove(watch) }
            state.watches = needed
            return members
        }
        check(members)
    }

    private func check(_ members: [GrantedFiles]) {
        for files in members where files.paths.contains(where: \.leadsElsewhere) { files.stale.fulfill(()) }
    }
}
