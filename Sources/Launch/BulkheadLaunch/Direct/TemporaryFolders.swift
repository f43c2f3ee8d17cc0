internal import BulkheadSystem
internal import CBulkheadLinux

/// Sees that helpers' temporary folders don't outlast this process. temporary_folder.h describes them.
enum TemporaryFolders {
    /// What the names of this process's folders have in common.
    static let family: String = String(UInt64.random(in: 1 << 60...UInt64.max), radix: 16) + "-"

    /// The folders that they have been made in, and whether each has a sweeper.
    private static let parents: Lock<[String: Bool]> = Lock([:])

    /// Notes where the next one will be made, and returns that folder.
    static func noteParent() -> String {
        let parent = String(cString: bulkhead_temporary_parent())
        parents.withLock { $0[parent] = $0[parent] ?? false }
        return parent
    }

    /// Has them removed even if this process is killed. The first use starts a process, so it follows the helper's start.
    static func ensureSweeper(in parent: String) {
        guard parents.withLock({ $0.updateValue(true, forKey: parent) }) != true else { return }
        bulkhead_start_sweeper("\(parent)/\(BULKHEAD_TEMPORARY_PREFIX)\(family)")
    }

    static func removeAll() {
        for parent in parents.withLock({ $0 }).keys {
            for name in (try? Files.names(in: parent)) ?? [] where name.hasPrefix(BULKHEAD_TEMPORARY_PREFIX + family) {
                Files.removeTree("\(parent)/\(name)")
            }
        }
    }
}
