import BulkheadCrypto
import BulkheadLaunch
import BulkheadSystem
import BulkheadVault
import FoundationEssentials
import Glibc

/// One user's store of an app, opened for one call. All processes take turns, by a lock on its folder. docs/vault.md has the format.
final class Store {
    static let format: Int = 1
    /// "BHVT".
    private static let applicationID: Int = 0x4248_5654

    let app: String
    let folders: Folders
    let database: Database
    private(set) var header: Header
    private(set) var device: SymmetricKey
    private let turn: OpenFile

    /// Nil if the app has made none.
    init?(app: String, folders: Folders, turn: OpenFile) throws {
        let path = folders.database
        do { _ = try FileStatus(path: path) } catch {
            guard error.number == ENOENT else { throw error }
            guard (try? FileStatus(path: folders.store + "/made")) == nil else {
                throw VaultError(damaged: "its file has gone")
            }
            return nil
        }
        (self.app, self.folders, self.turn, database) = (app, folders, turn, try Database(path))
        guard try database.text("PRAGMA application_id") == "\(Self.applicationID)",
            let format = Int(try database.text("PRAGMA user_version")), format > 0
        else {
            throw VaultError(damaged: "it is not a vault's")
        }
        guard format <= Self.format else {
            throw VaultError(
                .newerFormat,
                "The vault's store has format \(format), and this version reads format \(Self.format). Upgrade the app."
            )
        }
        // A damaged header could pass for a wrong passphrase or, worse, for a purge.
        guard let row = try database.run("SELECT json, digest FROM header").first, let json = row[0],
            try row[1] == sha256(json),
            let header = try? JSONDecoder().decode(Header.self, from: Data(json))
        else { throw VaultError(damaged: "its header can't be read") }
        guard let device = try folders.deviceKey(header.deviceSource), try header.isBound(to: device, app: app) else {
            throw VaultError(
                .deviceKeyUnavailable,
                "The vault's store is bound to a device key, from a \(header.deviceSource), that is missing or has changed. "
                    + "Bring that back, or reset the vault and restore a backup.")
        }
        (self.header, self.device) = (header, device)
    }

    /// Makes an empty store aside, and puts it in place in one step.
    static func create(app: String, folders: Folders, passphrase: String?, removals: [RemovalStamp]) throws {
        // A key file that is in use stays so, since the device's identifier and its backups depend on it.
        let source: Header.DeviceSource =
            try folders.deviceKey(.file) == nil && folders.deviceKey(.credential) != nil ? .credential : .file
        guard let device = try folders.deviceKey(source, creating: true) else {
            throw VaultError(
                .deviceKeyUnavailable,
                "The vault's device.key is damaged. Bring it back, or delete it and lose all stores.")
        }
        let header = try Header(
            keys: .random(), app: app, device: device, source: source, passphrase: passphrase,
            origin: Header.Origin(removals: removals))
        let (draft, path) = (folders.store + "/new.db", folders.database)
        for leftover in [draft + "-journal", draft] { try Folders.remove(leftover) }
        do {
            let database = try Database(draft, creating: true)
            try database.transaction {
                try database.run("PRAGMA application_id = \(applicationID)")
                try database.run("PRAGMA user_version = \(format)")
                try database.run("CREATE TABLE header (json BLOB NOT NULL, digest BLOB NOT NULL)")
                try database.run(
                    "CREATE TABLE items (grp BLOB NOT NULL, name BLOB NOT NULL, json BLOB NOT NULL, sealed BLOB NOT NULL, PRIMARY KEY (grp, name))"
                )
                try write(header, to: database)
            }
        }
        // The old store's journal would be played into the new one.
        try Folders.remove(path + "-journal")
        // A key that doesn't open now must not take over if it ever does.
        if try folders.carriedKey() == nil { try folders.carry(nil) }
        try Folders.move(draft, to: path)
        try Folders.sync(Files.parent(of: folders.store))
        try? Folders.publish([], at: folders.store + "/made")
        Files.removeTree(folders.session)
    }

    private static func write(_ header: Header, to database: Database) throws {
        let json = Array(try JSONEncoder().encode(header))
        try database.run("DELETE FROM header")
        try database.run("INSERT INTO header VALUES (?, ?)", json, sha256(json))
    }

    func isPurged(by removals: [RemovalStamp]) -> Bool { removals.contains(where: header.origin.precedes) }

    /// From now on, only a later stamp than these purges it.
    func restartOrigin(removals: [RemovalStamp]) throws {
        header.origin = Header.Origin(removals: removals)
        try database.transaction { try Self.write(header, to: database) }
    }

    var deviceIdentifier: UUID {
        get throws {
            try device.derive(framed("identifier", app)).bytes.withUnsafeBytes {
                UUID(uuid: $0.loadUnaligned(as: uuid_t.self))
            }
        }
    }

    func checkIntegrity() throws {
        let verdict = try database.text("PRAGMA integrity_check(1)")
        guard verdict == "ok" else {
            throw VaultError(damaged: verdict.split(separator: "\n").last.map(String.init) ?? "")
        }
    }

    /// Also opens each item that can be opened now.
    func checkItems() throws {
        let keys = try availableKeys()
        for item in try items() { _ = try contentsUnlessLocked(of: item, keys: keys) }
    }

    func contentsUnlessLocked(of item: VaultItem, keys: ClassKeys) throws -> ItemContents? {
        (try? keys.key(for: item.options.protection)) == nil ? nil : try contents(of: item, keys: keys)
    }

    func rekey(passphrase: String?, newPassphrase: String?) throws {
        let (old, new) = (try header.classKeys(app: app, device: device, passphrase: passphrase), ClassKeys.random())
        let replacement = try Header(
            keys: new, app: app, device: device, source: header.deviceSource, passphrase: newPassphrase,
            origin: header.origin)
        try database.transaction {
            for item in try items() { try save(item, contents(of: item, keys: old), keys: new) }
            try Self.write(replacement, to: database)
        }
        header = replacement
        // The change has been made, so it must not be reported to have failed. At worst the store is left locked.
        try? remember(new)
    }

    // MARK: Locking

    /// The keys that can be had without a passphrase.
    func availableKeys() throws -> ClassKeys {
        guard header.hasPassphrase else {
            var keys = try header.classKeys(app: app, device: device, passphrase: nil)
            if try Files.contents(of: folders.session + "/locked", limit: 0) != nil { keys.whenUnlocked = nil }
            return keys
        }
        func recall(_ name: String) throws -> SymmetricKey? {
            let sealed = try Files.contents(of: "\(folders.session)/\(name)", limit: 4096)
            return try sealed.flatMap { try sessionKey().open($0, context: framed(name)) }.flatMap(
                SymmetricKey.init(bytes:))
        }
        return ClassKeys(whenUnlocked: try recall("unlocked"), afterFirstUnlock: try recall("first"))
    }

    func unlock(passphrase: String?) throws {
        try remember(header.classKeys(app: app, device: device, passphrase: passphrase))
    }

    func lock() throws {
        try Folders.remove(folders.session + "/unlocked")
        try Files.makeDirectory(folders.session, mode: 0o700)
        try Folders.publish([], at: folders.session + "/locked")
    }

    private func remember(_ keys: ClassKeys) throws {
        try Folders.remove(folders.session + "/locked")
        guard header.hasPassphrase else { return Files.removeTree(folders.session) }
        try Files.makeDirectory(folders.session, mode: 0o700)
        for (name, protection) in [
            ("first", VaultItem.Options.Protection.afterFirstUnlock), ("unlocked", .whenUnlocked),
        ] {
            try Folders.publish(
                sessionKey().seal(keys.key(for: protection).bytes, context: framed(name)),
                at: "\(folders.session)/\(name)")
        }
    }

    /// It changes with the class keys, so what was remembered of earlier ones doesn't open.
    private func sessionKey() throws -> SymmetricKey {
        try device.derive(framed([Array("session".utf8), Array(header.salt)]))
    }
}
