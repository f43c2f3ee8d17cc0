// swift-tools-version: 6.2
import PackageDescription

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: "bulkhead")
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]

let package = Package(
    name: "Thumbnails",
    dependencies: [.package(name: "bulkhead", path: "../..")],
    targets: [
        .target(name: "ThumbnailAPI", dependencies: [bulkhead], plugins: [plugin]),
        // With `pkgConfig:`, SwiftPM would link libpng into the host too. The module map links it into the helper alone.
        .systemLibrary(name: "CPNG"),
        .executableTarget(
            name: "ThumbnailHelper", dependencies: ["ThumbnailAPI", "CPNG", bulkhead], linkerSettings: hardened,
            plugins: [plugin]),
        // Depending on the helper gets it built beside the host.
        .executableTarget(
            name: "thumbnails", dependencies: ["ThumbnailAPI", "ThumbnailHelper", bulkhead], linkerSettings: hardened),
    ]
)

#if BULKHEAD
BundleIdentifier("org.example.thumbnails")

extension AppExtensionPoint {
    @Definition
    public static var thumbnailer: AppExtensionPoint {
        Name("thumbnailer")
        Interface(Thumbnailer.self)
        EnhancedSecurity()
        // An image that takes over its helper meets no other image.
        Lifecycle(.perCall)
        // Most images take less time to shrink than a helper takes to load.
        ForkFromTemplate()
        MemoryLimit(mebibytes: 512)
        BufferLimit(mebibytes: 16)
        CallTimeout(.seconds(30))
    }
}
#endif
