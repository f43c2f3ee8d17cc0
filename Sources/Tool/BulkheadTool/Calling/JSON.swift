/// A place in some JSON, from which its values are read in order and as they were written.
///
/// JSONDecoder would round numbers, and take one of two values that have the same key. It would also build a tree, which
/// takes many times the memory of the text.
struct JSON: Sendable {
    /// A single value, or the start of a container.
    enum Token {
        case null
        case boolean(Bool)
        case number(Numeral)
        case text(String)
        /// `nextElement` leads to each of its elements.
        case list
        /// `nextKey` leads to each of its values.
        case record

        var isContainer: Bool {
            switch self {
            case .list, .record: true
            case .null, .boolean, .number, .text: false
            }
        }
    }

    /// The most that NestingLimit allows.
    private static let deepest: Int = 512
    private static let escapes: [UInt8: UInt8] = Dictionary(
        uniqueKeysWithValues: zip(#""\/bfnrt"#.utf8, "\"\\/\u{8}\u{C}\n\r\t".utf8))

    static let null: JSON = JSON(bytes: Array("null".utf8), position: 0)

    private let bytes: [UInt8]
    private var position: Int
    /// Whether a value has just ended, so that a comma or a bracket must follow.
    private var isAfterValue: Bool = false

    private init(bytes: [UInt8], position: Int) {
        self.bytes = bytes
        self.position = position
    }

    /// Checks the syntax of all of it. A key that is given twice is found only when its record is read.
    init(parsing bytes: [UInt8]) throws(UsageError) {
        self.init(bytes: bytes, position: bytes.starts(with: "\u{FEFF}".utf8) ? 3 : 0)
        var rest = self
        try rest.checkValue(depth: 0)
        guard rest.peek() == nil else { throw rest.mistake("there is more after the value") }
    }

    // MARK: Reading

    mutating func next() throws(UsageError) -> Token {
        let first = peek()
        isAfterValue = first != UInt8(ascii: "[") && first != UInt8(ascii: "{")
        if take("[") { return .list }
        if take("{") { return .record }
        if take("\"") { return .text(try text()) }
        let start = position
        while position < bytes.count, !Self.endsWord(bytes[position]) { position += 1 }
        let word = bytes.span.extracting(start..<position)
        if let numeral = Numeral(word) { return .number(numeral) }
        switch word.withUnsafeBytes({ String(decoding: $0.prefix(40), as: UTF8.self) }) {
        case "null": return .null
        case "true": return .boolean(true)
        case "false": return .boolean(false)
        case let other: throw mistake(other.isEmpty ? "a value is missing" : "'\(other)' is not a value", at: start)
        }
    }

    /// Reads a null if that is next.
    mutating func takeNull() throws(UsageError) -> Bool {
        guard peek() == UInt8(ascii: "n") else { return false }
        _ = try next()
        return true
    }

    /// Returns false at the end of the list.
    mutating func nextElement() throws(UsageError) -> Bool { try hasMore(before: "]") }

    /// Nil at the end of the record. `earlier` has the keys that this has returned for it so far.
    mutating func nextKey(after earlier: inout Keys) throws(UsageError) -> String? {
        guard let (key, start) = try nextKey() else { return nil }
        guard earlier.insert(key) else { throw mistake("the key '\(key)' is given twice", at: start) }
        return key
    }

    /// Passes over a value, and returns where it was. Its syntax has been checked, so only brackets and quotes matter.
    mutating func skip() throws(UsageError) -> JSON {
        let start = JSON(bytes: bytes, position: position)
        var depth = try next().isContainer ? 1 : 0
        var isInString = false
        while depth > 0 {
            switch Unicode.Scalar(bytes[position]) {
            case "\"": isInString.toggle()
            case "\\": position += 1
            case "[", "{": if !isInString { depth += 1 }
            case "]", "}": if !isInString { depth -= 1 }
            default: break
            }
            position += 1
        }
        isAfterValue = true
        return start
    }

    /// The values of a record, by their keys. Nil if this is not a record. It stops after `limit` of them.
    func entries(limit: Int) throws(UsageError) -> [(key: String, value: JSON)]? {
        var (rest, keys) = (self, Keys())
        guard case .record = try rest.next() else { return nil }
        var entries: [(key: String, value: JSON)] = []
        while entries.count < limit, let key = try rest.nextKey(after: &keys) { entries.append((key, try rest.skip())) }
        return entries
    }

    var token: Token {
        get throws(UsageError) {
            var rest = self
            return try rest.next()
        }
    }

    // MARK: Syntax

    private func mistake(_ what: String, at offset: Int? = nil) -> UsageError {
        UsageError("The arguments are not valid JSON: \(what), at byte \((offset ?? position) + 1).")
    }

    private mutating func checkValue(depth: Int) throws(UsageError) {
        guard depth <= Self.deepest else { throw mistake("it is nested more than \(Self.deepest) levels deep") }
        switch try next() {
        case .list: while try nextElement() { try checkValue(depth: depth + 1) }
        case .record: while try nextKey() != nil { try checkValue(depth: depth + 1) }
        case .null, .boolean, .number, .text: break
        }
    }

    private static func endsWord(_ byte: UInt8) -> Bool {
        byte <= 0x20 || byte == UInt8(ascii: ",") || byte == UInt8(ascii: ":") || byte == UInt8(ascii: "]")
            || byte == UInt8(ascii: "}")
    }

    /// The next byte that isn't white space.
    private mutating func peek() -> UInt8? {
        while position < bytes.count {
            let byte = bytes[position]
            guard byte == 0x20 || byte == 0x09 || byte == 0x0A || byte == 0x0D else { return byte }
            position += 1
        }
        return nil
    }

    private mutating func take(_ mark: Unicode.Scalar) -> Bool {
        guard peek() == UInt8(ascii: mark) else { return false }
        position += 1
        return true
    }

    /// The last element may have a comma too.
    private mutating func hasMore(before end: Unicode.Scalar) throws(UsageError) -> Bool {
        guard !isAfterValue || take(",") || peek() == UInt8(ascii: end) else {
            throw mistake("',' or '\(end)' is missing")
        }
        isAfterValue = take(end)
        return !isAfterValue
    }

    private mutating func nextKey() throws(UsageError) -> (key: String, start: Int)? {
        guard try hasMore(before: "}") else { return nil }
        guard take("\"") else { throw mistake("a key in quotes is missing") }
        let start = position - 1
        let key = try text()
        guard take(":") else { throw mistake("':' is missing") }
        return (key, start)
    }

    /// From after its opening quote.
    private mutating func text() throws(UsageError) -> String {
        let start = position - 1
        var result = ""
        while true {
            var end = position
            while end < bytes.count, case let byte = bytes[end], byte >= 0x20, byte != 0x22, byte != 0x5C { end += 1 }
            guard end < bytes.count else { throw mistake("a string never ends", at: start) }
            guard bytes[end] >= 0x20 else { throw mistake("a control character in a string needs an escape", at: end) }
            guard let run = try? String(copying: UTF8Span(validating: bytes.span.extracting(position..<end))) else {
                throw mistake("a string is not UTF-8", at: start)
            }
            result += run
            position = end + 1
            if bytes[end] == UInt8(ascii: "\"") { return result }
            result += try escape()
        }
    }

    /// From after its backslash.
    private mutating func escape() throws(UsageError) -> String {
        if position < bytes.count, let byte = Self.escapes[bytes[position]] {
            position += 1
            return String(Unicode.Scalar(byte))
        }
        let start = position - 1
        guard let first = unit(at: start) else { throw mistake("a backslash starts no known escape", at: start) }
        let units = UTF16.isLeadSurrogate(first) ? [first, unit(at: start + 6) ?? 0] : [first]
        guard let text = String(validating: units, as: UTF16.self) else {
            throw mistake("an escape is half of a surrogate pair", at: start)
        }
        position = start + 6 * units.count
        return text
    }

    /// The value of a backslash, a `u` and four hexadecimal digits.
    private func unit(at offset: Int) -> UInt16? {
        guard offset + 6 <= bytes.count, bytes[offset...].starts(with: #"\u"#.utf8) else { return nil }
        let digits = String(decoding: bytes[offset + 2..<offset + 6], as: UTF8.self)
        return digits.allSatisfy(\.isHexDigit) ? UInt16(digits, radix: 16) : nil
    }
}

extension JSON {
    /// The keys of one record, in order.
    struct Keys {
        /// A few keys are quicker to compare than to hash.
        private static let few: Int = 16

        private(set) var all: [String] = []
        private var many: Set<String> = []

        /// Returns false if it has that key already.
        fileprivate mutating func insert(_ key: String) -> Bool {
            if all.count == Self.few { many = Set(all) }
            guard all.count < Self.few ? !all.contains(key) : many.insert(key).inserted else { return false }
            if all.isEmpty { all.reserveCapacity(Self.few / 2) }
            all.append(key)
            return true
        }
    }
}
