// swift-tools-version: 6.2
import PackageDescription

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]

let package = Package(
    name: "Languages",
    dependencies: [.package(name: "bulkhead", path: "../..")],
    targets: [
        .target(
            name: "TallyAPI", dependencies: [bulkhead], plugins: [.plugin(name: "BulkheadPlugin", package: "bulkhead")]),
        .executableTarget(
            name: "tally-c", dependencies: [.product(name: "CBulkheadHelper", package: "bulkhead")],
            cSettings: [.unsafeFlags(["-fstack-protector-strong"])], linkerSettings: hardened),
        .executableTarget(name: "tally", dependencies: ["TallyAPI", "tally-c", bulkhead], linkerSettings: hardened),
    ]
)

#if BULKHEAD
BundleIdentifier("org.example.tally")
#endif
