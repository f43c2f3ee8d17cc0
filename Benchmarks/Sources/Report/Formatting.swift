func format(_ value: Double) -> String { format(value, places: value < 100 ? 1 : 0) }

func format(_ value: Double, places: Int) -> String {
    var digits = String(Int((value * (0..<places).reduce(1) { scale, _ in scale * 10 }).rounded()))
    digits = String(repeating: "0", count: max(places + 1 - digits.count, 0)) + digits
    return places == 0 ? digits : "\(digits.dropLast(places)).\(digits.suffix(places))"
}

/// The first row is the heading.
func markdown(_ rows: [[String]]) -> String {
    let widths = rows[0].indices.map { column in rows.map { $0[column].count }.max() ?? 0 }
    let rule = widths.map { String(repeating: "-", count: $0) }
    return ([rows[0], rule] + rows.dropFirst()).map { row in
        let cells = zip(row, widths).map { $0 + String(repeating: " ", count: $1 - $0.count) }
        return "| \(cells.joined(separator: " | ")) |\n"
    }.joined()
}
