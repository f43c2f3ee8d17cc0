import Testing

/// Runs the real compiler on generated code. One at a time, so that they don't starve the tests that run helpers.
@Suite(.serialized) struct CompilationTests {
    static let imports = ["InternalImportsByDefault", "MemberImportVisibility", "ExistentialAny"].flatMap {
        ["-enable-upcoming-feature", $0]
    }
    static let mainActor = ["-default-isolation", "MainActor"]
    static let approachable = ["NonisolatedNonsendingByDefault", "InferIsolatedConformances"].flatMap {
        ["-enable-upcoming-feature", $0]
    }

    @Test(arguments: [
        ["-swift-version", "5"], ["-swift-version", "5", "-strict-concurrency=complete"] + imports + mainActor,
        ["-swift-version", "6"] + imports + approachable, ["-swift-version", "6"] + mainActor + approachable,
    ])
    func everyShapeCompilesWithoutAWarning(flags: [String]) async throws {
        let helper = "\n@main struct Helper: ClassBoundExtension { func ping() {} }".replacing(
            "struct", with: "final class")
        let shapes = try ["Shapes", "ObjectShapes", "NameShapes"].map {
            try contents("Tests/Fixtures/BulkheadShapes/\($0).swift")
        }
        let log = try await compile(shapes.joined() + helper, flags: flags)
        #expect(log == "")
    }

    @Test func anActorsInitializerReadsAHandleThatIsNotSendable() async throws {
        let source = """
            import Bulkhead
            protocol P: Sendable { func f() async throws }
            @main actor Helper: PExtension {
                let handle = OpaquePointer(bitPattern: 1)
                init() throws { if handle == nil { throw CancellationError() } }
                func f() {}
            }
            \(definition())
            """
        #expect(try await compile(source, flags: ["-swift-version", "6"]) == "")
    }

    static let variations: [(String, [String])] = [
        // Foundation is public for a type's sake, and no signature uses it.
        (
            "public import Foundation\npublic struct N: Codable, Sendable { public var id: UUID }\n"
                + "public protocol P: Sendable { func f(_ n: N) async throws }", imports
        ),
        (
            "internal import Bulkhead\ninternal import Foundation\nprotocol P: Sendable { func f(_ d: Date) async throws }",
            []
        ),
        ("package import Foundation\npackage protocol P: Sendable { func f(_ d: Date) async throws }", imports),
        ("import Foundation\nimport Glibc\npublic protocol P { func f(_ d: Date, _ p: pid_t) async throws }", []),
        // The coder has to name the types of private fields.
        (
            "import Foundation\nenum Status: Codable { case a }\nprotocol P { func f(_ n: N, _ b: Box<Int>) async throws }\n"
                + "struct N: Codable { enum Status {}; private var a: User.Status, b: [String: Date?] }\n"
                + "struct Box<T: Sendable> { var t: T }\nextension Box<Int>: Codable {}", ["-strict-memory-safety"]
        ),
        // These conformances are isolated to the main actor.
        (
            "struct N: Codable { var a = 1 }\nenum E: Error, Codable { case a }\nprotocol P { func f(_ n: N) async throws -> N }\n"
                + "@main struct H: PExtension { func f(_ n: N) -> N { n } }", mainActor + approachable
        ),
        (
            "nonisolated struct N: Codable {}\nnonisolated protocol P: Sendable { func f(_ n: N) async throws -> N }\n"
                + "@main actor H: PExtension { func f(_ n: N) -> N { n } }\n"
                + "@concurrent func use() async throws { _ = try await PClient().f(N()) }", mainActor
        ),
        (
            "final class N: Codable {}\n@MainActor protocol Q { func g(_ n: Int) async throws }\n"
                + "protocol P: Q { func f(_ n: N) async throws -> N }", []
        ),
    ]

    @Test(arguments: variations)
    func importsAndIsolationAreFollowed(source: String, flags: [String]) async throws {
        let manifest = "#if BULKHEAD\n\(definition().replacing("public ", with: ""))\n#endif"
        #expect(try await compile(source, manifest: manifest, flags: ["-swift-version", "6"] + flags) == "")
    }

    @Test func appleNamesThatMeanNothingOnLinuxAreExplained() async throws {
        let uses = [
            (#"_ = XPCPeerRequirement.hasEntitlement("a")"#, "no entitlements"),
            (#"_ = XPCPeerRequirement.entitlement("a", matches: 1)"#, "no entitlements"),
            ("_ = XPCPeerRequirement.isPlatformCode()", "no platform code"),
            ("_ = XPCPeerRequirement(lightweightCodeRequirements: XPCDictionary())", "no code requirements"),
            ("_ = try process.makeXPCConnection()", "use makeXPCSession()"),
            ("let _: xpc_object_t? = nil", "no libxpc"),
            ("let _: NSXPCConnection? = nil", "needs Objective-C"),
        ]
        let source =
            "import XPC\nfunc f(process: AppExtensionProcess) throws {\n\(uses.map(\.0).joined(separator: "\n"))\n}"
        let errors = try await compile(source, flags: []).split(separator: "\n").filter { $0.contains(": error: ") }
        #expect(errors.count == uses.count)
        for (error, (_, reason)) in zip(errors, uses) { #expect(error.contains(reason)) }
    }

    @Test func everyFormOfSessionCompilesWithoutAWarning() async throws {
        var lines: [String] = []
        for target in [#"xpcService: "a""#, #"machService: "a""#, "endpoint: endpoint"] {
            for requirement in target.hasPrefix("end") ? [""] : ["", ", requirement: .isSameUser()"] {
                lines.append("_ = try XPCSession(\(target)\(requirement))")
                lines.append("_ = try XPCSession(\(target)\(requirement), cancellationHandler: { _ in })")
                for type in ["XPCDictionary", "Int", "XPCReceivedMessage"] {
                    let call = "_ = try XPCSession(\(target), targetQueue: .main, options: .inactive\(requirement)"
                    lines.append("\(call), incomingMessageHandler: { (_: \(type)) in nil }) { _ in }")
                    lines.append("\(call)) { (_: \(type)) in nil }")
                }
            }
        }
        let source =
            "import Dispatch\nimport XPC\nfunc f(endpoint: XPCEndpoint) throws {\n\(lines.joined(separator: "\n"))\n}"
        #expect(try await compile(source, flags: ["-swift-version", "6"]) == "")
    }
}
