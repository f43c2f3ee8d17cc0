internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem
internal import FoundationEssentials

/// A decision about one extension, in a file of its own. docs/wire.md has the format.
struct Approval: Codable {
    /// What was agreed to. The approval holds for as long as all of it stays true.
    struct Terms: Codable, Hashable {
        /// The signing key or, for an extension that has none, the digest of its files.
        var key: String?
        var contents: String?
        var sandbox: SandboxLevel
        /// With no reasons and no pins, which an upgrade may reword and renew.
        var permissions: Set<Grant>
        var collects: Set<String>
        var trackingHosts: Set<String>

        /// What has changed, to complete "… since it was approved".
        func change(from old: Terms) -> String? {
            if key != old.key { return "its signing key has changed" }
            if permissions != old.permissions { return "its permissions have changed" }
            if sandbox != old.sandbox { return "its sandbox has changed" }
            if collects != old.collects || trackingHosts != old.trackingHosts { return "its use of data has changed" }
            return contents == old.contents ? nil : "it is not signed, and its contents have changed"
        }
    }

    struct Grant: Codable, Hashable {
        let kind: String
        let subject: String
        let allowsPlainHTTP: Bool?

        init(_ permission: Permission) {
            (kind, subject) = (permission.kind.rawValue, permission.subject)
            allowsPlainHTTP = permission.allowsPlainHTTP == true ? true : nil
        }
    }

    private static let currentFormat: Int = 1

    private var format: Int = currentFormat
    /// Nil if the extension has been turned off.
    let terms: Terms?

    init(terms: Terms?) { self.terms = terms }

    /// The user's decision, or else the administrator's. One that can't be read approves nothing.
    static func inForce(for id: String, point: String) throws(UnreadableRecord) -> Approval? {
        for path in UnitScope.allCases.compactMap({ path(for: id, point: point, in: $0) }) {
            do {
                guard let bytes = try Files.contents(of: path, limit: 4 << 20) else { continue }
                let (status, found) = (
                    try FileStatus(path: path), try JSONDecoder().decode(Self.self, from: Data(bytes))
                )
                let isOwn = [0, CurrentProcess.user].contains(status.owner) && !status.isWritableByAll
                if found.format == currentFormat, isOwn { return found }
            } catch {}
            throw UnreadableRecord(description: "'\(path)' is damaged, another user's or from a later Bulkhead")
        }
        return nil
    }

    static func path(for id: String, point: String, in scope: UnitScope) -> String? {
        ExtensionFolders.approvals(for: point, in: scope).map { "\($0)/\(id).json" }
    }
}
