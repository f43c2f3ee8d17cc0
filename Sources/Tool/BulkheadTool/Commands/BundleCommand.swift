internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import BulkheadTrust

enum BundleCommand: Command {
    private struct Report: Encodable {
        struct Library: Encodable {
            let name: String
            /// The Debian package that it comes from here, if that is known.
            let package: String?
        }

        let host: String
        let files: [String]
        let systemLibraries: [Library]
    }

    static let help: Help = Help(
        name: "bundle", summary: "Gather a host, or a separate extension, and all that it needs into one folder",
        usage: "EXECUTABLE --output DIR [--json]",
        details:
            "The folder can be moved, and needs no Swift toolchain. The system's own libraries are listed, not copied.",
        options: ["--output DIR": "Where to put it", "--json": "Print the result as JSON"], operands: 1...1,
        examples: [".build/release/Notes --output dist/notes", ".build/release/Spelling --output dist/spelling"])

    static func run(_ arguments: Arguments) throws -> Int32 {
        let output = absolute(try arguments.required("--output"))
        let host = try Executable(arguments.operands[0])
        var payload = Payload(copiesLibraries: true)
        var paths: Set<String> = []
        try payload.add(host, resourceFolders: host.bindings.isEmpty ? resourceFolders(of: host) : host.resourceFolders)
        let served = host.points.filter { point in host.bindings.contains { $0.point == point.identifier } }
        if host.bindings.isEmpty
            || served.count == host.bindings.count && !served.contains(where: { $0.scope == .open })
        {
            for helper in try host.requireHelpers() {
                try payload.add(Executable(helper.executable), resourceFolders: helper.resourceFolders)
                paths.formUnion(helper.policy.subjects(of: .readPath) + helper.policy.subjects(of: .programFolder))
            }
            // The host needs it to install an extension's units.
            if host.points.contains(where: { $0.scope == .open }) {
                try payload.add(.supervisor(), resourceFolders: [])
            }
        } else {
            try ELFFile.Hardening.warn(
                ofLackIn: served.map {
                    HelperDescription(binding: host.bindings[0], executable: host.path, policy: $0.policy)
                })
        }
        try Transaction.runWhole {
            for (name, content) in payload.files { try $0.put(content, at: "\(output)/\(name)") }
        }
        try warnIfLibrariesGoUnseen(among: payload.files.keys.sorted(), in: output)

        var system = payload.systemLibraries
        if host.bindings.isEmpty {
            system.formUnion(try SharedLibraries.systemPaths(of: [SeccompFilter.libraryName]).prefix(1))
        }
        if host.bindings.isEmpty,
            host.points.contains(where: {
                $0.scope == .open || $0.policy.signingKeys != nil || $0.policy.allows(.vaultGroup)
            })
        {
            system.formUnion(try SharedLibraries.systemPaths(of: Signature.libraryNames).prefix(1))
        }
        let libraries = system.map(Files.name).sorted()
        let packages = debianPackages(of: system)
        let report = Report(
            host: "\(output)/\(host.name)", files: payload.files.keys.sorted(),
            systemLibraries: libraries.map { Report.Library(name: $0, package: packages[$0]) })
        if arguments.has("--json") {
            print(try json(report))
        } else {
            print(table(summary(of: report, reading: paths).map { [$0] }))
        }
        return 0
    }

    private static func warnIfLibrariesGoUnseen(among names: [String], in folder: String) throws {
        for name in names where !name.contains("/") && !name.contains(".so") {
            guard let linkage = try ELFFile.open("\(folder)/\(name)")?.linkage(),
                linkage.needed.contains(where: names.contains),
                (linkage.searchPath ?? linkage.inheritedSearchPath)?.contains("ORIGIN") != true
            else { continue }
            CurrentProcess.warn(
                "'\(name)' doesn't look for libraries beside itself, so it will need the toolchain. Give its target the "
                    + "linker setting \(PackageTemplate.besideItself).")
        }
    }

    private static func summary(of report: Report, reading paths: Set<String>) -> [String] {
        let packages = Set(report.systemLibraries.compactMap(\.package)).sorted()
        let needs =
            (packages.isEmpty ? [] : ["apt-get install " + packages.joined(separator: " ")])
            + report.systemLibraries.filter { $0.package == nil }.map(\.name)
        func section(_ title: String, _ lines: [String]) -> [String] {
            lines.isEmpty ? [] : [title] + lines.map { "  " + $0 }
        }
        return ["Bundled \(report.host) with \(report.files.count - 1) other files."]
            + section("Where it runs, it needs system libraries, which --json lists:", needs)
            + section("Its helpers may read these paths, whose files are not in the bundle:", paths.sorted())
    }

    /// A host has no record of its resources, but `Bundle.module` has each folder's name in the executable.
    private static func resourceFolders(of host: Executable) throws -> [String] {
        let folder = Files.parent(of: host.path)
        let names = try Files.names(in: folder).filter { $0.hasSuffix(".resources") || $0.hasSuffix(".bundle") }
        let contents = names.isEmpty ? [] : try Descriptor(reading: host.path).contents()
        // Swift Build's code adds the ending itself.
        return names.filter { contents.contains(text: $0.hasSuffix(".bundle") ? String($0.dropLast(7)) : $0) }
            .map { "\(folder)/\($0)" }
    }

    /// By the library's name, from dpkg's lists of installed files.
    private static func debianPackages(of libraries: Set<String>) -> [String: String] {
        let database = "/var/lib/dpkg/info"
        var packages: [String: String] = [:]
        for list in (try? Files.names(in: database)) ?? [] where list.hasSuffix(".list") && list.contains(":") {
            guard let contents = try? Descriptor(reading: "\(database)/\(list)").contents() else { continue }
            for library in libraries
            where contents.contains(text: "/\(Files.name(of: Files.parent(of: library)))/\(Files.name(of: library))\n")
            {
                packages[Files.name(of: library)] = String(list.prefix { $0 != ":" })
            }
        }
        return packages
    }
}
