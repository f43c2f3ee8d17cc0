internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem

/// What installing and removing an app means for its vault.
enum VaultSetup {
    private static var random: String { (0..<32).map { _ in UInt8.random(in: 0...255) }.hexadecimal }

    /// The apps whose vaults a host uses. Its points say, if any has a `VaultGroup`. Otherwise only its code does, so
    /// they are those that `--vault` names, or else those of its `previous` installation.
    static func apps(of host: Executable, _ arguments: Arguments, previous: [String] = []) throws -> [String] {
        let (declared, named) = (StockHelper.vault.apps(among: host.points), Set(arguments.values("--vault")).sorted())
        let usesVault = host.points.contains { $0.identifier == StockHelper.vault.point }
        for app in named {
            guard usesVault else { throw UsageError("--vault is for a host that uses BulkheadVault.") }
            guard app == app.asIdentifier else {
                throw UsageError("'\(app)' can't name an app. Write one such as '\(app.asIdentifier)'.")
            }
            guard declared.isEmpty || declared.contains(app) else {
                throw UsageError("'\(host.name)' can open only the vault of \(declared.joined(separator: " or ")).")
            }
        }
        return [declared, named, usesVault ? previous : []].first { !$0.isEmpty } ?? []
    }

    /// Gives each app a vault's helper of its own, since an app looks only for the unit that has its name.
    static func assign(_ helpers: [HelperDescription], of host: Executable, to apps: [String]) throws
        -> [HelperDescription]
    {
        let assigned = helpers.flatMap { helper -> [HelperDescription] in
            guard helper.binding.point == StockHelper.vault.point, helper.tenant == nil else { return [helper] }
            return apps.map { app in
                var own = helper
                own.tenant = app
                return own
            }
        }
        guard assigned.count < helpers.count else { return assigned }
        let advice =
            "'\(host.name)' has no point with a VaultGroup, so nothing says whose vault it opens. Add --vault APP, with "
            + "the identifier that it gives to .owner(…)."
        guard !assigned.isEmpty else { throw UsageError(advice) }
        CurrentProcess.warn("The vault is left out. " + advice)
        return assigned
    }

    static func noteRemoval(of apps: [String], in scope: UnitScope) throws {
        for app in apps {
            guard let path = RemovalStamp.path(for: app.asIdentifier, in: scope) else { continue }
            try Transaction.runWhole { try $0.put(.text(random + "\n"), at: path) }
            print("If \(app.asIdentifier) runs here again, it will start with an empty vault.")
        }
    }

    /// Has systemd seal a key for the system's vault, with the TPM if there is one. It is never replaced or removed, since
    /// stores depend on it. Where that can't be done, the vault uses a key file.
    static func makeCredential() throws {
        let path = "/etc/credstore.encrypted/\(StockHelper.vaultCredential)"
        guard (try? FileStatus(path: path, followingLinks: false)) == nil else { return }
        try Files.makeDirectory(Files.parent(of: path), mode: 0o700)
        let key = try OpenFile.holding(random)
        let source = "/proc/\(CurrentProcess.id)/fd/\(key.number)"
        let result = try? ChildProcess.runSystemProgram("systemd-creds", ["encrypt", source, path], environment: [:])
        extendLifetime(key)
        guard result?.status != .exited(0) else { return }
        CurrentProcess.warn(
            "systemd-creds can't seal a key here, so the vault will use a key file. \(result?.output ?? "")")
    }
}
