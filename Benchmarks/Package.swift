// swift-tools-version: 6.2
import PackageDescription

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: "bulkhead")

let package = Package(
    name: "Benchmarks",
    dependencies: [.package(name: "bulkhead", path: "..")],
    targets: [
        .target(name: "EchoAPI", dependencies: [bulkhead], plugins: [plugin]),
        .executableTarget(name: "EchoHelper", dependencies: ["EchoAPI", bulkhead], plugins: [plugin]),
        .executableTarget(name: "FreshHelper", dependencies: ["EchoAPI", bulkhead], plugins: [plugin]),
        .executableTarget(name: "OwnHelper", dependencies: ["EchoAPI", bulkhead], plugins: [plugin]),
        .executableTarget(name: "LimitedHelper", dependencies: ["EchoAPI", bulkhead], plugins: [plugin]),
        .executableTarget(
            name: "CEchoHelper", dependencies: [.product(name: "CBulkheadHelper", package: "bulkhead")],
            linkerSettings: [.unsafeFlags(["-enable-experimental-feature", "Embedded", "-wmo"])]),
        .executableTarget(name: "Counted", dependencies: ["EchoAPI", bulkhead]),
        .executableTarget(name: "Empty"),
        .executableTarget(
            name: "EchoHost",
            dependencies: [
                "EchoAPI", "EchoHelper", "FreshHelper", "OwnHelper", "LimitedHelper", "CEchoHelper", "Empty", bulkhead,
            ]),
        .executableTarget(name: "Report"),
    ]
)
