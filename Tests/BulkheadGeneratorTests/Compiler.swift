import BulkheadGenerator
import Foundation
import Testing

/// Generates code for a module `User`, and returns all that the generator says or, if that is nothing, all that the
/// compiler says. `dependency` is the source of a module `Models`, which `User` can import.
func compile(_ source: String, manifest: String = "", dependency: String = "", flags: [String]) async throws -> String {
    let folder = FileManager.default.temporaryDirectory.appending(path: "bulkhead-test-\(UUID())")
    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
    defer { try? FileManager.default.removeItem(at: folder) }
    let manifest =
        manifest + (flags.contains("MainActor") ? "\nlet settings = [.defaultIsolation(MainActor.self)]" : "")
    let probe = try contents("Tests/Fixtures/BulkheadProbeAPI/Probe.swift")
    let output = generate(
        ["BulkheadProbeAPI": probe, "Models": dependency, "User": source], manifest: manifest, kind: .executable,
        folder: folder.path)
    guard let stubs = output.source, output.problems.isEmpty else {
        return output.problems.map(\.description).joined(separator: "\n")
    }
    for (name, text) in ["Models": dependency, "User": source, "Generated": stubs, "Coders": output.coders] {
        try text.write(to: folder.appending(path: "\(name).swift"), atomically: false, encoding: .utf8)
    }
    if !dependency.isEmpty {
        let log = try await swiftc(["-emit-module", "-module-name", "Models", "Models.swift"], in: folder)
        try #require(log == "")
    }
    let files = ["\(folder.path)/User.swift", "Generated.swift", "Coders.swift"]
    return try await swiftc(["-emit-sil", "-o", "/dev/null", "-module-name", "User"] + flags + files, in: folder)
}

private func swiftc(_ arguments: [String], in folder: URL) async throws -> String {
    let products = URL(filePath: "/proc/self/exe").resolvingSymlinksInPath().deletingLastPathComponent().path
    let maps = ["CBulkheadLinux", "CBulkheadLaunch"].map {
        "-fmodule-map-file=\(products)/\($0).build/module.modulemap"
    }
    let headers = "-I" + checkout.appending(path: "Sources/Base/CBulkheadLinux/include").path
    let options = [
        "-wmo", "-parse-as-library", "-package-name", "user", "-diagnostic-style", "llvm", "-I", "\(products)/Modules",
        "-I", ".",
    ]
    let compiler = Process()
    compiler.executableURL = URL(filePath: "/bin/sh")
    compiler.arguments =
        ["-c", #"cd "$0" && exec swiftc "$@" 2>log"#, folder.path] + options
        + (maps + [headers]).flatMap { ["-Xcc", $0] } + arguments
    try compiler.run()
    while compiler.isRunning { try await Task.sleep(for: .milliseconds(20)) }
    let log = try String(contentsOf: folder.appending(path: "log"), encoding: .utf8)
    return log.isEmpty && compiler.terminationStatus != 0 ? "status \(compiler.terminationStatus)" : log
}

/// Source to compile, which a test's results show by its name.
struct Sample: CustomTestStringConvertible {
    let testDescription: String
    let source: String
    let dependency: String
    let flags: [String]

    /// The source must declare an interface `P`. `point` is the definition for that.
    init(_ name: String, dependency: String = "", flags: [String] = [], point: String = definition(), _ source: String)
    {
        testDescription = name
        self.source = "import Bulkhead\n\(source)\n\(point)"
        self.dependency = dependency
        self.flags = ["-swift-version", "6"] + flags
    }

    func diagnostics() async throws -> String { try await compile(source, dependency: dependency, flags: flags) }

    func expectNoDiagnostics() async throws {
        let log = try await diagnostics()
        #expect(log == "")
    }
}

extension Trait where Self == ConditionTrait {
    static var slow: ConditionTrait {
        .enabled(if: ProcessInfo.processInfo.environment["BULKHEAD_SLOW_TESTS"] != nil, "Scripts/test-release runs it")
    }
}
