import BulkheadCrypto
import BulkheadVault
import FoundationEssentials
import Glibc

/// A backup is JSON. In format 2 it has a line that opens it, and then a line for each sealed list of entries, so that
/// it can be written and read a piece at a time. docs/vault.md has both formats.
private enum Backup {
    struct Header: Decodable {
        let format: Int
        let salt: Data
        /// In format 1, the only list.
        let entries: Data?
    }

    static let format: Int = 2
    static let start: String = #"{"format":2,"salt":""#
    /// A piece is ended once its entries have this many bytes.
    static let pieceBytes: Int = 1 << 20
    /// Far more than a piece that ends with the largest item takes.
    static let longestLine: Int = 32 << 20

    static func lineEnd(isLast: Bool) -> String { isLast ? "\"]}\n" : "\",\n" }

    /// Sealing with this keeps pieces from being dropped or reordered unseen.
    static func context(app: String, piece: Int, isLast: Bool) -> [UInt8] {
        framed("backup", app, "\(piece)", isLast ? "last" : "more")
    }
}

/// A backup that is being made, of the items that there were when it began.
struct BackupWriter {
    private let salt: [UInt8] = randomBytes(16)
    private let key: SymmetricKey
    /// The store's, which a reset changes.
    private let storeSalt: Data
    private var remaining: ArraySlice<VaultItem>
    private var pieces: Int = 0

    init(of store: Store, passphrase: String) throws {
        guard !passphrase.isEmpty else { throw VaultError(.invalid, "A backup needs a passphrase.") }
        _ = try store.availableKeys().key(for: .whenUnlocked)
        key = try SymmetricKey(passphrase: passphrase, salt: salt)
        storeSalt = store.header.salt
        remaining = try store.items()[...]
    }

    var opening: Data { Data((Backup.start + Data(salt).base64EncodedString() + "\",\"pieces\":[\n").utf8) }
    var isDone: Bool { remaining.isEmpty }

    mutating func nextPiece(from store: Store) throws -> Data {
        guard store.header.salt == storeSalt else {
            throw VaultError(.invalid, "The vault was reset or rekeyed during the backup. Make it again.")
        }
        let keys = try store.availableKeys()
        var entries: [Store.BackupEntry] = []
        var size = 0
        while size < Backup.pieceBytes, let listed = remaining.popFirst() {
            // It may have changed or gone since.
            guard let item = try store.items(in: listed.group, named: listed.name).first,
                let entry = try store.backupEntry(for: item, keys: keys)
            else { continue }
            entries.append(entry)
            // With enough for its name and the rest of its description.
            size += entry.contents.count + 2048
        }
        let context = Backup.context(app: store.app, piece: pieces, isLast: isDone)
        let sealed = Data(try key.seal(Array(JSONEncoder().encode(entries)), context: context))
        pieces += 1
        return Data(("\"" + sealed.base64EncodedString() + Backup.lineEnd(isLast: isDone)).utf8)
    }
}

/// Opens a backup of either format, a piece at a time.
struct BackupReader {
    private static let notABackup: VaultError = VaultError(.damaged, "That is not a vault's backup.")
    private static let altered: VaultError = VaultError(.damaged, "The backup has been altered or cut short.")

    private let app: String
    private let header: Backup.Header
    private let key: SymmetricKey
    /// The lines that have not been read.
    private var rest: Data = Data()
    private var pieces: Int = 0
    private var isDone: Bool = false

    init(_ data: Data, app: String, passphrase: String) throws {
        var json = data
        if data.starts(with: Backup.start.utf8) {
            rest = data
            guard let line = Self.takeLine(from: &rest) else { throw Self.altered }
            json = Data(Array(line) + "]}".utf8)
        }
        struct Version: Decodable { let format: Int }
        if let format = try? JSONDecoder().decode(Version.self, from: json).format, format > Backup.format {
            throw VaultError(
                .newerFormat, "The backup has format \(format), and this version reads format \(Backup.format).")
        }
        guard let header = try? JSONDecoder().decode(Backup.Header.self, from: json) else { throw Self.notABackup }
        (self.app, self.header) = (app, header)
        key = try SymmetricKey(passphrase: passphrase, salt: Array(header.salt))
    }

    /// Nil after the last piece.
    mutating func nextEntries() throws -> [Store.BackupEntry]? {
        guard !isDone else { return nil }
        let (sealed, context) = try nextPiece()
        guard let plain = try key.open(Array(sealed), context: context) else {
            guard pieces == 0 else { throw Self.altered }
            throw VaultError(
                .wrongPassphrase, "The passphrase is wrong, or the backup has been altered or is another app's.")
        }
        pieces += 1
        return try JSONDecoder().decode([Store.BackupEntry].self, from: Data(plain))
    }

    private mutating func nextPiece() throws -> (sealed: Data, context: [UInt8]) {
        guard header.format == Backup.format else {
            isDone = true
            guard let sealed = header.entries else { throw Self.notABackup }
            return (sealed, framed("backup", app))
        }
        guard let line = Self.takeLine(from: &rest) else { throw Self.altered }
        isDone = rest.isEmpty
        let end = Backup.lineEnd(isLast: isDone).utf8
        guard line.suffix(end.count).elementsEqual(end),
            let sealed = Data(base64Encoded: Data(line.dropFirst().dropLast(end.count)))
        else { throw Self.altered }
        return (sealed, Backup.context(app: app, piece: pieces, isLast: isDone))
    }

    /// With its newline.
    private static func takeLine(from data: inout Data) -> Data? {
        let length = data.withUnsafeBytes { bytes in
            bytes.baseAddress.flatMap { start in
                memchr(start, 0x0A, min(bytes.count, Backup.longestLine)).map { UnsafeRawPointer($0) - start + 1 }
            }
        }
        guard let length else { return nil }
        defer { data = data.dropFirst(length) }
        return data.prefix(length)
    }
}
