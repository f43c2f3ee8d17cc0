public import FoundationEssentials

extension VaultItem {
    /// Options that say when an item can be used, and whether a backup can restore it.
    ///
    /// By default an item can be used only while the vault is unlocked, and a backup restores it anywhere.
    public struct Options: Codable, Hashable, Sendable {
        /// A protection class, which says when an item can be used.
        @nonexhaustive public enum Protection: String, Codable, Sendable {
            /// The item can be used only while the vault is unlocked.
            case whenUnlocked
            /// The file can be opened only while the vault is unlocked, and can then be read until it is closed.
            ///
            /// Only a file can have this protection class.
            case unlessOpen
            /// The item can be used from the first unlock until the user logs out or the machine stops.
            case afterFirstUnlock
        }

        /// The protection class, which says when the item can be used.
        public var protection: Protection
        /// Whether the item can be restored from a backup only with the device key that made the backup.
        ///
        /// That key is lost with the machine and, unless it is a credential, with the vault's state folder.
        public var isThisDeviceOnly: Bool
        /// Whether backups leave the item out.
        public var isExcludedFromBackup: Bool

        /// Creates options, which by default allow use only while the vault is unlocked, and a restore anywhere.
        public init(
            _ protection: Protection = .whenUnlocked, isThisDeviceOnly: Bool = false, isExcludedFromBackup: Bool = false
        ) {
            self.protection = protection
            (self.isThisDeviceOnly, self.isExcludedFromBackup) = (isThisDeviceOnly, isExcludedFromBackup)
        }
    }
}

/// The description of an item in the vault, which holds no secret and can be read even while the vault is locked.
public struct VaultItem: Codable, Hashable, Sendable {
    /// The kind of thing that an item holds.
    @nonexhaustive public enum Kind: String, Codable, Sendable {
        /// Bytes that the app and its extensions can read.
        case secret
        /// A P-256 key that signs any message.
        case key
        /// A P-256 key that signs only assertions.
        case attestationKey
        /// The key of a protected file.
        case file
    }

    /// The access group that the item is in.
    public let group: String
    /// The item's name, which is unique in its group.
    public let name: String
    /// The kind of thing that the item holds.
    public let kind: Kind
    /// The options that the item was registered with.
    public let options: Options
    /// The public key as a SubjectPublicKeyInfo in DER, or nil if the item is not a P-256 key.
    public let publicKey: Data?
    /// How many more wrong passphrases in a row will lock the key out, or nil if the item needs no passphrase.
    ///
    /// The app and each extension have counts of their own.
    public package(set) var attemptsLeft: Int?

    package init(group: String, name: String, kind: Kind, options: Options, publicKey: Data?, attemptsLeft: Int?) {
        (self.group, self.name, self.kind, self.options) = (group, name, kind, options)
        (self.publicKey, self.attemptsLeft) = (publicKey, attemptsLeft)
    }

    /// Whether the item is a key that this program can't use, after too many wrong passphrases.
    public var isLockedOut: Bool { attemptsLeft == 0 }
}

extension Vault {
    /// An item of a backup that was not restored.
    public struct SkippedItem: Codable, Hashable, Sendable {
        /// Why an item was skipped.
        @nonexhaustive public enum Reason: String, Codable, Sendable {
            /// The item can be restored only with the device key that made the backup.
            case otherDevice
            /// The item's group already has an item of that name.
            case duplicate
        }

        /// The item that was skipped.
        public let item: VaultItem
        /// Why the item was skipped.
        public let reason: Reason

        package init(_ item: VaultItem, reason: Reason) { (self.item, self.reason) = (item, reason) }
    }
}
