internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import Glibc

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

    /// What a system vault's service needs, beyond any helper's, to keep its users apart.
    static func serviceSettings(commonStoreOwner owner: UInt32?) -> String {
        let lines =
            [
                "", "[Service]",
                "# The instance's name ends in the ID of the user who connected, whose store it opens.",
                "Environment=\(StockHelper.vaultInstanceVariable)=%i",
            ] + (owner.map { ["Environment=\(StockHelper.vaultOwnerVariable)=\($0)"] } ?? [])
        return lines.joined(separator: "\n") + "\n"
    }

    /// Who gets a system vault's store from when all users had one in common. Only where a single user could connect
    /// is that known without `--vault-owner`. `isForHere` is false if the units may be for another machine.
    static func commonStoreOwner(
        of apps: [String], _ arguments: Arguments, layout: Layout, access: UnitFiles.Access, isForHere: Bool
    ) throws -> UInt32? {
        let isSystemVault = layout.scope == .system && !apps.isEmpty
        if let name = try arguments.value("--vault-owner") {
            guard isSystemVault else { throw UsageError("--vault-owner is for a host with a vault, and --system.") }
            if let user = isForHere || name == "root" ? userID(name) : UInt32(name) { return user }
            throw Failure(
                isForHere ? "There is no user '\(name)'." : "For another machine, --vault-owner needs a number.")
        }
        guard isSystemVault else { return nil }
        guard isForHere else { return soleUser(of: access) == 0 ? 0 : nil }
        guard let app = apps.first(where: hasCommonStore) else { return nil }
        let receipts = try Receipt.all(in: layout).values.filter { $0.vaults?.contains(app) == true }
        let owners = Set(receipts.map { $0.vaultOwner ?? soleUser(of: $0.access) })
        if owners.count == 1, let owner = owners.first ?? nil { return owner }
        throw Failure(
            "The system's vault has a store of \(app) that all users had in common, and each now gets their own. Say whose "
                + "it is with --vault-owner USER. If it has several users' secrets, name root.")
    }

    private static func hasCommonStore(_ app: String) -> Bool {
        let path = "/var/lib/bulkhead/\(StockHelper.vault.point)/\(app)/apps/\(app)/store.db"
        guard let status = try? FileStatus(path: path) else { return false }
        return !RemovalStamp.all(for: app, in: .system).contains { $0.isLater(than: status) }
    }

    /// The one user besides root who may connect, or root if there is none.
    private static func soleUser(of access: UnitFiles.Access) -> UInt32? {
        let others = Set(access.users.map(userID)).subtracting([0])
        return access.group == nil && others.count <= 1 ? others.first ?? 0 : nil
    }

    private static func userID(_ name: String) -> UInt32? { UInt32(name) ?? getpwnam(name)?.pointee.pw_uid }

    /// Has each app start with an empty store, unless a host that is still installed uses it.
    static func purge(_ apps: Set<String>, in layout: Layout) throws {
        let remaining = try Receipt.all(in: layout).values
        for app in apps.sorted() {
            if let other = remaining.first(where: { $0.vaults?.contains(app) == true }) {
                print(table([["The vault of \(app) is kept, because '\(other.host)' uses it too."]]))
            } else if let path = RemovalStamp.path(for: app.asIdentifier, in: layout.scope) {
                try Transaction.runWhole { try $0.put(.text(random + "\n"), at: path) }
                print("If \(app.asIdentifier) runs here again, it will start with an empty vault.")
            }
        }
    }

    /// Has systemd seal a key for the system's vault, with the TPM if there is one. It is never replaced or removed, since
    /// stores depend on it. Where that can't be done, the vault uses a key file.
    static func makeCredential() throws {
        guard UnitFiles.installedVersion ?? .max >= UnitFiles.searchesCredentialsFrom else {
            return CurrentProcess.warn(
                "Before systemd 251, a unit can't be given a sealed key, so the vault will use a key file.")
        }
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
