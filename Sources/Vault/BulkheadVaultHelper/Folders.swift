import BulkheadCrypto
import BulkheadManifest
import BulkheadSystem
import BulkheadVault
import Glibc

/// Where one app's store and its unlocked keys are. Each is in a folder that only this helper's sandbox reaches.
struct Folders {
    let store: String
    let session: String
    private let root: String

    init(app: String) throws {
        guard let state = Granted.stateFolder, let runtime = Granted.runtimeFolder else {
            throw VaultError(.storage, "The vault was started without its folders.")
        }
        (root, store, session) = (state, "\(state)/apps/\(app)", "\(runtime)/\(app)")
    }

    /// The key that binds stores to this machine. Only an owner that is making a store may create its file.
    func deviceKey(_ source: Header.DeviceSource, creating: Bool = false) throws -> SymmetricKey? {
        guard source == .file else {
            guard let bytes = try? Granted.credential(StockHelper.vaultCredential) else { return nil }
            guard bytes.count >= 32 else {
                throw VaultError(
                    .deviceKeyUnavailable, "The credential \(StockHelper.vaultCredential) must have at least 32 bytes.")
            }
            return SymmetricKey(bytes: try sha256(Array(bytes)))
        }
        let path = root + "/device.key"
        if creating {
            // Other apps' vaults share it.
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
        let file = try OpenFile(path: path + ".new", flags: O_WRONLY | O_CREAT | O_TRUNC, mode: 0o600)
        try writeAll(bytes, to: file.number)
        try systemCall("fsync") { fsync(file.number) }
        try move(path + ".new", to: path)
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

    static func writeAll(_ bytes: [UInt8], to descriptor: Int32) throws {
        var rest = bytes[...]
        while !rest.isEmpty {
            rest = rest.dropFirst(
                try systemCall("write") { rest.withUnsafeBytes { write(descriptor, $0.baseAddress, $0.count) } })
        }
    }
}
