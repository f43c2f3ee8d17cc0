import BulkheadGenerator
import BulkheadManifest
import Foundation
import Testing

@Suite struct PlainTypeTests {
    private static let interface = "\npublic protocol P { func f(_ a: [S]) async throws }\n" + definition()

    /// Why `S` goes through Codable, or "" if it gets a direct coder.
    private func reason(_ source: String, dependency: String = "", manifest: String = "") throws -> String {
        let output = generate(
            ["Models": dependency, "API": "import Models\n" + source + Self.interface], manifest: manifest)
        let records = output.records.compactMap { try? JSONDecoder().decode(InterfaceRecord.self, from: Data($0.utf8)) }
        let reason = try #require(records.first).slowTypes?.first { $0.name == "S" }?.reason
        #expect(output.coders.contains("S: Bulkhead::_WireCodable") == (reason == nil))
        return reason ?? ""
    }

    static let plain = "struct S: Codable, Mine { var a: Int }\nprotocol Mine: Base {}\nprotocol Base {}\n"
    static let coding = "{ func encode(to encoder: any Encoder) {} }"

    @Test(arguments: [
        "struct S: Codable, Hashable, @unchecked Sendable { let a: Int; var b = 1 { didSet {} }; static let c = 1 }",
        "struct S: Codable { var a: Int }\ntypealias A = S",
        "@frozen public struct S { public internal(set) var a: URL?; var b: Int { 1 } }\nextension S: Encodable, Decodable {}",
        "struct S: Codable {}", "struct S: Codable { let a = 1; lazy var b = 2 }",
        "struct S: Codable { private var a: Int; private(set) var b = f() }",
        "struct S: Codable { var a: Int; @Wrapper var b = 1; enum CodingKeys: String, CodingKey { case a = \"b\" } }",
        "struct S: Codable, RawRepresentable { var rawValue: Int }",
        "struct S: Model { var a: Int; init(from other: S) {}; func encode() {} }\nprotocol Model: Codable {}",
        plain + "protocol Other {}\nextension Other \(coding)\nextension Equatable where Self: Other \(coding)",
        plain + "extension RawRepresentable \(coding)\nextension NSRange: Encodable \(coding)",
        plain + "extension Decodable { init(from data: Data) throws { self = try JSONDecoder().decode(Self.self) } }",
    ])
    func aSynthesisedTypeGetsACoder(source: String) throws { #expect(try reason(source) == "") }

    @Test(arguments: [
        ("final class S: Codable { var a: Int }", "is not a struct"),
        ("struct S: Codable { private var a = f() }", "hides 'a'"),
        ("struct S: Codable { private var a: T; private struct T: Codable {} }", "hides 'a'"),
        ("struct S: Codable { private var a: Int; let b = 1 }", "since 'b' has to get its initial value"),
        ("struct S: Codable { @Wrapper var a: Int }", "property wrapper"),
        ("struct S: Codable { weak var a: C? }", "on 'a'"),
        ("@Macro struct S: Codable { var a: Int }", "the attribute @Macro"),
        ("struct S: Codable { var a: Int! }", "on 'a'"), ("struct S: Codable { var (a, b): (Int, Int) }", "as a tuple"),
        ("struct S: Codable { var a: Int\n#if DEBUG\nvar b: Int\n#endif\n}", "on 'b'"),
        ("#if DEBUG\nstruct S: Codable { var a: Int }\n#endif", "depends on an #if"),
        ("struct S: Codable { var a: Int; struct CodingKeys: CodingKey {} }", "CodingKeys"),
        ("struct S: Codable { var a: Int; typealias CodingKeys = K }", "CodingKeys"),
        ("enum S: Codable { case a(b: Int); enum ACodingKeys: CodingKey { case b } }", "for a case's payloads"),
        (plain + "extension S { init(from decoder: any Decoder) { a = 1 } }", "has its own"),
        (plain + "typealias A = S\ntypealias B = A\nextension B \(coding)", "through an alias"),
        (plain + "private struct Decoder {}\nextension S { init(from decoder: Decoder) { a = 1 } }", "has its own"),
        (plain + "extension Base \(coding)", "an extension of Base"),
        (plain + "typealias B = Base\nextension B \(coding)", "an extension of B"),
        (plain + "typealias E = Encoder\nextension Base { func encode(to other: E) {} }", "an extension of Base"),
        (plain + "extension Encodable where Self: Base \(coding)", "an extension of Encodable"),
        (plain + "extension Hashable \(coding)", "an extension of Hashable"),
        (plain + "extension CodingKey { var stringValue: String { \"\" } }", "an extension of CodingKey"),
        (plain + "macro coded() = #externalMacro()\nextension Base { #coded }", "an extension of Base"),
        (
            "struct S: Codable, Mine {}\nprotocol Mine where Self: Base {}\nprotocol Base {}\nextension Base \(coding)",
            "an extension of Base"
        ),
        ("enum S: Int, Codable { case a }\nextension RawRepresentable \(coding)", "an extension of RawRepresentable"),
        ("struct S: Codable, RawRepresentable { var rawValue: UUID }", "raw value"),
        ("struct S: Codable, Mine {}\n@MainActor protocol Mine {}", "conforms to Mine"),
        ("struct S: Codable, SIMD {}", "conforms to SIMD"),
        ("struct S: @MainActor Codable {}", "conforms to '@MainActor"),
        ("struct S { var a: Int }", "is not declared Codable"),
        (
            plain + "extension KeyedDecodingContainer { func decode(_: Int.Type, forKey: Key) -> Int { 0 } }",
            "Container"
        ),
    ])
    func anythingInDoubtIsLeftToCodable(source: String, why: String) throws {
        #expect(try reason(source).contains(why))
    }

    @Test func soIsATypeThatADependencyGivesCoding() throws {
        #expect(try reason(Self.plain, dependency: "extension Encodable \(Self.coding)").contains("Encodable"))
    }

    @Test func soIsAStructThatDefaultIsolationMayReach() throws {
        let manifest = "let settings = [.defaultIsolation(MainActor.self)]"
        #expect(try reason("struct S: Codable { var a: Int }", manifest: manifest).contains("default isolation"))
        #expect(try reason("nonisolated struct S: Codable { var a: Int }", manifest: manifest) == "")
    }

    @Test func theStubsGetNoImportThatOnlyACoderNeeds() {
        let type = "import Foundation\npublic struct S: Codable { var started: Date }"
        let output = generate(["Models": type, "API": "import Models" + Self.interface])
        #expect(output.coders.contains("import Foundation") && output.source?.contains("import Foundation") == false)
    }

    @Test func anotherModulesTypeGetsOneCoder() throws {
        let type = "public struct S: Codable { var a: Int }"
        #expect(try reason("", dependency: type) == "")
        #expect(
            try reason("", dependency: "public struct S: Codable { var a: T }\nstruct T: Codable {}").contains("hides"))
        let other =
            "\npublic protocol Q { func g() async throws -> S }\n"
            + definition(#"Name("q"); Interface(Q.self)"#, as: "q")
        let output = generate([
            "Models": type, "Other": "import Models" + other, "API": "import Models" + Self.interface,
        ])
        #expect(output.report == [] && !output.coders.contains("_WireCodable"))
    }
}
