// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "Values",
    dependencies: [.package(name: "bulkhead", path: "../../../..")],
    targets: [
        .executableTarget(
            name: "values", dependencies: [.product(name: "Bulkhead", package: "bulkhead")],
            plugins: [.plugin(name: "BulkheadPlugin", package: "bulkhead")])
    ]
)

#if BULKHEAD
BundleIdentifier("org.example.values")
#endif
