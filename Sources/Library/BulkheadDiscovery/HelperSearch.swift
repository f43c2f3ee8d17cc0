internal import BulkheadLaunch
package import BulkheadManifest
package import BulkheadSystem

/// The helpers for one point that ship with a host, beside it or in `../libexec/<bundle identifier>`, and for an open
/// point the extensions that have been installed. Their manifests are read, and they are never run.
package struct HelperSearch {
    /// Folders that every package shares, where being beside the host means nothing.
    private static let sharedFolders: Set<String> = [
        "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin",
    ]

    private let point: PointRecord
    private var folders: [String] = []
    /// Why each file that might have been a helper was passed over.
    package private(set) var problems: [String] = []
    package private(set) var bundled: [AppExtensionIdentity] = []
    package private(set) var installed: [InstalledExtension] = []

    /// All that can be used.
    package var identities: [AppExtensionIdentity] { bundled + installed.compactMap(\.identity) }

    /// For this process. Where none ships with it, those that are installed as units count.
    package init(for point: PointRecord) throws(BulkheadError) {
        try self.init(for: point) { search throws(SystemError) in
            let host = try FileStatus(path: "/proc/self/exe")
            try search.search(around: CurrentProcess.executablePath(), hostFile: host)
            if search.bundled.isEmpty { try search.searchUnits() }
        }
    }

    /// Only among those that are installed as units.
    package init(installedFor point: PointRecord) throws(BulkheadError) {
        try self.init(for: point) { search throws(SystemError) in try search.searchUnits() }
    }

    /// For the host at this path.
    package init(for point: PointRecord, host: String) throws(BulkheadError) {
        try self.init(for: point) { search throws(SystemError) in
            try search.search(around: host, hostFile: FileStatus(path: host))
        }
    }

    private init(for point: PointRecord, _ run: (inout HelperSearch) throws(SystemError) -> Void) throws(BulkheadError)
    {
        self.point = point
        do {
            try run(&self)
        } catch {
            throw BulkheadError(
                code: .launchFailed, message: "Can't look for a helper for '\(point.identifier)': \(error).",
                cause: error)
        }
        installed = InstalledExtension.all(for: point, besides: bundled.map(\.bundleIdentifier))
    }

    /// The one helper, for a client that has not chosen.
    package func only() throws(BulkheadError) -> AppExtensionIdentity {
        let identities = identities
        if identities.count == 1 { return identities[0] }
        guard identities.isEmpty else {
            let paths = identities.map { "\($0.bundleIdentifier) ('\($0.executable)')".printable }.joined(
                separator: ", ")
            throw BulkheadError(
                code: .ambiguousHelper,
                message: "Several helpers serve '\(point.identifier)': \(paths). Remove those that are stale, or "
                    + "choose one with AppExtensionPoint.Monitor and pass its identity to the client.")
        }
        let reasons = installed.compactMap(\.refusal)
        if let first = reasons.first(where: { $0.code == .notApproved }) ?? reasons.first {
            throw BulkheadError(code: first.code, message: reasons.map(\.message).joined(separator: " "))
        }
        guard !Inheritance.isHelper || !problems.isEmpty else {
            let permission = StockHelper.serving(point.identifier)?.permissionName ?? "UsePoint"
            throw BulkheadError(
                code: .permissionDenied,
                message:
                    "This helper can't reach '\(point.identifier)', since it doesn't have the permission \(permission). Its "
                    + "own point's definition must allow that and, if that point is open to others, its @Declaration must ask for it."
            )
        }
        let places = folders.map { "'\($0)'" }.joined(separator: " or ")
        let others = point.scope == .open ? ", and no extension is installed" : ""
        let advice =
            point.scope == .open
            ? "Install one with `bulkhead add`, or with the point's installExtension(at:)."
            : "Check that the helper's target uses BulkheadPlugin, and that the host's target depends on it so that it "
                + "is built."
        throw BulkheadError(
            code: .helperNotFound,
            message: "No helper for '\(point.identifier)' is in \(places)\(others). "
                + (problems.isEmpty ? advice : problems.joined(separator: " ").printable))
    }

    /// The helper with this bundle identifier, or the only one for the point with this identifier.
    package static func helper(named name: String) throws(BulkheadError) -> AppExtensionIdentity {
        if let point = OwnManifest.points.first(where: { $0.identifier == name }) {
            return try HelperSearch(for: point).only()
        }
        for point in OwnManifest.points {
            if let found = try HelperSearch(for: point).identities.first(where: { $0.bundleIdentifier == name }) {
                return found
            }
        }
        let points = OwnManifest.points.map { "'\($0.identifier)'" }.sorted().joined(separator: ", ")
        throw BulkheadError(
            code: .helperNotFound,
            message: "'\(name.printable)' is neither a helper's bundle identifier nor an extension point's identifier. "
                + "This program's points are: \(points.isEmpty ? "none" : points). For a listener that is running already, "
                + "use XPCSession(machService:).")
    }

    private mutating func search(around host: String, hostFile: FileStatus) throws(SystemError) {
        let beside = Files.parent(of: host)
        if !Self.sharedFolders.contains(beside) { folders.append(beside) }
        folders.append("\(Files.parent(of: beside))/libexec/\(point.bundleIdentifier)")

        for folder in folders {
            let names = try unlessMissing { () throws(SystemError) in try Files.names(in: folder, skippingFolders: true)
            }
            for name in names ?? [] {
                let path = "\(folder)/\(name)"
                // Swift Build makes a test bundle a shared library, with the manifest of each helper that it tests.
                guard !name.hasSuffix(".so"), !HelperManifest.isCopy(name), let file = try? FileStatus(path: path),
                    file.isRegular,
                    file.isExecutable, !file.isSameFile(as: hostFile)
                else { continue }
                try consider(path, file: file, trustedOwners: [0, CurrentProcess.user, hostFile.owner])
            }
        }
    }

    private mutating func searchUnits() throws(SystemError) {
        var seen: Set<String> = []
        for unit in try InstalledUnit.all() where unit.point == point.identifier && seen.insert(unit.name).inserted {
            // Others write units for an open point too, and those must not pass for the host's own.
            let home = "/libexec/\(point.bundleIdentifier)"
            guard !unit.isSeparate,
                point.scope != .open || unit.executable.map(Files.parent)?.hasSuffix(home) == true,
                let path = unit.executable, let file = try? FileStatus(path: path)
            else { continue }
            try consider(path, file: file, trustedOwners: [file.owner])
        }
    }

    private mutating func consider(_ path: String, file: FileStatus, trustedOwners: [UInt32]) throws(SystemError) {
        let bindings: [BindingRecord]
        do {
            bindings = try HelperManifest.bindings(of: path)
        } catch let error as SystemError {
            throw error
        } catch {
            return problems.append("Passed over '\(path)': \(error).")
        }
        guard let binding = bindings.first(where: { $0.point == point.identifier }) else { return }
        // In a folder such as /tmp, anyone could leave a helper for the host to find.
        for file in [file] + [try? FileStatus(path: path + Sidecar.suffix)].compactMap(\.self)
        where !trustedOwners.contains(file.owner) || file.isWritableByAll {
            let reason = file.isWritableByAll ? "any user can change it" : "it belongs to another user"
            return problems.append("Passed over '\(path)': \(reason).")
        }
        guard let executable = try unlessMissing({ () throws(SystemError) in try Files.resolve(path) }),
            !bundled.contains(where: { $0.executable == executable })
        else { return }
        bundled.append(AppExtensionIdentity(binding: binding, executable: executable))
    }

    private func unlessMissing<Value>(_ body: () throws(SystemError) -> Value) throws(SystemError) -> Value? {
        do { return try body() } catch { if error.isExhaustion { throw error } else { return nil } }
    }
}
