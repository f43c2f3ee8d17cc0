internal import BulkheadSystem

/// What pkg-config and the headers say of a C library that `bulkhead new --wrap` is to wrap.
struct WrappedLibrary {
    /// A function that takes no arguments and gives the library's version.
    struct VersionFunction {
        let name: String
        /// Otherwise it returns a number.
        let returnsText: Bool
    }

    /// As pkg-config knows it.
    let name: String
    /// As `#include <…>` takes it.
    let header: String
    /// As `-l` takes them, the library's own first.
    let links: [String]
    let versionFunction: VersionFunction?
    /// Any name that the library defines.
    let symbol: String?

    init(_ name: String, header chosen: String?) throws {
        guard name.wholeMatch(of: /[A-Za-z0-9_][A-Za-z0-9_.+-]*/) != nil else {
            throw UsageError("'\(name.printable)' is not a pkg-config name. `pkg-config --list-all` shows those.")
        }
        func ask(_ option: String) throws -> [String] {
            try Self.run(
                ["pkg-config", option, name], orSay: "pkg-config can't find '\(name)'. Install its development package."
            )
            .split(whereSeparator: \.isWhitespace).map(String.init)
        }
        let flags = try ask("--cflags")
        self.name = name
        let links = try ask("--libs-only-l").map { String($0.dropFirst(2)) }
        self.links = links
        let folders =
            flags.filter { $0.hasPrefix("-I") }.map { String($0.dropFirst(2)) } + (try ask("--variable=includedir"))
        guard
            let header = chosen ?? Self.guessHeader(names: [name] + links.prefix(1), in: folders + Self.systemFolders())
        else {
            throw Failure(
                "Can't tell which is the main header of '\(name)'. Name it, as in `--header libxml/parser.h`.")
        }
        guard header.wholeMatch(of: /[A-Za-z0-9_.+\/-]+/) != nil else {
            throw UsageError("'\(header.printable)' is not a header's name, such as libxml/parser.h.")
        }
        self.header = header
        let source = try Self.run(
            ["clang", "-E", "-P", "-x", "c", "-include", header, "/dev/null"] + flags,
            orSay: "Can't read the header <\(header)>.")
        // The header declares the functions of the libraries that this one uses, too.
        let files = try links.prefix(1).flatMap { link in
            let usual = try Self.run(["clang", "-print-file-name=lib\(link).so"], orSay: "Can't run clang.")
            return try ask("--variable=libdir").map { "\($0)/lib\(link).so" } + [String(usual.dropLast())]
        }
        let own = try files.compactMap { try ELFFile.open($0)?.symbols().defined }.first ?? []
        symbol = own.intersection(source.split { !$0.isLetter && !$0.isNumber && $0 != "_" }.map(String.init)).min()
        versionFunction = Self.findVersionFunction(in: source, among: own)
    }

    /// Where the compiler looks for headers without being told.
    private static func systemFolders() -> [String] {
        let listing = (try? run(["clang", "-E", "-v", "-x", "c", "/dev/null"], orSay: "")) ?? ""
        return listing.split(separator: "\n").filter { $0.hasPrefix(" /") }.map { String($0.dropFirst()) }
    }

    private static func run(_ words: [String], orSay complaint: String) throws -> String {
        let (status, output) = try ChildProcess.runSystemProgram("env", words, environment: CurrentProcess.environment)
        guard status == .exited(0) else {
            let lines = output.split(separator: "\n").filter { $0.contains("error: ") || $0.contains("env:") }
            throw Failure(([complaint] + lines.prefix(3).map { String($0).printable }).joined(separator: "\n"))
        }
        return output
    }

    /// Tries each name whole, without its version, and without its last words: poppler-glib has poppler.h.
    private static func guessHeader(names: [String], in folders: [String]) -> String? {
        let stems = names.map { String($0.trimmingPrefix("lib")) }.flatMap { name in
            [name, name.replacing(/[-.+0-9]+$/, with: ""), String(name.prefix { $0 != "-" })]
        }
        let candidates = stems.flatMap { ["\($0).h", "\($0)/\($0).h", "lib\($0)/\($0).h", "lib\($0).h", "\($0)lib.h"] }
        return candidates.first { header in folders.contains { (try? FileStatus(path: "\($0)/\(header)")) != nil } }
    }

    private static func findVersionFunction(in source: String, among names: Set<String>) -> VersionFunction? {
        let declaration = /(?i)([^{}]*?)\b(\w*version\w*)[\s)]*\(\s*void\s*\)/.wordBoundaryKind(.simple)
        let found = source.split(separator: ";").filter { $0.utf8.count < 300 && $0.lowercased().contains("version") }
            .compactMap { $0.firstMatch(of: declaration) }.filter { names.contains(String($0.2)) }
        if let text = found.first(where: { $0.1.contains(/char[\s\w]*\*[^*]*$/) }) {
            return VersionFunction(name: String(text.2), returnsText: true)
        }
        let number = found.first { !$0.1.contains("*") && $0.1.contains(/int|long|unsigned/) }
        return number.map { VersionFunction(name: String($0.2), returnsText: false) }
    }
}
