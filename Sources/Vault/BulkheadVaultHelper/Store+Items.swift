import BulkheadCrypto
import BulkheadVault
import FoundationEssentials

/// The part of an item that is encrypted.
struct ItemContents: Codable, Equatable {
    /// A secret, a private key or a file's key. With `salt`, it is itself sealed under the key's passphrase.
    var value: Data
    var salt: Data?
    var sessionState: Data?
    var counter: Int = 0
    /// How many wrong passphrases in a row each extension has given. The app's count is in the item's description.
    var wrongGuesses: [String: Int]?
}

extension VaultItem {
    /// Sealing with this keeps a row from being moved to another group or name, or given another class or key.
    fileprivate var context: [UInt8] {
        framed(
            "item", group, name, kind.rawValue, options.protection.rawValue, "\(options.isThisDeviceOnly)",
            "\(options.isExcludedFromBackup)", publicKey?.base64EncodedString() ?? "",
            attemptsLeft.map(String.init) ?? "")
    }
}

extension Store {
    /// In one group, or in all.
    func items(in group: String? = nil, named name: String? = nil) throws -> [VaultItem] {
        let rows =
            if let group, let name {
                try database.run(
                    "SELECT grp, name, json FROM items WHERE grp = ? AND name = ?", Array(group.utf8), Array(name.utf8))
            } else {
                try database.run(
                    "SELECT grp, name, json FROM items WHERE ?1 IS NULL OR grp = ?1 ORDER BY grp, name",
                    group.map { Array($0.utf8) })
            }
        return try rows.map { row in
            guard let item = try? JSONDecoder().decode(VaultItem.self, from: Data(row[2] ?? [])),
                row[0] == Array(item.group.utf8),
                row[1] == Array(item.name.utf8)
            else { throw VaultError(damaged: "an item can't be read") }
            return item
        }
    }

    func item(_ name: String, in group: String, kind: VaultItem.Kind? = nil) throws -> VaultItem {
        guard let item = try items(in: group, named: name).first else {
            throw VaultError(.notFound, "The group \(group) has no item \(String(name.prefix(255)).debugDescription).")
        }
        guard item.kind == kind ?? item.kind else {
            throw VaultError(
                .invalid,
                "\(name.debugDescription) is of the kind \(item.kind), and this needs the kind \(kind ?? item.kind).")
        }
        return item
    }

    func requireVacancy(_ name: String, in group: String) throws {
        guard try !items(in: group, named: name).isEmpty else { return }
        throw VaultError(
            .duplicate, "The group \(group) already has an item \(name.debugDescription). Deregister that first.")
    }

    func contents(of item: VaultItem, keys: ClassKeys) throws -> ItemContents {
        let key = try keys.key(for: item.options.protection)
        let row = try database.run(
            "SELECT sealed FROM items WHERE grp = ? AND name = ?", Array(item.group.utf8), Array(item.name.utf8))
        guard let plain = try key.open(row.first?[0] ?? [], context: item.context) else {
            throw VaultError(damaged: "the item \(item.name.debugDescription) has been altered")
        }
        return try JSONDecoder().decode(ItemContents.self, from: Data(plain))
    }

    func save(_ item: VaultItem, _ contents: ItemContents, keys: ClassKeys) throws {
        let sealed = try keys.key(for: item.options.protection).seal(
            Array(JSONEncoder().encode(contents)), context: item.context)
        try database.run(
            "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?)", Array(item.group.utf8), Array(item.name.utf8),
            Array(JSONEncoder().encode(item)), sealed)
    }

    /// Returns whether there was one. It works on an item that is damaged, too.
    @discardableResult
    func delete(_ name: String, in group: String) throws -> Bool {
        try !database.run(
            "DELETE FROM items WHERE grp = ? AND name = ? RETURNING 1", Array(group.utf8), Array(name.utf8)
        ).isEmpty
    }
}
