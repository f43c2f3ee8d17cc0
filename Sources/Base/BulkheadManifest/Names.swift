extension String {
    /// The nearest text that is valid as a point's name or a bundle identifier.
    package var asIdentifier: String {
        func isAlphanumeric(_ character: Character) -> Bool {
            character.isASCII && (character.isLetter || character.isNumber)
        }
        let text = drop { !isAlphanumeric($0) }.prefix(100).map { isAlphanumeric($0) || "._".contains($0) ? $0 : "-" }
        return text.isEmpty ? "name" : String(text)
    }

    /// Sixteen hexadecimal digits of FNV-1a, the same in every build. It detects accidents, not forgeries.
    package var stableHash: String {
        let hash = utf8.reduce(0xCBF2_9CE4_8422_2325 as UInt64) { ($0 ^ UInt64($1)) &* 0x100_0000_01B3 }
        return String(String(UInt128(hash) | 1 << 64, radix: 16).dropFirst())
    }
}
