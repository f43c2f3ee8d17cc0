// swift-tools-version: 6.2
import PackageDescription

let bulkhead: Target.Dependency = .product(name: "Bulkhead", package: "bulkhead")
let plugin: Target.PluginUsage = .plugin(name: "BulkheadPlugin", package: "bulkhead")
let hardened: [LinkerSetting] = [
    .unsafeFlags(["-Xlinker", "-znow", "-Xlinker", "-zrelro", "-Xlinker", "-znoexecstack"])
]

let package = Package(
    name: "Primes",
    dependencies: [.package(name: "bulkhead", path: "../..")],
    targets: [
        .target(name: "PrimesAPI", dependencies: [bulkhead], plugins: [plugin]),
        .executableTarget(
            name: "PrimesService", dependencies: ["PrimesAPI", bulkhead], linkerSettings: hardened, plugins: [plugin]),
        .executableTarget(
            name: "PrimesWorker", dependencies: ["PrimesAPI", bulkhead], linkerSettings: hardened, plugins: [plugin]),
        .executableTarget(
            name: "primes", dependencies: ["PrimesAPI", "PrimesService", "PrimesWorker", bulkhead],
            linkerSettings: hardened),
        .executableTarget(
            name: "primes-status", dependencies: ["PrimesAPI", "PrimesService", bulkhead], linkerSettings: hardened),
    ]
)

#if BULKHEAD
BundleIdentifier("org.example.primes")
#endif
