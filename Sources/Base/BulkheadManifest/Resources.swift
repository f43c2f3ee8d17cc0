/// What a helper's process may use. Nil is no limit.
package struct Resources: Codable, Hashable, Sendable {
    package var memoryBytes: Int?
    package var processorSeconds: Int?
    package var openFiles: Int?
    package var fileBytes: Int?
    package var threads: Int?
    /// The processes and threads of a helper and its programs, together.
    package var processes: Int?
    package var temporaryBytes: Int?

    /// What each can be set to. Below these, Swift's runtime can't start.
    package static let memoryMebibytes: ClosedRange<Int> = 16...1 << 30
    package static let processorSeconds: ClosedRange<Int> = 1...1 << 30
    package static let openFiles: ClosedRange<Int> = 32...1 << 20
    package static let fileMebibytes: ClosedRange<Int> = 1...1 << 30
    package static let threads: ClosedRange<Int> = 8...1 << 20
    package static let processes: ClosedRange<Int> = 16...1 << 22

    package init() {}

    /// The stricter of each pair of limits.
    package func intersection(_ other: Resources) -> Resources {
        var result = self
        for limit in Self.all {
            result[keyPath: limit] = [self[keyPath: limit], other[keyPath: limit]].compactMap { $0 }.min()
        }
        return result
    }

    /// As a supervisor takes them: separated by commas, with 0 for none. Version 1 knows only the first five.
    package var list: String {
        let named = processes == nil && temporaryBytes == nil ? Self.all.prefix(5) : Self.all[...]
        return named.map { String(self[keyPath: $0] ?? 0) }.joined(separator: ",")
    }

    private static var all: [WritableKeyPath<Resources, Int?>] {
        [\.memoryBytes, \.processorSeconds, \.openFiles, \.fileBytes, \.threads, \.processes, \.temporaryBytes]
    }
}
