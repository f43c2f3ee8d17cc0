package import BulkheadLaunch
package import BulkheadManifest
package import BulkheadSystem

/// Identifies a helper that Bulkhead has found, whether or not the helper is running.
///
/// Get identities from ``AppExtensionPoint/Monitor``. Pass one to a generated client's initializer to choose which
/// helper the client calls.
public struct AppExtensionIdentity: Identifiable, Hashable, Sendable {
    private let binding: BindingRecord
    package let executable: String
    /// Whether it was installed separately, and so needs approval.
    package let isSeparate: Bool
    package private(set) var chosenFolder: ChosenFolder?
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

    package var withoutFolder: AppExtensionIdentity {
        var copy = self
        copy.chosenFolder = nil
        return copy
    }

    /// Returns an identity for the same helper that also has access to a folder and everything beneath it.
    ///
    /// The helper finds the folder in ``Granted/chosenFolder``. Each client that you make with the result has separate
    /// processes, so no other client's helper gets the folder. Under `.perCall` or `.pool`, those processes count
    /// towards the point's one cap on processes.
    ///
    /// - Throws: ``BulkheadError`` with the code `permissionDenied` if the helper has no `ChosenFolder` permission that
    ///   allows this access, or `systemFailure` if the folder doesn't exist.
    public func granting(folder path: String, writable: Bool = false) throws -> AppExtensionIdentity {
        var copy = self
        do {
            copy.chosenFolder = ChosenFolder(path: try Files.resolve(path), isWritable: writable)
            _ = try OpenFile(folder: path)
        } catch {
            throw BulkheadError(failedTo: "grant the folder '\(path)'", cause: error)
        }
        _ = try copy.description(for: OwnManifest.point(binding.point))
        return copy
    }

    /// What the host's definition gives it. Nothing has been verified.
    package func description(for point: PointRecord) throws(BulkheadError) -> HelperDescription {
        let policy: Policy
        do { policy = try point.policy(for: binding) } catch { throw BulkheadError(unusable: executable, cause: error) }
        var description = HelperDescription(binding: binding, executable: executable, policy: policy)
        (description.isSeparate, description.tenant) = (isSeparate, tenant)
        return try addingFolder(to: description)
    }

    /// What to launch now. An identity can be kept for long, so approval and signature are looked at each time.
    package func admit(to point: PointRecord) throws(BulkheadError) -> HelperDescription {
        if isSeparate { return try addingFolder(to: InstalledExtension.admit(bundleIdentifier, to: point)) }
        var description = try description(for: point)
        if point.policy.signingKeys != nil, Inheritance.broker == nil { try description.verify() }
        return description
    }

    private func addingFolder(to description: HelperDescription) throws(BulkheadError) -> HelperDescription {
        guard let chosenFolder else { return description }
        let policy = description.policy
        guard policy.allows(.writeChosenFolder) || policy.allows(.readChosenFolder) && !chosenFolder.isWritable else {
            throw BulkheadError(
                code: .permissionDenied,
                message: "'\(localizedName)' can't be granted that folder. Its point must allow "
                    + "ChosenFolder(\(chosenFolder.isWritable ? "writable: true, " : "")reason:), and it must ask for that."
            )
        }
        var result = description
        result.chosenFolder = chosenFolder
        return result
    }
}
