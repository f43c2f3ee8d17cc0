internal import BulkheadSystem

/// Turns what a helper has written into text that is safe to show.
enum HelperOutput {
    static let lineFeed: UInt8 = 0x0A
    private static let endingLength: Int = 2000

    /// The last lines, without the stack trace that Swift prints after a fatal error, which would crowd out its message.
    static func ending(of tail: [UInt8]) -> String {
        var kept: [String] = []
        var room = endingLength
        var isInTrace = false
        let lines = lines(in: tail[...]).map { OutputLine($0, from: "").labelledText }.filter { line in
            isInTrace = line == "Current stack trace:" || isInTrace && line.first?.isNumber == true
            return !isInTrace && !line.isEmpty
        }
        for line in lines.reversed() {
            guard kept.isEmpty || line.count <= room else { break }
            kept.append(line.count > room ? line.prefix(room) + "…" : line)
            room -= line.count + 1
        }
        return kept.reversed().joined(separator: "\n")
    }

    static func lines(in bytes: ArraySlice<UInt8>) -> [String] {
        guard !bytes.isEmpty else { return [] }
        return (bytes.last == lineFeed ? bytes.dropLast() : bytes).split(
            separator: lineFeed, omittingEmptySubsequences: false
        )
        .map { String(decoding: $0.last == 0x0D ? $0.dropLast() : $0, as: UTF8.self).printable }
    }
}
