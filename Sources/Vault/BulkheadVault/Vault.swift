package import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem
internal import BulkheadTrust
public import FoundationEssentials
internal import Glibc

/// An app's secrets and keys, kept by a helper that alone opens the store. The app is their owner. Its extensions are
/// companions, which can use them but can neither damage the store nor take a key.
///
/// Each method throws ``VaultError``, or `BulkheadError` if the helper can't be reached. A change is on the disk when its
/// method returns.
public struct Vault: Sendable {
    /// The role that a program expects to have. It is an error if the vault finds otherwise.
    public struct Configuration: Sendable {
        fileprivate var app: String?
        fileprivate var passphrase: String?

        /// For the app, with the `BundleIdentifier` of its extension points. A new store gets the passphrase, and an
        /// existing one is unlocked with it. With none, a store that has one stays as it is.
        public static func owner(_ identifier: String, passphrase: String? = nil) -> Configuration {
            Configuration(app: identifier, passphrase: passphrase)
        }

        /// For an extension that has the permission `VaultGroup`.
        public static let companion: Configuration = Configuration()

        /// The app's vault, and the evidence that its store has outlived an installation. In an extension the host finds
        /// the vault, and the stamps can't be seen.
        package func connect() throws -> (service: VaultServiceClient, removals: [RemovalStamp]) {
            guard Inheritance.broker == nil else { return (VaultServiceClient(), []) }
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
            return (VaultServiceClient(identity), app.map { RemovalStamp.all(for: $0.asIdentifier, in: scope) } ?? [])
        }
    }

    let service: VaultServiceClient
    private(set) var claim: Claim
    /// The same from the app and from each of its extensions.
    public let appIdentifier: String
    /// The same from the app and from each of its extensions, also after a reset, and unrelated to any other app's.
    public let deviceIdentifier: UUID
    /// Whether opening it emptied the store, because an earlier installation of the app had been removed.
    public let wasResetAfterReinstall: Bool

    /// Opens the app's store. Only the owner creates it.
    public init(_ configuration: Configuration) async throws {
        claim = Claim(app: configuration.app)
        let (service, removals) = try configuration.connect()
        self.service = service
        let opening = try await service.open(claim, passphrase: configuration.passphrase, removals: removals)
        (appIdentifier, deviceIdentifier, wasResetAfterReinstall) = (opening.app, opening.device, opening.wasReset)
    }

    /// The same vault, with its items in another access group than the app's own.
    public func group(named name: String) -> Vault {
        var copy = self
        copy.claim.group = name
        return copy
    }

    // MARK: For the owner

    /// Stores a secret of up to 1 MiB.
    @discardableResult
    public func register(secret: Data, as name: String, options: VaultItem.Options = VaultItem.Options()) async throws
        -> VaultItem
    {
        try await service.register(claim, name: name, material: .secret(secret), options: options)
    }

    /// Makes a P-256 key that never leaves the vault, and returns its public key in DER. With a passphrase, it is
    /// encrypted under that, which each signature then needs.
    @discardableResult
    public func registerKey(
        as name: String, passphrase: String? = nil, options: VaultItem.Options = VaultItem.Options()
    )
        async throws -> Data
    {
        try await service.register(claim, name: name, material: .key(passphrase: passphrase), options: options)
            .publicKey ?? Data()
    }

    /// Makes a key that signs only assertions, and returns its public key in DER. It is in no backup.
    @discardableResult
    public func registerAttestationKey(as name: String, protection: VaultItem.Options.Protection = .whenUnlocked)
        async throws
        -> Data
    {
        let options = VaultItem.Options(protection, isExcludedFromBackup: true)
        return try await service.register(claim, name: name, material: .attestationKey, options: options).publicKey
            ?? Data()
    }

    /// Encrypts all that can be read from `source` into a new file at `path`, and keeps its key under `name`. It never
    /// replaces a file, and leaves none if it is refused.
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
    public func deregister(_ name: String) async throws { try await service.deregister(claim, name: name) }

    /// Checks the store and each item that is not locked, and brings it to the current format.
    public func migrate() async throws { try await service.migrate(claim) }

    /// Encrypts every item under new keys, and sets or removes the store's passphrase. It leaves the vault unlocked.
    public func rekey(passphrase: String?, newPassphrase: String?) async throws {
        try await service.rekey(claim, passphrase: passphrase, newPassphrase: newPassphrase)
    }

    /// Replaces the store with an empty one, even if it is damaged or its passphrase is lost.
    public static func reset(_ configuration: Configuration) async throws {
        let (service, removals) = try configuration.connect()
        try await service.reset(
            Claim(app: configuration.app), passphrase: configuration.passphrase, removals: removals)
    }

    /// Locks it for every process.
    public func lock() async throws { try await service.lock(claim) }

    /// Unlocks it for every process, until it is locked, the user logs out or the machine stops.
    public func unlock(passphrase: String? = nil) async throws {
        try await service.unlock(claim, passphrase: passphrase)
    }

    /// The items of all groups that are not excluded, encrypted under a passphrase. The vault must be unlocked.
    public func backup(passphrase: String) async throws -> Data {
        var backup = Data()
        do {
            for try await piece in try await service.backupInPieces(claim, passphrase: passphrase) {
                backup.append(piece)
            }
        } catch let error as BulkheadError where error.code == .unknownMethod {
            return try await service.backup(claim, passphrase: passphrase)
        }
        // A stream that is cancelled may simply end.
        try Task.checkCancellation()
        guard backup.count <= Limits().bufferBytes else {
            throw VaultError(.invalid, "The backup would be over 4 GiB, which is more than can be restored.")
        }
        return backup
    }

    /// Adds a backup's items, and returns those that it skipped.
    @discardableResult
    public func restore(_ backup: Data, passphrase: String) async throws -> [Vault.SkippedItem] {
        do {
            return try await service.with(timeout: nil).restore(
                claim, buffer: SharedBuffer(copying: backup), passphrase: passphrase)
        } catch let error as BulkheadError where error.code == .unknownMethod {
            return try await service.restore(claim, backup: backup, passphrase: passphrase)
        }
    }

    // MARK: For both roles

    /// Whether items of every class can be used now.
    public var isUnlocked: Bool {
        get async throws { try await service.isUnlocked(claim) }
    }

    /// The group's items, by name.
    public func items() async throws -> [VaultItem] { try await service.items(claim) }

    /// Reads a secret.
    public func secret(named name: String) async throws -> Data { try await service.secret(claim, name: name) }

    /// ECDSA with SHA-256, in DER. The fifth wrong passphrase in a row destroys the key.
    public func sign(_ message: Data, with name: String, passphrase: String? = nil) async throws -> Data {
        try await service.sign(claim, name: name, message: message, passphrase: passphrase)
    }

    /// Signs a server's challenge, the request's hash, this executable's identity and a rising counter.
    public func assert(challenge: Data, request: Data, with name: String) async throws -> Assertion {
        let owner = try claim.app.map {
            Assertion.Caller(identifier: $0, digest: try FileDigest.digest(ofFile: "/proc/self/exe"), signingKey: nil)
        }
        return try await service.assert(claim, name: name, challenge: challenge, request: request, owner: owner)
    }

    /// What was last kept beside an item, such as a server's token.
    public func sessionState(of name: String) async throws -> Data? {
        try await service.sessionState(claim, name: name)
    }

    /// Keeps up to 64 KiB beside an item, protected as it is.
    public func setSessionState(_ state: Data?, of name: String) async throws {
        try await service.setSessionState(claim, name: name, state: state)
    }

    /// Deletes a key, only if it is locked out.
    public func deleteLockedOut(_ name: String) async throws { try await service.deleteLockedOut(claim, name: name) }

    /// Opens a file with the key that was registered under this name.
    public func open(file: SharedFile, with name: String) async throws -> ProtectedFile {
        let handle = UUID()
        return ProtectedFile(
            vault: self, handle: handle,
            byteCount: try await service.openFile(claim, name: name, file: file, handle: handle)
        )
    }
}

/// An encrypted file, which the vault decrypts a piece at a time. It closes when it is released.
public final class ProtectedFile: Sendable {
    private let vault: Vault
    private let handle: UUID
    /// The size of what it holds.
    public let byteCount: Int

    fileprivate init(vault: Vault, handle: UUID, byteCount: Int) {
        (self.vault, self.handle, self.byteCount) = (vault, handle, byteCount)
    }

    deinit { Task { [vault, handle] in try? await vault.service.closeFile(handle: handle) } }

    /// Reads up to 16 MiB. The result is shorter than `count` only at the end of the file.
    public func read(count: Int, at offset: Int = 0) async throws -> Data {
        try await vault.service.readFile(vault.claim, handle: handle, count: count, offset: offset)
    }
}
