package import BulkheadManifest
internal import BulkheadSystem

/// What an executable says that it serves, read without running it.
package enum HelperManifest {
    private static let embedded: FileMemo<Result<[BindingRecord], UnreadableRecord>?> = FileMemo()

    /// Those that it embeds, and that of a sidecar beside it. It throws `UnreadableRecord`, or `SystemError` if the
    /// answer would depend on the moment.
    package static func bindings(of path: String) throws -> [BindingRecord] {
        let read = try ELFFile.read(path, memo: embedded) { file in
            let notes = file.notes()
            return Result { () throws(UnreadableRecord) in try notes.map(BindingRecord.init(note:)).compactMap { $0 } }
        }
        let own = try read?.get() ?? []
        let bytes: [UInt8]?
        do { bytes = try Files.contents(of: path + Sidecar.suffix, limit: Sidecar.largestBytes) } catch {
            throw error.isExhaustion ? error : UnreadableRecord(description: "its manifest can't be read (\(error))")
        }
        guard let bytes else { return own }
        let extra = try Sidecar.binding(from: bytes, executableName: Files.name(of: path))
        guard !own.contains(where: { $0.point == extra.point }) else {
            throw UnreadableRecord(
                description: "it has a manifest of its own for that point, and a \(Sidecar.suffix) too")
        }
        for name in extra.resources where (try? FileStatus(path: "\(Files.parent(of: path))/\(name)")) == nil {
            throw UnreadableRecord(description: "its manifest names the resources '\(name)', which are not beside it")
        }
        return own + [extra]
    }

    /// A test bundle has the manifest of each executable that it tests. The rest are what installers and editors call
    /// the old and the new file while they replace one.
    static func isCopy(_ name: String) -> Bool {
        let ending = name.split(separator: ".").last ?? ""
        return name.hasPrefix(".") || name.hasSuffix("~") || name.contains(";") || ending.hasPrefix("dpkg-")
            || ["xctest", "rpmnew", "rpmsave"].contains(ending)
    }
}
