internal import Bulkhead
internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadSystem

/// A host or a helper on disk, as its embedded manifest describes it. It is never run.
struct Executable: Sendable {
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

    static func supervisor() throws -> Executable {
        let (name, folder) = (UnitFiles.supervisorName, try productsFolder())
        guard (try? FileStatus(path: "\(folder)/\(name)")) == nil else { return try Executable("\(folder)/\(name)") }
        throw Failure("\(name) is not beside this tool. Build it with `swift build --product \(name)`.")
    }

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
        let embedded = try ELFFile.open(path)?.notes()
        guard embedded != nil || (try? FileStatus(path: path + Sidecar.suffix)) != nil else {
            throw Failure("'\(word)' is not a 64-bit ELF executable, and has no \(Sidecar.suffix) beside it.")
        }
        buildID = embedded?.compactMap(\.buildID).first
        libraries = try SharedLibraries(of: path, libraryPath: CurrentProcess.environmentValue("LD_LIBRARY_PATH"))
        // A point may be defined in a dynamic library.
        var notes = embedded ?? []
        for library in libraries.libraries where !SharedLibraries.isSystem(library) {
            notes += try ELFFile.open(library)?.notes() ?? []
        }
        do {
            points = try notes.compactMap { try PointRecord(note: $0) }.sorted { $0.identifier < $1.identifier }
            bindings = try HelperManifest.bindings(of: path)
            interfaces = try notes.compactMap { try InterfaceRecord(note: $0) }
            messageTypes = try notes.compactMap { try MessageTypeRecord(note: $0) }
        } catch {
            throw Failure("Can't read '\(word)': \(error).")
        }
    }

    var name: String { Files.name(of: path) }

    func requireManifest() throws {
        guard points.isEmpty, bindings.isEmpty else { return }
        throw Failure("'\(path)' neither defines nor serves an extension point. Its targets need BulkheadPlugin.")
    }

    var resourceFolders: [String] {
        bindings.flatMap { HelperDescription(binding: $0, executable: path, policy: Policy()).resourceFolders }
    }

    func contents() throws -> Contents { try Contents(of: path, resourceFolders: resourceFolders) }

    func requireHost() throws {
        try requireManifest()
        guard !bindings.isEmpty else { return }
        throw Failure("'\(name)' is a helper. Name its host, whose definition of the point is the one in force.")
    }

    func requireOpenPoints() throws -> [PointRecord] {
        try requireHost()
        let open = points.filter { $0.scope == .open }
        guard open.isEmpty else { return open }
        throw Failure("'\(name)' takes no separate extensions, since none of its points has Scope(restriction: .none).")
    }

    /// The helpers for one of its points that ship with it.
    func helpers(for point: PointRecord) throws -> [HelperDescription] {
        let found = try HelperSearch(for: point, host: path).bundled
        guard point.identifier == StockHelper.vault.point, !StockHelper.vault.apps(among: points).isEmpty else {
            return try found.map { try $0.description(for: point) }
        }
        return try found.flatMap { identity in
            try StockHelper.vault.apps(among: points).map { app in
                var own = identity
                own.tenant = app
                return try own.description(for: point)
            }
        }
    }

    /// What its points' permissions lead to, and it doesn't have.
    func missingHelpers() throws -> [String] {
        try points.flatMap { point -> [String] in
            let wanted = point.policy.permissions.compactMap(\.point)
            return try Set(wanted).sorted().compactMap { other -> String? in
                let found = points.first { $0.identifier == other }
                guard try found.map({ try $0.scope != .open && helpers(for: $0).isEmpty }) ?? true else { return nil }
                return "'\(point.identifier)' lets helpers use '\(other)', for which no helper ships with '\(name)'."
                    + (StockHelper.serving(other).map { " Have its target depend on the products \($0.products)." }
                        ?? "")
            }
        }
    }

    /// All that ship with it, of which there must be some unless others can supply them.
    func requireHelpers() throws -> [HelperDescription] {
        try requireHost()
        var all: [HelperDescription] = []
        for point in points {
            let found = try helpers(for: point)
            // The same helper twice, as when an old copy is left beside it, would need one unit to be two.
            if Set(found.map { UnitName($0).stem }).count < found.count {
                _ = try HelperSearch(for: point, host: path).only()
            }
            all += found
        }
        if all.isEmpty, !points.contains(where: { $0.scope == .open }) {
            _ = try HelperSearch(for: points[0], host: path).only()
        }
        for point in points where point.scope != .open && !all.contains(where: { $0.binding.point == point.identifier })
        {
            CurrentProcess.warn("No helper for '\(point.identifier)' ships with '\(name)', so that point is left out.")
        }
        for message in try missingHelpers() { CurrentProcess.warn(message) }
        try ELFFile.Hardening.warn(ofLackIn: all)
        return all
    }
}
