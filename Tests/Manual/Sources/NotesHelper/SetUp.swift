import Foundation

enum SetUp {
    nonisolated(unsafe) static var dictionary: Set<String> = []

    static func prepareProcess() throws {
        let words = try String(contentsOfFile: "/usr/share/dict/words", encoding: .utf8)
        dictionary = Set(words.split(separator: "\n").map(String.init))
    }
}
