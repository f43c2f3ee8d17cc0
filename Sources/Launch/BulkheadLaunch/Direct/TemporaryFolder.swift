internal import BulkheadSystem
internal import CBulkheadLinux
internal import Glibc

/// A helper's private folder, as temporary_folder.h describes. It is also removed when the host exits.
final class TemporaryFolder: Sendable {
    private static let live: Lock<Set<String>> = Lock([])

    /// The process whose folders they are. It is first read before the first is made.
    private static let owner: Int32 = {
        bulkhead_remove_abandoned_folders()
        atexit { removeAllAtExit() }
        return CurrentProcess.id
    }()

    /// What the names of this process's folders have in common.
    private static let family: String = String(UInt64.random(in: 1 << 60...UInt64.max), radix: 16) + "-"
    /// The parents that have a sweeper.
    private static let swept: Lock<Set<String>> = Lock([])

    private static func removeAllAtExit() {
        // A child that the host has forked inherits this handler, and the lock in whatever state it was.
        guard CurrentProcess.id == owner else { return }
        for path in live.withLock({ $0 }) { Files.removeTree(path) }
    }

    let path: String
    private let lock: Lock<OpenFile?>

    init() throws(SystemError) {
        _ = Self.owner
        var number: Int32 = -1
        guard let made = bulkhead_temporary_folder_make(Self.family, &number) else {
            let error = errno
            throw SystemError(call: "mkdtemp in \(String(cString: bulkhead_temporary_parent()))", number: error)
        }
        defer { free(made) }
        let path = String(cString: made)
        self.path = path
        lock = Lock(OpenFile(Descriptor(owning: number)))
        Self.live.withLock { _ = $0.insert(path) }
    }

    deinit { remove() }

    /// The part that the helper has as its own.
    var home: String { path + BULKHEAD_TEMPORARY_HOME }

    /// Has it removed even if this process is killed. The first use starts a process, so it comes after the helper's start.
    func ensureSweeper() {
        let parent = Files.parent(of: path)
        guard Self.swept.withLock({ $0.insert(parent).inserted }) else { return }
        bulkhead_start_sweeper("\(parent)/\(BULKHEAD_TEMPORARY_PREFIX)\(Self.family)")
    }

    /// What marks it as in use, for the helper's keeper to hold.
    func takeLock() -> OpenFile? { lock.withLock { $0.take() } }

    func remove() {
        guard Self.live.withLock({ $0.contains(path) }) else { return }
        Files.removeTree(path)
        Self.live.withLock { _ = $0.remove(path) }
    }
}
