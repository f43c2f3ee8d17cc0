import Bulkhead
import Foundation
import TallyAPI

func fail(_ message: String, status: Int32 = 1) -> Never {
    FileHandle.standardError.write(Data("tally: \(message)\n".utf8))
    exit(status)
}

let usage: String = "usage: tally c|python file|upper PATH, or tally c|python text|words TEXT"
guard CommandLine.arguments.count == 4 else { fail(usage, status: 2) }
let (language, command, operand) = (CommandLine.arguments[1], CommandLine.arguments[2], CommandLine.arguments[3])

func show(_ tally: Tally) { print(tally.lines, tally.words, tally.bytes) }

do {
    let helpers = try await AppExtensionPoint.Monitor(appExtensionPoint: .counter).identities
    guard let helper = helpers.first(where: { $0.bundleIdentifier == "org.example.tally.\(language)" }) else {
        fail("no helper in '\(language)' is beside this program. README.md says how to put it there.")
    }
    // Whichever language the helper is in, the client is the generated one.
    let counter = CounterClient(helper)
    switch command {
    case "file": show(try await counter.tally(contentsOf: SharedFile(reading: operand)))
    case "text": show(try await counter.tally(operand))
    case "upper":
        let contents = try SharedBuffer(copying: Data(contentsOf: URL(filePath: operand)))
        FileHandle.standardOutput.write(try await counter.uppercased(contents).withUnsafeBytes { Data($0) })
    case "words": for try await word in try await counter.words(in: operand) { print(word) }
    default: fail(usage, status: 2)
    }
} catch CountError.notText(let offset) {
    fail("\(operand) is not text: it has a NUL at byte \(offset)")
} catch {
    fail(error.localizedDescription)
}
