import BulkheadManifest
import BulkheadRuntime
import Foundation
import Testing

@testable import BulkheadTool

/// From source, through the records that the generator embeds, to what `bulkhead call` sends for some JSON.
@Suite struct CallArgumentTests {
    static let declarations = """
        struct Note: Codable { var text: String; var due: Date?; var style = Style(); var inner: Optional<Array<Note>> }
        struct Style: Codable { var font: String? }
        struct Renamed: Codable { var id: UUID?, local = 0; enum CodingKeys: String, CodingKey { case id = "ID" } }
        struct Own: Codable { var count: Int?; init(from decoder: any Decoder) {} }
        struct Page<Item: Codable>: Codable { var items: [Item] }
        struct Data: Codable { var text: String }
        enum Level: Int, Codable { case low = 1, high }
        enum Shape: Codable { case dot, line(width: Float?) }
        typealias Table<Key: Hashable, Value> = [Key: Value]
        indirect enum Nest: Codable, Hashable { case end, map(m: [Nest: Int]) }
        typealias Maybe = Date?
        """

    private func request(_ json: String, as type: String) throws -> Request {
        let source = "protocol P { func f(a: \(type)) async throws }\n\(Self.declarations)\n\(definition())"
        let output = generate(["API": source])
        func all<Value: Decodable>() -> [Value] {
            output.records.compactMap { try? JSONDecoder().decode(Value.self, from: Data($0.utf8)) }
        }
        return try Request("f", arguments: JSON(parsing: Array("[\(json)]".utf8)), among: all(), types: all())
    }

    private func value<Value: Decodable>(_ json: String, as type: String) throws -> Value {
        let body = try _WireWriter.body(limits: Limits(), request(json, as: type).write)
        return try BodyDecoder.decode(Value.self, from: body, limits: Limits())
    }

    @Test func numbersArriveExactly() throws {
        #expect(
            try value(#"[19.99, "-0.10", 12345678901234567890.123456789012345678, 1e-30, 0]"#, as: "[Decimal]")
                == ["19.99", "-0.1", "12345678901234567890.123456789012345678", "1e-30", "0"].map {
                    Decimal(string: $0)
                }
        )
        #expect(try value("[-128, 127, 1.0, 1e2, -0]", as: "[Int8]") == [-128, 127, 1, 100, 0] as [Int8])
        #expect(try value("9007199254740993.0", as: "Int") == 9_007_199_254_740_993)
        #expect(try value("\(UInt128.max)", as: "UInt128") == UInt128.max)
        #expect(
            try (value(#"[0.1, -0, 18446744073709551616, 5e-324, "-inf"]"#, as: "[Double]") as [Double])
                .map(\.bitPattern) == [0.1, -0.0, 0x1p64, .leastNonzeroMagnitude, -.infinity].map(\Double.bitPattern))
        // As a Double, this is halfway between two Floats.
        #expect(try value("1.00000005960464477539062501", as: "Float") == Float(1).nextUp)
    }

    @Test func datesAndTextArriveExactly() throws {
        let dates = #"["2001-01-01T00:00:00Z", "2024-02-29T12:30:15.25+01:30", "1900-03-01T00:00:00-0500", 1.5]"#
        #expect(
            try (value(dates, as: "[Date]") as [Date]).map(\.timeIntervalSince1970)
                == [978_307_200, 1_709_204_415.25, -2_203_873_200, 978_307_201.5])
        #expect(try value(#""\ud83d\ude00\u00e9\n\/\u0000é""#, as: "String") == "😀é\n/\0é")
        #expect(try value(#""AAEC""#, as: "Foundation.Data") == Data([0, 1, 2]))
        #expect(try value(#""https://a.example/b""#, as: "URL") == URL(string: "https://a.example/b"))
        #expect(try value(#"{"year": 2001,}"#, as: "DateComponents") == DateComponents(year: 2001))
    }

    private func reply(_ value: some Encodable) async throws -> Reply {
        try await Reply(UnreadValue(reply: BodyEncoder.encode(value, limits: Limits()), limits: Limits()))
    }

    private func shown(_ value: some Encodable, as type: String? = nil, isCompact: Bool = true) async throws -> String {
        try await reply(value).json(as: TypeTable([])[type], isCompact: isCompact)
    }

    @Test func aWholeFloatIsShownWithAllItsDigits() async throws {
        #expect(try await shown([123_456_792, 0.1] as [Float]) == "[123456792,0.1]")
    }

    @Test func aReplyIsShownAsJSONEncoderWouldShowIt() async throws {
        let value = DynamicValue.record([
            "é\"\\/": .list([.null, .boolean(true), .integer(.min), .unsignedInteger(.max)]),
            "Z": .list([1e100, 0, 2, 0.1, 1e-7].map { .number($0) }), "a": .record(["b": .text("\0\u{1F}\n\r\t😀")]),
        ])
        #expect(try await shown(value, isCompact: false) == json(value))
        #expect(try await shown([[], [Double.nan, -.infinity, -0.0]]) == #"[[],["nan","-inf",-0.0]]"#)
    }

    @Test func keysInsideKeysAreNotConvertedTwiceAtEachLevel() throws {
        func nest(_ core: String) -> String { (0..<40).reduce(core) { inner, _ in #"{"map":{"m":[\#(inner),1]}}"# } }
        #expect(try request(nest(#""end""#), as: "Nest").warnings == [])
        #expect(throws: UsageError.self) { try request(nest(#"{"map":{"m":["end",1,"end",2]}}"#), as: "Nest") }
    }

    @Test func aListIsPackedOnlyWhileItsNumbersAllow() throws {
        #expect(try value("[1, 2, \(UInt64.max), 3]", as: "[UInt64]") == [1, 2, UInt64.max, 3])
        #expect(try value(#"[[], ["]\"[", "\\"], [""]]"#, as: "[[String]]") == [[], ["]\"[", "\\"], [""]])
        let many = "[" + Array(repeating: "0", count: 1000).joined(separator: ",") + "]"
        #expect(try _WireWriter.body(limits: Limits(), request(many, as: "[Int]").write).count < 1020)
        let large = Data(count: 40_000)
        let both = #"{"a": "\#(large.base64EncodedString())", "b": ""}"#
        #expect(try value(both, as: "[String: Foundation.Data]") == ["a": large, "b": Data()])
    }

    @Test func aURLKeepsItsBaseBothWays() async throws {
        let site = try #require(URL(string: "https://example.org/"))
        let url = try #require(URL(string: "img/a.png", relativeTo: URL(string: "docs/", relativeTo: site)))
        let file = URL(filePath: "a b.png", relativeTo: URL(filePath: "/srv/docs/"))
        let urls = [url, file, site, URL(string: "img/b.png")]

        var varlink = JSONWriter(isCompact: true)
        try await varlink.writeParameters(reply(urls), as: TypeTable([])["[URL]"], named: "a")
        #expect(
            varlink.text
                == #"{"a":["https://example.org/docs/img/a.png","file:///srv/docs/a%20b.png","https://example.org/","img/b.png"]}"#
        )
        // What `bulkhead call` prints, it takes.
        let again: [URL] = try await value(shown(urls, as: "[URL]"), as: "[URL]")
        #expect(again.first?.absoluteString == "https://example.org/docs/img/a.png")
    }

    @Test func aliasesAndGenericTypesAreSeenThrough() throws {
        let (text, date) = (#""2001-01-01T00:00:01Z""#, Date(timeIntervalSinceReferenceDate: 1))
        #expect(try value(#"{"1": \#(text)}"#, as: "Table<Int, Maybe>") == [1: date])
        #expect(try value(#"{"items": [\#(text)]}"#, as: "Page<Date>") == ["items": [date]])
        #expect(try value("[2, \(text)]", as: "Dictionary<Int8, Date>") == [Int8(2): date])
        #expect(try value("", as: "Maybe") == Date?.none && value("", as: "Optional<Int>") == Int?.none)
    }

    /// Each has its type, what is accepted, what is refused, and why.
    static let refusals: [(String, String, String, String)] = [
        ("Note", #"{"text": "", "due": 0}"#, #"{"text": "", "deu": 0}"#, "'a' has no field 'deu'; it has text, due"),
        ("Note", #"{"inner": [{"due": 0}]}"#, #"{"inner": [{"deu": 0}]}"#, "'a.inner[0]' has no field 'deu'"),
        ("Note", #"{"style": {"font": ""}}"#, #"{"style": {"fnot": ""}}"#, "'a.style' has no field 'fnot'"),
        ("Renamed", #"{"ID": null}"#, #"{"id": null}"#, "no field 'id'; it has ID"),
        ("Page<Style>", #"{"items": [{"font": ""}]}"#, #"{"items": [{"fnot": ""}]}"#, "no field 'fnot'"),
        ("Shape", #"{"line": {"width": 1}}"#, #"{"line": {"widht": 1}}"#, "no field 'widht'"),
        ("URLComponents", #"{"host": "a"}"#, #"{"hots": "a"}"#, "no field 'hots'"),
        ("Data", #"{"text": ""}"#, #""AAEC""#, "must be a JSON object"),
        ("(Int, String)", #"[1, "a"]"#, #"[1, "a", 2]"#, "array of 2 values"),
        ("Level", "2", "3", "one of 1, 2"),
        ("Date", #""2023-02-28T00:00:00Z""#, #""2023-02-31T00:00:00Z""#, "its day must be from 1 to 28"),
        ("Date", #""2000-02-29T00:00:00Z""#, #""1900-02-29T00:00:00Z""#, "its day must be from 1 to 28"),
        ("Date", #""2023-12-01T23:00:00Z""#, #""2023-12-01T25:00:00Z""#, "its hour must be from 0 to 23"),
        ("Date", #""2023-12-01T00:00:00Z""#, #""2023-12-01T00:00:00Z or so""#, "a date such as"),
        ("UInt8", "255", "256", "an integer from 0 to 255"),
        ("Int", "1e18", "1e999999999999", "an integer from"),
        ("Int", "1.0", "1.00000000000000000001", "must be an integer"),
        ("Double", "1e308", "1e309", "too large for a Double"),
        ("Double", #""inf""#, #""1e999""#, "must be a number"),
        ("Float", "1e-45", "1e-60", "too close to zero for a Float"),
        ("Float", "16777216", "16777217", "more digits than a Float keeps"),
        ("Float", "123456792", "123456790", "the nearest is 123456792"),
        ("Double", "99999999999999991611392", "1" + String(repeating: "0", count: 23), "more digits than a Double"),
        (
            "Double", "1361129467683753853853498429727072845824",
            "1361129467683754" + String(repeating: "0", count: 24), "more digits"
        ),
        ("Date", "9007199254740992", "9007199254740993", "more digits than a Double keeps"),
        ("Decimal", "1e127", "1e300", "a Decimal holds exactly"),
        ("Decimal", "0.1", "0." + String(repeating: "1", count: 45), "a Decimal holds exactly"),
        ("UUID", #""123e4567-e89b-12d3-a456-426614174000""#, #""123e4567""#, "must be a UUID"),
        ("[Int: Bool]", #"{"1": true}"#, #"{"1": true, "01": false}"#, "the key '01'"),
        ("[Int8: Bool]", "[1, true, 2, false]", "[1, true, 1.0, false]", "'a[2]' is a key that has been given"),
        ("[String: Int]", #"{"a": 1, "b": 2}"#, #"{"a": 1, "\u0061": 2}"#, "the key 'a' is given twice, at byte 11"),
        ("String", #""\ud83d\ude00""#, #""\ud83d""#, "half of a surrogate pair"),
        ("String", #""\t""#, "\"\t\"", "a control character"),
        ("Int", "1", "01", "'01' is not a value"),
        ("[Int]", "[1, 2]", "[1 2]", "',' or ']' is missing"),
        ("[Int]", "[]", String(repeating: "[", count: 100_000), "nested more than 512 levels"),
    ]

    @Test(arguments: refusals.indices)
    func whatWouldBeLostOrAlteredIsRefused(index: Int) throws {
        let (type, good, bad, reason) = Self.refusals[index]
        #expect(try request(good, as: type).warnings == [])
        let error = try #require(throws: UsageError.self) { try request(bad, as: type) }
        #expect(error.description.contains(reason))
    }

    @Test func aKeyThatATypeMayIgnoreIsWarnedOf() throws {
        #expect(try request(#"{"count": 1}"#, as: "Own").warnings == [])
        #expect(
            try request(#"{"cuont": 1}"#, as: "Own").warnings
                == ["Own has no property 'cuont', so its own coding may ignore 'a.cuont'."])
    }
}
