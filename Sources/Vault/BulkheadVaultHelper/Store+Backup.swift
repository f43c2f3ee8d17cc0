import BulkheadCrypto
import BulkheadVault
import FoundationEssentials

extension Store {
    struct BackupEntry: Codable {
        let item: VaultItem
        /// For an item that is for this device only, it is sealed under the device's key as well.
        let contents: Data
    }

    private func bindingKey() throws -> SymmetricKey { try device.derive(framed("backup", app)) }

    /// Nil for an item that backups leave out.
    func backupEntry(for item: VaultItem, keys: ClassKeys) throws -> BackupEntry? {
        guard !item.options.isExcludedFromBackup else { return nil }
        let plain = Array(try JSONEncoder().encode(contents(of: item, keys: keys)))
        let bound =
            item.options.isThisDeviceOnly ? try bindingKey().seal(plain, context: framed(item.group, item.name)) : plain
        return BackupEntry(item: item, contents: Data(bound))
    }

    /// Returns the items that it skipped. It adds all of the others, or none.
    func restore(_ data: Data, passphrase: String, skipping reasons: Set<Vault.SkippedItem.Reason>) throws -> [Vault
        .SkippedItem]
    {
        var reader = try BackupReader(data, app: app, passphrase: passphrase)
        let keys = try availableKeys()
        return try database.transaction {
            var skipped: [Vault.SkippedItem] = []
            while let entries = try reader.nextEntries() {
                skipped += try entries.compactMap { try add($0, keys: keys) }
            }
            let refused = skipped.filter { !reasons.contains($0.reason) }
            guard refused.isEmpty else { throw Self.incomplete(refused) }
            return skipped
        }
    }

    private static func incomplete(_ refused: [Vault.SkippedItem]) -> VaultError {
        let shown = refused.prefix(10).map {
            "\($0.item.name.debugDescription) (\($0.reason == .duplicate ? "its name is taken" : "it is for another device key"))"
        }
        return VaultError(
            .incompleteRestore,
            "Nothing was restored, because \(refused.count) of the backup's items can't be: \(shown.joined(separator: ", "))"
                + "\(refused.count > shown.count ? " and more" : ""). Pass `skipping:` to restore the rest.")
    }

    /// Returns it if it is skipped.
    private func add(_ entry: BackupEntry, keys: ClassKeys) throws -> Vault.SkippedItem? {
        let (item, bytes) = (entry.item, Array(entry.contents))
        let contents =
            item.options.isThisDeviceOnly ? try bindingKey().open(bytes, context: framed(item.group, item.name)) : bytes
        guard let contents else { return Vault.SkippedItem(item, reason: .otherDevice) }
        guard try items(in: item.group, named: item.name).isEmpty else {
            return Vault.SkippedItem(item, reason: .duplicate)
        }
        try save(item, JSONDecoder().decode(ItemContents.self, from: Data(contents)), keys: keys)
        return nil
    }
}
