import BulkheadLaunch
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
        folders = try Folders(app: app)
    }

    /// Waits for this process's turn, and opens the store for the length of `body`. With `new`, an empty one is made
    /// first if `isWanted`, which can look at the present one, says so.
    func withStore<Value>(
        new: (passphrase: String?, removals: [RemovalStamp])? = nil,
        if isWanted: (() throws -> Store?) throws -> Bool = { _ in false },
        _ body: (Store) throws -> Value
    ) throws -> Value {
        let missing = VaultError(.containingAppInitializationRequired, "The app \(app) has to open its vault first.")
        do {
            if new != nil { try Files.makeDirectories(folders.store, mode: 0o700) }
            guard (try? FileStatus(path: folders.store)) != nil else { throw missing }
            let turn = try Folders.lock(folders.store)
            defer { extendLifetime(turn) }
            if let new, try isWanted({ try Store(app: app, folders: folders, turn: turn) }) {
                try Store.create(app: app, folders: folders, passphrase: new.passphrase, removals: new.removals)
            }
            guard let store = try Store(app: app, folders: folders, turn: turn) else { throw missing }
            return try body(store)
        } catch let error as SystemError {
            throw VaultError(.storage, "Can't use the vault's store: \(error).")
        }
    }
}
