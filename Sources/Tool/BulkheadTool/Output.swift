internal import BulkheadRuntime
internal import BulkheadSystem
internal import FoundationEssentials

/// Rows in columns that line up.
func table(_ rows: [[String]], indent: String = "") -> String {
    let rows = rows.map { $0.map(\.printableLine) }
    let widths = (0..<(rows.map(\.count).max() ?? 0)).map { column in
        rows.map { column < $0.count ? $0[column].count : 0 }.max() ?? 0
    }
    return rows.map { row in
        indent + zip(row.dropLast(), widths).map { $0 + String(repeating: " ", count: $1 - $0.count + 2) }.joined()
            + (row.last ?? "")
    }.joined(separator: "\n")
}

func json(_ value: some Encodable) throws -> String {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.sortedKeys, .withoutEscapingSlashes, .prettyPrinted]
    return String(decoding: try encoder.encode(value), as: UTF8.self)
}
