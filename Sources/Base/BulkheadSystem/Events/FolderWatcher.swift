internal import CBulkheadLinux
internal import Synchronization

/// Tells of changes in some folders, which need not exist yet. It never wakes while nothing changes.
package final class FolderWatcher: Sendable {
    /// A copy or an upgrade makes many changes, which are told of together.
    private static let delay: Duration = .milliseconds(30)

    private let inotify: Descriptor
    private let watches: Lock<Set<Int32>> = Lock([])
    private let isPending: Atomic<Bool> = Atomic(false)

    /// It lasts as long as the process. `onChange` runs as a poller's callback does, so it must never wait.
    package init(loop: any EventDispatcher, onChange: @escaping @Sendable () -> Void) throws(SystemError) {
        inotify = Descriptor(owning: try systemCall("inotify_init1") { bulkhead_inotify_create() })
        _ = try loop.poller.watch(inotify) { [self] _ in
            let count = withUnsafeTemporaryAllocation(byteCount: 16 << 10, alignment: 8) { try? inotify.read(into: $0) }
            guard count != nil, !isPending.exchange(true, ordering: .sequentiallyConsistent) else { return }
            loop.timers.set(at: .now + Self.delay) {
                self.isPending.store(false, ordering: .sequentiallyConsistent)
                onChange()
            }
        }
    }

    /// Replaces the folders. For one that is missing, the nearest above it is watched, so call this after each change.
    /// Returns whether any is newly watched, and so may have changed unseen.
    package func watch(_ folders: Set<String>) throws(SystemError) -> Bool {
        try watches.withLock { watches throws(SystemError) in
            var current: Set<Int32> = []
            for folder in folders {
                var path = folder
                while true {
                    do throws(SystemError) {
                        current.insert(
                            try systemCall("inotify_add_watch \(path)") {
                                bulkhead_inotify_add(inotify.number, path, path != folder)
                            })
                        break
                    } catch {
                        guard error.isAboutPath else { throw error }
                        guard Files.parent(of: path) != path else { break }
                        path = Files.parent(of: path)
                    }
                }
            }
            for stale in watches.subtracting(current) { bulkhead_inotify_remove(inotify.number, stale) }
            return !current.isSubset(of: exchange(&watches, with: current))
        }
    }
}
