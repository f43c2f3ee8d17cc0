import Testing

/// Whatever the user calls a thing, the generated code means the same.
extension CompilationTests {
    /// These need backticks to be the name of a declaration.
    private static let reserved = """
        Any as associatedtype break case catch class continue default defer deinit do else enum extension fallthrough
        false fileprivate for func guard if import in init inout internal is let nil operator precedencegroup private
        protocol public repeat rethrows return self Self static struct subscript super switch throw throws true try
        typealias var where while
        """.split(whereSeparator: \.isWhitespace).map(String.init)

    /// These are keywords only in some places.
    private static let contextual = """
        actor any async await borrow borrowing consume consuming copy didSet discard distributed dynamic each final get
        indirect infix isolated lazy macro mutating nonisolated of open optional override package Protocol reasync
        required safe sending set some then Type unowned unsafe using weak willSet yield _const _borrow _move __owned
        __shared
        """.split(whereSeparator: \.isWhitespace).map(String.init)

    /// The generated code has these in it.
    private static let generated = """
        Bulkhead Swift _Concurrency Int argument1 argument2 _argument1 arguments body call implementation interceptors
        isolation method variadic result reader writer record layout choice value value0 payload absent types errorTypes
        current main handle closure _arguments _reply _result _writer _reader _item _method1 _W _Value
        """.split(whereSeparator: \.isWhitespace).map(String.init)

    private static let words = reserved + contextual + generated + ["a b", "1"]

    /// A line for each word. A label draws a warning for backticks that it doesn't need.
    private static func lines(
        except unusable: [String] = [], _ line: (_ name: String, _ label: String, _ number: Int) -> String
    ) -> String {
        words.enumerated().filter { !unusable.contains($1) }.map { number, word in
            let isEscaped = ["inout", "a b", "1"].contains(word)
            return line("`\(word)`", isEscaped ? "`\(word)`" : word, number)
        }.joined(separator: "\n")
    }

    private static func declared(_ label: String) -> String { ["var", "let"].contains(label) ? "`\(label)`" : label }

    static let names: [Sample] = [
        Sample(
            "parameters",
            """
            protocol P {
            \(lines { _, label, n in
                let word = declared(label)
                return "func f\(n)(\(word): Int, _: Int) async throws -> Int\nfunc g\(n)(_ \(word): (Int, Int)) async throws"
            })
            }
            """),
        Sample(
            "parameters without names of their own",
            """
            protocol P {
                func f(_ argument2: Int, _: Int) async throws
                func g(_: Int, _ argument1: String, _ _argument1: Bool) async throws
                func h(a: Int, a _: String, b a2: borrowing String, await: borrowing String, unsafe: Int...) async throws
            }
            """),
        Sample(
            "methods",
            "protocol P {\n\(lines(except: ["Self"]) { name, _, _ in "func \(name)() async throws -> Int" })\n}"),
        Sample(
            "a tuple's labels",
            """
            protocol P {
                func f() async throws -> (\(lines { _, label, _ in "\(declared(label)): Int," }) _: Int)
            }
            """),
        Sample(
            "fields, cases and payloads",
            """
            \(lines(except: ["self", "init", "Type", "Protocol"]) { name, label, n in
                "struct S\(n): Codable { var \(name): Int }; enum E\(n): Codable { case \(name)(\(declared(label)): S\(n)) }"
            })
            struct All: Codable {
            \(lines(except: ["self", "init", "Type", "Protocol"]) { _, _, n in "var e\(n): E\(n)" })
            }
            protocol P { func f(_ all: All) async throws }
            """),
        Sample(
            "types",
            """
            \(lines(except: ["Any", "Self", "self", "init"]) { name, _, _ in "struct \(name): Codable, Error {}" })
            protocol P {
            \(lines(except: ["Any", "Self", "self", "init"]) { name, _, n in "func f\(n)(_ a: \(name)) async throws -> \(name)" })
                func g(_ a: @escaping @Sendable (_Value) async throws -> Swift, _ b: Int...) async throws -> Never
                func h(_ a: any Thing, _ b: @escaping @Sendable () -> Void) async throws -> AsyncThrowingStream<Int, Error>
            }
            @MainActor protocol Thing: RemoteObject { func f(_ a: (Int, Bulkhead)) async throws }
            """),
        Sample(
            "a type with its module's name",
            dependency: "public enum Models {}\npublic enum Failure: Error, Codable { case a }",
            "import Models\nprotocol P {}"),
        Sample(
            "module selectors", dependency: "public struct Note: Codable {}",
            """
            import Foundation
            import Models
            struct Data: Codable {}
            struct Note: Codable {}
            protocol P: Swift::Sendable {
                func f(_ a: Foundation::Data, _ b: [Models::Note], _ c: Swift::Optional<(Note, Data)>) async throws
            }
            """),
        Sample(
            "aliases in a protocol",
            """
            struct Note: Codable { typealias Tag = Int }
            protocol Base { typealias Span = (Int, Int); func f(_ a: Note, _ b: Double) async throws }
            protocol Other { typealias Name = String }
            extension P { typealias Count = UInt }
            protocol P: Base where Self: Other {
                typealias ID = Int
                typealias Spans = [Self.Span]
                typealias Page = User.Note
                typealias List<Item> = [Item]
                func i(_ a: Self.List<Int>, _ b: Set<List<Self.ID>>) async throws
                func g(_ id: Self.ID, _ all: Set<Self.ID>, _ a: Self.Spans, _ b: Self.Count) async throws -> [Self.ID: Name]
                func h(_ a: Self.Page.Tag, _ b: @escaping @Sendable (Self.ID) -> Void) async throws -> Self.Span
            }
            """),
        Sample(
            "aliases that hide what an inherited method means",
            """
            struct Note: Codable {}
            protocol Base { func f(_ a: AsyncThrowingStream<Note, Error>) async throws -> Double }
            protocol P: Base { typealias Note = Int; typealias Double = Float; func g(_ a: Note) async throws }
            """),
        Sample(
            "the names in a direct coder",
            """
            struct N: Codable { struct Swift: Codable {}; struct Bulkhead {}; private var a: Swift; static let _wireLayout = 1 }
            struct Box<reader: Codable>: Codable { private var a: reader }
            protocol P { func f(_ a: N, _ b: Box<Int>) async throws }
            """),
        Sample(
            "a restated method that spells a key in another way",
            """
            protocol Base { func g(_ a: [String: Int]) async throws }
            protocol P: Base { func g(_ a: [Swift.String: Int]) async throws }
            """),
        Sample(
            "overloads in extensions",
            """
            protocol P { func f() async throws; func g() async throws -> Never; func g() async throws -> Int }
            extension P { func f() async throws -> Int { 1 } }
            """),
    ]

    @Test(.slow, arguments: names)
    func anyNameCompilesWithoutAWarning(sample: Sample) async throws { try await sample.expectNoDiagnostics() }
}
