import Testing

/// What only the compiler can find wrong, it reports once, at the user's line.
extension CompilationTests {
    /// The mistake is in the second line of each.
    static let mistakes: [Sample] = [
        Sample("a parameter and a result", "struct N {}\nprotocol P { func f(_ n: N) async throws -> N }"),
        Sample("a type that is only Decodable", "struct N: Decodable {}\nprotocol P { func f() async throws -> N }"),
        Sample("an alias", "struct N {}; typealias List = [N]\nprotocol P { func f(_ a: List) async throws -> N }"),
        Sample("a type without source", "\nprotocol P { func f(_ id: Set<ObjectIdentifier>) async throws }"),
        Sample(
            "a type in every place",
            """
            struct N: Hashable {}
            protocol P { func f(_ a: N?, _ b: [N], _ c: [N: Int], _ d: N..., e: borrowing N) async throws -> N!
                func g(_ a: (N, [(Int, N)]), _ b: AsyncThrowingStream<N, any Error>) async throws -> [N: (N, N)?]
                func h(_ a: @escaping @Sendable (N) -> Void, _ b: @escaping @Sendable (N) async throws -> N) async throws
                func i(_ a: any Thing) async throws -> AsyncThrowingStream<(N, Int), any Error>
            }
            protocol Thing: RemoteObject { func f(_ n: Set<N>, _ m: Array<Optional<N>>) async throws -> N }
            """),
        Sample(
            "a stream of what is not Sendable",
            """
            final class N: Codable {}
            protocol P { func f(_ a: AsyncThrowingStream<N, any Error>) async throws -> AsyncThrowingStream<N, any Error> }
            """),
        Sample(
            "an unavailable method", "protocol P {\n@available(*, unavailable) func f(_ a: Int) async throws }"),
        Sample(
            "an error inside a generic type that the generator doesn't know",
            "import Synchronization; protocol P {}\nextension Mutex { struct Failure: Error, Codable {} }"),
        Sample("an obsolete method", "protocol P {\n@available(swift, obsoleted: 5) func f(_ a: Int) async throws }"),
        Sample(
            "an unavailable interface", point: "@available(*, unavailable) protocol P { func f() async throws }",
            "\n" + definition()),
    ]

    private func errors(in sample: Sample) async throws -> [Substring] {
        let log = try await sample.diagnostics()
        #expect(!log.contains("_Wire"))
        return log.split(separator: "\n").filter { $0.contains(": error: ") || $0.contains(": warning: ") }
    }

    @Test(arguments: mistakes)
    func aMistakeIsOneErrorAtItsLine(sample: Sample) async throws {
        let errors = try await errors(in: sample)
        #expect(errors.count == 1 && errors[0].contains("/User.swift:3:"), "\(errors)")
    }

    @Test func aFieldThatIsNotCodableGetsOnlyTheCompilersOwnErrors() async throws {
        let types = """
            struct N {}
            struct Plain: Codable { var a: N, b: N?, c: [N] }
            struct Hidden: Codable { private var a: N }
            enum Choice: Codable { case a(N), b(N?) }
            """
        let interface = "\nprotocol P { func f(_ a: Plain, _ b: Hidden, _ c: Choice) async throws }"
        let errors = try await errors(in: Sample("", types + interface))
        // Each type is neither Decodable nor Encodable.
        #expect(errors.count == 6 && errors.allSatisfy { $0.contains("/User.swift:") }, "\(errors)")
    }
}
