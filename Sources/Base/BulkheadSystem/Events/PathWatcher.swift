internal import CBulkheadLinux
internal import Glibc
internal import Synchronization

/// An inotify instance, which tells of changes at some paths. It never wakes while nothing changes.
package final class PathWatcher: Sendable {
    private static let arrivals: Int32 = IN_CREATE | IN_MOVED_TO | IN_DELETE_SELF | IN_MOVE_SELF
    private static let changes: Int32 = arrivals | IN_DELETE | IN_MOVED_FROM | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB

    private let inotify: Descriptor
    /// It is held while looking at paths, which can wait, so a poller's callback never takes it.
    private let watches: Lock<Set<Int32>> = Lock([])
    private let isPending: Atomic<Bool> = Atomic(false)

    /// It lasts as long as the process. `onChange` runs in `BlockingPool`, once for all the changes within `delay`.
    package init(loop: any EventDispatcher, delay: Duration, onChange: @escaping @Sendable (PathWatcher) -> Void)
        throws(SystemError)
    {
        inotify = Descriptor(owning: try systemCall("inotify_init1") { inotify_init1(Int32(IN_CLOEXEC | IN_NONBLOCK)) })
        let tell: BlockingPool.Job = { [self] in
            // Waiting for the lock keeps jobs from piling up behind one that is stuck on a path.
            watches.withLock { _ in isPending.store(false, ordering: .sequentiallyConsistent) }
            onChange(self)
        }
        _ = try loop.poller.watch(inotify) { [self] _ in
            let count = withUnsafeTemporaryAllocation(byteCount: 16 << 10, alignment: 8) { try? inotify.read(into: $0) }
            guard count != nil, !isPending.exchange(true, ordering: .sequentiallyConsistent) else { return }
            loop.timers.set(at: .now + delay) { BlockingPool.run(.files, tell) }
        }
    }

    /// Watches what these folders hold, and nothing else. For one that is missing, the nearest above it is watched, so
    /// call this after each change. Returns whether any is newly watched, and so may have changed unseen.
    package func watch(folders: Set<String>) throws(SystemError) -> Bool {
        try watches.withLock { watches throws(SystemError) in
            var needed: Set<Int32> = []
            for folder in folders { needed.formUnion(try addWatch(on: folder, for: Self.changes)) }
            return !needed.isSubset(of: replace(&watches, with: needed))
        }
    }

    /// Watches for what could make these paths lead elsewhere. Call it after each change, since the ways may differ.
    /// `paths` is called under the lock, so that an older list can't replace a newer one.
    package func watch(keepingOthers: Bool, waysTo paths: () -> Set<String>) {
        watches.withLock { watches in
            var needed = keepingOthers ? watches : []
            for path in paths() {
                withUnsafeMutablePointer(to: &needed) { needed in
                    bulkhead_watch_path(
                        inotify.number, path, { $1.assumingMemoryBound(to: Set<Int32>.self).pointee.insert($0) }, needed
                    )
                }
            }
            _ = replace(&watches, with: needed)
        }
    }

    private func addWatch(on folder: String, for events: Int32) throws(SystemError) -> [Int32] {
        let mask = UInt32(events | IN_ONLYDIR | IN_MASK_ADD)
        do {
            return [try systemCall("inotify_add_watch \(folder)") { inotify_add_watch(inotify.number, folder, mask) }]
        } catch {
            guard error.isAboutPath else { throw error }
            let parent = Files.parent(of: folder)
            return parent == folder ? [] : try addWatch(on: parent, for: Self.arrivals)
        }
    }

    /// Returns the old watches.
    private func replace(_ watches: inout Set<Int32>, with needed: Set<Int32>) -> Set<Int32> {
        for watch in watches.subtracting(needed) { inotify_rm_watch(inotify.number, watch) }
        return exchange(&watches, with: needed)
    }
}
