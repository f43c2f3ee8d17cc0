internal import Glibc

/// Finds the C libraries that a target links and this machine lacks.
///
/// SwiftPM names a missing package only for a library with `pkgConfig`, which a helper does without so that the library
/// stays out of its host. The compiler would then say no more than "file not found".
package struct LinkedLibraries {
    /// Where the linker looks without being told.
    package static var systemFolders: [String] {
        var found = glob_t()
        defer { globfree(&found) }
        glob("{,/usr,/usr/local}/lib{,64}{,/*-linux-*,/gcc/*/*}", GLOB_BRACE, nil, &found)
        let extra = getenv("LIBRARY_PATH").map { String(cString: $0).split(separator: ":").map(String.init) } ?? []
        return (0..<Int(found.gl_pathc)).compactMap { found.gl_pathv[$0].map { String(cString: $0) } } + extra
    }

    private let folders: [String]

    package init(folders: [String]) { self.folders = folders }

    /// These are only warnings, since a plugin can't see the folders that a command line gives the linker.
    package func problems(in links: [Plan.Link], read: (_ path: String) throws -> [UInt8]) rethrows -> [Problem] {
        // Without libc, this system keeps its libraries in a way of its own, as NixOS does.
        guard !links.isEmpty, isInstalled("c") else { return [] }
        let problems = Problems()
        for link in links {
            let manifest = String(decoding: try read(link.manifest), as: UTF8.self)
            // A package that gives the linker folders may have its library in one of them.
            guard !manifest.contains("\"-L") else { continue }
            let uses: [(name: String, location: Location)]
            switch link.source {
            case .moduleMap(let path):
                uses = Self.libraries(inModuleMap: String(decoding: try read(path), as: UTF8.self), at: path)
            case .setting(let name):
                let start = manifest.firstRange(of: "linkedLibrary(\"\(name)\"")?.lowerBound ?? manifest.startIndex
                uses = [(name, Self.location(of: start, in: manifest, at: link.manifest))]
            }
            for (name, location) in uses where !isInstalled(name) {
                let file = Self.files(of: name)[0]
                problems.warning(
                    "\(file) is not installed; install the library's development package (-dev or -devel), which "
                        + "'apt-file search \(file)' or 'dnf provides \"*/\(file)\"' names", at: location)
            }
        }
        return problems.all
    }

    private func isInstalled(_ name: String) -> Bool {
        folders.contains { folder in Self.files(of: name).contains { access("\(folder)/\($0)", F_OK) == 0 } }
    }

    /// What the linker takes `-l` and this name to mean.
    private static func files(of name: String) -> [String] {
        name.hasPrefix(":") ? [String(name.dropFirst())] : ["lib\(name).so", "lib\(name).a"]
    }

    private static func libraries(inModuleMap text: String, at path: String) -> [(name: String, location: Location)] {
        // Comments and other strings are matched too, so that nothing inside one counts.
        let token = #/(?s)//\V*|/\*.*?\*/|\blink\s*"([^"\v]+)"|"[^"]*"/#.wordBoundaryKind(.simple)
        return text.matches(of: token).compactMap { match in
            match.1.map { (String($0), location(of: match.range.lowerBound, in: text, at: path)) }
        }
    }

    private static func location(of index: String.Index, in text: String, at path: String) -> Location {
        let lines = text[..<index].split(omittingEmptySubsequences: false, whereSeparator: \.isNewline)
        return Location(path: path, line: lines.count, column: (lines.last?.utf8.count ?? 0) + 1)
    }
}
