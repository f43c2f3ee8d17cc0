import BulkheadCrypto
import BulkheadLaunch
import BulkheadSystem
import BulkheadVault
import FoundationEssentials

/// A user's stores that have reached the system's vault, and whose items are not yet in the user's store there. One has
/// to wait if it needs a passphrase that has not been given.
///
/// Each is in a folder beside the user's, because early versions of Landlock refuse to rename from one folder to another.
/// It is removed only when its items are safe, and merging it twice does no harm.
struct EarlierStores {
    private static let mark: String = "+earlier-"

    private let app: String
    private let folders: Folders
    /// On the user's folder. It covers these too.
    private let turn: OpenFile

    init(_ access: Access, turn: OpenFile) { (app, folders, self.turn) = (access.app, access.folders, turn) }

    static func newPlace(beside folders: Folders) -> Folders { folders.beside(mark + UUID().uuidString) }

    private func all() throws -> [Folders] {
        guard folders.user != nil else { return [] }
        let name = Files.name(of: folders.store)
        return try Files.names(in: Files.parent(of: folders.store)).filter { $0.hasPrefix(name + Self.mark) }.sorted()
            .map { folders.beside(String($0.dropFirst(name.count))) }.filter(\.hasDatabase)
    }

    private func open(_ place: Folders) throws -> Store? { try Store(app: app, folders: place, turn: turn) }

    private func remove(_ place: Folders) throws {
        try Folders.remove(place.database)
        try Folders.sync(place.store)
        Files.removeTree(place.store)
        Files.removeTree(place.session)
    }

    func removeAll() throws { for place in try all() { try remove(place) } }

    /// Returns whether there were any.
    func removePurged(by removals: [RemovalStamp]) throws -> Bool {
        let purged = try all().filter { (try? open($0))?.isPurged(by: removals) == true }
        for place in purged { try remove(place) }
        return !purged.isEmpty
    }

    /// Keeps a user's own store, unless it has been purged. Returns whether it did.
    func receive(_ moving: MovingStore, removals: [RemovalStamp]) throws -> Bool {
        guard folders.user != nil else { throw VaultError(.invalid, "Only the system's vault takes a user's store.") }
        let draft = folders.beside("+arriving")
        Files.removeTree(draft.store)
        defer { Files.removeTree(draft.store) }
        try Files.makeDirectory(draft.store, mode: 0o700)
        try Folders.copy(moving.database, to: draft.database)
        do {
            if let journal = moving.journal {
                try Folders.copy(journal, to: draft.database + "-journal")
                try Database.requireSelfContained(journal: draft.database + "-journal")
            }
            let store = try open(draft, withOneOf: moving.credentials.map { try sha256($0) } + [moving.keyFile ?? []])
            guard !store.isPurged(by: moving.removals) else { return false }
            try store.checkIntegrity()
            // The system's vault may have been purged since the store was made, but the store was not in it then.
            try store.restartOrigin(removals: removals)
        } catch let error as VaultError {
            throw VaultError(
                error.code, "The store in this user's state folder can't move into the system's vault. \(error.message)"
            )
        }
        try Folders.move(draft.store, to: Self.newPlace(beside: folders).store)
        return true
    }

    private func open(_ draft: Folders, withOneOf keys: [[UInt8]]) throws -> Store {
        for key in keys.compactMap(SymmetricKey.init(bytes:)) {
            try draft.carry(key)
            do {
                if let store = try open(draft) { return store }
            } catch let error as VaultError where error.code == .deviceKeyUnavailable {}
        }
        throw VaultError(.deviceKeyUnavailable, "Its device key is missing or has changed.")
    }

    /// Makes one of them the user's store, with its passphrase and its device key. Returns false if there is none.
    func promoteOne() throws -> Bool {
        guard let place = try all().first, try open(place) != nil else { return false }
        // Whatever is there must be gone before its key is.
        for path in [folders.store + "/made", folders.database, folders.database + "-journal"] {
            try Folders.remove(path)
        }
        Files.removeTree(folders.session)
        try folders.carry(place.carriedKey())
        try Folders.copy(SharedFile(reading: place.database), to: folders.database)
        try? Folders.publish([], at: folders.store + "/made")
        try remove(place)
        return true
    }

    /// Unlocks `store` if `isWanted`, and merges into it each of these that can be opened. A passphrase is right if it
    /// is that of any of the stores. Returns what the user has to be told.
    func merge(into store: Store, passphrase: String?, unlocking isWanted: Bool) throws -> [String] {
        var unlocked = Result { if isWanted { try store.unlock(passphrase: passphrase) } }
        var notices: [String] = []
        for place in try all() {
            do {
                guard let earlier = try open(place) else { continue }
                notices += try store.addItems(of: earlier, passphrase: passphrase)
                if earlier.header.hasPassphrase { unlocked = .success(()) }
                try remove(place)
            } catch let error as VaultError {
                let advice =
                    error.code == .wrongPassphrase ? "Unlock the vault with that store's passphrase." : error.message
                notices.append("The items of an earlier store of \(app) are not in its vault yet. \(advice)")
            }
        }
        try unlocked.get()
        return notices
    }
}

extension Store {
    /// Adds all or none. Returns a notice for each that had to be given another name.
    fileprivate func addItems(of earlier: Store, passphrase: String?) throws -> [String] {
        let earlierKeys = try earlier.header.classKeys(
            app: app, device: earlier.device, passphrase: earlier.header.hasPassphrase ? passphrase : nil)
        // Items that had a passphrase are not left without one.
        if earlier.header.hasPassphrase, !header.hasPassphrase { try rekey(passphrase: nil, newPassphrase: passphrase) }
        let keys = try availableKeys()
        return try database.transaction {
            try earlier.items().compactMap { item in
                let name = try add(item, earlier.contents(of: item, keys: earlierKeys), keys: keys)
                guard name != item.name else { return nil }
                return "Two stores of \(app) had an item \(item.name.debugDescription) in the group \(item.group). "
                    + "The one that has just arrived is now \(name.debugDescription)."
            }
        }
    }

    /// Returns the name under which the store has it.
    private func add(_ item: VaultItem, _ contents: ItemContents, keys: ClassKeys) throws -> String {
        var (name, number) = (item.name, 1)
        while let present = try items(in: item.group, named: name).first {
            if present == item.named(name), try self.contents(of: present, keys: keys) == contents { return name }
            number += 1
            name = "\(item.name)~\(number)"
        }
        try save(item.named(name), contents, keys: keys)
        return name
    }
}

extension VaultItem {
    fileprivate func named(_ name: String) -> VaultItem {
        VaultItem(
            group: group, name: name, kind: kind, options: options, publicKey: publicKey, attemptsLeft: attemptsLeft)
    }
}
