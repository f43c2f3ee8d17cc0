package import BulkheadSystem

/// A file that a purge writes, with contents that are new each time. An app's secrets are reset only on that evidence,
/// since to an app a missing file or a new executable looks the same after an upgrade as after a purge.
package struct RemovalStamp: Codable, Sendable {
    private static let systemFolder: String = "/var/lib/bulkhead-removed"

    package let contents: String
    /// In nanoseconds since 1970.
    package let time: Int64

    package init(contents: String, time: Int64) { (self.contents, self.time) = (contents, time) }

    /// What `bulkhead uninstall --purge` writes. It is for the stores of that manager's units alone.
    ///
    /// A file without the ending may be there from a removal that was no purge, and is never read.
    package static func path(for app: String, in scope: UnitScope) -> String? {
        guard scope == .user else { return "\(systemFolder)/\(app)@system-purge" }
        return UnitScope.userFolder("XDG_STATE_HOME", or: ".local/state").map { "\($0)/bulkhead-removed/\(app)@purge" }
    }

    package func isLater(than file: FileStatus) -> Bool { time > file.changeTime }

    /// For a user's store or the system's: that scope's, and a package's. One that can't be read is no evidence.
    package static func all(for app: String, in scope: UnitScope) -> [RemovalStamp] {
        [path(for: app, in: scope), "\(systemFolder)/\(app)"].compactMap { path in
            guard let path, let bytes = try? Files.contents(of: path, limit: 4096), !bytes.isEmpty,
                let status = try? FileStatus(path: path)
            else { return nil }
            return RemovalStamp(contents: bytes.hexadecimal, time: status.changeTime)
        }
    }
}
