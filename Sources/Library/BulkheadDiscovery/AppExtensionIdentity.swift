package import BulkheadLaunch
package import BulkheadManifest
package import BulkheadSystem

/// A helper that has been found, and may or may not be running.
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

    /// Unique among helpers: the path of its executable.
    public var id: String { executable }
    /// The point that it serves.
    public var extensionPointIdentifier: String { binding.point }
    /// Its package's bundle identifier, a dot and its target's name.
    public var bundleIdentifier: String { binding.bundleIdentifier }
    /// Its target's name.
    public var localizedName: String { binding.name.printableLine }

    package var withoutFolder: AppExtensionIdentity {
        var copy = self
        copy.chosenFolder = nil
        return copy
    }

    /// The same helper, with access to a folder and all beneath it, which it finds in ``Granted/chosenFolder``. Each
    /// client that is made with the result has processes of its own, so no other gets the folder. Under `.perCall`
    /// or `.pool`, they count towards the point's one cap.
    ///
    /// - Throws: ``BulkheadError`` with the code `permissionDenied` unless the helper has such a `ChosenFolder`
    ///   permission, or `systemFailure` if there is no such folder.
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
