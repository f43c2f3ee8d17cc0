internal import CBulkheadLinux
internal import Glibc

/// The path of a sandbox's rule, and the file that it led to when this was made.
package struct MarkedPath: Sendable {
    package let path: String
    private let followsLink: Bool
    private let mark: bulkhead_mark

    package init(_ path: String, followingLink: Bool) {
        (self.path, followsLink) = (path, followingLink)
        mark = bulkhead_mark_of(path, followingLink)
    }

    package var leadsElsewhere: Bool { bulkhead_is_other_file(mark, bulkhead_mark_of(path, followsLink)) }
}

/// An inotify instance that becomes readable when one of some paths may have come to lead elsewhere.
package struct PathWatcher: ~Copyable, Sendable {
    package let descriptor: Descriptor

    package init() throws(SystemError) {
        descriptor = Descriptor(owning: try systemCall("inotify_init1") { bulkhead_inotify_create() })
    }

    /// Returns the numbers of the watches that the path needs as things stand.
    package func watch(_ path: String) -> [Int32] {
        var watches: [Int32] = []
        withUnsafeMutablePointer(to: &watches) { watches in
            bulkhead_watch_path(
                descriptor.number, path, { $1.assumingMemoryBound(to: [Int32].self).pointee.append($0) }, watches)
        }
        return watches
    }

    package func remove(_ watch: Int32) { bulkhead_inotify_remove(descriptor.number, watch) }

    /// Returns whether there were any.
    package func discardEvents() -> Bool {
        withUnsafeTemporaryAllocation(byteCount: 16 << 10, alignment: 8) { try? descriptor.read(into: $0) } != nil
    }
}
