/// A number as JSON writes it, with none of its digits lost.
struct Numeral {
    let text: String
    private let isNegative: Bool
    /// With no zeros at either end, so zero has none.
    private let digits: String
    /// The power of ten that `digits` are multiplied by.
    private let exponent: Int

    init?(_ text: String) {
        var rest = text.utf8[...]
        func take(_ characters: String) -> UInt8? {
            rest.first.map(characters.utf8.contains) == true ? rest.popFirst() : nil
        }
        func takeDigits() -> String? {
            let run = rest.prefix { (0x30...0x39).contains($0) }
            rest = rest[run.endIndex...]
            return run.isEmpty ? nil : String(decoding: run, as: UTF8.self)
        }
        let hasMinus = take("-") != nil
        guard let whole = takeDigits(), whole == "0" || !whole.hasPrefix("0"),
            let fraction = take(".") == nil ? "" : takeDigits()
        else { return nil }
        var power = 0
        if take("eE") != nil {
            let sign = take("+-") == UInt8(ascii: "-") ? -1 : 1
            guard let size = takeDigits() else { return nil }
            power = sign * Int(Int32(size) ?? .max)
        }
        guard rest.isEmpty else { return nil }
        let all = (whole + fraction).drop { $0 == "0" }
        let zeros = all.reversed().prefix { $0 == "0" }.count
        self.text = text
        digits = String(all.dropLast(zeros))
        isNegative = hasMinus && !all.isEmpty
        exponent = all.isEmpty ? 0 : power - fraction.count + zeros
    }

    var isZero: Bool { digits.isEmpty }
    var isWhole: Bool { exponent >= 0 }
    /// Whether it has neither a point nor an exponent.
    var isWrittenAsInteger: Bool { !text.contains { ".eE".contains($0) } }
    /// The same number with as few digits as it needs. Equal numbers have the same.
    var scientific: String { "\(isNegative ? "-" : "")\(isZero ? "0" : digits)e\(exponent)" }

    /// Nil unless it is exactly one of that type's values.
    func integer<Integer: FixedWidthInteger>(_ type: Integer.Type) -> Integer? {
        guard (0...40).contains(exponent) else { return nil }
        return Integer("\(isNegative ? "-" : "")0\(digits)\(String(repeating: "0", count: exponent))")
    }
}
