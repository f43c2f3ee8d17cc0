internal import CBulkheadLinux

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
