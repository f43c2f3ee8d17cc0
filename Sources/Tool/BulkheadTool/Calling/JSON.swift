/// JSON as it was written. JSONDecoder would round its numbers, and take one of two values that have the same key.
enum JSON: Sendable {
    case null
    case boolean(Bool)
    case number(Numeral)
    case text(String)
    case list([JSON])
    /// In their order, and each key once.
    case record([(key: String, value: JSON)])

    init(parsing bytes: [UInt8]) throws(UsageError) {
        var parser = Parser(bytes: bytes, position: bytes.starts(with: "\u{FEFF}".utf8) ? 3 : 0)
        self = try parser.value(depth: 0)
        guard parser.peek() == nil else { throw parser.mistake("there is more after the value") }
    }

    var isNull: Bool { if case .null = self { true } else { false } }
}

private struct Parser {
    /// The most that NestingLimit allows.
    private static let deepest: Int = 512
    private static let words: [(text: String, value: JSON)] = [
        ("null", .null), ("true", .boolean(true)), ("false", .boolean(false)),
    ]
    private static let escapes: [UInt8: UInt8] = Dictionary(
        uniqueKeysWithValues: zip(#""\/bfnrt"#.utf8, "\"\\/\u{8}\u{C}\n\r\t".utf8))

    let bytes: [UInt8]
    var position: Int

    func mistake(_ what: String, at offset: Int? = nil) -> UsageError {
        UsageError("The arguments are not valid JSON: \(what), at byte \((offset ?? position) + 1).")
    }

    /// The next byte that isn't white space.
    mutating func peek() -> UInt8? {
        while position < bytes.count, [0x20, 0x09, 0x0A, 0x0D].contains(bytes[position]) { position += 1 }
        return position < bytes.count ? bytes[position] : nil
    }

    mutating func value(depth: Int) throws(UsageError) -> JSON {
        guard depth <= Self.deepest else { throw mistake("it is nested more than \(Self.deepest) levels deep") }
        if take("[") { return try list(depth: depth + 1) }
        if take("{") { return try record(depth: depth + 1) }
        if take("\"") { return .text(try text()) }
        let word = bytes[position...].prefix { $0 > 0x20 && !",:]}".utf8.contains($0) }
        let spelling = String(decoding: word, as: UTF8.self)
        guard let value = Self.words.first(where: { $0.text == spelling })?.value ?? Numeral(spelling).map(JSON.number)
        else { throw mistake(word.isEmpty ? "a value is missing" : "'\(spelling.prefix(40))' is not a value") }
        position += word.count
        return value
    }

    private mutating func take(_ mark: Unicode.Scalar) -> Bool {
        guard peek() == UInt8(ascii: mark) else { return false }
        position += 1
        return true
    }

    /// The last element may have a comma too.
    private mutating func endElement(before end: Unicode.Scalar) throws(UsageError) {
        guard take(",") || peek() == UInt8(ascii: end) else { throw mistake("',' or '\(end)' is missing") }
    }

    private mutating func list(depth: Int) throws(UsageError) -> JSON {
        var elements: [JSON] = []
        while !take("]") {
            elements.append(try value(depth: depth))
            try endElement(before: "]")
        }
        return .list(elements)
    }

    private mutating func record(depth: Int) throws(UsageError) -> JSON {
        var entries: [(key: String, value: JSON)] = []
        var keys: Set<String> = []
        while !take("}") {
            guard take("\"") else { throw mistake("a key in quotes is missing") }
            let start = position - 1
            let key = try text()
            guard keys.insert(key).inserted else { throw mistake("the key '\(key)' is given twice", at: start) }
            guard take(":") else { throw mistake("':' is missing") }
            entries.append((key, try value(depth: depth)))
            try endElement(before: "}")
        }
        return .record(entries)
    }

    /// From after its opening quote.
    private mutating func text() throws(UsageError) -> String {
        let start = position - 1
        var result: [UInt8] = []
        while true {
            var end = position
            while end < bytes.count, case let byte = bytes[end], byte >= 0x20, byte != 0x22, byte != 0x5C { end += 1 }
            result += bytes[position..<end]
            guard end < bytes.count else { throw mistake("a string never ends", at: start) }
            guard bytes[end] >= 0x20 else { throw mistake("a control character in a string needs an escape", at: end) }
            position = end + 1
            if bytes[end] == UInt8(ascii: "\"") { break }
            result += try escape()
        }
        guard let text = String(validating: result, as: UTF8.self) else {
            throw mistake("a string is not UTF-8", at: start)
        }
        return text
    }

    /// From after its backslash.
    private mutating func escape() throws(UsageError) -> [UInt8] {
        if position < bytes.count, let byte = Self.escapes[bytes[position]] {
            position += 1
            return [byte]
        }
        let start = position - 1
        guard let first = unit(at: start) else { throw mistake("a backslash starts no known escape", at: start) }
        let units = UTF16.isLeadSurrogate(first) ? [first, unit(at: start + 6) ?? 0] : [first]
        guard let text = String(validating: units, as: UTF16.self) else {
            throw mistake("an escape is half of a surrogate pair", at: start)
        }
        position = start + 6 * units.count
        return Array(text.utf8)
    }

    /// The value of a backslash, a `u` and four hexadecimal digits.
    private func unit(at offset: Int) -> UInt16? {
        guard offset + 6 <= bytes.count, bytes[offset...].starts(with: #"\u"#.utf8) else { return nil }
        let digits = String(decoding: bytes[offset + 2..<offset + 6], as: UTF8.self)
        return digits.allSatisfy(\.isHexDigit) ? UInt16(digits, radix: 16) : nil
    }
}
