internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem
internal import Glibc

/// The store in the user's state folder, which direct launch and a user unit share. A system unit can't reach it, so the
/// app hands it over. It is moved and not copied, since a copy would go on serving secrets that have been replaced.
struct OwnStore {
    private let app: String
    private let root: String

    /// Nil if the user has no state folder.
    init?(app: String) {
        guard app == app.asIdentifier, let base = UnitScope.userFolder("XDG_STATE_HOME", or: ".local/state") else {
            return nil
        }
        self.app = app
        root = "\(base)/bulkhead/\(StockHelper.vault.point)/\(app)"
    }

    private var folder: String { "\(root)/apps/\(app)" }
    private var database: String { folder + "/store.db" }
    /// An empty file, which is left in the store's place.
    private var marker: String { folder + "/moved" }

    /// Keeps an app from taking a store that has moved for one that is empty.
    func requireNotMoved() throws {
        guard let moved = try? FileStatus(path: marker) else { return }
        if RemovalStamp.all(for: app, in: .system).contains(where: { $0.isLater(than: moved) }) { return forgetMove() }
        throw VaultError(
            .storeElsewhere,
            "This user's store of \(app) has moved into the system's vault, which this program is not using. Install the "
                + "app for the system again, or reset the vault to start another store here.")
    }

    func forgetMove() { unlink(marker) }

    /// If there is a store, passes it to `body` and then removes it. No vault can change it meanwhile.
    func giveUp(to body: (MovingStore) async throws -> Void) async throws {
        // Under sudo, HOME may be another user's.
        guard (try? FileStatus(path: database))?.owner == CurrentProcess.user else { return }
        do {
            let turn = try Descriptor(reading: folder)
            while try !turn.tryLock() { try await Task.sleep(for: .milliseconds(10)) }
            guard (try? FileStatus(path: database)) != nil else { return }
            try await body(files())
            _ = try OpenFile(path: marker, flags: O_WRONLY | O_CREAT | O_TRUNC, mode: 0o600)
            // In this order, an interruption never leaves what looks like a damaged store.
            for path in [folder + "/made", database, database + "-journal"] where unlink(path) != 0 && errno != ENOENT {
                throw SystemError(call: "unlink \(path)", number: errno)
            }
            try systemCall("fsync") { fsync(turn.number) }
        } catch let error as SystemError {
            throw VaultError(.storage, "Can't move the store in '\(folder)' into the system's vault: \(error).")
        }
    }

    private func files() throws -> MovingStore {
        let journal = database + "-journal"
        // Where direct launch and a user unit get it.
        let credentials = [
            CurrentProcess.environmentValue(Handover.credentialsVariable),
            UnitScope.userFolder("XDG_CONFIG_HOME", or: ".config").map { $0 + "/credstore" },
        ]
        return MovingStore(
            database: try SharedFile(reading: database),
            journal: (try? FileStatus(path: journal)) == nil ? nil : try SharedFile(reading: journal),
            keyFile: try Files.contents(of: root + "/device.key", limit: 4096),
            credentials: credentials.compactMap { folder in
                folder.flatMap { try? Files.contents(of: "\($0)/\(StockHelper.vaultCredential)", limit: 1 << 20) }
            },
            removals: RemovalStamp.all(for: app, in: .user))
    }
}
