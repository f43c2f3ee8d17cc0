package import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem
internal import BulkheadTrust
public import FoundationEssentials
internal import Glibc

/// A store of an app's secrets and keys, which the app's extensions can use.
///
/// The app opens the vault as its owner, and registers items. The app's extensions open the vault as companions. A
/// companion can read secrets and sign with keys, but can neither damage the store nor read a private key. Only the
/// vault's helper, a separate process, opens the store's files.
///
/// Each method throws ``VaultError`` if the vault refuses or fails, or `BulkheadError` if the vault's helper can't be
/// reached. A method that is only for the owner throws the code `ownerOnly` in an extension.
///
/// A change is on the disk when its method returns. If the task is cancelled, the method throws `CancellationError`,
/// but the vault may still make the change.
///
/// Opening the vault checks the database, and using an item checks that item. A damaged store throws `damaged`, a later
/// format throws `newerFormat`, and a full disk throws `storage`. None of these failures changes the store, and only
/// ``reset(_:)`` replaces a damaged store.
public struct Vault: Sendable {
    /// The role in which a program opens the vault: owner or companion.
    ///
    /// The vault works out a program's real role for itself. If the configuration names the other role, opening the
    /// vault throws ``VaultError`` with the code `wrongRole`.
    public struct Configuration: Sendable {
        fileprivate var app: String?
        fileprivate var passphrase: String?

        /// Returns the configuration for the app, which owns the vault.
        ///
        /// `identifier` is the `BundleIdentifier` of the app's extension points.
        ///
        /// If you pass a passphrase, a new store is protected with it, and an existing store is unlocked with it. If
        /// you pass none, a store that has a passphrase stays as it is, locked or unlocked.
        public static func owner(_ identifier: String, passphrase: String? = nil) -> Configuration {
            Configuration(app: identifier, passphrase: passphrase)
        }

        /// The configuration for an extension that has the permission `VaultGroup`.
        public static let companion: Configuration = Configuration()

        /// The app's vault, and the manager whose stores it has. In an extension the host finds the vault, and the scope
        /// is nil.
        package func connect() throws -> (service: VaultServiceClient, scope: UnitScope?) {
            guard Inheritance.broker == nil else {
                return (VaultServiceClient().with(interceptors: [Resumption()]), nil)
            }
            let known = StockHelper.vault.apps(among: OwnManifest.points)
            if let app, !known.isEmpty, !known.contains(app) {
                throw VaultError(
                    .invalid,
                    "No extension would find the store of \(app.debugDescription). Give .owner(…) the BundleIdentifier of the "
                        + "app's extension points: \(known.joined(separator: " or ")).")
            }
            var identity: AppExtensionIdentity
            do { identity = try .only(for: StockHelper.vault.point) } catch {
                guard error.code == .helperNotFound else { throw error }
                throw BulkheadError(
                    code: .helperNotFound,
                    message:
                        "The vault's helper is missing. Have this program's target depend on the product bulkhead-vault.",
                    cause: error)
            }
            identity.tenant = app?.asIdentifier ?? known.first
            let scope: UnitScope = if case .systemUnit = try identity.launchMethod { .system } else { .user }
            return (VaultServiceClient(identity).with(interceptors: [Resumption()]), scope)
        }

        fileprivate func removals(in scope: UnitScope?) -> [RemovalStamp] {
            guard let app, let scope else { return [] }
            return RemovalStamp.all(for: app.asIdentifier, in: scope)
        }
    }

    let service: VaultServiceClient
    private(set) var claim: Claim
    /// The app's identifier, which is the same in the app and in each of its extensions.
    public let appIdentifier: String
    /// A device identifier that is the same in the app and in each of its extensions.
    ///
    /// The identifier stays the same after a reset, and is unrelated to the identifier that any other app gets.
    public let deviceIdentifier: UUID
    /// Whether opening the vault emptied the store, because an earlier installation of the app had been purged.
    public let wasResetAfterReinstall: Bool

    /// Opens the app's store, which the owner creates if it doesn't exist yet.
    ///
    /// If the vault is installed for the system, the owner first moves any store from the user's state folder into it.
    ///
    /// - Throws: ``VaultError``. For example, the code is `containingAppInitializationRequired` if a companion opens
    ///   the vault before the app ever has, and `wrongPassphrase` if the owner's passphrase is wrong.
    ///   A companion that comes too early creates and changes no file.
    public init(_ configuration: Configuration) async throws {
        claim = Claim(app: configuration.app)
        let (service, scope) = try configuration.connect()
        self.service = service
        let removals = configuration.removals(in: scope)
        var wasOwnStorePurged = false
        if let scope, let own = configuration.app.flatMap(OwnStore.init) {
            switch scope {
            case .user: try own.requireNotMoved()
            case .system:
                try await own.giveUp { [claim] store in
                    wasOwnStorePurged = try await !service.with(timeout: nil).receive(
                        claim, store: store, removals: removals)
                }
            }
        }
        let opening = try await service.open(claim, passphrase: configuration.passphrase, removals: removals)
        for notice in opening.notices { CurrentProcess.warn(notice) }
        (appIdentifier, deviceIdentifier) = (opening.app, opening.device)
        wasResetAfterReinstall = opening.wasReset || opening.isNew && wasOwnStorePurged
    }

    /// Returns a view of the same vault that uses the items of another access group.
    ///
    /// By default a vault uses the group that is named like the app. An extension needs a `VaultGroup` permission for
    /// each group that it uses. Without the permission, using the group's items throws the code `groupNotGranted`.
    public func group(named name: String) -> Vault {
        var copy = self
        copy.claim.group = name
        return copy
    }

    // MARK: For the owner

    /// Stores a secret of up to 1 MiB under a name, and returns the new item.
    ///
    /// Only the owner can call this method. It never replaces an item: if the group already has the name, it throws
    /// ``VaultError`` with the code `duplicate`.
    @discardableResult
    public func register(secret: Data, as name: String, options: VaultItem.Options = VaultItem.Options()) async throws
        -> VaultItem
    {
        try await service.register(claim, name: name, material: .secret(secret), options: options)
    }

    /// Makes a P-256 signing key inside the vault, and returns its public key in DER.
    ///
    /// The private key leaves the vault only inside an encrypted backup. If you pass a passphrase, the private key is
    /// encrypted under it, and each signature then needs that passphrase.
    ///
    /// Only the owner can call this method. If the group already has the name, it throws ``VaultError`` with the code
    /// `duplicate`.
    @discardableResult
    public func registerKey(
        as name: String, passphrase: String? = nil, options: VaultItem.Options = VaultItem.Options()
    )
        async throws -> Data
    {
        try await service.register(claim, name: name, material: .key(passphrase: passphrase), options: options)
            .publicKey ?? Data()
    }

    /// Makes a P-256 key that signs only assertions, and returns its public key in DER.
    ///
    /// Give the public key to the server that verifies the assertions. Backups never include the key.
    ///
    /// Only the owner can call this method. If the group already has the name, it throws ``VaultError`` with the code
    /// `duplicate`.
    @discardableResult
    public func registerAttestationKey(as name: String, protection: VaultItem.Options.Protection = .whenUnlocked)
        async throws
        -> Data
    {
        let options = VaultItem.Options(protection, isThisDeviceOnly: true, isExcludedFromBackup: true)
        return try await service.register(claim, name: name, material: .attestationKey, options: options).publicKey
            ?? Data()
    }

    /// Encrypts the contents of `source` into a new file at `path`, and stores the file's key under `name`.
    ///
    /// The encrypted file is yours to keep, and the vault holds only its key. Read the file with `open(file:with:)`.
    /// Only the owner can call this method, which has no timeout.
    /// The vault goes on answering other calls meanwhile.
    ///
    /// This method never replaces a file or an item. If `path` or `name` is taken, it throws ``VaultError`` with the
    /// code `duplicate`.
    ///
    /// If the vault refuses, the new file is removed. If the task is cancelled or the vault's helper dies, the file may
    /// remain, because the vault may have stored the key. If the vault did store the key, the file is complete.
    public func register(
        file source: SharedFile, into path: String, as name: String, options: VaultItem.Options = VaultItem.Options()
    ) async throws {
        let file: OpenFile
        do { file = try OpenFile(path: path, flags: O_WRONLY | O_CREAT | O_EXCL, mode: 0o600) } catch {
            throw VaultError(
                error.number == EEXIST ? .duplicate : .storage,
                "Can't create \(path.debugDescription): \(error.reason).")
        }
        do {
            let material = Material.file(source, into: try SharedFile(duplicating: file.number))
            extendLifetime(file)
            _ = try await service.with(timeout: nil).register(claim, name: name, material: material, options: options)
        } catch {
            // If the vault died or the call was cancelled, the key may have been kept, and the file is then whole.
            if error is VaultError || (error as? BulkheadError)?.mayHaveRun == false { unlink(path) }
            throw error
        }
        if let folder = try? OpenFile(path: Files.parent(of: path), flags: O_RDONLY | O_DIRECTORY) {
            _ = withExtendedLifetime(folder) { fsync(folder.number) }
        }
    }

    /// Deletes an item.
    ///
    /// Only the owner can call this method. If the group has no such item, it throws ``VaultError`` with the code
    /// `notFound`.
    public func deregister(_ name: String) async throws { try await service.deregister(claim, name: name) }

    /// Checks the store and each item that is not locked, and brings the store to the current format.
    ///
    /// Only the owner can call this method. If a check fails, it throws ``VaultError`` with the code `damaged`.
    public func migrate() async throws { try await service.migrate(claim) }

    /// Encrypts every item under new keys, and sets, changes or removes the store's passphrase.
    ///
    /// `passphrase` is the current passphrase, or nil if the store has none. Pass nil as `newPassphrase` to leave the
    /// store without a passphrase. The vault is unlocked afterwards. Only the owner can call this method.
    public func rekey(passphrase: String?, newPassphrase: String?) async throws {
        try await service.rekey(claim, passphrase: passphrase, newPassphrase: newPassphrase)
    }

    /// Replaces the store with an empty store, which deletes every item.
    ///
    /// This works even if the store is damaged or its passphrase is lost. The new store gets the configuration's
    /// passphrase. Only the owner can call this method.
    public static func reset(_ configuration: Configuration) async throws {
        let (service, scope) = try configuration.connect()
        try await service.reset(
            Claim(app: configuration.app), passphrase: configuration.passphrase,
            removals: configuration.removals(in: scope))
        guard let scope, let own = configuration.app.flatMap(OwnStore.init) else { return }
        switch scope {
        case .user: own.forgetMove()
        case .system: try await own.giveUp { _ in }
        }
    }

    /// Locks the vault for every process.
    ///
    /// Items with the protection `afterFirstUnlock` stay usable, and so do files with `unlessOpen` that are already
    /// open. Only the owner can call this method.
    public func lock() async throws { try await service.lock(claim) }

    /// Unlocks the vault for every process.
    ///
    /// The vault stays unlocked until the app locks it, the user logs out or the machine stops. A store that has no
    /// passphrase is unlocked whenever the app has not locked it.
    ///
    /// Only the owner can call this method. If the passphrase is wrong or missing, it throws ``VaultError`` with the
    /// code `wrongPassphrase`.
    public func unlock(passphrase: String? = nil) async throws {
        for notice in try await service.unlock(claim, passphrase: passphrase) { CurrentProcess.warn(notice) }
    }

    /// Returns a backup of the items in all groups, encrypted under a passphrase.
    ///
    /// The backup leaves out items that have `isExcludedFromBackup`. It holds the keys of protected files, but not the
    /// files themselves. Only the owner can call this method.
    ///
    /// A backup has no attestation keys, and is about 2.4 times the size of its items. Other calls go on while it is
    /// made, and an item that is added meanwhile is left out.
    ///
    /// - Throws: ``VaultError``. For example, the code is `locked` if the vault is locked. It is `invalid` if the
    ///   passphrase is empty, if the vault is reset or rekeyed meanwhile, or if the backup would be over 4 GiB.
    public func backup(passphrase: String) async throws -> Data {
        var backup = Data()
        for try await piece in try await service.backupInPieces(claim, passphrase: passphrase) { backup.append(piece) }
        guard backup.count <= Limits().bufferBytes else {
            throw VaultError(.invalid, "The backup would be over 4 GiB, which is more than can be restored.")
        }
        return backup
    }

    /// Adds all of a backup's items to the store, apart from any that can't be added for one of `reasons`.
    ///
    /// Only the owner can call this method. It never replaces an item, and if it throws, it has added nothing.
    ///
    /// - Returns: The items that were skipped for one of `reasons`.
    /// - Throws: ``VaultError``. The code is `incompleteRestore` if an item can't be added for any other reason: its group
    ///   already has its name, or it is only for another device.
    @discardableResult
    public func restore(_ backup: Data, passphrase: String, skipping reasons: Set<Vault.SkippedItem.Reason> = [])
        async throws -> [Vault.SkippedItem]
    {
        try await service.with(timeout: nil).restore(
            claim, buffer: SharedBuffer(copying: backup), passphrase: passphrase, skipping: reasons)
    }

    // MARK: For both roles

    /// Whether the vault is unlocked, so that items of every protection class can be used now.
    public var isUnlocked: Bool {
        get async throws { try await service.isUnlocked(claim) }
    }

    /// Returns the items in the access group, sorted by name.
    ///
    /// This method works even while the vault is locked.
    public func items() async throws -> [VaultItem] { try await service.items(claim) }

    /// Returns the bytes of a secret.
    ///
    /// - Throws: ``VaultError``. For example, the code is `notFound` if there is no such item, `invalid` if the item is
    ///   not a secret, and `locked` if its protection class doesn't allow reading it now.
    public func secret(named name: String) async throws -> Data { try await service.secret(claim, name: name) }

    /// Signs a message with a key, and returns the ECDSA signature with SHA-256, in DER.
    ///
    /// Pass a passphrase only if the key was registered with one. The app's fifth wrong passphrase in a row destroys
    /// the key. An extension's fifth only locks that extension out, until the app next signs with the key.
    /// The app and each extension have counts of their own, and a right passphrase starts a count again. The vault
    /// records each attempt on the disk before the caller learns the result.
    ///
    /// - Throws: ``VaultError``. For example, the code is `wrongPassphrase` if the passphrase is wrong or missing, and
    ///   `lockedOut` after too many wrong ones.
    public func sign(_ message: Data, with name: String, passphrase: String? = nil) async throws -> Data {
        try await service.sign(claim, name: name, message: message, passphrase: passphrase)
    }

    /// Makes an assertion, which proves to a server that this app has an attestation key.
    ///
    /// The key signs the server's challenge, the request's hash, this executable's identity and a counter that rises
    /// with each assertion. `name` must be a key from `registerAttestationKey(as:protection:)`, and the challenge must
    /// have 16 to 1,024 bytes. Otherwise this method throws ``VaultError``.
    public func assert(challenge: Data, request: Data, with name: String) async throws -> Assertion {
        let owner = try claim.app.map {
            Assertion.Caller(identifier: $0, digest: try FileDigest.digest(ofFile: "/proc/self/exe"), signingKey: nil)
        }
        return try await service.assert(claim, name: name, challenge: challenge, request: request, owner: owner)
    }

    /// Returns the session state that was last stored with an item, such as a server's token, or nil if there is none.
    public func sessionState(of name: String) async throws -> Data? {
        try await service.sessionState(claim, name: name)
    }

    /// Stores up to 64 KiB of session state with an item, or removes the state if you pass nil.
    ///
    /// The state has the same protection as the item. Both the owner and a companion can change the state.
    public func setSessionState(_ state: Data?, of name: String) async throws {
        try await service.setSessionState(claim, name: name, state: state)
    }

    /// Deletes a key that the app has destroyed with too many wrong passphrases.
    ///
    /// A companion can call this method too. For any other item, it throws ``VaultError`` with the code
    /// `invalid`.
    public func deleteLockedOut(_ name: String) async throws { try await service.deleteLockedOut(claim, name: name) }

    /// Opens an encrypted file for reading, with the key that was registered under `name`.
    ///
    /// `file` is a file that `register(file:into:as:options:)` wrote. It stays open in the vault until you release the
    /// ``ProtectedFile``.
    ///
    /// To let an extension read a protected file, hand it the encrypted file as a `SharedFile`.
    ///
    /// - Throws: ``VaultError``. For example, the code is `damaged` if the file has been cut short or was registered
    ///   under another name, and `invalid` if 256 files are already open.
    public func open(file: SharedFile, with name: String) async throws -> ProtectedFile {
        let (file, byteCount) = try await service.openFile(claim, name: name, file: file)
        return ProtectedFile(file, byteCount: byteCount)
    }
}

/// An open encrypted file, which the vault decrypts a piece at a time as you read.
///
/// The file closes when you release this object.
public final class ProtectedFile: Sendable {
    private let file: any RemoteFile
    /// The size of the decrypted contents, in bytes.
    public let byteCount: Int

    fileprivate init(_ file: any RemoteFile, byteCount: Int) {
        self.file = file
        self.byteCount = byteCount
    }

    /// Reads and decrypts `count` bytes, starting at `offset` in the decrypted contents.
    ///
    /// `count` can be up to 16 MiB. The result is shorter than `count` only at the end of the file.
    ///
    /// - Throws: ``VaultError``. For example, the code is `damaged` if the file has been altered, and `locked` if its
    ///   protection class doesn't allow reading it now. If the vault's helper has restarted, the code is `notFound`,
    ///   and you must open the file again.
    public func read(count: Int, at offset: Int = 0) async throws -> Data {
        do { return try await file.read(count: count, offset: offset) } catch let error as BulkheadError
            where Resumption.losses.contains(error.code)
        {
            throw VaultError(.notFound, "The file is no longer open. Open it again. \(error.message)")
        }
    }
}
