internal import BulkheadSystem

/// The package that `bulkhead new` writes.
struct PackageTemplate {
    /// What SwiftPM calls Bulkhead, and the arguments of `.package(…)` that find it.
    typealias Dependency = (identity: String, arguments: String)

    /// The linker setting that has an executable look for libraries in its own folder.
    static let besideItself: String = #".unsafeFlags(["-Xlinker", "-rpath=$ORIGIN"])"#

    /// A helper starts soonest with Swift's libraries linked in. Swift Build, the default from Swift 6.4, can't link
    /// Foundation in that way.
    static let releaseCommand: String = "swift build -c release --static-swift-stdlib --build-system native"

    let name: String
    let dependency: Dependency
    let library: WrappedLibrary?

    var files: [String: String] {
        [
            ".gitignore": ".build/\n", "Package.swift": manifest, "Sources/\(name)API/\(interface).swift": api,
            "Sources/\(name)Helper/Helper.swift": helper, "Sources/\(name)/Host.swift": host,
        ].merging(library.map(files(for:)) ?? [:]) { $1 }
    }

    private var interface: String { library == nil ? "Greeter" : "Library" }

    private var helpersTargets: String {
        guard library != nil else {
            return """
                .executableTarget(
                            name: "\(name)Helper", dependencies: ["\(name)API", bulkhead], linkerSettings: linking, plugins: [plugin]),
                """
        }
        return """
            .systemLibrary(name: "\(libraryModule)"),
                    .executableTarget(
                        name: "\(name)Helper", dependencies: ["\(name)API", "\(libraryModule)", bulkhead], swiftSettings: headers,
                        linkerSettings: linking + folders, plugins: [plugin]),
                    .testTarget(name: "\(name)Tests", dependencies: ["\(name)API", "\(name)Helper"], linkerSettings: folders),
            """
    }

    private var manifest: String {
        """
        // swift-tools-version: 6.2
        // To ship it, build with: \(Self.releaseCommand)
        \(library == nil ? "" : "import Foundation\n")import PackageDescription

        let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: \(dependency.identity.debugDescription))
        let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: \(dependency.identity.debugDescription))
        // `bulkhead audit` checks for these. Give each C target the flag -fstack-protector-strong too.
        \(ELFFile.Hardening.linkerSettings)
        // `bulkhead bundle` puts libraries beside an executable, and with Swift Build it looks there only if it is told to.
        let linking: [LinkerSetting] = hardened + [\(Self.besideItself)]
        \(library.map { "\n" + flagsFunction(for: $0) } ?? "")
        let package = Package(
            name: "\(name)",
            dependencies: [.package(\(dependency.arguments))],
            targets: [
                .target(name: "\(name)API", dependencies: [bulkhead], plugins: [plugin]),
                \(helpersTargets)
                // Depending on the helper gets it built beside the host.
                .executableTarget(name: "\(name)", dependencies: ["\(name)API", "\(name)Helper", bulkhead], linkerSettings: linking),
            ]
        )

        #if BULKHEAD
        // Installed units and folders are named after this, so choose your own before you ship.
        BundleIdentifier("org.example.\(name.lowercased())")
        #endif

        """
    }

    private var api: String {
        """
        import Bulkhead

        /// What the host can ask of its helper. Each method is `async throws`, and its types are Codable.
        public protocol \(interface): Sendable {
            func \(library == nil ? "greeting(for name: String)" : "version()") async throws -> String
        }

        extension AppExtensionPoint {
            @Definition
            public static var \(interface.lowercased()): AppExtensionPoint {
                Name("\(interface.lowercased())")
                Interface(\(interface).self)
                EnhancedSecurity()
                MemoryLimit(mebibytes: 256)
                // All calls share one process. If an input that takes it over must meet no other, give each call its
                // own, as a quick copy of a helper that has been set up once:
                // Lifecycle(.perCall)
                // ForkFromTemplate()
            }
        }

        """
    }

    private var helper: String {
        """
        import \(name)API

        /// This runs in a process of its own, with no files and no network.
        @main
        struct Helper: GreeterExtension {
            func greeting(for name: String) -> String { "Hello, \\(name), from the sandbox!" }
        }

        """
    }

    private var host: String {
        let call = #"GreeterClient().greeting(for: CommandLine.arguments.dropFirst().first ?? "world")"#
        return """
            import Glibc
            import \(name)API

            @main
            struct Host {
                static func main() async {
                    do {
                        // The first call starts the helper.
                        print(try await \(library == nil ? call : "LibraryClient().version()"))
                    } catch {
                        let line = "\\(error)\\n"
                        write(STDERR_FILENO, line, line.utf8.count)
                        exit(1)
                    }
                }
            }

            """
    }
}
