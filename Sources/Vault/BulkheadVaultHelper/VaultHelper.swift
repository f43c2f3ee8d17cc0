import BulkheadCrypto
import BulkheadLaunch
import BulkheadSystem
import BulkheadVault
import FoundationEssentials
import Glibc

/// The only program that opens a store. Each method begins by saying what it needs of its caller.
@main
actor VaultHelper: VaultServiceExtension {
    private static let largestSecret: Int = 1 << 20
    private static let largestState: Int = 64 << 10
    private static let mostOpenFiles: Int = 256

    init() { umask(0o077) }

    func open(_ claim: Claim, passphrase: String?, removals: [RemovalStamp]) throws -> Opening {
        let access = try Access(claim, needing: .store)
        guard access.isOwner else { return try access.withStore(opening) }
        try CommonStore(app: access.app, for: access.folders)?.requireOwner(unless: removals)
        return try access.withTurn(creatingFolder: true) { turn in
            let earlier = EarlierStores(access, turn: turn)
            // Nil if there is no store.
            let isPurged = try Store(app: access.app, folders: access.folders, turn: turn)?.isPurged(by: removals)
            let wasEarlierPurged = try earlier.removePurged(by: removals)
            let isNew = try isPurged != false && !earlier.promoteOne()
            if isNew {
                try Store.create(app: access.app, folders: access.folders, passphrase: passphrase, removals: removals)
            }
            let store = try access.store(in: turn)
            var result = try opening(of: store)
            result.isNew = isNew
            result.wasReset = isPurged ?? wasEarlierPurged
            result.notices = try earlier.merge(into: store, passphrase: passphrase, unlocking: passphrase != nil)
            return result
        }
    }

    private func opening(of store: Store) throws -> Opening {
        try store.checkIntegrity()
        return Opening(app: store.app, device: try store.deviceIdentifier)
    }

    // MARK: For the owner

    func receive(_ claim: Claim, store: MovingStore, removals: [RemovalStamp]) throws -> Bool {
        let access = try Access(claim, needing: .owner)
        try CommonStore(app: access.app, for: access.folders)?.requireOwner(unless: removals)
        return try access.withTurn(creatingFolder: true) {
            try EarlierStores(access, turn: $0).receive(store, removals: removals)
        }
    }

    func register(_ claim: Claim, name: String, material: Material, options: VaultItem.Options) async throws
        -> VaultItem
    {
        let access = try Access(claim, needing: .owner)
        try require((1...255).contains(name.utf8.count), "An item's name has 1 to 255 bytes.")
        // A file is written outside the store's turn, since that may take long, so what would refuse it is seen to first.
        try access.withStore { store in
            try store.requireVacancy(name, in: access.group)
            _ = try store.availableKeys().key(for: options.protection)
        }
        let (kind, contents, publicKey) = try await make(material, options: options)
        let item = VaultItem(
            group: access.group, name: name, kind: kind, options: options, publicKey: publicKey,
            attemptsLeft: contents.salt.map { _ in ItemContents.attempts })
        try access.withStore { store in
            try store.requireVacancy(name, in: access.group)
            try store.save(item, contents, keys: store.availableKeys())
        }
        return item
    }

    private func make(_ material: Material, options: VaultItem.Options) async throws -> (
        VaultItem.Kind, ItemContents, Data?
    ) {
        if case .file = material {
        } else {
            try require(options.protection != .unlessOpen, "Only a file can be .unlessOpen.")
        }
        switch material {
        case .secret(let secret):
            try require(secret.count <= Self.largestSecret, "A secret has at most 1 MiB. Register more as a file.")
            return (.secret, ItemContents(value: secret), nil)
        case .key(let passphrase):
            let (contents, publicKey) = try ItemContents.key(passphrase: passphrase)
            return (.key, contents, publicKey)
        case .attestationKey:
            let (contents, publicKey) = try ItemContents.key(passphrase: nil)
            return (.attestationKey, contents, publicKey)
        case .file(let source, let destination):
            let key = SymmetricKey()
            do { try await SealedFile.seal(source, into: destination, key: key) } catch let error as SystemError {
                throw VaultError(.storage, "Can't protect the file: \(error).")
            }
            return (.file, ItemContents(value: Data(key.bytes)), nil)
        }
    }

    func deregister(_ claim: Claim, name: String) throws {
        let access = try Access(claim, needing: .owner)
        try access.withStore { if try !$0.delete(name, in: access.group) { _ = try $0.item(name, in: access.group) } }
    }

    /// There is one format so far, so there is only the check.
    func migrate(_ claim: Claim) throws {
        try Access(claim, needing: .owner).withStore { store in
            try store.checkIntegrity()
            try store.checkItems()
        }
    }

    func rekey(_ claim: Claim, passphrase: String?, newPassphrase: String?) throws {
        try Access(claim, needing: .owner).withStore {
            try $0.rekey(passphrase: passphrase, newPassphrase: newPassphrase)
        }
    }

    func reset(_ claim: Claim, passphrase: String?, removals: [RemovalStamp]) throws {
        let access = try Access(claim, needing: .owner)
        try access.withTurn(creatingFolder: true) { turn in
            try Store.create(app: access.app, folders: access.folders, passphrase: passphrase, removals: removals)
            try EarlierStores(access, turn: turn).removeAll()
            // The reset has been made, so it must not be reported to have failed.
            try? access.store(in: turn).unlock(passphrase: passphrase)
        }
    }

    func lock(_ claim: Claim) throws { try Access(claim, needing: .owner).withStore { try $0.lock() } }

    func unlock(_ claim: Claim, passphrase: String?) throws -> [String] {
        let access = try Access(claim, needing: .owner)
        return try access.withTurn(creatingFolder: false) {
            try EarlierStores(access, turn: $0).merge(
                into: access.store(in: $0), passphrase: passphrase, unlocking: true)
        }
    }

    /// Each piece takes a turn of its own, so other calls go on and the backup is never in memory here as a whole.
    func backupInPieces(_ claim: Claim, passphrase: String) throws -> AsyncThrowingStream<Data, any Error> {
        let access = try Access(claim, needing: .owner)
        let start = try access.withStore { try BackupWriter(of: $0, passphrase: passphrase) }
        return AsyncThrowingStream(sending: { send in
            var writer = start
            try await send(writer.opening)
            repeat { try await send(access.withStore { try writer.nextPiece(from: $0) }) } while !writer.isDone
        })
    }

    func restore(_ claim: Claim, buffer: SharedBuffer, passphrase: String, skipping: Set<Vault.SkippedItem.Reason>)
        throws
        -> [Vault.SkippedItem]
    {
        let access = try Access(claim, needing: .owner)
        return try buffer.withUnsafeBytes { bytes in
            let backup = bytes.baseAddress.map {
                Data(bytesNoCopy: UnsafeMutableRawPointer(mutating: $0), count: bytes.count, deallocator: .none)
            }
            return try access.withStore { try $0.restore(backup ?? Data(), passphrase: passphrase, skipping: skipping) }
        }
    }

    // MARK: For both roles

    func isUnlocked(_ claim: Claim) throws -> Bool {
        try Access(claim, needing: .store).withStore { try $0.availableKeys().whenUnlocked != nil }
    }

    func items(_ claim: Claim) throws -> [VaultItem] {
        let access = try Access(claim, needing: .group)
        return try access.withStore { store in
            let keys = try store.availableKeys()
            return try store.items(in: access.group).map { item in
                guard item.publicKey != nil, let contents = try store.contentsUnlessLocked(of: item, keys: keys) else {
                    return item
                }
                var shown = item
                shown.attemptsLeft = contents.attemptsLeft(of: item, for: access.extensionName)
                return shown
            }
        }
    }

    func secret(_ claim: Claim, name: String) throws -> Data {
        try withItem(claim, name, .secret) { try $0.contents(of: $1, keys: $0.availableKeys()).value }
    }

    func sign(_ claim: Claim, name: String, message: Data, passphrase: String?) throws -> Data {
        let access = try Access(claim, needing: .group)
        return try access.withStore { store in
            let item = try store.item(name, in: access.group, kind: .key)
            return try store.sign(message, with: item, passphrase: passphrase, by: access.extensionName)
        }
    }

    func assert(_ claim: Claim, name: String, challenge: Data, request: Data, owner: Assertion.Caller?) throws
        -> Assertion
    {
        try require((16...1024).contains(challenge.count), "A challenge has 16 to 1,024 bytes.")
        let launched = Inheritance.clientDescription.map {
            Assertion.Caller(identifier: $0.client, digest: $0.digest ?? "", signingKey: $0.signingKey)
        }
        guard let caller = Inheritance.isBrokered ? launched : owner else {
            throw VaultError(.invalid, "The caller is not known.")
        }
        return try withItem(claim, name, .attestationKey) {
            try $0.assert(challenge: challenge, request: request, with: $1, by: caller)
        }
    }

    func sessionState(_ claim: Claim, name: String) throws -> Data? {
        try withItem(claim, name) { try $0.contents(of: $1, keys: $0.availableKeys()).sessionState }
    }

    func setSessionState(_ claim: Claim, name: String, state: Data?) throws {
        try require(state?.count ?? 0 <= Self.largestState, "Session state has at most 64 KiB.")
        try withItem(claim, name) { store, item in
            let keys = try store.availableKeys()
            var contents = try store.contents(of: item, keys: keys)
            contents.sessionState = state
            try store.save(item, contents, keys: keys)
        }
    }

    func deleteLockedOut(_ claim: Claim, name: String) throws {
        try withItem(claim, name) { store, item in
            try require(
                item.isLockedOut, "\(name.debugDescription) has not been destroyed, so only the app can deregister it.")
            try store.delete(name, in: item.group)
        }
    }

    func openFile(_ claim: Claim, name: String, file: SharedFile) throws -> (file: any RemoteFile, byteCount: Int) {
        try require(FileReader.count < Self.mostOpenFiles, "At most \(Self.mostOpenFiles) files can be open.")
        let (item, key) = try fileKey(claim, name)
        let sealed = try SealedFile(file, key: key)
        // The key is kept only for a file that stays usable once it is open.
        guard item.options.protection != .unlessOpen else { return (FileReader(sealed) { key }, sealed.size) }
        let itemsClaim = Claim(app: claim.app, group: item.group)
        return (FileReader(sealed) { try await self.fileKey(itemsClaim, name).key }, sealed.size)
    }

    private func fileKey(_ claim: Claim, _ name: String) throws -> (item: VaultItem, key: SymmetricKey) {
        try withItem(claim, name, .file) { store, item in
            let bytes = Array(try store.contents(of: item, keys: store.availableKeys()).value)
            guard let key = SymmetricKey(bytes: bytes) else {
                throw VaultError(damaged: "a file's key has the wrong size")
            }
            return (item, key)
        }
    }

    private func withItem<Value>(
        _ claim: Claim, _ name: String, _ kind: VaultItem.Kind? = nil, _ body: (Store, VaultItem) throws -> Value
    ) throws -> Value {
        let access = try Access(claim, needing: .group)
        return try access.withStore { try body($0, $0.item(name, in: access.group, kind: kind)) }
    }

    private func require(_ condition: Bool, _ message: String) throws {
        if !condition { throw VaultError(.invalid, message) }
    }
}
