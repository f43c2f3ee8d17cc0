import BulkheadManifest
import BulkheadSystem
import BulkheadVault

/// What one call may reach. The role follows from how this process was started: by a host for itself, or by a host's
/// broker for a helper, which can't start the vault any other way.
struct Access {
    enum Need {
        case owner
        case group
        case store
    }

    let app: String
    let group: String
    let isOwner: Bool
    let folders: Folders

    init(_ claim: Claim, needing need: Need) throws {
        isOwner = !Inheritance.isBrokered
        guard isOwner == (claim.app != nil) else {
            throw VaultError(
                .wrongRole,
                isOwner
                    ? "This program is an app, so open the vault with .owner(…)."
                    : "This program is an extension, so open the vault with .companion.")
        }
        guard isOwner || need != .owner else {
            throw VaultError(.ownerOnly, "Only the app may do that, and this is an extension.")
        }
        app = (isOwner ? claim.app : Inheritance.clientDescription?.app) ?? ""
        group = claim.group ?? app
        for name in [app, group] where name != name.asIdentifier {
            throw VaultError(
                .invalid,
                "\(String(name.prefix(200)).debugDescription) can't name an app or a group. Write one such as \"\(name.asIdentifier)\"."
            )
        }
        let granted = Inheritance.clientDescription?.permissions.filter { $0.kind == .vaultGroup }.map(\.subject) ?? []
        guard isOwner || need != .group || granted.contains(group) else {
            throw VaultError(
                .groupNotGranted,
                "This extension has no VaultGroup for \(group). It has one for: \(granted.joined(separator: ", ")).")
        }
        folders = try Folders(app: app, user: SystemUnit.client())
    }

    /// Whose wrong passphrases are counted: an extension's name and key, or nil for the app.
    var extensionName: String? {
        isOwner ? nil : Inheritance.clientDescription.map { "\($0.client) \($0.signingKey ?? "")" } ?? ""
    }

    /// Waits for this process's turn, and opens the store for the length of `body`.
    func withStore<Value>(_ body: (Store) throws -> Value) throws -> Value {
        try withTurn(creatingFolder: false) { try body(store(in: $0)) }
    }

    func withTurn<Value>(creatingFolder: Bool, _ body: (OpenFile) throws -> Value) throws -> Value {
        do {
            try CommonStore(app: app, for: folders)?.giveToItsOwner()
            if creatingFolder { try Files.makeDirectories(folders.store, mode: 0o700) }
            guard (try? FileStatus(path: folders.store)) != nil else { throw missing }
            let turn = try Folders.lock(folders.store)
            defer { extendLifetime(turn) }
            return try body(turn)
        } catch let error as SystemError {
            throw VaultError(.storage, "Can't use the vault's store: \(error).")
        }
    }

    func store(in turn: OpenFile) throws -> Store {
        guard let store = try Store(app: app, folders: folders, turn: turn) else { throw missing }
        return store
    }

    private var missing: VaultError {
        VaultError(.containingAppInitializationRequired, "The app \(app) has to open its vault first.")
    }
}
