import Foundation

/// Finds the C libraries that a target links and this machine lacks.
///
/// SwiftPM names a missing package only for a library with `pkgConfig`, which a helper does without so that the library
/// stays out of its host. The compiler would then say no more than "file not found". This runs in the plugin, because
/// a target that wraps the library can fail, and end the build, before the generator has run.
struct LinkedLibraries {
    /// Where the linker looks without being told, apart from the toolchain's own folder.
    static var systemFolders: [String] {
        func children(of folder: String) -> [String] {
            ((try? FileManager.default.contentsOfDirectory(atPath: folder)) ?? []).map { "\(folder)/\($0)" }
        }
        let folders = ["", "/usr", "/usr/local"].flatMap { ["\($0)/lib", "\($0)/lib64"] }
        let multiarch: [String] = folders.flatMap(children).filter { $0.contains("-linux-") }
        let compilers: [String] = folders.flatMap { children(of: "\($0)/gcc").flatMap(children) }
        let chosen: String = ProcessInfo.processInfo.environment["LIBRARY_PATH"] ?? ""
        return folders + multiarch + compilers + chosen.components(separatedBy: ":").filter { !$0.isEmpty }
    }

    var folders: [String]

    /// The libraries that a module map links, as `-l` would name them.
    static func names(inModuleMap text: String) -> [String] {
        // Comments and other strings are matched too, so that nothing inside one counts.
        let token = #/(?s)//\V*|/\*.*?\*/|\blink\s*"([^"\v]+)"|"[^"]*"/#.wordBoundaryKind(.simple)
        return text.matches(of: token).compactMap { $0.1.map(String.init) }
    }

    /// The files that the linker won't find for the libraries that a package with this manifest names.
    func missingFiles(of names: [String], manifest: String) -> [String] {
        // A package that gives the linker folders may have its library in one of them. And a system without libc in
        // the usual folders keeps its libraries in a way of its own, as NixOS does.
        guard !manifest.contains("\"-L"), isInstalled("c") else { return [] }
        return names.filter { !isInstalled($0) }.map { files(of: $0)[0] }
    }

    private func isInstalled(_ name: String) -> Bool {
        folders.contains { folder in
            files(of: name).contains { FileManager.default.fileExists(atPath: "\(folder)/\($0)") }
        }
    }

    private func files(of name: String) -> [String] {
        name.hasPrefix(":") ? [String(name.dropFirst())] : ["lib\(name).so", "lib\(name).a"]
    }
}
