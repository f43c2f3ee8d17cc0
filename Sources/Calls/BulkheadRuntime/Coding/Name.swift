internal import Glibc

/// Text compared by its bytes. `String` would take two spellings of "é" for one name, and return the wrong one.
struct Name: Hashable {
    var text: String

    @inline(__always)
    static func == (left: Name, right: Name) -> Bool {
        // A key's name is usually the very same string each time.
        unsafeBitCast(left.text, to: (UInt64, UInt64).self) == unsafeBitCast(right.text, to: (UInt64, UInt64).self)
            || haveSameBytes(left, right)
    }

    private static func haveSameBytes(_ left: Name, _ right: Name) -> Bool {
        guard left.text.utf8.count == right.text.utf8.count else { return false }
        var (left, right) = (left.text, right.text)
        return left.isEmpty
            || left.withUTF8 { left in right.withUTF8 { memcmp(left.baseAddress!, $0.baseAddress!, $0.count) == 0 } }
    }

    func hash(into hasher: inout Hasher) {
        var text = text
        text.withUTF8 { hasher.combine(bytes: UnsafeRawBufferPointer($0)) }
    }
}
