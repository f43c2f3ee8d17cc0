public import BulkheadDiscovery
package import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// When one of these returns, this process's monitors show the change. Other processes' follow in a moment.
extension InstalledExtension {
    /// Where an extension goes, and how it is launched.
    public struct Placement: Sendable {
        package let scope: UnitScope
        /// Nil for direct launch.
        package let access: UnitFiles.Access?

        package init(scope: UnitScope, access: UnitFiles.Access?) { (self.scope, self.access) = (scope, access) }

        /// For this user, launched by each host.
        public static let user: Placement = Placement(scope: .user, access: nil)
        /// For this user, launched by the user's systemd manager.
        public static let userUnit: Placement = Placement(scope: .user, access: UnitFiles.Access(users: [], group: nil))
        /// For all users, launched by each host. It needs root.
        public static let system: Placement = Placement(scope: .system, access: nil)

        /// For root and the members of a group, launched by the system's manager. It needs root.
        public static func systemUnit(allowingGroup group: String? = nil) -> Placement {
            Placement(scope: .system, access: UnitFiles.Access(users: [], group: group))
        }
    }

    /// Approves it for this user as this value shows it. If it has changed meanwhile, it stays unapproved.
    ///
    /// - Throws: ``BulkheadError`` with the code `invalidExtension` if it is broken.
    public func enable() throws { try decide(isEnabled: true, for: .user) }

    /// Turns it off for this user, and stops its running helpers.
    public func disable() throws { try decide(isEnabled: false, for: .user) }

    /// Removes its files, its units and the decision about it, and stops its running helpers. Its state folder is kept.
    public func remove() async throws {
        try await offPool {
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
    /// The extensions that have been installed for this point, if it is open to others. ``Monitor`` follows them.
    public var installedExtensions: [InstalledExtension] {
        get throws { try HelperSearch(for: record()).installed }
    }

    /// Copies an extension into place, or upgrades the one that has its bundle identifier. A new one is unapproved.
    ///
    /// `path` is its executable, or the folder that `bulkhead bundle` made of it. It is never run here. If this throws,
    /// things are as they were. Units need `bulkhead-supervisor` beside the host, where `bulkhead bundle` puts it.
    @discardableResult
    public func installExtension(at path: String, as placement: InstalledExtension.Placement = .user) async throws
        -> InstalledExtension
    {
        let point = try record()
        return try await offPool {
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

/// Runs work that waits on files and other programs, on the event loop's threads, which allow for that.
private func offPool<Value: Sendable>(_ body: @escaping @Sendable () throws -> Value) async throws -> Value {
    let loop = try EventLoop.shared()
    return try await withCheckedThrowingContinuation { waiter in
        loop.execute { waiter.resume(with: Result(catching: body)) }
    }
}
