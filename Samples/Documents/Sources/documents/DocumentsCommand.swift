import Bulkhead
import DocumentsAPI
import Glibc

/// The host. It opens the files, and never looks inside one.
@main
struct DocumentsCommand {
    /// As many as the point has processes, so that no call spends its timeout waiting for one.
    private static let filesAtOnce: Int = 4

    static func main() async {
        let words = Array(CommandLine.arguments.dropFirst())
        if words.count == 3, words[0] == "page", let number = Int(words[1]) {
            exit(await attempt(words[2]) { try await show(page: number, of: $0) } ? 0 : 1)
        } else if words.count >= 3, words[0] == "search" {
            exit(await search(words[2...], for: words[1]) ? 0 : 1)
        }
        Console.report("usage: documents page NUMBER FILE, or documents search TEXT FILE...")
        exit(2)
    }

    private static func show(page number: Int, of path: String) async throws {
        let page = try await LibraryClient().open(SharedFile(reading: path)).page(number)
        for line in try await page.text().split(omittingEmptySubsequences: false, whereSeparator: \.isNewline) {
            Console.show(String(line))
        }
    }

    /// Returns whether every file could be searched. One that crashes poppler doesn't affect the others.
    private static func search(_ paths: ArraySlice<String>, for text: String) async -> Bool {
        await withTaskGroup(of: Bool.self) { group in
            var results: [Bool] = []
            for (index, path) in paths.enumerated() {
                if index >= filesAtOnce, let result = await group.next() { results.append(result) }
                group.addTask { await attempt(path) { try await search($0, for: text) } }
            }
            for await result in group { results.append(result) }
            return !results.contains(false)
        }
    }

    private static func search(_ path: String, for text: String) async throws {
        let document = try await LibraryClient().open(SharedFile(reading: path))
        let pages = try await document.pages(containing: text) { Console.showProgress($0, of: path) }
        for page in pages { Console.show("\(path): page \(try await page.number())") }
    }

    private static func attempt(_ path: String, _ work: @Sendable (String) async throws -> Void) async -> Bool {
        do {
            try await work(path)
            return true
        } catch DocumentError.unreadable(let reason) {
            Console.report("\(path): can't read it: \(reason)")
        } catch DocumentError.noSuchPage(let number, let pageCount) {
            Console.report("\(path): there is no page \(number) among its \(pageCount)")
        } catch {
            Console.report("\(path): \(error)")
        }
        return false
    }
}
