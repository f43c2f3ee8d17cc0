/// The parts of a package that wraps a C library.
extension PackageTemplate {
    var libraryModule: String { "C\(name)" }

    func files(for library: WrappedLibrary) -> [String: String] {
        [
            "Sources/\(libraryModule)/module.modulemap": moduleMap(for: library),
            "Sources/\(libraryModule)/shim.h": "#pragma once\n\n#include <stdio.h>\n#include <\(library.header)>\n",
            "Sources/\(name)Helper/Helper.swift": helper(for: library),
            "Tests/\(name)Tests/LibraryTests.swift": tests,
        ]
    }

    /// The start of Package.swift's own code.
    func flagsFunction(for library: WrappedLibrary) -> String {
        """
        /// Asks pkg-config where the library is on this machine. With `pkgConfig:`, SwiftPM would link it into the host too.
        func libraryFlags(_ option: String) throws -> [String] {
            let (process, output) = (Process(), Pipe())
            process.executableURL = URL(filePath: "/usr/bin/env")
            process.arguments = ["pkg-config", option, "\(library.name)"]
            process.standardOutput = output
            try process.run()
            let text = String(decoding: try output.fileHandleForReading.readToEnd() ?? Data(), as: UTF8.self)
            process.waitUntilExit()
            if process.terminationStatus != 0 { fatalError("Install pkg-config and the development package of \(library.name).") }
            return text.split(whereSeparator: \\.isWhitespace).map(String.init)
        }
        let headers: [SwiftSetting] = [.unsafeFlags(try libraryFlags("--cflags").flatMap { ["-Xcc", $0] })]
        let folders: [LinkerSetting] = [.unsafeFlags(try libraryFlags("--libs-only-L"))]

        """
    }

    private func moduleMap(for library: WrappedLibrary) -> String {
        let links = library.links.map { "    link \($0.debugDescription)\n" }.joined()
        return "module \(libraryModule) [system] {\n    header \"shim.h\"\n\(links)    export *\n}\n"
    }

    private func helper(for library: WrappedLibrary) -> String {
        let body =
            switch library.versionFunction {
            case let function? where function.returnsText: "String(cString: \(function.name)())"
            case let function?: "String(describing: \(function.name)())"
            case nil:
                "// No function for the version was found, so this only looks for the library. Make your first call here.\n"
                    + "        dlsym(dlopen(nil, RTLD_LAZY), \"\(library.symbol ?? "dlsym")\") == nil ? \"\" : \"loaded\""
            }
        return """
            import \(libraryModule)\(library.versionFunction == nil ? "\nimport Glibc" : "")
            import \(name)API

            /// This runs in a process of its own, with no files and no network. Only this process loads \(library.name).
            /// It is an actor, so that calls take turns in the library.
            @main
            actor Helper: LibraryExtension {
                func version() -> String {
                    \(body)
                }
            }

            """
    }

    private var tests: String {
        """
        import \(name)API
        import Testing

        /// This calls the real helper, in its sandbox.
        @Test func theLibraryAnswers() async throws {
            #expect(try await !LibraryClient().version().isEmpty)
        }

        """
    }
}
