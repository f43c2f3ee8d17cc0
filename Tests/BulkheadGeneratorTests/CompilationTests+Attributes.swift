import Testing

/// The generated code may name only what is available, and is as deprecated, hidden and isolated as what it names.
extension CompilationTests {
    private static let withHost = definition(#"Name("p"); Interface(P.self); HostInterface(Host.self)"#)

    private static func deprecated(_ point: String) -> String {
        point.replacing("@Definition", with: "@available(*, deprecated) @Definition")
    }

    private static let errors = """
        import Foundation
        @available(*, unavailable) public enum A: Error, Codable { case a }
        @available(*, deprecated, renamed: "A") public enum B: Error, Codable { case a }
        @available(swift, obsoleted: 5) public enum C: Error, Codable { case a }
        @available(swift 99) public enum D: Error, Codable { case a }
        @available(swift, introduced: 99.1) public enum E: Error, Codable { case a }
        @available(swift, deprecated: 4.2) public enum F: Error, Codable { case a }
        @available(macOS, unavailable) @available(iOS 99, *) public enum G: Error, Codable { case a }
        #if os(Linux)
        @available(*, unavailable)
        #endif
        public enum H: Error, Codable { case a }
        @available(*, unavailable) public enum I { public struct Inner: Error, Codable {} }
        public enum J {}
        @available(*, unavailable) extension J { public struct Gone: Error, Codable {} }
        @available(*, deprecated) extension J { public struct Old: Error, Codable {} }
        @available(*, deprecated) public enum K {}
        @available(*, deprecated) extension K { public struct Inner: Error, Codable {} }
        @_spi(Errors) public enum L: Error, Codable { case a }
        @_spi(More) extension J { public struct Hidden: Error, Codable {} }
        extension Array { public enum M: Error, Codable { case a } }
        extension Swift.Dictionary where Key == Int { public struct N: Error, Codable {} }
        extension Result { public enum O { public struct Inner: Error, Codable {} } }
        extension Measurement { public struct Q: Error, Codable {} }
        extension URL { public struct R: Error, Codable {} }
        extension FileHandle { public struct S: Error, Codable {} }
        extension String { public struct T: Error, Codable {} }
        public struct U<Value: Codable & Sendable>: Error, Codable {}
        private struct V: Error, Codable {}
        public typealias List = Array
        extension List { public struct W: Error, Codable {} }
        public typealias Boxed = U
        extension Boxed { public struct X: Error, Codable {} }
        extension Zip2Sequence { public struct Y: Error, Codable {} }
        """

    static let attributes: [Sample] = [
        Sample("unrelated errors", point: withHost, errors + "\npublic protocol P {}\npublic protocol Host {}"),
        Sample("a dependency's errors", dependency: errors, "import Models\npublic protocol P {}"),
        Sample(
            "types inside a dependency's", dependency: "public enum Outer {}",
            """
            import Models
            extension Outer { struct Failure: Error, Codable {}; struct Note: Codable {} }
            extension Models.Outer { struct Other: Error, Codable {} }
            protocol P { func f(_ note: Outer.Note) async throws }
            """),
        Sample(
            "SPI",
            """
            @_spi(X) public struct Note: Codable, Sendable {}
            @_spi(X) public protocol Thing: RemoteObject { @_spi(Y) func g(_ note: Note) async throws }
            @_spi(X) public protocol P: Sendable { func f(_ note: Note, _ thing: any Thing) async throws -> Note }
            @main struct Helper: PExtension { func f(_ note: Note, _ thing: any Thing) -> Note { note } }
            """),
        Sample(
            "SPI around a host's interface", point: withHost.replacing("Host.self", with: "Outer.Host.self"),
            "public protocol P {}\npublic enum Outer {}\n@_spi(X) extension Outer { public protocol Host {} }"),
        Sample(
            "a dependency's SPI",
            dependency: """
                @_spi(X) public protocol P { @_spi(Y) func f(_ note: Note) async throws }
                @_spi(Z) public struct Note: Codable {}
                """, "@_spi(X) import Models"),
        Sample(
            "deprecated interfaces", point: deprecated(withHost),
            """
            @available(*, deprecated) public struct Note: Codable {}
            @available(*, deprecated, renamed: "Q") public protocol P { func f(_ note: Note) async throws }
            @available(swift, deprecated: 5) public protocol Host { func f(_ note: Note) async throws }
            """),
        Sample(
            "a deprecated host's interface", point: deprecated(withHost),
            "protocol P {}\n@available(*, deprecated) protocol Host {}\nlet client = PClient()"),
        Sample(
            "deprecated types in deprecated methods",
            """
            @available(*, deprecated) struct Note: Codable {}
            @available(*, deprecated) protocol Thing: RemoteObject { func f(_ note: Note) async throws -> any Thing }
            protocol P {
                @available(*, deprecated)
                func f(_ a: any Thing, _ b: @escaping @Sendable (Note) -> Void, _ c: (@Sendable () -> Void)?) async throws
                func g(_ c: (@Sendable () -> Void)?) async throws
                #if os(macOS)
                func h(_ note: Note) async throws
                #endif
            }
            """),
        Sample(
            "a method's attributes inside #if",
            """
            struct Note: Codable {}
            #if os(Linux)
            @available(*, deprecated)
            #endif
            struct Old: Codable {}
            protocol P {
                #if os(Linux)
                @discardableResult
                #else
                @NoSuchAttribute
                #endif
                func f() async throws -> Int
                #if os(macOS)
                #elseif !os(Windows)
                #if swift(>=6)
                @available(*, deprecated)
                #endif
                #endif
                func g(_ old: Old) async throws
                #if os(macOS)
                @available(*, deprecated)
                #endif
                func h(_ note: Note) async throws
            }
            func use() async throws { try await PClient().f(); try await PClient().h(Note()) }
            """),
        Sample(
            "a protocol's attributes inside #if", point: withHost,
            """
            public final class Note: Codable {}
            #if os(Linux)
            @MainActor @_spi(X)
            #endif
            public protocol P { func f(_ note: Note) async throws -> Note }
            #if os(macOS)
            @MainActor
            #endif
            public protocol Host { func f(_ note: Note) async throws -> Note }
            """),
        Sample(
            "an import's attributes inside #if", dependency: "@_spi(X) public typealias Count = Int",
            """
            #if os(Linux)
            @_spi(X)
            #endif
            import Models
            protocol P { func f(_ count: Count) async throws }
            """),
        Sample(
            "attributes of the user's own",
            """
            @resultBuilder enum Sum { static func buildBlock(_ parts: Int...) -> Int { 0 } }
            @globalActor actor Disk { static let shared = Disk() }
            final class Note: Codable {}
            @Disk protocol Base { func h(_ note: Note) async throws -> Note }
            protocol P: Base {
                @Sum func f() async throws -> Int
                func g(_ numbers: Int..., note: Note) async throws -> Note
                @MainActor func i(_ note: Note) async throws -> Note
                nonisolated func j(_ note: Note) async throws -> Note
            }
            """),
        Sample(
            "an attribute of several lines",
            "protocol P { @available(*, deprecated, message: \"\"\"\n  Use g.\n  \"\"\") func f() async throws }"),
        Sample(
            "ownership and isolation",
            """
            protocol P {
                consuming func a(_ a: __owned String, _ b: __shared String, _ c: consuming sending String) async throws
                borrowing func b(_ a: borrowing (Int, String), _ b: consuming [(Int, Int)]) async throws
                nonisolated(nonsending) func c(_ a: Int..., b: borrowing String) async throws
                @concurrent func d(_ a: Int...) async throws
            }
            """),
        Sample(
            "every spelling of untyped throws",
            """
            typealias Failure = any Error
            protocol P {
                func f() async throws(Error)
                func g() async throws((any Error))
                func h() async throws(Failure)
                func i(_ body: @escaping @Sendable () async throws(Error) -> Void) async throws(any Swift::Error)
            }
            """),
        Sample(
            "strict memory safety", flags: ["-strict-memory-safety"],
            "protocol P { func f(_ numbers: Int...) async throws }"),
    ]

    @Test(.slow, arguments: attributes)
    func anyAttributeCompilesWithoutAWarning(sample: Sample) async throws {
        try await sample.expectNoDiagnostics()
    }

    @Test func anErrorKeepsItsTypeIfItCanBeNamed() throws {
        let source = try #require(generate(["API": Self.errors + "\nprotocol P {}\n" + definition()]).source)
        let names = source.matches(of: /types\["(.*?)"\]/).map { String($0.1) }
        #expect(
            names == [
                "B", "C", "D", "E", "F", "G", "H", "J.Old", "K.Inner", "L", "J.Hidden", "URL.R", "FileHandle.S",
                "String.T",
            ])
    }

    @Test func aMainAttributeInsideIfChoosesTheHelper() {
        let api = "public protocol P {}; public protocol Q {}\n\(definition())\n"
        let helper = "#if A\n@main\n#endif\nstruct G: PExtension {}\n#if !A\n@main\n#endif\nstruct H: QExtension {}"
        let output = generate(
            ["API": api + definition(#"Name("q"); Interface(Q.self)"#, as: "q"), "Helper": helper], kind: .executable)
        #expect(output.report == [])
        #expect(output.source?.split(separator: "\n").filter { $0.hasPrefix("#if") } == ["#if A", "#if !(A)"])
    }
}
