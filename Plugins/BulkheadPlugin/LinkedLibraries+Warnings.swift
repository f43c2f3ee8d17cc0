import Foundation
import PackagePlugin

extension LinkedLibraries {
    init(context: PluginContext) {
        let compiler = try? context.tool(named: "swiftc").url.resolvingSymlinksInPath()
        let toolchain = compiler?.deletingLastPathComponent().appending(path: "../lib/swift/linux").path
        self.init(folders: Self.systemFolders + (toolchain.map { [$0] } ?? []))
    }

    /// A missing library is only a warning, because a plugin can't see the folders that a command line gives the linker.
    func warn(about target: any Target, manifest: URL) throws {
        func text(of file: URL) throws -> String { String(decoding: try Data(contentsOf: file), as: UTF8.self) }
        var names = target.sourceModule?.linkedLibraries ?? []
        // What pkg-config has found is there, in whatever folder.
        if let library = target as? SystemLibraryTarget, library.linkerFlags.isEmpty {
            names = Self.names(inModuleMap: try text(of: library.directoryURL.appending(path: "module.modulemap")))
        }
        guard !names.isEmpty else { return }
        for file in missingFiles(of: names, manifest: try text(of: manifest)) {
            Diagnostics.warning(
                "can't find \(file), which '\(target.name)' links; install the library's development package "
                    + "(-dev or -devel). To find its name, run 'apt-file search \(file)' or 'dnf provides \"*/\(file)\"'"
            )
        }
    }
}
