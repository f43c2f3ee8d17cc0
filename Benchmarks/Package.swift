// swift-tools-version: 6.2
import PackageDescription

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let fetch: Target.Dependency = .product(name: "BulkheadFetch", package: "bulkhead")
let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: "bulkhead")

let forkHelpers: [String] = ["SmallFork", "HeavyFork", "LimitedFork", "MagicFork", "ShellFork", "ShellHelper"]
let featureHelpers: [String] = ["FeatureHelper", "ActorHelper", "MainActorHelper"]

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
                "EchoAPI", "EchoHelper", "FreshHelper", "OwnHelper", "LimitedHelper", "CEchoHelper", "Empty",
                "Measuring", bulkhead,
            ]),
        .target(name: "Measuring"),
        // These are apart from the rest, which `Scripts/bench --against` builds with a Bulkhead that may lack their
        // features.
        .target(name: "ObjectAPI", dependencies: ["EchoAPI", bulkhead], plugins: [plugin]),
        .executableTarget(name: "ObjectHelper", dependencies: ["ObjectAPI", bulkhead], plugins: [plugin]),
        .executableTarget(name: "ObjectHost", dependencies: ["ObjectAPI", "ObjectHelper", "Measuring", bulkhead]),
        .target(name: "ForkAPI", dependencies: ["EchoAPI", bulkhead], plugins: [plugin]),
        .systemLibrary(name: "CMagic"),
        .executableTarget(
            name: "ForkHost", dependencies: ["ForkAPI", "Measuring", bulkhead] + forkHelpers.map { .target(name: $0) }),
        .target(name: "Models"),
        .target(name: "CodingAPI", dependencies: ["EchoAPI", "Models", bulkhead], plugins: [plugin]),
        .executableTarget(name: "CodingHelper", dependencies: ["CodingAPI", bulkhead], plugins: [plugin]),
        .executableTarget(name: "XPCEchoHelper", dependencies: ["CodingAPI", bulkhead], plugins: [plugin]),
        .executableTarget(
            name: "CodingHost", dependencies: ["CodingAPI", "CodingHelper", "XPCEchoHelper", "Measuring", bulkhead]),
        .target(name: "FeatureAPI", dependencies: ["EchoAPI", fetch], plugins: [plugin]),
        .executableTarget(
            name: "FeatureHost",
            dependencies: ["FeatureAPI", "CEchoHelper", "Measuring", fetch]
                + ["BulkheadVault", "bulkhead-vault", "bulkhead-fetch"].map { .product(name: $0, package: "bulkhead") }
                + featureHelpers.map { .target(name: $0) }),
        .executableTarget(name: "Report"),
    ]
        + forkHelpers.map {
            .executableTarget(name: $0, dependencies: ["ForkAPI", "CMagic", bulkhead], plugins: [plugin])
        }
        + featureHelpers.map {
            .executableTarget(name: $0, dependencies: ["FeatureAPI", "Measuring", fetch], plugins: [plugin])
        }
)
