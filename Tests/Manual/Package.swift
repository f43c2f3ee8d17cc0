// swift-tools-version: 6.2
import PackageDescription

// The manual's examples, with what it takes to compile them. Tests/EndToEnd/manual.test checks that each is here.

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: "bulkhead")
let products: [Target.Dependency] = [
    "BulkheadFetch", "BulkheadTesting", "BulkheadVault", "BulkheadVaultVerifier", "ExtensionFoundation", "XPC",
].map { .product(name: $0, package: "bulkhead") }
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]

let package = Package(
    name: "Manual",
    dependencies: [.package(name: "bulkhead", path: "../..")],
    targets: [
        .target(name: "NotesAPI", dependencies: [bulkhead], plugins: [plugin]),
        .target(name: "Notes", dependencies: ["NotesAPI", bulkhead] + products),
        .executableTarget(name: "NotesHelper", dependencies: ["NotesAPI"], linkerSettings: hardened, plugins: [plugin]),
        .executableTarget(name: "Spelling", dependencies: ["NotesAPI"], plugins: [plugin]),
        .executableTarget(name: "Shouter", dependencies: [bulkhead], plugins: [plugin]),
        .executableTarget(name: "NotesInC", dependencies: [.product(name: "CBulkheadHelper", package: "bulkhead")]),
    ]
)

let notBuilt: [Target] = [
    .testTarget(name: "NotesTests", dependencies: ["NotesAPI", "NotesHelper"]),
    .target(name: "CParser", cSettings: [.unsafeFlags(["-fstack-protector-strong"])]),
]

#if BULKHEAD
BundleIdentifier("org.example.notes")

extension AppExtensionPoint {
    @Definition public static var analyzer: AppExtensionPoint {
        Name("analyzer")
        Interface(Analyzer.self)
        EnhancedSecurity()
    }
}
#endif
