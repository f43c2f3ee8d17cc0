internal import Bulkhead
internal import BulkheadLaunch
internal import BulkheadLinux
internal import BulkheadManifest

/// A host or a helper on disk, as its embedded manifest describes it. It is never run.
struct Executable {
    /// Absolute, with no links in it.
    let path: String
    let buildID: String?
    let libraries: SharedLibraries
    let points: [PointRecord]
    let bindings: [BindingRecord]
    let interfaces: [InterfaceRecord]
    let messageTypes: [MessageTypeRecord]

    /// Where this tool is, which under `swift run` is where the package's products are.
    static func productsFolder() throws -> String { Files.parent(of: try CurrentProcess.executablePath()) }

    /// Takes a path, or the name of a product.
    static func locate(_ word: String) throws -> String {
        let candidates = word.contains("/") ? [word] : [word, "\(try productsFolder())/\(word)"]
        guard let path = candidates.first(where: { (try? FileStatus(path: $0))?.isRegular == true }) else {
            throw Failure("There is no executable '\(word)'. Give its path, or build it first with `swift build`.")
        }
        return try Files.resolve(path)
    }

    init(_ word: String) throws {
        path = try Self.locate(word)
        _ = try Descriptor(reading: path)
        guard let file = try ELFFile.open(path) else { throw Failure("'\(word)' is not a 64-bit ELF executable.") }
        buildID = file.buildID()
        libraries = try SharedLibraries(of: path, libraryPath: CurrentProcess.environmentValue("LD_LIBRARY_PATH"))
        // A point may be defined in a dynamic library.
        var notes = file.notes()
        for library in libraries.libraries where !SharedLibraries.isSystem(library) {
            notes += try ELFFile.open(library)?.notes() ?? []
        }
        do {
            points = try notes.compactMap { try PointRecord(note: $0) }.sorted { $0.identifier < $1.identifier }
            bindings = try notes.compactMap { try BindingRecord(note: $0) }
            interfaces = try notes.compactMap { try InterfaceRecord(note: $0) }
            messageTypes = try notes.compactMap { try MessageTypeRecord(note: $0) }
        } catch {
            throw Failure("Can't read '\(word)': \(error).")
        }
    }

    var name: String { fileName(of: path) }

    func requireManifest() throws {
        guard points.isEmpty, bindings.isEmpty else { return }
        throw Failure("'\(path)' neither defines nor serves an extension point. Its targets need BulkheadPlugin.")
    }

    /// The helpers for one of its points that ship with it.
    func helpers(for point: PointRecord) throws -> [HelperDescription] {
        try HelperSearch(for: point, host: path).identities.map { $0.description(under: point.policy) }
    }

    /// All that ship with it, of which there must be some.
    func requireHelpers() throws -> [HelperDescription] {
        try requireManifest()
        guard bindings.isEmpty else {
            throw Failure("'\(name)' is a helper. Name its host, whose definition of the point is the one in force.")
        }
        var all: [HelperDescription] = []
        for point in points {
            let found = try helpers(for: point)
            // The same helper twice, as when an old copy is left beside it, would need one unit to be two.
            if Set(found.map { UnitName($0.binding).stem }).count < found.count {
                _ = try HelperSearch(for: point, host: path).only()
            }
            all += found
        }
        if all.isEmpty { _ = try HelperSearch(for: points[0], host: path).only() }
        for point in points where !all.contains(where: { $0.binding.point == point.identifier }) {
            CurrentProcess.warn("No helper for '\(point.identifier)' ships with '\(name)', so that point is left out.")
        }
        return all
    }
}

func fileName(of path: String) -> String { path.split(separator: "/").last.map(String.init) ?? path }
