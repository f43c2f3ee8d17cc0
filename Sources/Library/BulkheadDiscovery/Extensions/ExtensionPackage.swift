package import BulkheadLaunch
package import BulkheadManifest
internal import BulkheadSystem
package import BulkheadTrust

/// An extension's files, wherever they are, checked against the host's definition of its point.
package struct ExtensionPackage {
    /// Its files have been verified.
    package private(set) var helper: HelperDescription
    package let contents: Contents
    package let signature: Signature?
    let terms: Approval.Terms

    /// The executable at `path`, or the only one in that folder that serves one of the points.
    package static func find(at path: String, for points: [PointRecord]) throws -> (
        executable: String, binding: BindingRecord
    ) {
        let isFolder = try FileStatus(path: path).isDirectory
        let paths =
            isFolder ? try Files.names(in: path).filter { !HelperManifest.isCopy($0) }.map { "\(path)/\($0)" } : [path]
        var found: [(executable: String, binding: BindingRecord)] = []
        var hints: [String] = []
        for path in paths {
            guard let status = try? FileStatus(path: path), status.isRegular else { continue }
            let bindings = try HelperManifest.bindings(of: path)
            guard let binding = bindings.first(where: { binding in points.contains { $0.identifier == binding.point } })
            else {
                hints += bindings.map {
                    "it serves '\($0.point)', and not " + points.map { "'\($0.identifier)'" }.joined(separator: " or ")
                }
                continue
            }
            guard status.isExecutable else {
                throw TrustError("'\(Files.name(of: path))' is not executable; run chmod +x on it")
            }
            // Only the folder is resolved, so that an executable which is a link to elsewhere is seen to be.
            found.append(("\(try Files.resolve(Files.parent(of: path)))/\(Files.name(of: path))", binding))
        }
        guard found.count < 2 else {
            let names = found.map { "'\(Files.name(of: $0.executable))'" }.joined(separator: " and ")
            throw TrustError("it has several helpers, \(names), and an extension is one")
        }
        guard let only = found.first else {
            throw TrustError(
                hints.first ?? "it has no executable with a manifest, embedded or in a \(Sidecar.suffix) file")
        }
        return only
    }

    package init(executable: String, binding: BindingRecord, point: PointRecord) throws {
        let id = binding.bundleIdentifier
        guard id == id.asIdentifier, id.contains(".") else {
            throw TrustError(
                "its bundle identifier is not like com.example.Name: up to 100 ASCII letters, digits, dots, hyphens and "
                    + "underscores, with at least one dot")
        }
        guard !HelperManifest.isCopy(id) else {
            throw TrustError("its bundle identifier ends like a package manager's leftover")
        }
        guard try !FileStatus(path: executable, followingLinks: false).isLink else {
            throw TrustError("its executable is a link")
        }
        helper = HelperDescription(binding: binding, executable: executable, policy: try point.policy(for: binding))
        contents = try Contents(of: executable, resourceFolders: helper.resourceFolders)
        if let library = contents.libraries.missing.first {
            throw TrustError("it needs the library \(library), which is neither beside it nor on this machine")
        }
        signature = try contents.signature(requiring: point.policy.signingKeys)
        for permission in helper.policy.permissions
        where permission.stockHelper?.isPerApp == true && permission.signers?.contains(signature?.key ?? "") != true {
            throw TrustError("it asks to \(permission.action), which its app doesn't grant to its signing key")
        }
        (helper.isSeparate, helper.signingKey, helper.verifiedFiles) = (true, signature?.key, contents.statuses)
        terms = Approval.Terms(
            key: signature?.key, contents: signature == nil ? try contents.digests().digest() : nil,
            sandbox: helper.policy.sandbox, permissions: Set(helper.policy.permissions.map(Approval.Grant.init)),
            collects: Set(binding.collects?.map(\.kind) ?? []), trackingHosts: Set(binding.trackingHosts ?? []))
    }
}
