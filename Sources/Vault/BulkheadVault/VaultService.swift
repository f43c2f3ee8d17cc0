@_exported public import Bulkhead
package import BulkheadLaunch
public import FoundationEssentials

/// What a caller claims to be. The vault compares that with how it was started, and never goes by the claim.
package struct Claim: Codable, Sendable {
    /// An owner's app. Nil for a companion, whose app is in its client's description.
    package var app: String?
    /// Nil for the app's own.
    package var group: String?

    package init(app: String?, group: String? = nil) { (self.app, self.group) = (app, group) }
}

package struct Opening: Codable, Sendable {
    package var app: String
    package var device: UUID
    package var isNew: Bool = false
    package var wasReset: Bool = false
    /// What the user has to be told about their earlier stores.
    package var notices: [String] = []

    package init(app: String, device: UUID) { (self.app, self.device) = (app, device) }
}

/// A user's own store, on its way to the system's vault, which can't reach a home.
package struct MovingStore: Codable, Sendable {
    package let database: SharedFile
    package let journal: SharedFile?
    /// Its device key comes from one of these.
    package let keyFile: [UInt8]?
    package let credentials: [[UInt8]]
    /// The stamps for the place that it comes from.
    package let removals: [RemovalStamp]
}

package enum Material: Codable, Sendable {
    case secret(Data)
    case key(passphrase: String?)
    case attestationKey
    case file(SharedFile, into: SharedFile)
}

/// The vault's helper. Every call stands alone, so one that is restarted has lost nothing but its open files.
package protocol VaultService: Sendable {
    func open(_ claim: Claim, passphrase: String?, removals: [RemovalStamp]) async throws -> Opening
    /// Returns false if the store has been purged, and so was not kept.
    func receive(_ claim: Claim, store: MovingStore, removals: [RemovalStamp]) async throws -> Bool

    func register(_ claim: Claim, name: String, material: Material, options: VaultItem.Options) async throws
        -> VaultItem
    func deregister(_ claim: Claim, name: String) async throws
    func migrate(_ claim: Claim) async throws
    func rekey(_ claim: Claim, passphrase: String?, newPassphrase: String?) async throws
    func reset(_ claim: Claim, passphrase: String?, removals: [RemovalStamp]) async throws
    func lock(_ claim: Claim) async throws
    /// Returns notices, as `open` does.
    func unlock(_ claim: Claim, passphrase: String?) async throws -> [String]
    func backupInPieces(_ claim: Claim, passphrase: String) async throws -> AsyncThrowingStream<Data, any Error>
    func restore(_ claim: Claim, buffer: SharedBuffer, passphrase: String, skipping: Set<Vault.SkippedItem.Reason>)
        async throws -> [Vault.SkippedItem]

    func isUnlocked(_ claim: Claim) async throws -> Bool
    func items(_ claim: Claim) async throws -> [VaultItem]
    func secret(_ claim: Claim, name: String) async throws -> Data
    func sign(_ claim: Claim, name: String, message: Data, passphrase: String?) async throws -> Data
    func assert(_ claim: Claim, name: String, challenge: Data, request: Data, owner: Assertion.Caller?) async throws
        -> Assertion
    func sessionState(_ claim: Claim, name: String) async throws -> Data?
    func setSessionState(_ claim: Claim, name: String, state: Data?) async throws
    func deleteLockedOut(_ claim: Claim, name: String) async throws
    func openFile(_ claim: Claim, name: String, file: SharedFile) async throws -> (file: any RemoteFile, byteCount: Int)
}

/// A protected file that is open in the vault's helper.
package protocol RemoteFile: RemoteObject {
    func read(count: Int, offset: Int) async throws -> Data
}

/// The error that the vault throws when it refuses an operation or fails.
public struct VaultError: LocalizedError, Codable, Hashable, CustomStringConvertible {
    /// The kind of failure, for a program to branch on.
    ///
    /// Later versions may add codes, so handle codes that you don't know.
    public struct Code: Codable, Hashable, Sendable, CustomStringConvertible {
        /// The code's name.
        public let description: String

        private init(_ name: String = #function) { description = name }

        /// An app opened the vault as a companion, or an extension opened it as the owner.
        public static var wrongRole: Code { Code() }
        /// An extension tried an operation that only the app may perform.
        public static var ownerOnly: Code { Code() }
        /// The extension has no `VaultGroup` permission for the access group.
        public static var groupNotGranted: Code { Code() }
        /// The app has to open the vault before an extension can.
        public static var containingAppInitializationRequired: Code { Code() }
        /// The vault is locked, and the item's protection class doesn't allow using the item now.
        public static var locked: Code { Code() }
        /// There is no such item.
        public static var notFound: Code { Code() }
        /// The group already has an item of that name.
        public static var duplicate: Code { Code() }
        /// The passphrase is wrong or missing.
        public static var wrongPassphrase: Code { Code() }
        /// The key has been given too many wrong passphrases, by the app or by this extension.
        public static var lockedOut: Code { Code() }
        /// The store, an item, a file or a backup has been damaged or altered.
        ///
        /// The operation has changed nothing.
        public static var damaged: Code { Code() }
        /// The store or the backup was written in a later version's format.
        public static var newerFormat: Code { Code() }
        /// The device key, which binds the store to its machine, is missing or has changed.
        public static var deviceKeyUnavailable: Code { Code() }
        /// The disk is full, or a file could not be read or written.
        ///
        /// The change has not been made.
        public static var storage: Code { Code() }
        /// A backup has items that can't be restored, so none has been.
        public static var incompleteRestore: Code { Code() }
        /// The user's items are in a store that this vault can't use. The message says how to get them back.
        public static var storeElsewhere: Code { Code() }
        /// An argument is not valid, or the item is of the wrong kind for the operation.
        public static var invalid: Code { Code() }
    }

    /// The kind of failure, for a program to branch on.
    public let code: Code
    /// A description of the failure, for a person to read.
    public let message: String

    package init(_ code: Code, _ message: String) { (self.code, self.message) = (code, message) }

    /// The same text as ``message``.
    public var description: String { message }
    /// The same text as ``message``.
    public var errorDescription: String? { message }
}

extension AppExtensionPoint {
    @Definition package static var vault: AppExtensionPoint {
        Name("vault")
        Interface(VaultService.self)
        EnhancedSecurity()
        // Its open files are its client's.
        Lifecycle(.perClient)
        StateFolder(reason: "to keep the stores")
        RuntimeFolder(reason: "to remember that a store is unlocked, but never on a disk")
        Credential("bulkhead-vault-key", reason: "to bind the stores to this machine")
        MemoryLimit(mebibytes: 1024)
    }
}
