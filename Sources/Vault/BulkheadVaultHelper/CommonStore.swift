import BulkheadLaunch
import BulkheadManifest
import BulkheadSystem
import BulkheadVault
import FoundationEssentials
import Glibc

/// A store in a system unit's folder that belongs to no user, since it is from when they all had one in common.
struct CommonStore {
    private let app: String
    private let folders: Folders
    /// The connected user's.
    private let users: Folders

    /// Nil if there is none.
    init?(app: String, for users: Folders) throws {
        guard users.user != nil else { return nil }
        (self.app, self.users, folders) = (app, users, try Folders(app: app, user: nil))
        guard folders.hasDatabase else { return nil }
    }

    /// It becomes the connected user's store in one step, if the unit says that it is theirs.
    func giveToItsOwner() throws {
        guard users.user == SystemUnit.commonStoreOwner, let turn = try? Folders.lock(folders.store) else { return }
        defer { extendLifetime(turn) }
        guard folders.hasDatabase else { return }
        let isFirst = (try? FileStatus(path: users.store)) == nil
        let place = isFirst ? users : EarlierStores.newPlace(beside: users)
        try Folders.move(folders.store, to: place.store)
        // If that fails, the store is locked.
        rename(folders.session, place.session)
    }

    /// While it has no owner it may be anyone's, and an empty store in its place would look as if their items were lost.
    func requireOwner(unless removals: [RemovalStamp]) throws {
        guard SystemUnit.commonStoreOwner == nil, let status = try? FileStatus(path: folders.database),
            !removals.contains(where: { $0.isLater(than: status) })
        else { return }
        throw VaultError(
            .storeElsewhere,
            "The system's vault has a store of \(app) that all users had in common. An administrator has to say whose it "
                + "is: with `bulkhead install --system --vault-owner USER`, or with a drop-in for the vault's service that "
                + "has Environment=\(StockHelper.vaultOwnerVariable)=UID.")
    }
}
