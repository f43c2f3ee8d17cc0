package import BulkheadLaunch
package import BulkheadManifest
package import BulkheadSystem

/// Identifies a helper that Bulkhead has found, whether or not the helper is running.
///
/// Get identities from ``AppExtensionPoint/identity`` or ``AppExtensionPoint/Monitor``. Pass one to a generated client's
/// initializer to choose which helper the client calls, and with which settings.
public struct AppExtensionIdentity: Identifiable, Hashable, Sendable {
    private let binding: BindingRecord
    package let executable: String
    /// Whether it was installed separately, and so needs approval.
    package let isSeparate: Bool
    package internal(set) var settings: ClientSettings = ClientSettings()
    /// As in `HelperDescription`.
    package var tenant: String?

    package init(binding: BindingRecord, executable: String, isSeparate: Bool = false) {
        (self.binding, self.executable, self.isSeparate) = (binding, executable, isSeparate)
    }

    /// The only one for a point of this program's.
    package static func only(for point: String) throws(BulkheadError) -> AppExtensionIdentity {
        guard Inheritance.broker != nil else { return try HelperSearch(for: OwnManifest.point(point)).only() }
        // In a helper, it is the host that looks, and decides.
        let binding = BindingRecord(point: point, bundleIdentifier: point, name: point, resources: [])
        return AppExtensionIdentity(binding: binding, executable: "")
    }

    /// The path of the helper's executable, which is unique among helpers.
    public var id: String { executable }
    /// The identifier of the point that the helper serves.
    public var extensionPointIdentifier: String { binding.point }
    /// The helper's bundle identifier: its package's bundle identifier, a dot and its target's name.
    public var bundleIdentifier: String { binding.bundleIdentifier }
    /// The name of the helper's target.
    public var localizedName: String { binding.name.printableLine }

    package var withoutSettings: AppExtensionIdentity {
        var copy = self
        copy.settings = ClientSettings()
        return copy
    }

    /// What the host's definition gives it. Nothing has been verified.
    package func description(for point: PointRecord) throws(BulkheadError) -> HelperDescription {
        let policy: Policy
        do { policy = try point.policy(for: binding) } catch { throw BulkheadError(unusable: executable, cause: error) }
        var description = HelperDescription(binding: binding, executable: executable, policy: policy)
        (description.isSeparate, description.tenant) = (isSeparate, tenant)
        return try addingSettings(to: description)
    }

    /// What to launch now. An identity can be kept for long, so approval and signature are looked at each time.
    package func admit(to point: PointRecord) throws(BulkheadError) -> HelperDescription {
        if isSeparate { return try addingSettings(to: InstalledExtension.admit(bundleIdentifier, to: point)) }
        var description = try description(for: point)
        if point.policy.signingKeys != nil, Inheritance.broker == nil { try description.verify() }
        return description
    }

    private func addingSettings(to description: HelperDescription) throws(BulkheadError) -> HelperDescription {
        for path in settings.paths where !description.policy.permissions.contains(where: path.isAllowed) {
            let arguments =
                (path.name.isEmpty ? "" : "\(path.name.debugDescription), ")
                + (path.isWritable ? "writable: true, " : "")
            throw BulkheadError(
                code: .permissionDenied,
                message:
                    "'\(localizedName)' can't be granted that \(path.isFolder ? "folder" : "file"). Its point must allow "
                    + "Chosen\(path.isFolder ? "Folder" : "File")(\(arguments)reason:), and it must ask for that.")
        }
        var result = description
        result.chosenPaths = settings.paths
        result.tighterLimits = settings.limits
        return result
    }
}

extension ChosenPath {
    fileprivate func isAllowed(by permission: Permission) -> Bool {
        guard let choice = permission.choice else { return false }
        return permission.subject == name && choice.isFolder == isFolder && (choice.isWritable || !isWritable)
    }
}

extension AppExtensionPoint {
    /// The identity of the point's only helper.
    ///
    /// Use it to give a client settings of its own, as with ``AppExtensionIdentity/granting(file:as:writable:)``.
    ///
    /// - Throws: ``BulkheadError`` with the code `helperNotFound` or `ambiguousHelper` unless exactly one helper serves
    ///   the point.
    public var identity: AppExtensionIdentity {
        get throws { try .only(for: id) }
    }
}
