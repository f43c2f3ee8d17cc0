/// A number as JSON writes it, with none of its digits lost.
struct Numeral {
    /// Equal numbers have equal parts.
    private struct Parts {
        let isNegative: Bool
        /// With no zeros at either end, so zero has none.
        let digits: String
        /// The power of ten that `digits` are multiplied by.
        let exponent: Int
    }

    let text: String
    /// Whether it has neither a point nor an exponent.
    let isWrittenAsInteger: Bool

    init?(_ text: String) { self.init(text.utf8Span.span) }

    init?(_ bytes: Span<UInt8>) {
        var end = 0
        func take(_ first: Unicode.Scalar, or second: Unicode.Scalar? = nil, in bytes: Span<UInt8>) -> Bool {
            guard end < bytes.count, case let next = Unicode.Scalar(bytes[end]), next == first || next == second else {
                return false
            }
            end += 1
            return true
        }
        func takeDigits(in bytes: Span<UInt8>) -> Bool {
            let start = end
            while end < bytes.count, bytes[end] &- 0x30 < 10 { end += 1 }
            return end > start
        }
        _ = take("-", in: bytes)
        guard take("0", in: bytes) || takeDigits(in: bytes) else { return nil }
        isWrittenAsInteger = end == bytes.count
        guard !take(".", in: bytes) || takeDigits(in: bytes) else { return nil }
        if take("e", or: "E", in: bytes) {
            _ = take("+", or: "-", in: bytes)
            guard takeDigits(in: bytes) else { return nil }
        }
        guard end == bytes.count, let valid = try? UTF8Span(validating: bytes) else { return nil }
        text = String(copying: valid)
    }

    private var parts: Parts {
        let halves = text.utf8.split { $0 | 0x20 == UInt8(ascii: "e") }
        let pieces = halves[0].drop { $0 == UInt8(ascii: "-") }.split(separator: UInt8(ascii: "."))
        let written = halves.count == 2 ? String(decoding: halves[1], as: UTF8.self) : "0"
        let power = Int(Int32(written) ?? (written.hasPrefix("-") ? .min : .max))
        let all = Array(pieces.joined()).drop { $0 == UInt8(ascii: "0") }
        let zeros = all.reversed().prefix { $0 == UInt8(ascii: "0") }.count
        return Parts(
            isNegative: text.hasPrefix("-") && !all.isEmpty,
            digits: String(decoding: all.dropLast(zeros), as: UTF8.self),
            exponent: all.isEmpty ? 0 : power - (pieces.count == 2 ? pieces[1].count : 0) + zeros)
    }

    var isZero: Bool {
        !text.utf8.prefix { $0 | 0x20 != UInt8(ascii: "e") }.contains { $0 &- UInt8(ascii: "1") < 9 }
    }

    var isWhole: Bool { isWrittenAsInteger || parts.exponent >= 0 }

    /// The same number with as few digits as it needs. Equal numbers have the same.
    var scientific: String {
        let parts = parts
        return "\(parts.isNegative ? "-" : "")\(parts.digits.isEmpty ? "0" : parts.digits)e\(parts.exponent)"
    }

    /// Nil unless it is exactly one of that type's values.
    func integer<Integer: FixedWidthInteger>(_ type: Integer.Type) -> Integer? {
        if isWrittenAsInteger { return Integer(text) }
        guard case let parts = parts, (0...40).contains(parts.exponent) else { return nil }
        return Integer("\(parts.isNegative ? "-" : "")0\(parts.digits)\(String(repeating: "0", count: parts.exponent))")
    }
}
