import BulkheadGenerator
import Testing

@Suite struct DiagnosticTests {
    static let requirements: [(String, String)] = [
        ("func f(a: Int) -> Int", "write 'func f(a: Int) async throws -> Int'"),
        ("func f() async", "must be 'async throws'"),
        ("func f() throws", "must be 'async throws'"),
        ("func f() async throws(E)", "write plain 'throws'"),
        ("func f<T: Codable>(_ t: T) async throws", "write an overload for each"),
        ("func f(_ t: some Codable) async throws", "generic; use a concrete Codable type"),
        ("func f(_ t: any Codable) async throws", "use a Codable type"),
        ("func f(_ t: [Any]) async throws", "use a Codable type"),
        ("func f(_ t: Array<Any>) async throws", "use a Codable type"),
        ("func f(_ t: Swift.Optional<AsyncStream<Int>>) async throws", "use AsyncThrowingStream<Element, any Error>"),
        ("func f(_ t: Dictionary<(Int, Int), Int>) async throws", "use a Codable struct"),
        ("func f(_ t: Maker<Int>) async throws", "write '@Sendable () -> T'"),
        ("func f(_ t: Void) async throws", "needs a value of Void"),
        ("func f() async throws -> [()]", "needs a value of Void"),
        ("func f(_ t: P) async throws", "is a protocol"),
        ("func f(_ t: any P) async throws", "one protocol that refines RemoteObject"),
        ("func f(_ t: any Thing & Sendable) async throws", "one protocol that refines RemoteObject"),
        ("func f(_ t: any Secret) async throws", "use an internal or public type"),
        ("func f(_ t: some Thing) async throws", "use 'any Thing'"),
        ("func f() async throws -> H }; actor H: Thing {", "is an object, which is passed as its protocol"),
        ("func f(_ a: [B]) async throws }; struct B: Codable { var a: (any Thing)?", "pass it beside 'B', in a tuple"),
        ("func f(_ done: () -> Void) async throws", "write '@escaping @Sendable () -> Void'"),
        ("func f(_ t: Set<any Thing>) async throws", "has an object or a closure where only"),
        ("func f(_ done: @escaping () -> Void) async throws", "write '@Sendable () -> Void'"),
        ("func f() async throws -> [(() -> Void)?]", "write '@Sendable () -> Void'"),
        ("func f(_ done: Callback) async throws", "write '@Sendable (Int) -> Void'"),
        ("func f(_ done: @Sendable () -> Void) async throws", "use '@escaping @Sendable () -> Void'"),
        ("func f(_ done: @escaping @MainActor () -> Void) async throws", "is @MainActor"),
        ("func f(_ done: @escaping @Sendable () -> Int) async throws", "must be 'async throws'"),
        ("func f(_ done: @escaping @Sendable () async -> Void) async throws", "must be 'async throws'"),
        ("func f(_ done: @escaping @Sendable () throws -> Void) async throws", "must be 'async throws'"),
        ("func f(_ done: @escaping @Sendable () async throws(E) -> Void) async throws", "must be 'async throws'"),
        ("func f(_ done: @escaping @Sendable (inout Int) -> Void) async throws", "only plain values"),
        ("func f(_ done: @escaping @Sendable (Any) -> Void) async throws", "use a Codable type"),
        ("func f(_ a: (@Sendable (AsyncThrowingStream<Int, Error>) -> Void)?) async throws", "can't take a stream"),
        ("func f(_ a: any Q) async throws }; protocol Q: RemoteObject { func g()", "'g' must be 'async throws'"),
        ("func f(_ a: inout Int) async throws", "take the value and return the changed one"),
        ("func f(_ a: Int.Type) async throws", "use a Codable type"),
        ("func f(_ a: Character) async throws", "use String"),
        ("func f(_ a: Hidden) async throws", "use an internal or public type"),
        ("func f(_ a: Set<(Int, Int)>) async throws", "use a Codable struct"),
        ("func f() async throws -> Result<Int, E>", "throw the failure"),
        ("func f() async throws -> Self", "different types"),
        ("func f() async throws -> AsyncStream<Int>", "use AsyncThrowingStream<Element, any Error>"),
        ("func f() async throws -> any AsyncSequence<Int, any Error>", "use AsyncThrowingStream<Element, any Error>"),
        ("func f(_ a: AsyncThrowingStream<Int, Never>) async throws", "must be able to fail"),
        ("func f(_ a: AsyncThrowingStream<[AsyncThrowingStream<Int, Error>], Error>) async throws", "in its elements"),
        ("func f(_ a: Set<AsyncThrowingStream<Int, Error>?>) async throws", "has a stream where only"),
        ("var name: String { get async throws }", "write 'func name() async throws -> String'"),
        ("subscript(i: Int) -> Int { get }", "write a method"),
        ("init()", "can't require an initializer"),
        ("associatedtype Item", "use a concrete Codable type"),
        ("static func f() async throws", "write an instance method"),
        ("mutating func f() async throws", "make the helper an actor"),
        ("func f(a Int) async throws", "expected ':'"),
        ("func f() async throws(Error) }; enum Error: Swift.Error {", "write plain 'throws'"),
        ("func f() async throws(any Error) }; protocol Error: Swift.Error {", "write plain 'throws'"),
        ("func f(_ a: AsyncThrowingStream<Int, Error>) async throws }; enum Error {", "must be able to fail"),
        ("func f(_ a: Tag<Self>) async throws", "different types"),
        ("func f(_ a: _const Int) async throws", "remove it"),
        ("func `Self`(a: Int) async throws", "rename this"),
        ("func f(_ a: Set<Character>) async throws", "use String"),
        ("func _caller() async throws", "rename this"),
        ("func f(_ a: any Q) async throws }; protocol Q: RemoteObject { func _value() async throws", "rename this"),
    ]

    @Test(arguments: requirements)
    func aRequirementThatCannotWorkIsAnErrorAtItsLine(requirement: String, advice: String) {
        let source = """
            typealias Callback = (Int) -> Void; private struct Hidden: Codable {}; typealias Maker<T> = () -> T
            protocol P {
                \(requirement)
            }
            protocol Thing: RemoteObject {}; private protocol Secret: RemoteObject {}
            \(definition())
            """
        expectOne(generate(["API": source]), at: "/API.swift:3", saying: advice)
    }

    @Test(arguments: ["static func prepareProcess() async throws {}", "func prepareProcess() {}"])
    func aSetUpThatWouldNeverRunIsAnError(method: String) {
        let output = generate(
            ["API": "protocol P {}\n" + definition(), "Helper": "@main struct H: PExtension {\n\(method)\n}"],
            kind: .executable)
        expectOne(output, at: "/Helper.swift:2", saying: "write 'static func prepareProcess() throws'")
    }

    @Test func anInterfaceIsNoObject() {
        let source = "protocol P: RemoteObject {}\n" + definition()
        expectOne(generate(["API": source]), at: "/API.swift:1", saying: "can't also refine RemoteObject")
    }

    static let attributes: [(String, String)] = [
        ("Name(name)", "write a string literal"),
        (#"Name("a\(1)")"#, "no interpolation"),
        (#"Name("a b/c")"#, #"such as "a-b-c""#),
        ("EnhancedSecurity()", "must start with its name"),
        (#"Name("p"); MemoryLimit(mebibytes: size)"#, "an integer literal from 16"),
        (#"Name("p"); MemoryLimit(mebibytes: 0)"#, "an integer literal from 16"),
        (#"Name("p"); MemoryLimit(256)"#, "write MemoryLimit(mebibytes: 256)"),
        (#"Name("p"); IdleTimeout(.minutes(1))"#, ".seconds(30)"),
        (#"Name("p"); EnhancedSecurity(flag)"#, "true or false"),
        (#"Name("p"); EnhancedSecurity(); Unconfined(reason: "a")"#, "can't have both"),
        (#"Name("p"); Unconfined(reason: " ")"#, "empty reason"),
        (#"Name("p"); ReadPath("fonts", reason: "a")"#, "start it with / or ~/"),
        (#"Name("p"); Scope(); Scope()"#, "appears twice"),
        (#"Name("p"); UserInterface()"#, "can't draw an interface"),
        (#"Name("p"); Lifecycle(.perCall)"#, "add Interface"),
        (#"Name("p"); Lifecycle(.pool)"#, ".pool(size: 4)"),
        (#"Name("p"); Lifecycle(.pool(size: 0))"#, "from 1 to 1000"),
        (#"Name("p"); Lifecycle(.pool(queue: 1, size: 1))"#, "write .pool(size: 4, queue"),
        (#"Name("p"); Lifecycle(.perClient(size: 2))"#, "write .perClient(processes: 4, queue"),
        (#"Name("p"); Lifecycle(.perCall(processes: 2, spares: 3))"#, "from 0 to 2"),
        (#"Name("p"); ForkFromTemplate()"#, "add Lifecycle(.perCall)"),
        (#"Name("p"); ForkFromTemplate(); Lifecycle(.perClient); Unconfined(reason: "r")"#, "only a sandbox"),
        (#"Name("p"); ThreadLimit(count: 1)"#, "from 8"),
        (#"Name("p"); CPULimit(10)"#, "write CPULimit(seconds: 10)"),
        (#"Name("p"); HostInterface(S.self); Interface(S.self)"#, "is not a protocol"),
        (#"Name("p"); Sandbox()"#, "write one of Interface"),
        (#"Name("p"); if true { EnhancedSecurity() }"#, "use #if"),
        (#"Name("p"); Interface(Missing.self)"#, "can't find the protocol 'Missing'"),
        (#"Name("p"); Interface(S.self)"#, "is not a protocol"),
        (#"Name("p"); Target("Other")"#, "remove Target"),
    ]

    @Test(arguments: attributes)
    func aDefinitionThatCannotBeReadIsAnErrorAtItsLine(body: String, advice: String) {
        expectOne(generate(["API": "struct S {}\n" + definition("\n\(body)\n")]), at: "/API.swift:3", saying: advice)
    }

    static let declarations: [(String, String)] = [
        ("\nprivate protocol P {}\n" + definition(), "make it internal or public"),
        ("\nprotocol P: Equatable {}\n" + definition(), "can't satisfy 'Equatable'"),
        ("protocol P: Q {}\nprotocol Q { var a: Int { get } }\n" + definition(), "a property"),
        ("protocol P {}\nstruct PClient {}\n" + definition(), "rename this"),
        ("protocol P {}\nfunc PClient() {}\n" + definition(), "rename this"),
        ("protocol P {}\nlet a = 1, PPeerHandler = 2\n" + definition(), "rename this"),
        (
            "protocol P {}\nenum Host { protocol P {} }\n"
                + definition(#"Name("p"); Interface(P.self); HostInterface(Host.P.self)"#), "rename this"
        ),
        (definition(#"Name("a")"#) + "\n" + definition(#"Name("a")"#, as: "q"), "already defined at /API.swift:1"),
        (
            "protocol P {};" + definition() + "\n" + definition(#"Name("q"); Interface(P.self)"#, as: "q"),
            "protocol OtherP: P {}"
        ),
        (
            "struct S {\n@AppExtensionPoint.Bind var p: AppExtensionPoint { Identifier(\"a.b\") } }",
            "move it to the helper's"
        ),
    ]

    @Test(arguments: declarations)
    func declarationsThatClash(source: String, advice: String) {
        expectOne(generate(["API": source]), at: "/API.swift:2", saying: advice)
    }

    static let manifests: [(String, String)] = [
        ("let size = 4", "move this to a source file"),
        ("extension AppExtensionPoint { static let size = 4 }", "only @Definition properties"),
        (#"BundleIdentifier("a"); BundleIdentifier("b")"#, "already has a BundleIdentifier"),
        ("BundleIdentifier(name)", "write a string literal"),
        (definition(#"Name("p")"#), #"add Target("…")"#),
        (definition(#"Name("p"); Target("Missing")"#), "write one of API"),
        (definition(#"Name("p"); Interface(Missing.self)"#), "no target of this package declares"),
    ]

    @Test(arguments: manifests)
    func theManifestIsCheckedToo(block: String, advice: String) {
        expectOne(
            generate(["API": ""], manifest: "#if BULKHEAD\n\(block)\n#endif"), at: "/Package.swift:2", saying: advice)
    }

    @Test func aPointInTheManifestAndInSourceIsADuplicate() {
        let manifest = "#if BULKHEAD\n\(definition(#"Name("a"); Target("API")"#))\n#endif"
        expectOne(
            generate(["API": definition(#"Name("a")"#)], manifest: manifest), at: "/API.swift:1",
            saying: "/Package.swift:2")
    }

    @Test func aDefinitionForATargetWithoutThePluginIsNotDropped() {
        func output(_ target: String) -> Generator.Output {
            let manifest = "let package = Package(targets: [\(target)])\n#if BULKHEAD\n\(definition())\n#endif"
            return generate(["API": "public protocol P {}", "Helper": ""], manifest: manifest)
        }
        expectOne(
            output(#".target(name: "API")"#), at: "/Package.swift:3", saying: "'API', which doesn't use the plugin")
        #expect(output(#".target(name: "API", plugins: [plugin])"#).report == [])
    }

    @Test func aHelperSaysWhenTheTargetOfItsPointLacksThePlugin() {
        func output(_ target: String) -> Generator.Output {
            generate(
                ["API": "public protocol P {};" + definition(), "Helper": "@main struct H: PExtension {}"],
                manifest: "let package = Package(targets: [\(target)])", kind: .executable)
        }
        expectOne(
            output(#".target(name: "API")"#), at: "/Helper.swift:1", saying: "'API', which doesn't use the plugin")
        #expect(output(#".target(name: "API", plugins: [plugin])"#).report == [])
    }

    @Test func aHelperMustServeExactlyOnePoint() {
        let api =
            "public protocol P {}; public protocol Q {};" + definition() + ";"
            + definition(#"Name("q"); Interface(Q.self)"#, as: "q")
        func output(_ helper: String) -> Generator.Output {
            generate(["API": api, "Helper": helper], kind: .executable)
        }
        expectOne(
            output("@main struct H: PExtension, QExtension {}"), at: "/Helper.swift:1", saying: "can't serve both")
        expectOne(
            output("@main struct H: AppExtension {}"), at: "/Helper.swift:1", saying: "add '@AppExtensionPoint.Bind")
    }

    @Test func allProblemsAreReportedTogether() {
        #expect(
            generate(["API": "protocol P {\nfunc a()\nfunc b()\n}\n" + definition()]).problems.map(\.location.line) == [
                2, 3,
            ])
    }

    private func expectOne(
        _ output: Generator.Output, at place: String, saying advice: String,
        sourceLocation: SourceLocation = #_sourceLocation
    ) {
        #expect(output.source == nil, sourceLocation: sourceLocation)
        #expect(
            output.report.count == 1 && output.report[0].hasPrefix("\(place): error: ")
                && output.report[0].contains(advice),
            "\(output.report)", sourceLocation: sourceLocation)
    }
}
