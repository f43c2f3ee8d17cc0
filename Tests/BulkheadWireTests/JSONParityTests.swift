import BulkheadManifest
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

private struct Key: CodingKey, ExpressibleByStringLiteral {
    let stringValue: String
    var intValue: Int? { nil }

    init(stringValue: String) { self.stringValue = stringValue }
    init(stringLiteral: String) { stringValue = stringLiteral }
    init?(intValue: Int) { nil }
}

private struct Custom: Encodable {
    let body: (any Encoder) throws -> Void

    func encode(to encoder: any Encoder) throws { try body(encoder) }
}

/// Two things are spared JSONEncoder, which would trap: the remains of a value that throws, which it puts in the next
/// value, and adding to an array of numbers that it has encoded in one step.
private let isJSON = CodingUserInfoKey(rawValue: "isJSON")!

private func numbers(_ array: [some Encodable]) -> Custom {
    Custom { encoder in
        guard encoder.userInfo[isJSON] == nil else { return try array.encode(to: encoder) }
        var single = encoder.singleValueContainer()
        try single.encode(array)
    }
}

/// What a script has put somewhere, so that it asks for nothing at which JSONEncoder traps.
private final class Place {
    enum Form { case scalar, record, list }

    let form: Form
    /// Whether it is a record that was encoded whole, whose fields aren't listed.
    let hasOthers: Bool
    var fields: [String: Place] = [:]

    init(_ form: Form, hasOthers: Bool = false) { (self.form, self.hasOthers) = (form, hasOthers) }
}

/// Uses an encoder at random, the same way each time. It keeps every container, and returns to them in any order.
private struct Script: Encodable {
    private enum Container {
        case record(KeyedEncodingContainer<Key>, Place)
        case list(any UnkeyedEncodingContainer)
    }

    let seed: UInt64
    let depth: Int
    let isKeyed: Bool
    var fails = false

    func encode(to encoder: any Encoder) throws {
        if fails, encoder.userInfo[isJSON] != nil { throw CancellationError() }
        var random = SeededGenerator(state: seed)
        var open: [Container] = [
            isKeyed ? .record(encoder.container(keyedBy: Key.self), Place(.record)) : .list(encoder.unkeyedContainer())
        ]
        var late: [(any Encoder, any Encodable)] = []
        for step in 0..<random.next() % 12 {
            let (value, place) = Self.value(depth: depth, using: &random)
            let key = Key(stringValue: ["a", "b", "c"].randomElement(using: &random)!)
            switch (open.randomElement(using: &random)!, random.next() % 8) {
            case (.record(var record, let own), let action) where action < 3:
                let old = own.fields[key.stringValue]
                guard old != nil || !own.hasOthers, old?.form != .scalar else { continue }
                let nested = old ?? Place(action == 0 ? .list : .record)
                own.fields[key.stringValue] = nested
                open.append(
                    nested.form == .list
                        ? .list(record.nestedUnkeyedContainer(forKey: key))
                        : .record(record.nestedContainer(keyedBy: Key.self, forKey: key), nested))
            case (.record(var record, _), 3) where place != nil:
                late.append((record.superEncoder(forKey: Key(stringValue: "late \(seed) \(step)")), value))
            case (.record(var record, let own), 4) where place != nil:
                try Self.encode(value, to: record.superEncoder(forKey: key))
                own.fields[key.stringValue] = place
            case (.record(var record, let own), _):
                if (try? record.encode(value, forKey: key)) != nil { own.fields[key.stringValue] = place }
            case (.list(var list), 0): open.append(.list(list.nestedUnkeyedContainer()))
            case (.list(var list), 1): open.append(.record(list.nestedContainer(keyedBy: Key.self), Place(.record)))
            case (.list(var list), 2): try list.encode(list.count)
            case (.list(var list), 3) where place != nil: try Self.encode(value, to: list.superEncoder())
            case (.list(var list), _): try? list.encode(value)
            }
        }
        for (encoder, value) in late.reversed() { try Self.encode(value, to: encoder) }
        if fails { throw CancellationError() }
    }

    private static func encode(_ value: any Encodable, to encoder: any Encoder) throws {
        var single = encoder.singleValueContainer()
        try single.encode(value)
    }

    /// A value that throws has no place.
    private static func value(depth: Int, using random: inout SeededGenerator) -> (any Encodable, Place?) {
        let number = Int(random.next() % 200)
        switch random.next() % (depth > 0 ? 13 : 10) {
        case 0: return (number, Place(.scalar))
        case 1: return ("\(number)", Place(.scalar))
        case 2: return (Int?.none, Place(.scalar))
        case 3: return (numbers(Array([number, -1, 1 << 40].prefix(number % 4))), Place(.list))
        case 4: return (numbers(Array([0.5, -2.25].prefix(number % 3))), Place(.list))
        case 5: return (numbers([0.5, 1.25] as [Float]), Place(.list))
        case 6: return (numbers([UInt8(number), 255]), Place(.list))
        case 7: return (["a": number, "first": 1], Place(.record, hasOthers: true))
        case 8: return (Custom { _ in throw CancellationError() }, nil)
        case 9: return (["x", "y"], Place(.list))
        default:
            let script = Script(seed: random.next(), depth: depth - 1, isKeyed: number < 120, fails: number % 3 == 0)
            return (script, script.fails ? nil : Place(script.isKeyed ? .record : .list, hasOthers: true))
        }
    }
}

extension DynamicValue {
    /// With bytes as a list, as JSON has `[UInt8]`.
    fileprivate var asJSON: DynamicValue {
        switch self {
        case .data(let data): .list(data.map { .integer(Int128($0)) })
        case .list(let list): .list(list.map(\.asJSON))
        case .record(let record): .record(record.mapValues(\.asJSON))
        default: self
        }
    }
}

private func agreesWithJSON(_ value: some Encodable) throws -> Bool {
    let encoder = JSONEncoder()
    encoder.userInfo[isJSON] = true
    return try decode(encode(value), as: DynamicValue.self).asJSON
        == JSONDecoder().decode(DynamicValue.self, from: encoder.encode(value))
}

@Suite struct JSONParityTests {
    @Test func anyUseOfContainersGivesWhatJSONEncoderGives() throws {
        let differing = try (0..<300).filter { try !agreesWithJSON(Script(seed: $0, depth: 2, isKeyed: $0 % 4 > 0)) }
        #expect(differing.isEmpty, "\(differing.count) seeds, among them \(differing.prefix(5))")
    }

    @Test func aSingleValueThatThrowsCanBeReplaced() throws {
        #expect(
            try agreesWithJSON([
                Custom { encoder in
                    var single = encoder.singleValueContainer()
                    do { try single.encode(Custom { _ in throw CancellationError() }) } catch { try single.encode([1]) }
                }
            ]))
        let replaced = Custom { encoder in
            var single = encoder.singleValueContainer()
            let partial = Custom { encoder in
                try ["lost": 1].encode(to: encoder)
                throw CancellationError()
            }
            do { try single.encode(partial) } catch { try single.encode(["kept": 2]) }
        }
        #expect(try decode(encode(replaced)) == ["kept": 2])
    }

    @Test func aSingleValueThatIsAContainerCanBeAddedTo() throws {
        let list = Custom { encoder in
            var single = encoder.singleValueContainer()
            try single.encode([1, 2])
            var list = encoder.unkeyedContainer()
            try list.encode("three")
        }
        let record = Custom { encoder in
            var single = encoder.singleValueContainer()
            try single.encode(["a": 1])
            var record = encoder.container(keyedBy: Key.self)
            try record.encode(2, forKey: "b")
        }
        #expect(try agreesWithJSON([list, record]))
    }

    @Test(arguments: [true, false])
    func aStraySingleValueLeavesAContainerWhole(comesFirst: Bool) throws {
        let value = Custom { encoder in
            var (list, single) = (encoder.unkeyedContainer(), encoder.singleValueContainer())
            if comesFirst { try single.encode("stray") }
            try list.encode(1)
            if !comesFirst { try single.encode("stray") }
            try list.encode(2)
        }
        #expect(try agreesWithJSON(value))
    }

    /// JSON has no such limit, so the value would arrive whole there.
    @Test func aLimitThatIsCaughtStillFailsTheMessage() throws {
        let value = Custom { encoder in
            var record = encoder.container(keyedBy: Key.self)
            try? record.encode([[[1]]], forKey: "deep")
        }
        var limits = Limits()
        limits.nesting = 4
        #expect(try decode(encode(value, limits: limits)) == ["deep": [[[1]]]])
        limits.nesting = 3
        #expect(wireError { try encode(value, limits: limits) }?.kind == .tooDeep)
    }

    @Test func aFileThatIsLeftOutIsNotSent() throws {
        let (dropped, kept) = (try OpenFile(path: "/dev/null", flags: 0), try OpenFile(path: "/dev/null", flags: 0))
        func attaching(_ file: OpenFile) -> Custom { Custom { try $0.attach(file, as: .file, for: ()) } }
        let value = Custom { encoder in
            var record = encoder.container(keyedBy: Key.self)
            try? record.encode([attaching(dropped), Custom { _ in throw CancellationError() }], forKey: "thrown")
            try record.encode(attaching(dropped), forKey: "replaced")
            try record.encode(attaching(kept), forKey: "replaced")
        }
        struct Number: Decodable, Equatable {
            var value: Int32

            init(from decoder: any Decoder) throws { value = try decoder.attachment(.file).number }
        }
        let body = try BodyEncoder.encode(value, limits: Limits())
        #expect(body.descriptorCount == 1)
        let fields = try BodyDecoder.decode([String: Number].self, from: body, limits: Limits())
        #expect(fields.mapValues(\.value) == ["replaced": kept.number])
    }

    @Test func aLimitIsExplainedToAPerson() throws {
        var limits = Limits()
        limits.messageBytes = 4
        let error = try #require(wireError { try encode("too long", limits: limits) })
        #expect((error as any Error).localizedDescription.contains("over the limit of 4"))
    }
}
