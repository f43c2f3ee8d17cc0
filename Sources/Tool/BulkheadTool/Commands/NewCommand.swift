internal import BulkheadManifest
internal import BulkheadSystem
internal import FoundationEssentials

enum NewCommand: Command {
    static let help: Help = Help(
        name: "new", summary: "Write a package with a working host, API and helper",
        usage: "[--wrap LIBRARY [--header HEADER]] [--bulkhead PATH] NAME",
        details:
            "NAME is the folder to make, and its last part names the package. It depends on the Bulkhead that built this tool.\n"
            + "With --wrap, NAME can be left out, and is then the library's.",
        options: [
            "--wrap LIBRARY": "Have the helper call this C library, named as for pkg-config, and add a test",
            "--header HEADER": "The library's main header, if that isn't named after it",
            "--bulkhead PATH": "Depend on this checkout of Bulkhead",
        ], operands: 0...1,
        examples: ["Notes", "~/code/image-tool", "--wrap poppler-glib Reader"])

    /// These would clash with a module that the package uses, or with a name in its source.
    private static let taken: Set<String> = [
        "Swift", "Foundation", "Dispatch", "Glibc", "XPC", "ExtensionFoundation", "Observation", "Synchronization",
        "Testing",
        "Any", "Self", "Type", "Protocol", "Greeter", "Library",
    ]

    static func run(_ arguments: Arguments) throws -> Int32 {
        let (wrapped, header) = (try arguments.value("--wrap"), try arguments.value("--header"))
        guard wrapped != nil || header == nil else { throw UsageError("--header needs --wrap.") }
        let library = try wrapped.map { try WrappedLibrary($0, header: header) }
        guard let folder = (arguments.operands.first ?? wrapped).map(absolute) else {
            throw UsageError("Name the folder to make.")
        }
        let words = Files.name(of: folder).split { " -_.+".contains($0) }
        let name = words.map { $0.prefix(1).uppercased() + $0.dropFirst() }.joined()
        guard name.first?.isLetter == true, name.allSatisfy({ $0.isASCII && ($0.isLetter || $0.isNumber) }),
            name.count <= 64
        else {
            throw UsageError(
                "'\(Files.name(of: folder))' can't name a package. Use ASCII letters, digits and hyphens, starting with a letter."
            )
        }
        guard !taken.contains(name), !name.hasPrefix("Bulkhead") else {
            throw UsageError("'\(name)' is taken by Swift or by Bulkhead.")
        }
        guard (try? FileStatus(path: folder)) == nil || (try? Files.names(in: folder)) == [] else {
            throw Failure("'\(folder)' already exists.")
        }

        let template = PackageTemplate(
            name: name, dependency: try dependency(chosen: arguments.value("--bulkhead")), library: library)
        try Transaction.runWhole {
            for (path, text) in template.files { try $0.put(.text(text), at: "\(folder)/\(path)") }
        }
        print(
            table([
                ["Wrote \(folder). In that folder, try: swift run \(name)"],
                ["To ship it, build with: \(PackageTemplate.releaseCommand)"],
            ]))
        if let library, library.versionFunction == nil {
            CurrentProcess.warn(
                "<\(library.header)> has no plain function for its version. Write the first call in Helper.swift.")
        }
        return 0
    }

    private struct Resolved: Decodable {
        struct Pin: Decodable {
            let identity: String
            let location: String
            let state: [String: String?]
        }

        let pins: [Pin]
    }

    private static func dependency(chosen: String?) throws -> PackageTemplate.Dependency {
        let checkout = absolute(chosen ?? #filePath + "/../../../../..")
        // A copy that SwiftPM has fetched may be cleaned away, so the new package fetches its own from the same place.
        if chosen == nil, Files.parent(of: checkout).hasSuffix("/.build/checkouts"),
            let data = try? Data(contentsOf: URL(filePath: absolute(checkout + "/../../../Package.resolved"))),
            let pin = try JSONDecoder().decode(Resolved.self, from: data).pins.first(where: {
                $0.identity == Files.name(of: checkout).lowercased()
            })
        {
            for (key, label) in [("version", "from"), ("branch", "branch"), ("revision", "revision")] {
                guard let value = pin.state[key] ?? nil else { continue }
                return (pin.identity, "url: \(pin.location.debugDescription), \(label): \(value.debugDescription)")
            }
        }
        guard (try? FileStatus(path: "\(checkout)/Plugins/BulkheadPlugin")) != nil else {
            throw Failure("There is no checkout of Bulkhead at '\(checkout)'. Name one with --bulkhead.")
        }
        return ("bulkhead", "name: \"bulkhead\", path: \(checkout.debugDescription)")
    }
}
