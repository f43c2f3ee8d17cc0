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
]
/// By default a program finds a generic type by its name on first use, and searches every library for each conformance.
/// That would be a fifth of a first call.
let quickStart: [SwiftSetting] = [
    .unsafeFlags(
        ["-Xfrontend", "-disable-concrete-type-metadata-mangled-name-accessors"], .when(configuration: .release))
]
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]
let protected: [CSetting] = [.unsafeFlags(["-fstack-protector-strong"])]
/// For a module that is not on the path of a call. It compiles a fifth faster.
let compact: [SwiftSetting] = [.unsafeFlags(["-Osize"], .when(configuration: .release))]
/// For the generator, which SwiftPM compiles twice. Optimising it would take longer than all of its runs together.
let unoptimised: [SwiftSetting] = [.unsafeFlags(["-Onone"], .when(configuration: .release))]
let swiftSyntax: [SwiftSetting] = swiftSyntaxFolder().map { [.unsafeFlags(["-I", $0])] } ?? []
let linkSwiftSyntax: [LinkerSetting] =
    swiftSyntaxFolder().map { [.unsafeFlags(["-L", $0, "-Xlinker", "-rpath", "-Xlinker", $0])] } ?? []

let package = Package(name: "bulkhead")

/// Gives each target its folder, in one of the groups under Sources.
@MainActor func group(_ folder: String, _ targets: [Target]) {
    for target in targets { target.path = "Sources/\(folder)/\(target.name)" }
    package.targets += targets
}

@MainActor func module(_ name: String, _ dependencies: [Target.Dependency] = [], _ settings: [SwiftSetting] = [])
    -> Target
{
    .target(name: name, dependencies: dependencies, swiftSettings: strict + quickStart + settings)
}

group(
    "Base",
    [
        .target(name: "CBulkheadLinux", cSettings: protected),
        module("BulkheadManifest", [], compact),
        module("BulkheadSystem", ["BulkheadManifest", "CBulkheadLinux"]),
        module("BulkheadTrust", ["BulkheadSystem"], compact),
    ])
group(
    "Calls",
    [
        module("BulkheadRuntime", ["BulkheadSystem"]),
        module("BulkheadPeers", ["BulkheadRuntime", "BulkheadTrust"]),
    ])
group(
    "Launch",
    [
        .target(name: "CBulkheadLaunch", dependencies: ["CBulkheadLinux"], cSettings: protected),
        module("BulkheadLaunch", ["BulkheadTrust", "CBulkheadLaunch"], compact),
        // It names libseccomp so that whatever installs it, or gives it a root of its own, knows to bring that along.
        .executableTarget(
            name: "BulkheadSupervisor", dependencies: ["CBulkheadLaunch"], cSettings: protected,
            linkerSettings: hardened + [.linkedLibrary("systemd"), .linkedLibrary("seccomp")]),
    ])
group(
    "Library",
    [
        module("BulkheadHelper", ["BulkheadPeers"], compact),
        module("BulkheadDiscovery", ["BulkheadLaunch"], compact),
        module("BulkheadHost", ["BulkheadDiscovery", "BulkheadPeers"], compact),
        module("Bulkhead", ["BulkheadHelper", "BulkheadHost"], compact),
        module("BulkheadTesting", ["Bulkhead"]),
        .target(name: "XPC", dependencies: ["Bulkhead"]),
        .target(name: "ExtensionFoundation", dependencies: ["Bulkhead"]),
    ])
group(
    "C",
    [
        // With `pkgConfig`, SwiftPM would ask every user for libprotobuf-c, which a Swift program doesn't need.
        .target(name: "CBulkheadWire", exclude: ["wire.proto"], linkerSettings: [.linkedLibrary("protobuf-c")]),
        .target(name: "CBulkheadHelper", dependencies: ["CBulkheadLinux", "CBulkheadWire"], cSettings: protected),
    ])
group(
    "Generator",
    [
        // The first import of SwiftSyntax takes seconds. This needs nothing else, so that starts at once.
        .target(
            name: "BulkheadSyntax", swiftSettings: strict + swiftSyntax + unoptimised, linkerSettings: linkSwiftSyntax),
        module("BulkheadGenerator", ["BulkheadManifest", "BulkheadSyntax"], swiftSyntax + unoptimised),
        .executableTarget(
            name: "BulkheadGeneratorTool", dependencies: ["BulkheadGenerator"],
            swiftSettings: swiftSyntax + unoptimised),
    ])
package.targets += [.plugin(name: "BulkheadPlugin", capability: .buildTool(), dependencies: ["BulkheadGeneratorTool"])]

// Only the helper links libcurl, so an extension that uses it needs none.
group(
    "Fetch",
    [
        .target(name: "BulkheadFetch", dependencies: ["Bulkhead"], plugins: ["BulkheadPlugin"]),
        .systemLibrary(name: "CBulkheadCurl"),
        .executableTarget(
            name: "BulkheadFetchHelper", dependencies: ["BulkheadFetch", "CBulkheadCurl"], linkerSettings: hardened,
            plugins: ["BulkheadPlugin"]),
    ])
// Likewise, only the vault's helper and a server's verifier link OpenSSL, and only the helper SQLite.
group(
    "Vault",
    [
        .target(name: "BulkheadVault", dependencies: ["Bulkhead"], plugins: ["BulkheadPlugin"]),
        .systemLibrary(name: "CBulkheadCrypto"),
        .systemLibrary(name: "CBulkheadSQLite"),
        module("BulkheadCrypto", ["CBulkheadCrypto"]),
        .executableTarget(
            name: "BulkheadVaultHelper", dependencies: ["BulkheadVault", "BulkheadCrypto", "CBulkheadSQLite"],
            linkerSettings: hardened, plugins: ["BulkheadPlugin"]),
        module("BulkheadVaultVerifier", ["BulkheadVault", "BulkheadCrypto"]),
    ])
// Only the tool and the supervisor link libsystemd, so a host or a helper neither needs nor loads it.
group(
    "Tool",
    [
        .systemLibrary(name: "CBulkheadSystemd"),
        .systemLibrary(name: "CBulkheadSeccomp"),
        .target(name: "CBulkheadTracer"),
        module("BulkheadTool", ["Bulkhead", "CBulkheadSeccomp", "CBulkheadSystemd", "CBulkheadTracer"]),
        .executableTarget(name: "BulkheadCLI", dependencies: ["BulkheadTool", "BulkheadSupervisor"]),
    ])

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
    .target(name: "BulkheadModels", path: "Tests/Fixtures/BulkheadModels"),
    fixture("BulkheadShapes", ["BulkheadProbeAPI", "BulkheadModels"], isLibrary: true),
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

    fixture("BulkheadWorkshopAPI", ["BulkheadFetch"], isLibrary: true),
    fixture("BulkheadWorkshopHelper", ["BulkheadWorkshopAPI"]),
    fixture("BulkheadWorkshopHost", ["BulkheadWorkshopAPI", "BulkheadTesting"]),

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
        swiftSettings: swiftSyntax + unoptimised)
}

package.targets += [
    tests("BulkheadWireTests", ["BulkheadRuntime", "CBulkheadWire"], exclude: ["frames.txt"]),
    tests("BulkheadRuntimeTests", ["BulkheadPeers", "CBulkheadLinux"]),
    tests("BulkheadGeneratorTests", ["BulkheadGenerator", "BulkheadTool"], exclude: ["Golden"]),
    tests("BulkheadFormatTests", ["BulkheadTool", "BulkheadVaultVerifier"], exclude: ["Format1"]),
    tests(
        "BulkheadTests",
        ["BulkheadProbeKit", "BulkheadShapes", "BulkheadTesting", "BulkheadWorkshopAPI", "CBulkheadLinux"]),
]

// SwiftPM rebuilds a module only when one that it names has changed, and one that only re-exports never does. So each target
// and each product names all the modules beneath it, or an update would link old code with new.

@MainActor func modules(beneath name: String) -> Set<String> {
    let direct = (package.targets.first { $0.name == name }?.dependencies ?? []).compactMap { dependency -> String? in
        guard case .byNameItem(let name, _) = dependency, !name.hasPrefix("C"),
            package.targets.contains(where: { $0.name == name && $0.type == .regular })
        else { return nil }
        return name
    }
    return Set(direct).union(direct.flatMap { modules(beneath: $0) })
}

for target in package.targets {
    let named = target.dependencies.compactMap { if case .byNameItem(let name, _) = $0 { name } else { nil } }
    target.dependencies += modules(beneath: target.name).subtracting(named).sorted().map { .byName(name: $0) }
}

let libraries = [
    "Bulkhead", "XPC", "ExtensionFoundation", "BulkheadTesting", "BulkheadFetch", "BulkheadVault",
    "BulkheadVaultVerifier",
    "CBulkheadHelper",
]
package.products = libraries.map { .library(name: $0, targets: [$0] + modules(beneath: $0).sorted()) }
package.products += [
    .plugin(name: "BulkheadPlugin", targets: ["BulkheadPlugin"]),
    .executable(name: "bulkhead", targets: ["BulkheadCLI"]),
    .executable(name: "bulkhead-fetch", targets: ["BulkheadFetchHelper"]),
    .executable(name: "bulkhead-vault", targets: ["BulkheadVaultHelper"]),
    // It is a product so that it is built beside the tool, which installs it.
    .executable(name: "bulkhead-supervisor", targets: ["BulkheadSupervisor"]),
]
