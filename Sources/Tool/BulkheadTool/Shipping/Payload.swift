internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import BulkheadTrust

/// Executables, with their resources and libraries, laid out in one folder. SwiftPM has each look for libraries beside
/// itself, so they run from there as they are.
struct Payload {
    /// By path inside the folder.
    private(set) var files: [String: FileContent] = [:]
    /// The distribution's libraries that they need.
    private(set) var systemLibraries: Set<String> = []
    /// The programs that run those that are scripts.
    private(set) var interpreters: Set<String> = []
    private var sources: [String: String] = [:]
    let copiesLibraries: Bool

    init(copiesLibraries: Bool) { self.copiesLibraries = copiesLibraries }

    mutating func add(_ executable: Executable, resourceFolders: [String]) throws {
        if let name = executable.libraries.missing.first {
            throw Failure(
                "'\(executable.name)' needs the library \(name), which can't be found. Install it, or set LD_LIBRARY_PATH."
            )
        }
        try add(executable.path, as: executable.name, isExecutable: true)
        for suffix in [Sidecar.suffix, Signature.suffix] where (try? FileStatus(path: executable.path + suffix)) != nil
        {
            try add(executable.path + suffix, as: executable.name + suffix, isExecutable: false)
        }
        let (folder, own) = (
            Files.parent(of: executable.path), executable.libraries.libraries.filter { !SharedLibraries.isSystem($0) }
        )
        let beside = Set(own.map(Files.name)).filter { (try? FileStatus(path: "\(folder)/\($0)")) != nil }
        if copiesLibraries, beside.count < own.count, files[executable.name + Signature.suffix] != nil {
            CurrentProcess.warn(
                "The signature of '\(executable.name)' doesn't cover the libraries that are copied beside it. Sign it after "
                    + "`bulkhead bundle`.")
        }
        for library in executable.libraries.libraries {
            if SharedLibraries.isSystem(library) {
                systemLibraries.insert(library)
            } else if copiesLibraries {
                // One that is beside it is the one that was signed, even if the loader prefers a toolchain's.
                let name = Files.name(of: library)
                try add(beside.contains(name) ? "\(folder)/\(name)" : library, as: name, isExecutable: false)
            }
        }
        if try ELFFile.open(executable.path) == nil { interpreters.formUnion(executable.libraries.loaders.prefix(1)) }
        for folder in resourceFolders where (try? FileStatus(path: folder)) != nil {
            try addTree(folder, as: Files.name(of: folder), depth: 0)
        }
    }

    private mutating func add(_ source: String, as name: String, isExecutable: Bool) throws {
        let resolved = try Files.resolve(source)
        if let other = sources[name], other != resolved,
            try !Files.haveSameContents(other, resolved)
        {
            throw Failure("Both '\(other)' and '\(resolved)' would be copied as '\(name)'.")
        }
        sources[name] = resolved
        files[name] = .copy(of: resolved, isExecutable: isExecutable)
    }

    /// Links are followed, since what they lead to may not be shipped.
    private mutating func addTree(_ path: String, as name: String, depth: Int) throws {
        let status = try FileStatus(path: path)
        guard status.isDirectory, depth < 32 else {
            guard status.isRegular else {
                throw Failure("The resource '\(path)' is neither a file nor a folder that ends.")
            }
            return try add(path, as: name, isExecutable: status.isExecutable)
        }
        for entry in try Files.names(in: path) {
            try addTree("\(path)/\(entry)", as: "\(name)/\(entry)", depth: depth + 1)
        }
    }
}
