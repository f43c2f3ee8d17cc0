package import BulkheadLaunch
package import BulkheadManifest
internal import BulkheadSystem
internal import BulkheadTrust

/// Puts a separate extension in place, with its units if it is to have any, and takes it away again. The units are
/// written from the host's definition of the point, whatever the extension was built with.
package struct ExtensionInstaller {
    private let point: PointRecord
    private let scope: UnitScope
    /// For a package: what goes before each path while it is written. Nothing is then said to a manager.
    private let stagingRoot: String?

    package init(point: PointRecord, scope: UnitScope, stagingRoot: String? = nil) {
        (self.point, self.scope, self.stagingRoot) = (point, scope, stagingRoot)
    }

    /// Returns its bundle identifier. The supervisor is looked for around `host`, and then around this program.
    package func install(_ path: String, units access: UnitFiles.Access?, host: String) throws -> String {
        guard point.scope == .open else {
            throw BulkheadError(
                code: .misuse,
                message:
                    "'\(point.identifier)' takes only helpers that ship with its host. Give it Scope(restriction: .none)."
            )
        }
        let package: ExtensionPackage
        do {
            let (executable, binding) = try ExtensionPackage.find(at: Files.resolve(path), for: [point])
            package = try ExtensionPackage(executable: executable, binding: binding, point: point)
        } catch {
            throw BulkheadError(unusable: path, cause: error)
        }
        let id = package.helper.binding.bundleIdentifier
        guard try !HelperSearch(for: point, host: host).bundled.contains(where: { $0.bundleIdentifier == id }) else {
            throw BulkheadError(
                unusable: path, cause: TrustError("a helper of the host's own has the identifier '\(id)'"))
        }
        guard
            let parent = ExtensionFolders.installation(for: point.identifier, in: scope, isPackaged: stagingRoot != nil)
        else {
            throw BulkheadError(code: .systemFailure, message: "Can't install '\(id)', since HOME is not set.")
        }
        try changing(parent, "install '\(id)'") {
            try replace(id, in: parent, with: package, access: access, host: host)
        }
        return id
    }

    package func remove(folder: String) throws {
        let (parent, id) = (Files.parent(of: folder), Files.name(of: folder))
        try changing(parent, "remove '\(id)'") {
            let aside = try Files.makeUniqueDirectory(startingWith: "\(parent)/.old-")
            defer { Files.removeTree(aside) }
            try units(for: id).replace(with: []) { transaction in
                try transaction.move(folder, to: "\(aside)/extension")
                for scope in Set([.user, scope]) {
                    try Approval.path(for: id, point: point.identifier, in: scope).map(transaction.remove)
                }
            }
        }
    }

    private func onDisk(_ path: String) -> String { (stagingRoot ?? "") + path }

    private func units(for id: String) -> ExtensionUnits {
        ExtensionUnits(
            id: id, name: UnitName(point: point.identifier, extension: id), scope: scope, stagingRoot: stagingRoot)
    }

    /// Whether any process is changing the extensions among which this executable is, or has only just finished.
    package static func isAtWork(on executable: String) -> Bool {
        let folder = Files.parent(of: executable)
        return (try? Descriptor(reading: Files.parent(of: folder)).tryLock()) == false
            || FileSnapshot(of: folder).isRecent
    }

    /// Changes to one point's folder take turns.
    private func changing(_ parent: String, _ action: String, _ body: () throws -> Void) throws {
        do {
            try Transaction.run { try $0.makeFolder(onDisk(parent)) }
            let lock = try OpenFile(Descriptor(reading: onDisk(parent)))
            try lock.waitForLock()
            // What an installer that was killed has left.
            for name in try Files.names(in: onDisk(parent)) where name.hasPrefix(".new-") || name.hasPrefix(".old-") {
                Files.removeTree("\(onDisk(parent))/\(name)")
            }
            try withExtendedLifetime(lock, body)
        } catch let error as SystemError {
            let advice = scope == .system && CurrentProcess.user != 0 ? "An extension for all users needs root." : ""
            throw BulkheadError(failedTo: "\(action) (\(error.call))", cause: error, advice: advice)
        } catch let error as BulkheadError {
            throw error
        } catch {
            throw BulkheadError(code: .systemFailure, message: "Can't \(action): \(error).".printable, cause: error)
        }
    }

    private func replace(
        _ id: String, in parent: String, with source: ExtensionPackage, access: UnitFiles.Access?, host: String
    ) throws {
        let work = try Files.makeUniqueDirectory(startingWith: "\(onDisk(parent))/.new-")
        defer { Files.removeTree(work) }
        let (staged, name) = ("\(try Files.resolve(work))/\(id)", Files.name(of: source.helper.executable))
        let supervisor = try access.map { _ in try Supervisor(for: point, host: host) }
        try Transaction.run { transaction in
            let from = Files.parent(of: source.helper.executable)
            let signature = source.signature.map { _ in [source.helper.executable + Signature.suffix] } ?? []
            for path in source.contents.items.map(\.path) + signature {
                let isExecutable = source.contents.statuses[path]?.isExecutable == true
                let relative = String(decoding: path.utf8.dropFirst(from.utf8.count), as: UTF8.self)
                try transaction.put(.copy(of: path, isExecutable: isExecutable), at: staged + relative)
            }
            try supervisor?.copy(into: staged, with: transaction)
        }
        // The source may have changed while it was copied, so the copy is what counts.
        let (executable, binding) = try ExtensionPackage.find(at: "\(staged)/\(name)", for: [point])
        let copy = try ExtensionPackage(executable: executable, binding: binding, point: point)
        guard copy.terms == source.terms, binding == source.helper.binding else {
            throw TrustError("it changed while it was being copied")
        }
        try copy.contents.requireSafeFromOthers()

        let folder = "\(stagingRoot == nil ? try Files.resolve(parent) : parent)/\(id)"
        var files: [(name: String, text: String)] = []
        if let access {
            func placed(_ path: String) -> String {
                path.hasPrefix(staged + "/") ? folder + path.dropFirst(staged.count) : path
            }
            var helper = copy.helper
            helper.executable = placed(executable)
            // The loader may prefer a toolchain's library here, which another machine or another user won't have.
            let libraries = copy.contents.libraries.libraries.map { library in
                [library, "\(staged)/\(Files.name(of: library))"].last { copy.contents.statuses[$0] != nil } ?? library
            }
            let placement = UnitFiles.Placement(
                supervisor: Supervisor.path(in: folder), loaders: copy.contents.libraries.loaders,
                libraries: libraries.map(placed))
            files = try UnitFiles(for: helper, scope: scope, placement: placement, access: access).render()
        }
        try units(for: id).replace(with: files) { try $0.move(staged, to: onDisk(folder)) }
    }
}

/// The program that an extension's unit runs. It comes from the host, never from the extension.
private struct Supervisor {
    private let file: String

    static func path(in folder: String) -> String { "\(folder)/.supervisor/\(UnitFiles.supervisorName)" }

    init(for point: PointRecord, host: String) throws {
        let folders = try [host, CurrentProcess.executablePath()].map(Files.parent).flatMap {
            [$0, "\(Files.parent(of: $0))/libexec/\(point.bundleIdentifier)"]
        }
        guard
            let found = folders.map({ "\($0)/\(UnitFiles.supervisorName)" }).first(where: {
                (try? FileStatus(path: $0)) != nil
            })
        else {
            throw TrustError(
                "units need \(UnitFiles.supervisorName), which is not beside the host. Ship the host with `bulkhead bundle`, "
                    + "or have its target depend on that product")
        }
        file = found
    }

    /// With the libraries that SwiftPM links it to, which it looks for beside itself.
    func copy(into folder: String, with transaction: Transaction) throws {
        let destination = Self.path(in: folder)
        guard (try? FileStatus(path: Files.parent(of: destination))) == nil else {
            throw TrustError("it has files where the supervisor goes")
        }
        try transaction.put(.copy(of: file, isExecutable: true), at: destination)
        for library in try SharedLibraries(of: file, libraryPath: nil).libraries
        where !SharedLibraries.isSystem(library) {
            try transaction.put(
                .copy(of: library, isExecutable: false),
                at: "\(Files.parent(of: destination))/\(Files.name(of: library))")
        }
    }
}
