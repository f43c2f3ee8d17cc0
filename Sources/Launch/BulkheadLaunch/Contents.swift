internal import BulkheadManifest
package import BulkheadSystem
package import BulkheadTrust

/// The files that make up one program: its executable and, beside that, its sidecar manifest, its resources and the
/// libraries that it needs. They are what is signed, approved and installed. Libraries elsewhere are the machine's.
package struct Contents {
    package struct Item {
        /// As in `FileDigest`.
        package let name: String
        package let path: String
        package let status: FileStatus
    }

    private static let mostFiles: Int = 20_000

    package let executable: String
    package private(set) var items: [Item] = []
    package let libraries: SharedLibraries
    private let folder: String

    /// `executable` has no links in it.
    package init(of executable: String, resourceFolders: [String]) throws {
        (self.executable, folder) = (executable, Files.parent(of: executable))
        libraries = try SharedLibraries(of: executable, libraryPath: CurrentProcess.environmentValue("LD_LIBRARY_PATH"))
        try add(executable, as: FileDigest.executable, within: folder)
        let needed = libraries.libraries + libraries.missing
        // One that is beside it counts even if the loader prefers another here, since elsewhere it may not.
        let beside = try Set(needed.map { "\(folder)/\(Files.name(of: $0))" }).filter {
            try ELFFile.open($0)?.isSharedObject == true
        }
        for path in beside.union(libraries.all.compactMap { Self.path($0, inside: folder) }).sorted() {
            try add(path, as: relative(path), within: folder)
        }
        for path in [executable + Sidecar.suffix] + Set(resourceFolders).sorted()
        where (try? FileStatus(path: path, followingLinks: false)) != nil {
            let isSidecar = path == executable + Sidecar.suffix
            try add(path, as: isSidecar ? FileDigest.sidecar : relative(path), within: isSidecar ? folder : path)
        }
    }

    private func relative(_ path: String) -> String {
        String(decoding: path.utf8.dropFirst(folder.utf8.count + 1), as: UTF8.self)
    }

    /// The path with no links or dots in its folders, if that is inside `limit`.
    private static func path(_ path: String, inside limit: String) -> String? {
        guard let parent = try? Files.resolve(Files.parent(of: path)),
            (parent + "/").utf8.starts(with: (limit + "/").utf8)
        else { return nil }
        return "\(parent)/\(Files.name(of: path))"
    }

    private mutating func add(_ path: String, as name: String, within limit: String) throws {
        // Otherwise installing it would copy, and so grant, whatever a link of its own choosing leads to. The folder
        // that it was unpacked in may be the user's home, so a resource must stay among the resources.
        guard let target = try? Files.resolve(path), target == limit || Self.path(target, inside: limit) != nil else {
            throw TrustError("'\(relative(path))' is a link that leads out of its folder")
        }
        let status = try FileStatus(path: path)
        guard items.count < Self.mostFiles, name.utf8.count(where: { $0 == 0x2F }) < 32 else {
            throw TrustError("it has more than \(Self.mostFiles) files, or folders without end")
        }
        if status.isRegular { return items.append(Item(name: name, path: path, status: status)) }
        guard status.isDirectory, try !FileStatus(path: path, followingLinks: false).isLink else {
            throw TrustError("'\(relative(path))' is neither a file nor a folder")
        }
        for entry in try Files.names(in: path) { try add("\(path)/\(entry)", as: "\(name)/\(entry)", within: limit) }
    }

    package func digests() throws -> [FileDigest] {
        try items.map { try FileDigest(name: $0.name, of: Descriptor(reading: $0.path), status: $0.status) }
    }

    /// Its signature, which matches these files, or nil if it has none. `keys` are those that a point requires.
    package func signature(requiring keys: [String]?) throws -> Signature? {
        let signature = try Signature.beside(executable)
        if let keys, !keys.contains(signature?.key ?? "") {
            let state = signature.map { "signed with the key \($0.key)" } ?? "not signed"
            throw TrustError("it is \(state), and must be signed with \(keys.joined(separator: " or "))")
        }
        try signature?.check(digests())
        return signature
    }

    /// Throws if another user than root and this one could change any code or file that it uses.
    package func requireSafeFromOthers() throws {
        let outside = try libraries.all.map { ($0, try FileStatus(path: $0)) }
        for (path, status) in items.map({ ($0.path, $0.status) }) + outside {
            if status.isWritableByAll { throw TrustError("any user can change '\(path)'") }
            guard [0, CurrentProcess.user].contains(status.owner) else {
                throw TrustError("'\(path)' belongs to another user")
            }
        }
    }

    package var statuses: [String: FileStatus] { Dictionary(items.map { ($0.path, $0.status) }) { $1 } }
}

extension HelperDescription {
    /// Checks its signature against the keys that its point requires, and notes which files were checked.
    package mutating func verify() throws(BulkheadError) {
        do {
            let contents = try Contents(of: executable, resourceFolders: resourceFolders)
            signingKey = try contents.signature(requiring: policy.signingKeys)?.key
            verifiedFiles = contents.statuses
        } catch {
            throw BulkheadError(unusable: executable, cause: error)
        }
    }
}

extension BulkheadError {
    package init(unusable name: String, cause: any Error) {
        self.init(
            code: .invalidExtension, message: "'\(name)' can't be used, because \(cause).".printable, cause: cause)
    }
}
