import BulkheadManifest
import FoundationEssentials

@testable import BulkheadPeers
@testable import BulkheadRuntime

/// The direct reader and Codable must agree, and what either accepts must be the same when it is written and read again.
enum BodyFuzzing: FuzzTarget {
    fileprivate struct Plain: Codable {
        var id = 1
        var name: String? = "é"
        var numbers: [Int32] = [1, -300]
        var ratios = [0.5]
        var data = Data([1, 2])
        var children: [Plain] = []
        var choice: Choice? = .pair(1, "b")
        var named: [String: Int?]? = ["a": nil]
        var numbered: [Int: [Level]]? = [1: [.low, .high]]
        var pairs: [Bool: Set<UInt8>]? = [true: [1]]
        var token: UUID? = UUID(uuid: (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 0xAB, 0xFF))
        var link: URL? = URL(string: "b", relativeTo: URL(string: "https://example.org/a/"))
    }

    fileprivate enum Choice: Codable {
        case none
        case pair(UInt8, String)
    }

    fileprivate enum Level: Int8, Codable {
        case low = -1
        case high = 100
    }

    /// Types that have rules of their own.
    private struct Library: Codable {
        var decimal: Decimal? = 1.25
        var range: Range<Int>? = 1..<2
        var closed: ClosedRange<Double>? = 1...2
        var set: Set<Double>? = [1]
        var byNumber: [Int: String]? = [1: "a"]
        var byList: [[Int]: Bool]? = [[1]: true]
        var id: UUID? = UUID(uuid: (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16))
        var date: Date? = Date(timeIntervalSinceReferenceDate: 1)
        var url: URL? = URL(string: "https://example.org/a")
        var duration: Duration? = .seconds(1)
        var wide: UInt128? = .max
        var nested: [Int??]? = [nil, .some(nil), 1]
        var file: SharedFile?
    }

    private static let limits: Limits = {
        var limits = Limits()
        (limits.nesting, limits.messageBytes) = (16, 1 << 20)
        return limits
    }()

    static func seeds() throws -> [[UInt8]] {
        let values: [any Encodable] = [
            Plain(), Plain(name: nil, children: [Plain(), Plain(choice: Choice.none)]), Library(), [1.5 as Float], "a",
            ["a": [["b": true]]],
        ]
        return try values.map { try BodyEncoder.encode($0, limits: limits).array }
    }

    static func run(_ input: [UInt8]) -> Bool {
        let direct = try? {
            let reader = _WireReader.reading(.of(input), limits: limits)
            let value: Plain = try reader.next(Plain.self)
            try reader.finish()
            return value
        }()
        let (plain, dynamic) = (decode(Plain.self, input), decode(DynamicValue.self, input))
        precondition(direct.map(contents) == plain.map(contents))
        if let plain {
            precondition(try! _WireWriter.body(limits: limits) { try $0.append(plain) }.array == encode(plain))
            precondition(decode(Plain.self, encode(plain)).map(contents) == contents(plain))
        }
        if let dynamic { precondition(decode(DynamicValue.self, encode(dynamic)) != nil) }
        if let library = decode(Library.self, input) { _ = encode(library) }
        _ = decode(CodedValue.self, input)
        return dynamic != nil
    }

    private static func decode<Value: Decodable>(_ type: Value.Type, _ input: [UInt8]) -> Value? {
        do { return try BodyDecoder.decode(type, from: .of(input), limits: limits) } catch {
            precondition(error is WireError || error is DecodingError)
            return nil
        }
    }

    /// The order of a set or a dictionary is chance, and NaN doesn't equal itself.
    private static func contents(_ value: Plain) -> String {
        var rest = value
        (rest.named, rest.numbered, rest.pairs, rest.children) = (nil, nil, nil, [])
        let named = value.named?.map { "\(Array($0.utf8)) \($1 as Any)" }.sorted()
        let numbered = value.numbered?.map { "\($0) \($1)" }.sorted()
        let pairs = value.pairs?.map { "\($0) \($1.sorted())" }.sorted()
        return "\(encode(rest)) \([named, numbered, pairs]) \(value.children.map(contents))"
    }

    private static func encode(_ value: some Encodable) -> [UInt8] {
        try! BodyEncoder.encode(value, limits: Limits()).array
    }
}

/// As the build plugin would write it.
extension BodyFuzzing.Plain: _WireCodable {
    private static let names: StaticString =
        "\n\u{2}id\n\u{4}name\n\u{7}numbers\n\u{6}ratios\n\u{4}data\n\u{8}children\n\u{6}choice\n\u{5}named\n\u{8}numbered\n\u{5}pairs\n\u{5}token\n\u{4}link"

    func _write(to writer: _WireWriter) throws {
        var absent = writer.absence(name, 2) | writer.absence(choice, 64) | writer.absence(named, 128)
        absent |= writer.absence(numbered, 256) | writer.absence(pairs, 512)
        absent |= writer.absence(token, 1024) | writer.absence(link, 2048)
        let record = try writer.beginRecord(Self.names, absent: absent)
        try writer.field(0, id)
        try writer.field(1, name)
        try writer.field(2, numbers)
        try writer.field(3, ratios)
        try writer.field(4, data)
        try writer.field(5, children)
        try writer.field(6, choice)
        try writer.field(7, named)
        try writer.field(8, numbered)
        try writer.field(9, pairs)
        try writer.field(10, token)
        try writer.field(11, link)
        writer.end(record)
    }

    init(_from reader: borrowing _WireReader) throws {
        let record = try reader.beginRecord(Self.names)
        id = try reader.field(0, of: record) { (value: Self) in value.id }
        name = try reader.field(1, of: record) { (value: Self) in value.name }
        numbers = try reader.field(2, of: record) { (value: Self) in value.numbers }
        ratios = try reader.field(3, of: record) { (value: Self) in value.ratios }
        data = try reader.field(4, of: record) { (value: Self) in value.data }
        children = try reader.field(5, of: record) { (value: Self) in value.children }
        choice = try reader.field(6, of: record) { (value: Self) in value.choice }
        named = try reader.field(7, of: record) { (value: Self) in value.named }
        numbered = try reader.field(8, of: record) { (value: Self) in value.numbered }
        pairs = try reader.field(9, of: record) { (value: Self) in value.pairs }
        token = try reader.field(10, of: record) { (value: Self) in value.token }
        link = try reader.field(11, of: record) { (value: Self) in value.link }
        try reader.end(record)
    }
}

extension BodyFuzzing.Level: _WireRaw {}

extension BodyFuzzing.Choice: _WireCodable {
    func _write(to writer: _WireWriter) throws {
        guard case .pair(let number, let text) = self else {
            let choice = try writer.beginCase("\n\u{4}none")
            writer.end(try writer.beginRecord("", absent: 0))
            return writer.end(choice)
        }
        let choice = try writer.beginCase("\n\u{4}pair")
        let record = try writer.beginRecord("\n\u{2}_0\n\u{2}_1", absent: 0)
        try writer.field(0, number)
        try writer.field(1, text)
        writer.end(record)
        writer.end(choice)
    }

    init(_from reader: borrowing _WireReader) throws {
        let choice = try reader.beginCase("\n\u{4}none\n\u{4}pair")
        let record = try reader.beginRecord(choice.index == 0 ? "" : "\n\u{2}_0\n\u{2}_1")
        self =
            choice.index == 0
            ? .none
            : .pair(
                try reader.payload(0, of: record) { (_: Self) in nil },
                try reader.payload(1, of: record) { (_: Self) in nil })
        try reader.end(record)
        try reader.end(choice.mark)
    }
}
