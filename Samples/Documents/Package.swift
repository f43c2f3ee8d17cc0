// swift-tools-version: 6.2
import PackageDescription

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: "bulkhead")
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]
/// From `pkg-config --cflags poppler-glib`. With `pkgConfig:`, SwiftPM would link poppler into the host too.
let headerFolders: [String] = [
    "/usr/include/poppler/glib", "/usr/include/cairo", "/usr/include/glib-2.0", "/usr/lib64/glib-2.0/include",
    "/usr/lib/x86_64-linux-gnu/glib-2.0/include", "/usr/lib/aarch64-linux-gnu/glib-2.0/include",
]

let package = Package(
    name: "Documents",
    dependencies: [.package(name: "bulkhead", path: "../..")],
    targets: [
        .target(name: "DocumentsAPI", dependencies: [bulkhead], plugins: [plugin]),
        .systemLibrary(name: "CPoppler"),
        .executableTarget(
            name: "DocumentsHelper", dependencies: ["DocumentsAPI", "CPoppler", bulkhead],
            swiftSettings: [.unsafeFlags(headerFolders.flatMap { ["-Xcc", "-isystem\($0)"] })],
            linkerSettings: hardened, plugins: [plugin]),
        .executableTarget(
            name: "documents", dependencies: ["DocumentsAPI", "DocumentsHelper", bulkhead], linkerSettings: hardened),
    ]
)

#if BULKHEAD
BundleIdentifier("org.example.documents")
#endif
