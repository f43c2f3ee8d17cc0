import BulkheadManifest
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

@testable import BulkheadTool

/// What a real helper and the real clients in Tests/EndToEnd/varlink.test never send.
@Suite struct VarlinkTests {
    static let declarations = """
        struct Note: Codable { var text: String; var due: Date?; lazy var size: Int = text.count }
        enum Level: String, Codable { case low, high }
        enum Side: Codable { case left, right }
        """

    private func table(for type: String) -> TypeTable {
        let source = "protocol P { func f(a: \(type)) async throws }\n\(Self.declarations)\n\(definition())"
        let records = generate(["API": source]).records
        return TypeTable(records.compactMap { try? JSONDecoder().decode(MessageTypeRecord.self, from: Data($0.utf8)) })
    }

    @Test(arguments: [
        ("org.example.my_app.p", "org.example.my-app.p"), ("notes.3d", "notes.3d"), ("my-app.p", "x.my-app.p"),
        ("mp3tools.p", "x.mp3tools.p"), ("7zip.p", "x.7zip.p"), ("org.varlink.service", "x.org.varlink.service"),
    ])
    func anInterfaceKeepsItsPointsNameIfItCan(point: String, name: String) {
        #expect(VarlinkName.interface(for: point) == name)
    }

    /// The reply of a helper that sends this JSON's values, whatever its interface says.
    private func reply(_ json: String, as type: String) async throws -> String {
        let value = try JSONDecoder().decode(DynamicValue.self, from: Data(json.utf8))
        let reply = try await Reply(UnreadValue(reply: BodyEncoder.encode(value, limits: Limits()), limits: Limits()))
        var writer = JSONWriter(isCompact: true)
        try writer.writeParameters(reply, as: table(for: type)[type], named: "result")
        return writer.text
    }

    @Test(arguments: [
        ("Int", "9223372036854775807", "9223372036854775808", "'result' is not a 64-bit integer"),
        ("UInt64", "1", "true", "'result' is not an integer"),
        ("[Double]", "[1, 2.5]", #"[1, "2"]"#, "'result[1]' is not a number"),
        ("[String: Bool]", #"{"a": true}"#, #"{"a": null}"#, "'result.a' is not true or false"),
        ("Note", #"{"text": ""}"#, #"{"due": 1}"#, "'result.text' is missing"),
        ("Note", #"{"due": 2, "text": ""}"#, #"{"added": 1, "text": ""}"#, "'result.added' is not in the gateway's"),
        ("[Note]", #"[{"text": ""}]"#, #"[{"text": "", "z": 1}]"#, "'result[0].z' is not in the gateway's"),
        ("Side", #"{"left": {}}"#, #"{"left": {"by": 1}}"#, "'result.left.by' is not in the gateway's"),
        ("Side", #"{"left": {}}"#, #"{"left": 1}"#, "'result.left' is not a record"),
        ("Note?", "null", "[]", "'result' is not a record"),
        ("Level", #""low""#, #""later""#, "'result' is not one of low, high"),
        ("(Int, Int)", "[1, 2]", "[1]", "'result' is not a tuple of 2 values"),
        ("(Int, Int)", "[1, 2]", "[1, 2, 3]", "'result' is not a tuple of 2 values"),
    ])
    func aReplyThatDoesNotFitIsAnError(type: String, good: String, bad: String, reason: String) async throws {
        _ = try await reply(good, as: type)
        let error = try await #require(throws: BulkheadError.self) { try await reply(bad, as: type) }
        #expect(error.message.contains(reason))
    }

    @Test func aNilElementSaysSo() async throws {
        #expect(
            try await reply("[1, null]", as: "[Int?]") == #"{"result":[{"value":1},{"value":null,"isNil":true}]}"#)
    }

    @Test(arguments: [
        ("[[Int]]", #"[{"value": [1]}]"#, "[[1]]"), ("[[Int]]", #"[{"value": []}]"#, "[{}]"),
        ("[Int?]", #"[{"value": null}]"#, "[{}]"), ("[String: Int?]", #"{"a": {"isNil": true}}"#, #"{"a": {}}"#),
        ("[Int?]", #"[{"value": null, "isNil": true}]"#, #"[{"value": 1, "isNil": true}]"#),
        ("[Int?]", #"[{"isNil": false, "value": 1}]"#, #"[{"isNil": false, "value": null}]"#),
        ("[Int?]", #"[{"isNil": null, "value": 1}]"#, #"[{"isNil": 0, "value": 1}]"#),
        ("[[Int]]", #"[{"value": []}]"#, #"[{"isNil": true}]"#),
        ("[Int?]", #"[{"value": 1}]"#, #"[{"vlaue": 1}]"#),
        ("[Int?]", #"[{"value": 1}]"#, #"[{"value": 1, "more": 2}]"#),
        ("(a: Int, b: Int?)", #"{"a": 1}"#, #"{"b": 1}"#), ("(Int, Int?)", #"{"item1": 1}"#, #"{"item1": 1, "b": 1}"#),
        ("UInt64", #""18446744073709551615""#, #""18446744073709551616""#), ("UInt64", "1", #""1.5""#),
        ("Int", "1", #""1""#), ("[UInt8]", #""AAEC""#, #""?""#),
    ])
    func anArgumentThatDoesNotFitIsRefused(type: String, good: String, bad: String) throws {
        let types = table(for: type)
        func convert(_ json: String) throws {
            _ = try _WireWriter.body(limits: Limits()) { writer in
                var converter = ArgumentConverter(types: types, files: .sent([]), writer: writer)
                try converter.write(JSON(parsing: Array(json.utf8)), as: types[type], named: "a")
            }
        }
        try convert(good)
        #expect(throws: UsageError.self) { try convert(bad) }
    }
}
