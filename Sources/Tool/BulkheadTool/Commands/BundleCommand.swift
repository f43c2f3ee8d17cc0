internal import BulkheadLaunch
internal import BulkheadManifest
internal import BulkheadRuntime
internal import BulkheadSystem
internal import BulkheadTrust

enum BundleCommand: Command {
    private struct Report: Encodable {
        struct Need: Encodable {
            let name: String
            /// The Debian package that it comes from here, if that is known.
            let package: String?
        }

        let host: String
        let files: [String]
        let systemLibraries: [Need]
        /// Those of the helpers that are scripts, by path.
        let interpreters: [Need]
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
        let packages = debianPackages(of: system.union(payload.interpreters))
        let libraries = system.map { Report.Need(name: Files.name(of: $0), package: packages[$0]) }
        let report = Report(
            host: "\(output)/\(host.name)", files: payload.files.keys.sorted(),
            systemLibraries: libraries.sorted { $0.name < $1.name },
            interpreters: payload.interpreters.sorted().map { Report.Need(name: $0, package: packages[$0]) })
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
        let all = report.systemLibraries + report.interpreters
        let packages = Set(all.compactMap(\.package)).sorted()
        let needs =
            (packages.isEmpty ? [] : ["apt-get install " + packages.joined(separator: " ")])
            + all.filter { $0.package == nil }.map(\.name)
        func section(_ title: String, _ lines: [String]) -> [String] {
            lines.isEmpty ? [] : [title] + lines.map { "  " + $0 }
        }
        return ["Bundled \(report.host) with \(report.files.count - 1) other files."]
            + section("Where it runs, it needs files of the system's, which --json lists:", needs)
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

    /// By the file's path, from dpkg's lists of installed files.
    private static func debianPackages(of paths: Set<String>) -> [String: String] {
        let database = "/var/lib/dpkg/info"
        let lists = ((try? Files.names(in: database)) ?? []).filter { $0.hasSuffix(".list") }
        var packages: [String: String] = [:]
        for list in lists {
            guard let contents = try? Descriptor(reading: "\(database)/\(list)").contents() else { continue }
            var package = String(list.dropLast(".list".count).prefix { $0 != ":" })
            // Python's executable is in python3.11-minimal, and most of its standard library comes only with python3.11.
            if package.hasSuffix("-minimal"), case let whole = String(package.dropLast("-minimal".count)),
                lists.contains(whole + ".list")
            {
                package = whole
            }
            for path in paths {
                // Where /bin and /lib are links into /usr, a list may have either path.
                let short = path.hasPrefix("/usr/") ? path.dropFirst("/usr".count) : path[...]
                if contents.contains(text: "\n\(short)\n") || contents.contains(text: "\n/usr\(short)\n") {
                    packages[path] = package
                }
            }
        }
        return packages
    }
}
