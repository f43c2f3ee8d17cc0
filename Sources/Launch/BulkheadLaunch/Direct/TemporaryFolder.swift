internal import BulkheadSystem
internal import Glibc

/// A helper's private folder. It is removed when the helper ends or the host exits; if the host is killed, the next
/// host of the same user removes it, on finding it unlocked.
final class TemporaryFolder: Sendable {
    private static let prefix: String = "bulkhead-helper-"
    private static let live: Lock<Set<String>> = Lock([])

    /// The process whose folders they are. It is first read before the first is made.
    private static let owner: Int32 = {
        removeAbandoned()
        atexit { removeAllAtExit() }
        return CurrentProcess.id
    }()

    private static func removeAllAtExit() {
        // A child that the host has forked inherits this handler, and the lock in whatever state it was.
        guard CurrentProcess.id == owner else { return }
        for path in live.withLock({ $0 }) { Files.removeTree(path) }
    }

    private static var parent: String {
        CurrentProcess.environmentValue("TMPDIR").flatMap { $0.hasPrefix("/") ? $0 : nil } ?? "/tmp"
    }

    let path: String
    private let lock: Descriptor

    init() throws(SystemError) {
        _ = Self.owner
        while true {
            let path = try Files.makeUniqueDirectory(startingWith: "\(Self.parent)/\(Self.prefix)")
            // Until it is locked, another host may take it for abandoned.
            var isKept = false
            defer { if !isKept { Files.removeTree(path) } }
            guard let lock = try Self.lock(path) else { continue }
            isKept = true
            self.path = path
            self.lock = lock
            Self.live.withLock { _ = $0.insert(path) }
            return
        }
    }

    deinit { remove() }

    func remove() {
        guard Self.live.withLock({ $0.contains(path) }) else { return }
        Files.removeTree(path)
        Self.live.withLock { _ = $0.remove(path) }
    }

    /// Nil if it is locked already, is gone, or is not a folder.
    private static func lock(_ path: String) throws(SystemError) -> Descriptor? {
        do throws(SystemError) {
            guard try FileStatus(path: path, followingLinks: false).isDirectory else { return nil }
            let folder = try Descriptor(reading: path)
            guard try folder.tryLock(),
                try folder.status().isSameFile(as: FileStatus(path: path, followingLinks: false))
            else { return nil }
            return folder
        } catch {
            if error.number == ENOENT { return nil }
            throw error
        }
    }

    private static func removeAbandoned() {
        for name in (try? Files.names(in: parent)) ?? [] where name.hasPrefix(prefix) {
            let path = "\(parent)/\(name)"
            guard (try? FileStatus(path: path, followingLinks: false))?.owner == CurrentProcess.user,
                let lock = try? lock(path)
            else { continue }
            Files.removeTree(path)
            extendLifetime(lock)
        }
    }
}
