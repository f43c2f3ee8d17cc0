import FoundationEssentials
import Glibc

/// The host. It opens the files, and never looks inside one.
@main
struct ConverterCommand {
    private static let usage: String = "usage: converter frame|pdf|thumbnail OUTPUT-FOLDER FILE..."
    /// As many as the points have processes, so that no call uses up its deadline in a queue.
    private static let atOnce: Int = 2

    static func main() async {
        let words = Array(CommandLine.arguments.dropFirst())
        if words == ["--help"] || words == ["-h"] { return print(usage) }
        guard words.count >= 3, let job = Job(rawValue: words[0]) else {
            report(usage)
            exit(2)
        }
        do { try FileManager.default.createDirectory(atPath: words[1], withIntermediateDirectories: true) } catch {
            report("converter: can't make the folder \(words[1])")
            exit(1)
        }
        exit(await convert(words[2...], by: job, into: words[1]) ? 0 : 1)
    }

    /// Returns whether all were converted.
    private static func convert(_ paths: ArraySlice<String>, by job: Job, into folder: String) async -> Bool {
        await withTaskGroup(of: Bool.self) { group in
            var isWell = true
            for (index, path) in paths.enumerated() {
                if index >= atOnce, await group.next() == false { isWell = false }
                group.addTask {
                    do {
                        report("\(path): made \(try await job.run(on: path, into: folder))")
                        return true
                    } catch {
                        for line in "\(error)".split(separator: "\n") { report("\(path): \(line)") }
                        return false
                    }
                }
            }
            return await group.reduce(isWell) { $0 && $1 }
        }
    }
}
