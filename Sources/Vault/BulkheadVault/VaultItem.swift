public import FoundationEssentials

extension VaultItem {
    /// When an item can be used, and where it may go. The default is the narrowest.
    public struct Options: Codable, Hashable, Sendable {
        /// When an item can be used.
        @nonexhaustive public enum Protection: String, Codable, Sendable {
            /// Only while the vault is unlocked.
            case whenUnlocked
            /// For a file: it can be opened only while the vault is unlocked, and then read until it is closed.
            case unlessOpen
            /// From the first unlock until the user logs out or the machine stops.
            case afterFirstUnlock
        }

        /// When it can be used.
        public var protection: Protection
        /// Whether a backup yields it only on this machine.
        public var isThisDeviceOnly: Bool
        /// Whether backups leave it out.
        public var isExcludedFromBackup: Bool

        /// By default it can be used only while the vault is unlocked, and only on this machine.
        public init(
            _ protection: Protection = .whenUnlocked, isThisDeviceOnly: Bool = true, isExcludedFromBackup: Bool = false
        ) {
            self.protection = protection
            (self.isThisDeviceOnly, self.isExcludedFromBackup) = (isThisDeviceOnly, isExcludedFromBackup)
        }
    }
}

/// What can be known of an item even while the vault is locked.
public struct VaultItem: Codable, Hashable, Sendable {
    /// What an item holds.
    @nonexhaustive public enum Kind: String, Codable, Sendable {
        /// Bytes that can be read.
        case secret
        /// A P-256 key that signs anything.
        case key
        /// A P-256 key that signs only assertions.
        case attestationKey
        /// The key of a protected file.
        case file
    }

    /// Its access group.
    public let group: String
    /// Unique in its group.
    public let name: String
    /// What it holds.
    public let kind: Kind
    /// How it is protected.
    public let options: Options
    /// For a key, its SubjectPublicKeyInfo in DER.
    public let publicKey: Data?
    /// For a key that needs a passphrase, how many wrong ones it can still be given.
    public package(set) var attemptsLeft: Int?

    package init(group: String, name: String, kind: Kind, options: Options, publicKey: Data?, attemptsLeft: Int?) {
        (self.group, self.name, self.kind, self.options) = (group, name, kind, options)
        (self.publicKey, self.attemptsLeft) = (publicKey, attemptsLeft)
    }

    /// Whether it has been given too many wrong passphrases.
    public var isLockedOut: Bool { attemptsLeft == 0 }
}

extension Vault {
    /// An item of a backup that was not restored.
    public struct SkippedItem: Codable, Hashable, Sendable {
        /// Why an item was skipped.
        @nonexhaustive public enum Reason: String, Codable, Sendable {
            /// It is for the machine that made the backup.
            case otherDevice
            /// Its group already has an item of that name.
            case duplicate
        }

        /// The item.
        public let item: VaultItem
        /// Why it was skipped.
        public let reason: Reason

        package init(_ item: VaultItem, reason: Reason) { (self.item, self.reason) = (item, reason) }
    }
}
