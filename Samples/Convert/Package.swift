// swift-tools-version: 6.2
import PackageDescription

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: "bulkhead")
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]

@MainActor func helper(_ name: String, _ libraries: [Target.Dependency] = []) -> Target {
    .executableTarget(
        name: name, dependencies: ["ConvertAPI", bulkhead] + libraries, linkerSettings: hardened, plugins: [plugin])
}

let package = Package(
    name: "Convert",
    dependencies: [.package(name: "bulkhead", path: "../..")],
    targets: [
        .target(name: "ConvertAPI", dependencies: [bulkhead], plugins: [plugin]),
        .systemLibrary(name: "CVips", pkgConfig: "vips", providers: [.apt(["libvips-dev"]), .yum(["vips-devel"])]),
        helper("VideoHelper"),
        helper("DocumentHelper"),
        helper("ImageHelper", ["CVips"]),
        // If it depended on its helpers, SwiftPM would link libvips into it too. So build them all with `swift build`.
        .executableTarget(name: "converter", dependencies: ["ConvertAPI", bulkhead], linkerSettings: hardened),
    ]
)

#if BULKHEAD
BundleIdentifier("org.example.convert")
#endif
