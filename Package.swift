// swift-tools-version: 6.3
import Foundation
import PackageDescription

/// The folder that holds the toolchain's own SwiftSyntax. It is found from the PackageDescription library that is
/// evaluating this manifest, so it belongs to the toolchain in use whatever is on the PATH.
func swiftSyntaxFolder() -> String? {
    if let folder = Context.environment["BULKHEAD_SWIFT_SYNTAX_PATH"] { return folder }
    guard let maps = try? FileHandle(forReadingAtPath: "/proc/self/maps")?.readToEnd() else { return nil }
    let library = "/pm/ManifestAPI/libPackageDescription.so"
    let line = String(decoding: maps, as: UTF8.self).split(separator: "\n").first { $0.hasSuffix(library) }
    return line.map { $0.drop { $0 != "/" }.dropLast(library.count) + "/host" }
}

let strict: [SwiftSetting] = [
    .enableUpcomingFeature("ExistentialAny"),
    .enableUpcomingFeature("InternalImportsByDefault"),
    .enableUpcomingFeature("MemberImportVisibility"),
    // Debug builds, and so the tests, still check. In a release build the checks were a fifth of the coder's time.
    .unsafeFlags(["-enforce-exclusivity=unchecked"], .when(configuration: .release)),
]
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]
let protected: [CSetting] = [.unsafeFlags(["-fstack-protector-strong"])]
let swiftSyntax: [SwiftSetting] = swiftSyntaxFolder().map { [.unsafeFlags(["-I", $0])] } ?? []
let linkSwiftSyntax: [LinkerSetting] =
    swiftSyntaxFolder().map { [.unsafeFlags(["-L", $0, "-Xlinker", "-rpath", "-Xlinker", $0])] } ?? []

let package = Package(
    name: "bulkhead",
    products: [
        .library(name: "Bulkhead", targets: ["Bulkhead"]),
        .library(name: "XPC", targets: ["XPC"]),
        .library(name: "ExtensionFoundation", targets: ["ExtensionFoundation"]),
        .library(name: "BulkheadTesting", targets: ["BulkheadTesting"]),
        .library(name: "BulkheadFetch", targets: ["BulkheadFetch"]),
        .executable(name: "bulkhead-fetch", targets: ["BulkheadFetchHelper"]),
        .library(name: "BulkheadVault", targets: ["BulkheadVault"]),
        .executable(name: "bulkhead-vault", targets: ["BulkheadVaultHelper"]),
        .library(name: "BulkheadVaultVerifier", targets: ["BulkheadVaultVerifier"]),
        .library(name: "CBulkheadHelper", targets: ["CBulkheadHelper"]),
        .plugin(name: "BulkheadPlugin", targets: ["BulkheadPlugin"]),
        .executable(name: "bulkhead", targets: ["BulkheadCLI"]),
        // It is a product so that it is built beside the tool, which installs it.
        .executable(name: "bulkhead-supervisor", targets: ["BulkheadSupervisor"]),
    ],
    targets: [
        .systemLibrary(
            name: "CBulkheadSeccomp", pkgConfig: "libseccomp",
            providers: [.apt(["libseccomp-dev"]), .yum(["libseccomp-devel"])]),
        // With `pkgConfig`, SwiftPM would ask every user for libprotobuf-c, which a Swift program doesn't need.
        .target(name: "CBulkheadWire", exclude: ["wire.proto"], linkerSettings: [.linkedLibrary("protobuf-c")]),
        .target(name: "CBulkheadLinux", cSettings: protected),
        .target(name: "CBulkheadFilter", dependencies: ["CBulkheadLinux", "CBulkheadSeccomp"], cSettings: protected),
        .target(name: "CBulkheadHelper", dependencies: ["CBulkheadLinux", "CBulkheadWire"], cSettings: protected),
        .target(name: "BulkheadManifest", swiftSettings: strict),
        .target(name: "BulkheadLinux", dependencies: ["CBulkheadLinux"], swiftSettings: strict),
        .target(
            name: "BulkheadWire", dependencies: ["BulkheadManifest", "BulkheadLinux"],
            swiftSettings: strict),
        .target(name: "BulkheadTrust", dependencies: ["BulkheadManifest", "BulkheadLinux"], swiftSettings: strict),
        .target(name: "BulkheadSession", dependencies: ["BulkheadTrust", "BulkheadWire"], swiftSettings: strict),
        .target(name: "BulkheadLaunch", dependencies: ["BulkheadSession", "CBulkheadFilter"], swiftSettings: strict),
        .target(name: "Bulkhead", dependencies: ["BulkheadLaunch"], swiftSettings: strict),
        .target(name: "BulkheadTesting", dependencies: ["Bulkhead"], swiftSettings: strict),
        .target(name: "XPC", dependencies: ["Bulkhead"]),
        .target(name: "ExtensionFoundation", dependencies: ["Bulkhead"]),

        .target(
            name: "BulkheadGenerator", dependencies: ["BulkheadManifest"], swiftSettings: strict + swiftSyntax,
            linkerSettings: linkSwiftSyntax),
        .executableTarget(
            name: "BulkheadGeneratorTool", dependencies: ["BulkheadGenerator"], swiftSettings: swiftSyntax),
        .plugin(name: "BulkheadPlugin", capability: .buildTool(), dependencies: ["BulkheadGeneratorTool"]),

        // Only the helper links libcurl, so an extension that uses it needs none.
        .target(name: "BulkheadFetch", dependencies: ["Bulkhead"], plugins: ["BulkheadPlugin"]),
        .systemLibrary(name: "CBulkheadCurl"),
        .executableTarget(
            name: "BulkheadFetchHelper", dependencies: ["BulkheadFetch", "CBulkheadCurl"], linkerSettings: hardened,
            plugins: ["BulkheadPlugin"]),

        // Likewise, only the vault's helper and a server's verifier link OpenSSL, and only the helper SQLite.
        .target(name: "BulkheadVault", dependencies: ["Bulkhead"], plugins: ["BulkheadPlugin"]),
        .systemLibrary(name: "CBulkheadCrypto"),
        .systemLibrary(name: "CBulkheadSQLite"),
        .target(name: "BulkheadCrypto", dependencies: ["CBulkheadCrypto"], swiftSettings: strict),
        .executableTarget(
            name: "BulkheadVaultHelper", dependencies: ["BulkheadVault", "BulkheadCrypto", "CBulkheadSQLite"],
            linkerSettings: hardened, plugins: ["BulkheadPlugin"]),
        .target(
            name: "BulkheadVaultVerifier", dependencies: ["BulkheadVault", "BulkheadCrypto"], swiftSettings: strict),

        // Only the tool and the supervisor link libsystemd, so a host or a helper neither needs nor loads it.
        .systemLibrary(name: "CBulkheadSystemd"),
        .target(name: "CBulkheadTracer"),
        .executableTarget(
            name: "BulkheadSupervisor", dependencies: ["CBulkheadFilter"], cSettings: protected,
            linkerSettings: hardened + [.linkedLibrary("systemd")]),
        .target(
            name: "BulkheadTool", dependencies: ["Bulkhead", "CBulkheadSystemd", "CBulkheadTracer"],
            swiftSettings: strict),
        .executableTarget(name: "BulkheadCLI", dependencies: ["BulkheadTool", "BulkheadSupervisor"]),
    ]
)

#if BULKHEAD
BundleIdentifier("bulkhead")
#endif

// The tests, and the hosts and helpers that they run. A package that depends on Bulkhead builds none of these.

func fixture(
    _ name: String, _ dependencies: [Target.Dependency], isLibrary: Bool = false, resources: [Resource]? = nil
) -> Target {
    let path = "Tests/Fixtures/\(name)"
    return isLibrary
        ? .target(name: name, dependencies: dependencies, path: path, plugins: ["BulkheadPlugin"])
        : .executableTarget(
            name: name, dependencies: dependencies, path: path, resources: resources, plugins: ["BulkheadPlugin"])
}

package.targets += [
    fixture("BulkheadProbeAPI", ["Bulkhead"], isLibrary: true),
    fixture("BulkheadProbeKit", ["BulkheadProbeAPI"], isLibrary: true),
    fixture("BulkheadShapes", ["BulkheadProbeAPI"], isLibrary: true),
    fixture("BulkheadEnhancedHelper", ["BulkheadProbeKit"], resources: [.copy("greeting.txt")]),
    fixture("BulkheadStandardHelper", ["BulkheadProbeKit"]),
    fixture("BulkheadUnconfinedHelper", ["BulkheadProbeKit"]),
    fixture("BulkheadSharedHelper", ["BulkheadProbeKit"]),
    fixture("BulkheadXPCHelper", ["BulkheadProbeKit", "ExtensionFoundation", "XPC"]),
    fixture("BulkheadWorkHelper", ["BulkheadProbeKit"]),
    fixture("BulkheadListenerHelper", ["ExtensionFoundation", "XPC"]),
    .executableTarget(
        name: "BulkheadPuppet", dependencies: ["CBulkheadHelper"], path: "Tests/Fixtures/BulkheadPuppet",
        linkerSettings: hardened),
    .executableTarget(name: "BulkheadLesserKernel", path: "Tests/Fixtures/BulkheadLesserKernel"),
    fixture("BulkheadProbeHost", ["BulkheadProbeAPI", "CBulkheadSeccomp", "XPC"]),

    fixture("BulkheadPluginAPI", ["BulkheadFetch"], isLibrary: true),
    fixture("BulkheadPluginHelper", ["BulkheadPluginAPI"]),
    fixture("BulkheadPluginHost", ["BulkheadPluginAPI"]),

    fixture("BulkheadVaultAPI", ["BulkheadVault"], isLibrary: true),
    fixture("BulkheadVaultCompanion", ["BulkheadVaultAPI"]),
    fixture("BulkheadVaultApp", ["BulkheadVaultAPI", "BulkheadVaultVerifier"]),
    fixture("BulkheadVaultLoner", ["BulkheadVault"]),
]

/// In a release build it is what they test that must be optimised. Optimising the tests too would take minutes.
func tests(_ name: String, _ dependencies: [Target.Dependency], exclude: [String] = []) -> Target {
    .testTarget(
        name: name, dependencies: dependencies, exclude: exclude,
        swiftSettings: swiftSyntax + [.unsafeFlags(["-Onone"], .when(configuration: .release))])
}

package.targets += [
    tests("BulkheadWireTests", ["BulkheadWire", "CBulkheadWire"], exclude: ["frames.txt"]),
    tests("BulkheadSessionTests", ["BulkheadSession", "CBulkheadLinux"]),
    tests("BulkheadGeneratorTests", ["BulkheadGenerator", "BulkheadTool"], exclude: ["Golden"]),
    tests("BulkheadFormatTests", ["BulkheadTool", "BulkheadVaultVerifier"], exclude: ["Format1"]),
    tests("BulkheadTests", ["BulkheadProbeKit", "BulkheadShapes", "BulkheadTesting"]),
]
