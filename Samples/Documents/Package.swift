// swift-tools-version: 6.2
import Foundation
import PackageDescription

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: "bulkhead")
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]

/// Asks pkg-config where poppler's headers are. With `pkgConfig:`, SwiftPM would link poppler into the host too.
func headerFlags() throws -> [String] {
    let (process, output) = (Process(), Pipe())
    process.executableURL = URL(filePath: "/usr/bin/env")
    process.arguments = ["pkg-config", "--cflags", "poppler-glib"]
    process.standardOutput = output
    try process.run()
    let text = String(decoding: try output.fileHandleForReading.readToEnd() ?? Data(), as: UTF8.self)
    process.waitUntilExit()
    guard process.terminationStatus == 0 else {
        fatalError(
            "This sample needs poppler. Install libpoppler-glib-dev (Debian, Ubuntu) or poppler-glib-devel (Fedora).")
    }
    return text.split(whereSeparator: \.isWhitespace).map(String.init)
}

let package = Package(
    name: "Documents",
    dependencies: [.package(name: "bulkhead", path: "../..")],
    targets: [
        .target(name: "DocumentsAPI", dependencies: [bulkhead], plugins: [plugin]),
        .systemLibrary(name: "CPoppler"),
        .executableTarget(
            name: "DocumentsHelper", dependencies: ["DocumentsAPI", "CPoppler", bulkhead],
            swiftSettings: [.unsafeFlags(try headerFlags().flatMap { ["-Xcc", $0] })],
            linkerSettings: hardened, plugins: [plugin]),
        .executableTarget(
            name: "documents", dependencies: ["DocumentsAPI", "DocumentsHelper", bulkhead], linkerSettings: hardened),
    ]
)

#if BULKHEAD
BundleIdentifier("org.example.documents")
#endif
