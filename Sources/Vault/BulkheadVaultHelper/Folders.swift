import BulkheadCrypto
import BulkheadManifest
import BulkheadSystem
import BulkheadVault
import FoundationEssentials
import Glibc

/// Where one user's store of an app, and its unlocked keys, are. Each is in a folder that only this helper's sandbox
/// reaches.
struct Folders {
    private(set) var store: String
    private(set) var session: String
    /// Under a system unit, whose store it is.
    let user: UInt32?
    private let root: String

    init(app: String, user: UInt32?) throws {
        guard let state = Granted.stateFolder, let runtime = Granted.runtimeFolder else {
            throw VaultError(.storage, "The vault was started without its folders.")
        }
        let name = app + (user.map { "@\($0)" } ?? "")
        (root, store, session, self.user) = (state, "\(state)/apps/\(name)", "\(runtime)/\(name)", user)
    }

    /// For another store of the same user, which has this ending to its folder's name.
    func beside(_ ending: String) -> Folders {
        var other = self
        other.store += ending
        other.session += ending
        return other
    }

    var database: String { store + "/store.db" }
    var hasDatabase: Bool { (try? FileStatus(path: database)) != nil }

    private var carriedKeyPath: String { store + "/carried.key" }

    /// The device key that a store has brought from its user's state folder.
    func carriedKey() throws -> SymmetricKey? {
        guard user != nil, let bytes = try Files.contents(of: carriedKeyPath, limit: 4096) else { return nil }
        return try SymmetricKey(bytes: bytes)
            ?? Self.carryingKey()?.open(bytes, context: framed("key")).flatMap(SymmetricKey.init(bytes:))
    }

    /// The key is sealed under the unit's credential, if there is one, so that the disk alone doesn't reveal it.
    func carry(_ key: SymmetricKey?) throws {
        guard let key else { return try Self.remove(carriedKeyPath) }
        try Self.publish(
            Self.carryingKey()?.seal(key.bytes, context: framed("key")) ?? key.bytes, at: carriedKeyPath)
    }

    private static func carryingKey() throws -> SymmetricKey? { try credentialKey()?.derive(framed("carried")) }

    private static func credentialKey() throws -> SymmetricKey? {
        guard let bytes = try? Granted.credential(StockHelper.vaultCredential) else { return nil }
        guard bytes.count >= 32 else {
            throw VaultError(
                .deviceKeyUnavailable, "The credential \(StockHelper.vaultCredential) must have at least 32 bytes.")
        }
        return SymmetricKey(bytes: try sha256(Array(bytes)))
    }

    /// The key that binds stores to this machine. Only an owner that is making a store may create its file.
    func deviceKey(_ source: Header.DeviceSource, creating: Bool = false) throws -> SymmetricKey? {
        if let carried = try carriedKey() { return carried }
        guard source == .file else { return try Self.credentialKey() }
        let path = root + "/device.key"
        if creating {
            // Other stores share it.
            let turn = try Self.lock(root)
            if try Files.contents(of: path, limit: 4096) == nil { try Self.publish(SymmetricKey().bytes, at: path) }
            extendLifetime(turn)
        }
        return try Files.contents(of: path, limit: 4096).flatMap(SymmetricKey.init(bytes:))
    }

    /// Waits for its turn, which lasts until the result is released or the process dies.
    static func lock(_ folder: String) throws -> OpenFile {
        let file = try OpenFile(path: folder, flags: O_RDONLY | O_DIRECTORY)
        try file.waitForLock()
        return file
    }

    /// The file is whole and on the disk, or else as it was. The caller holds a lock.
    static func publish(_ bytes: [UInt8], at path: String) throws {
        try publish(at: path) { try writeAll(bytes, to: $0) }
    }

    private static func publish(at path: String, writing: (Int32) throws -> Void) throws {
        let file = try OpenFile(path: path + ".new", flags: O_WRONLY | O_CREAT | O_TRUNC, mode: 0o600)
        try writing(file.number)
        try systemCall("fsync") { fsync(file.number) }
        try move(path + ".new", to: path)
    }

    /// Publishes a copy of a regular file.
    static func copy(_ source: SharedFile, to path: String) throws {
        try source.withDescriptor { input in
            guard try OpenFile(duplicating: input).status().isRegular else {
                throw VaultError(.invalid, "A store must be a regular file.")
            }
            try publish(at: path) { output in
                var buffer = [UInt8](repeating: 0, count: 1 << 20)
                while case let count = try systemCall("read", { read(input, &buffer, 1 << 20) }), count > 0 {
                    try writeAll(Array(buffer.prefix(count)), to: output)
                }
            }
        }
    }

    static func move(_ source: String, to path: String) throws {
        try systemCall("rename") { rename(source, path) }
        try sync(Files.parent(of: path))
    }

    static func sync(_ path: String) throws {
        let folder = try OpenFile(path: path, flags: O_RDONLY | O_DIRECTORY)
        try systemCall("fsync") { fsync(folder.number) }
        extendLifetime(folder)
    }

    static func remove(_ path: String) throws {
        do { try systemCall("unlink") { unlink(path) } } catch { if error.number != ENOENT { throw error } }
    }
}
