package import BulkheadManifest
package import BulkheadSystem

/// The files that the dynamic loader opens to start an executable, found as it would find them.
///
/// Only files that are themselves shared libraries are listed, never the folders searched, since the executable
/// chooses those and could name a home directory.
package struct SharedLibraries {
    /// What matters here of one dynamically linked file.
    private struct Facts {
        private static let known: FileMemo<Facts?> = FileMemo()

        let machine: UInt16
        let isSharedObject: Bool
        let interpreter: String?
        let linkage: ELFFile.Linkage

        static func of(_ path: String) throws(SystemError) -> Facts? {
            try ELFFile.read(path, memo: known) { file in
                guard let linkage = file.linkage() else { return nil }
                return Facts(
                    machine: file.machine, isSharedObject: file.isSharedObject, interpreter: file.interpreter(),
                    linkage: linkage)
            }
        }
    }

    private static let defaultFolders: [String] =
        ["/lib", "/usr/lib"].flatMap { ["\($0)/x86_64-linux-gnu", "\($0)/aarch64-linux-gnu", "\($0)64", $0] }
    private static let programFolders: [String] = ["/bin", "/usr/bin", "/usr/local/bin"]
    private static let unwinder: String = "libgcc_s.so.1"
    private static let deepestModule: Int = 4
    private static let largestCount: Int = 2048

    /// The dynamic loader and, for a script, its interpreter.
    package private(set) var loaders: [String] = []
    package private(set) var libraries: [String] = []
    /// The names of those that could not be found.
    package private(set) var missing: [String] = []

    /// With the loaders.
    var all: [String] { libraries + loaders }

    /// Whether a library belongs to the distribution, and so is installed rather than copied.
    package static func isSystem(_ library: String) -> Bool {
        // An executable spells these paths, and a unit grants a system library's whole folder.
        guard !library.utf8.split(separator: 0x2F).contains(where: { $0.elementsEqual("..".utf8) }) else {
            return false
        }
        return defaultFolders.contains(Files.parent(of: library))
            || defaultFolders.contains { $0.hasSuffix("-gnu") && library.hasPrefix($0 + "/") }
    }

    /// Whether it is one of the folders in which the loader looks for any library.
    package static func isLibraryFolder(_ path: String) -> Bool { defaultFolders.contains(path) }

    /// Where the distribution has libraries of these names.
    package static func systemPaths(of names: [String]) throws(SystemError) -> [String] {
        names.flatMap(try LibraryCache.current().paths)
    }

    /// `libraryPath` is the value of `LD_LIBRARY_PATH`. What can't be found is left for the loader to report.
    /// `modules` are folders of libraries that it may load later, whose own needs are listed too.
    package init(of executable: String, modules: [String] = [], libraryPath: String?) throws(SystemError) {
        var executable = executable
        if try Facts.of(executable) == nil, let interpreter = try Self.interpreter(ofScript: executable) {
            loaders.append(interpreter)
            executable = interpreter
        }
        guard let program = try Facts.of(executable) else { return }
        let (machine, linkage) = (program.machine, program.linkage)
        if let path = program.interpreter, try Self.linkage(ofLibrary: path, machine: machine) != nil {
            loaders.append(path)
        }

        let cache = try LibraryCache.current()
        let fromEnvironment = Self.folders(in: libraryPath, origin: executable)
        // glibc loads its unwinder by name, when a thread exits or is cancelled.
        var first = linkage
        first.needed.append(Self.unwinder)
        var pending = Queue<(path: String, linkage: ELFFile.Linkage, inherited: [String])>()
        pending.append((executable, first, []))
        for module in modules.flatMap({ Self.modules(in: $0, depth: 0) }) {
            if let linkage = try Self.linkage(ofLibrary: module, machine: machine) {
                pending.append((module, linkage, []))
            }
        }
        var seen: Set<String> = []

        while let (path, linkage, above) = pending.popFirst(), seen.count < Self.largestCount {
            let own = linkage.searchPath == nil ? Self.folders(in: linkage.inheritedSearchPath, origin: path) : []
            let inherited = own + above
            let folders =
                (linkage.searchPath == nil ? inherited : []) + fromEnvironment
                + Self.folders(in: linkage.searchPath, origin: path)
            for name in linkage.needed where seen.insert(name).inserted {
                let found = try Self.find(name, in: folders, cache: cache, machine: machine)
                if found.isEmpty, name != Self.unwinder { missing.append(name) }
                for (library, linkage) in found {
                    libraries.append(library)
                    pending.append((library, linkage, inherited))
                }
            }
        }
    }

    /// What the modules in these folders link, whichever program loads them.
    static func needed(byModulesIn folders: [String]) -> [String] {
        let first = folders.lazy.flatMap { modules(in: $0, depth: 0) }.first { (try? Facts.of($0)) != nil }
        return first.flatMap { try? SharedLibraries(of: $0, modules: folders, libraryPath: nil).libraries } ?? []
    }

    private static func modules(in path: String, depth: Int) -> [String] {
        guard let names = try? Files.names(in: path) else {
            return Files.name(of: path).firstRange(of: ".so") == nil ? [] : [path]
        }
        return depth < deepestModule ? names.flatMap { modules(in: "\(path)/\($0)", depth: depth + 1) } : []
    }

    /// The script names it, so only one of the system's programs counts.
    private static func interpreter(ofScript path: String) throws(SystemError) -> String? {
        var start: [UInt8] = []
        do { start = try Descriptor(reading: path).read(256, at: 0) } catch { if error.isExhaustion { throw error } }
        guard start.starts(with: "#!".utf8),
            let word = start.dropFirst(2).prefix(while: { $0 != 0x0A }).split(whereSeparator: { $0 <= 0x20 }).first
        else { return nil }
        let program = String(decoding: word, as: UTF8.self)
        guard programFolders.contains(Files.parent(of: program)), try Facts.of(program) != nil else { return nil }
        return program
    }

    private static func find(
        _ name: String, in folders: [String], cache: LibraryCache, machine: UInt16
    ) throws(SystemError) -> [(String, ELFFile.Linkage)] {
        func libraries(among paths: [String], most: Int) throws(SystemError) -> [(String, ELFFile.Linkage)] {
            var found: [(String, ELFFile.Linkage)] = []
            for path in paths where found.count < most {
                if let linkage = try linkage(ofLibrary: path, machine: machine) { found.append((path, linkage)) }
            }
            return found
        }
        if name.utf8.contains(UInt8(ascii: "/")) { return try libraries(among: [name], most: 1) }
        var found = try libraries(among: folders.map { "\($0)/\(name)" }, most: 1)
        if found.isEmpty { found = try libraries(among: cache.paths(of: name), most: .max) }
        if found.isEmpty { found = try libraries(among: defaultFolders.map { "\($0)/\(name)" }, most: 1) }
        return found
    }

    private static func linkage(ofLibrary path: String, machine: UInt16) throws(SystemError) -> ELFFile.Linkage? {
        guard let facts = try Facts.of(path), facts.isSharedObject, facts.machine == machine else { return nil }
        return facts.linkage
    }

    /// A relative folder is left out, since a confined helper doesn't share its host's working directory.
    private static func folders(in list: String?, origin file: String) -> [String] {
        guard let list else { return [] }
        let origin = Files.parent(of: file)
        return list.split(separator: ":").prefix(256).compactMap { folder in
            for variable in ["$ORIGIN", "${ORIGIN}"] where folder.hasPrefix(variable) {
                return origin + folder.dropFirst(variable.count)
            }
            return folder.hasPrefix("/") ? String(folder) : nil
        }
    }
}

extension Policy {
    /// The folders that its `LoadableModules` match on this machine.
    package var moduleFolders: [String] { subjects(of: .loadableModules).flatMap(Files.matching) }
}
