internal import BulkheadSystem

/// glibc's index of the system's shared libraries.
struct LibraryCache {
    static let path: String = "/etc/ld.so.cache"

    private static let magic: [UInt8] = Array("glibc-ld.so.cache1.1".utf8)
    private static let oldMagic: [UInt8] = Array("ld.so-1.7.0".utf8)

    private static let known: FileMemo<LibraryCache> = FileMemo()

    private let bytes: [UInt8]

    /// A machine with no cache has an empty one.
    static func current() throws(SystemError) -> LibraryCache {
        do {
            return try known.value(at: path) { (file: consuming Descriptor) throws(SystemError) in
                LibraryCache(try file.contents())
            }
        } catch {
            if error.isExhaustion { throw error }
            return LibraryCache([])
        }
    }

    private init(_ file: [UInt8]) {
        var contents = file
        // Up to glibc 2.31, a table in an older format comes first.
        if contents.starts(with: Self.oldMagic), let count = contents.load(UInt32.self, at: 12) {
            contents = Array(contents.dropFirst((16 + 12 * Int(count) + 7) & ~7))
        }
        bytes = contents.starts(with: Self.magic) ? contents : []
    }

    /// Every entry for a name, since the loader chooses among them by the processor's features.
    func paths(of name: String) -> [String] {
        let wanted = Array(name.utf8) + [0]
        var paths: [String] = []
        for index in 0..<Int(bytes.load(UInt32.self, at: 20) ?? 0) {
            guard let (key, value) = bytes.load((UInt32, UInt32).self, at: 48 + 24 * index + 4) else { break }
            guard Int(key) + wanted.count <= bytes.count,
                bytes[Int(key) + wanted.count - 1] == 0, bytes[Int(key)...].starts(with: wanted),
                let path = bytes.cString(at: Int(value))
            else { continue }
            paths.append(path)
        }
        return paths
    }
}
