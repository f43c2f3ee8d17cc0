internal import Glibc

/// Text compared by its bytes. `String` would take two spellings of "é" for one name, and return the wrong one.
struct Name: Hashable {
    var text: String

    static func == (left: Name, right: Name) -> Bool {
        var (left, right) = (left.text, right.text)
        guard left.utf8.count == right.utf8.count else { return false }
        return left.isEmpty
            || left.withUTF8 { left in right.withUTF8 { memcmp(left.baseAddress!, $0.baseAddress!, $0.count) == 0 } }
    }

    func hash(into hasher: inout Hasher) {
        var text = text
        text.withUTF8 { hasher.combine(bytes: UnsafeRawBufferPointer($0)) }
    }
}
