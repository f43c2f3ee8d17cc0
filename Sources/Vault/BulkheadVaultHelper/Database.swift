import BulkheadSystem
import BulkheadVault
import CBulkheadSQLite

/// One SQLite connection. Every value is bound and read as bytes.
final class Database {
    /// SQLITE_TRANSIENT, a macro that Swift can't import: SQLite copies what is bound.
    private static let copying: sqlite3_destructor_type = unsafeBitCast(-1, to: sqlite3_destructor_type.self)

    private var connection: OpaquePointer?

    init(_ path: String, creating: Bool = false) throws {
        try check(sqlite3_open_v2(path, &connection, SQLITE_OPEN_READWRITE | (creating ? SQLITE_OPEN_CREATE : 0), nil))
        // EXTRA also syncs the folder once the journal is gone, without which a power cut could undo a commit.
        let keeping = ["synchronous = EXTRA", "secure_delete = ON", "temp_store = MEMORY"]
        // A system vault opens files that its users hand over.
        let distrusting = ["trusted_schema = OFF", "cell_size_check = ON"]
        for setting in distrusting + keeping { try run("PRAGMA \(setting)") }
    }

    /// A journal that ends in SQLite's magic number names another file, which playing it back would delete. The vault
    /// writes none of that kind.
    static func requireSelfContained(journal path: String) throws {
        let magic: [UInt8] = [0xD9, 0xD5, 0x05, 0xF9, 0x20, 0xA1, 0x63, 0xD7]
        let file = try Descriptor(reading: path)
        let size = try file.status().size
        guard size >= magic.count, try file.read(magic.count, at: size - magic.count) == magic else { return }
        throw VaultError(damaged: "its journal names another file")
    }

    deinit { sqlite3_close(connection) }

    /// Returns the rows.
    @discardableResult
    func run(_ sql: String, _ values: [UInt8]?...) throws -> [[[UInt8]?]] {
        var statement: OpaquePointer?
        defer { sqlite3_finalize(statement) }
        try check(sqlite3_prepare_v2(connection, sql, -1, &statement, nil))
        for case (let index, let value?) in values.enumerated() {
            try check(sqlite3_bind_blob(statement, Int32(index + 1), value + [0], Int32(value.count), Self.copying))
        }
        var rows: [[[UInt8]?]] = []
        while case let result = sqlite3_step(statement), result != SQLITE_DONE {
            try check(result == SQLITE_ROW ? SQLITE_OK : result)
            rows.append(
                (0..<sqlite3_column_count(statement)).map { column in
                    guard sqlite3_column_type(statement, column) != SQLITE_NULL else { return nil }
                    let start = sqlite3_column_blob(statement, column)
                    return Array(
                        UnsafeRawBufferPointer(start: start, count: Int(sqlite3_column_bytes(statement, column))))
                })
        }
        return rows
    }

    /// The first value of the first row.
    func text(_ sql: String) throws -> String { String(decoding: try run(sql).first?[0] ?? [], as: UTF8.self) }

    func transaction<Value>(_ body: () throws -> Value) throws -> Value {
        try run("BEGIN IMMEDIATE")
        do {
            let value = try body()
            try run("COMMIT")
            return value
        } catch {
            _ = try? run("ROLLBACK")
            throw error
        }
    }

    private func check(_ result: Int32) throws {
        guard result != SQLITE_OK else { return }
        let reason = String(cString: sqlite3_errmsg(connection))
        // The statements never change, so a plain error means that the tables are not as they were made.
        guard [SQLITE_CORRUPT, SQLITE_NOTADB, SQLITE_ERROR].contains(result) else {
            throw VaultError(.storage, "Can't use the vault's store: \(reason).")
        }
        throw VaultError(damaged: reason)
    }
}

extension VaultError {
    init(damaged reason: String) {
        self.init(
            .damaged,
            "The vault's store is damaged (\(reason)). It has been left as it is; the app can reset it and restore a backup."
        )
    }
}
