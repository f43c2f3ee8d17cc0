public import BulkheadDiscovery
package import BulkheadLaunch
internal import BulkheadSystem

/// When one of these methods returns, this process's monitors show the change. Monitors in other processes show it a
/// moment later.
extension InstalledExtension {
    /// Where an extension is installed, and how it is launched.
    public struct Placement: Sendable {
        package let scope: UnitScope
        /// Nil for direct launch.
        package let access: UnitFiles.Access?

        package init(scope: UnitScope, access: UnitFiles.Access?) { (self.scope, self.access) = (scope, access) }

        /// The extension is installed for this user, and each host launches it directly.
        public static let user: Placement = Placement(scope: .user, access: nil)
        /// The extension is installed for this user, and the user's systemd manager launches it.
        public static let userUnit: Placement = Placement(scope: .user, access: UnitFiles.Access(users: [], group: nil))
        /// The extension is installed for all users, and each host launches it directly.
        ///
        /// Only root can install an extension in this way.
        public static let system: Placement = Placement(scope: .system, access: nil)

        /// The extension is installed for root and a group's members, and the system's systemd manager launches it.
        ///
        /// Only root can install an extension in this way.
        public static func systemUnit(allowingGroup group: String? = nil) -> Placement {
            Placement(scope: .system, access: UnitFiles.Access(users: [], group: group))
        }
    }

    /// Approves the extension for this user, in the form that this value describes.
    ///
    /// If the extension has changed since you got this value, it stays unapproved. This process's monitors show the
    /// decision by the time the method returns.
    ///
    /// - Throws: ``BulkheadError`` with the code `invalidExtension` if the extension is broken, or `systemFailure` if
    ///   the decision can't be saved.
    public func enable() throws { try decide(isEnabled: true, for: .user) }

    /// Turns the extension off for this user, and stops its running helpers.
    ///
    /// This process's monitors show the decision by the time the method returns.
    ///
    /// - Throws: ``BulkheadError`` with the code `systemFailure` if the decision can't be saved.
    public func disable() throws { try decide(isEnabled: false, for: .user) }

    /// Uninstalls the extension, and stops its running helpers.
    ///
    /// The method removes the extension's files, its units and the decision about it, but keeps its state folder. This
    /// process's monitors show the change by the time the method returns. Cancelling the task doesn't stop the removal.
    ///
    /// - Throws: ``BulkheadError`` if the files or the units can't be removed.
    public func remove() async throws {
        try await BlockingPool.perform(.files) {
            defer { PointWatcher.noteChange() }
            try ExtensionInstaller(point: point, scope: scope).remove(folder: path)
        }
    }

    package func decide(isEnabled: Bool, for scope: UnitScope) throws {
        try storeDecision(isEnabled: isEnabled, for: scope)
        PointWatcher.noteChange()
    }
}

extension AppExtensionPoint {
    /// The separate extensions that are installed for this point, whether or not they can be used.
    ///
    /// The list is empty unless the point accepts separate extensions. To follow changes to it, use a ``Monitor``.
    ///
    /// - Throws: `AppExtensionPoint.Error` if this program carries no definition of the point.
    public var installedExtensions: [InstalledExtension] {
        get throws { try HelperSearch(for: record()).installed }
    }

    /// Installs a separate extension, or upgrades the installed one that has the same bundle identifier.
    ///
    /// `path` is the extension's executable, or the folder that `bulkhead bundle` made from it. Bulkhead copies the
    /// extension without running it. A new extension is unapproved, so it can't be called until you enable it.
    ///
    /// To install a unit, the host needs `bulkhead-supervisor` beside it, where `bulkhead bundle` puts it.
    ///
    /// A failed installation changes nothing. Cancelling the task doesn't stop the installation.
    ///
    /// - Throws: ``BulkheadError`` with the code `misuse` if the point doesn't accept separate extensions,
    ///   `invalidExtension` if the point can't use this extension, or `systemFailure` if the files can't be written.
    @discardableResult
    public func installExtension(at path: String, as placement: InstalledExtension.Placement = .user) async throws
        -> InstalledExtension
    {
        let point = try record()
        return try await BlockingPool.perform(.files) {
            defer { PointWatcher.noteChange() }
            let installer = ExtensionInstaller(point: point, scope: placement.scope)
            let id = try installer.install(path, units: placement.access, host: CurrentProcess.executablePath())
            guard let installed = InstalledExtension.all(for: point, only: id).first else {
                throw InstalledExtension.absence(of: id)
            }
            return installed
        }
    }
}
