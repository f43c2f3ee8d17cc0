/// What a helper's process may use. Nil is no limit of its own.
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
        func stricter(_ one: Int?, _ other: Int?) -> Int? { one.map { min($0, other ?? $0) } ?? other }
        var result = Resources()
        result.memoryBytes = stricter(memoryBytes, other.memoryBytes)
        result.processorSeconds = stricter(processorSeconds, other.processorSeconds)
        result.openFiles = stricter(openFiles, other.openFiles)
        result.fileBytes = stricter(fileBytes, other.fileBytes)
        result.threads = stricter(threads, other.threads)
        result.processes = stricter(processes, other.processes)
        result.temporaryBytes = stricter(temporaryBytes, other.temporaryBytes)
        return result
    }

    /// As a supervisor takes them: separated by commas, with 0 for none.
    package var list: String {
        let named: [Int?] = [memoryBytes, processorSeconds, openFiles, fileBytes, threads, processes, temporaryBytes]
        return named.map { String($0 ?? 0) }.joined(separator: ",")
    }
}
