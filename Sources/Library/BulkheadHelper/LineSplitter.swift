/// Divides a program's output into lines, however the output arrives.
struct LineSplitter {
    private static let longestBytes: Int = 64 << 10
    /// Two scalars' worth. A whole scalar after a place shows whether a character ends there.
    private static let lookaheadBytes: Int = 8

    private var line: [UInt8] = []
    private var followsReturn: Bool = false

    mutating func lines(endedBy bytes: some Sequence<UInt8>) -> [String] {
        var lines: [String] = []
        for byte in bytes {
            defer { followsReturn = byte == 0x0D }
            switch byte {
            case 0x0A where followsReturn: break
            case 0x0A, 0x0D: lines += take(upTo: line.count)
            default:
                line.append(byte)
                guard line.count >= Self.longestBytes + Self.lookaheadBytes else { continue }
                // The last scalar may be incomplete, and so may the last piece.
                lines += take(upTo: line.indices.suffix(4).last { !UTF8.isContinuation(line[$0]) } ?? line.count)
                line.insert(contentsOf: lines.removeLast().utf8, at: 0)
            }
        }
        return lines
    }

    /// The last line, if nothing ended it.
    mutating func finish() -> [String] { line.isEmpty ? [] : take(upTo: line.count) }

    /// Removes the start of the line, and returns it as one piece or more.
    private mutating func take(upTo end: Int) -> [String] {
        var rest = String(decoding: line[..<end], as: UTF8.self)[...]
        line.removeFirst(end)
        var pieces: [String] = []
        while rest.utf8.count > Self.longestBytes {
            let limit = rest.utf8.index(rest.startIndex, offsetBy: Self.longestBytes)
            // One character can have any number of accents, and only then is it divided.
            let cut =
                rest.indices.dropFirst().prefix { $0 <= limit }.last
                ?? rest.unicodeScalars.indices.prefix { $0 <= limit }.last ?? limit
            pieces.append(String(rest.unicodeScalars[..<cut]))
            rest = String(rest.unicodeScalars[cut...])[...]
        }
        return pieces + [String(rest)]
    }
}
