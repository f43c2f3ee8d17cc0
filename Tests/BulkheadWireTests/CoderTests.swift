import BulkheadManifest
import BulkheadRuntime
import Foundation
import Testing

private func expectExact<Value: Codable & Equatable>(
    _ values: Value..., sourceLocation: SourceLocation = #_sourceLocation
) throws {
    for value in values {
        #expect(try roundTrip(value) == value, sourceLocation: sourceLocation)
        #expect(try roundTrip([value, value]) == [value, value], sourceLocation: sourceLocation)
        #expect(try roundTrip(Box(value: value)) == Box(value: value), sourceLocation: sourceLocation)
        #expect(try roundTrip(OptionalBox(value: value)) == OptionalBox(value: value), sourceLocation: sourceLocation)
    }
}

private struct Box<Value: Codable & Equatable>: Codable, Equatable { var value: Value }
private struct OptionalBox<Value: Codable & Equatable>: Codable, Equatable { var value: Value? }

/// Encodes itself as nil.
private struct Null: Codable, Equatable {
    init() {}

    init(from decoder: any Decoder) throws {
        guard try decoder.singleValueContainer().decodeNil() else { throw CancellationError() }
    }

    func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        try container.encodeNil()
    }
}

private enum Key: String, CodingKey { case a, b, c }

private struct Custom: Encodable {
    let body: (any Encoder) throws -> Void

    func encode(to encoder: any Encoder) throws { try body(encoder) }
}

private class Animal: Codable {
    var name = "Rex"
}

private class Dog: Animal {
    var tricks = 0

    override init() { super.init() }

    required init(from decoder: any Decoder) throws {
        let container = try decoder.container(keyedBy: Key.self)
        tricks = try container.decode(Int.self, forKey: .a)
        try super.init(from: container.superDecoder())
    }

    override func encode(to encoder: any Encoder) throws {
        var container = encoder.container(keyedBy: Key.self)
        let above = container.superEncoder()
        try container.encode(tricks, forKey: .a)
        try super.encode(to: above)
    }
}

/// Shares its encoder with its superclass.
private final class Puppy: Dog {
    var weeks = 0

    override init() { super.init() }

    required init(from decoder: any Decoder) throws {
        weeks = try decoder.container(keyedBy: Key.self).decode(Int.self, forKey: .b)
        try super.init(from: decoder)
    }

    override func encode(to encoder: any Encoder) throws {
        try super.encode(to: encoder)
        var container = encoder.container(keyedBy: Key.self)
        try container.encode(weeks, forKey: .b)
    }
}

@Suite struct CoderTests {
    @Test func integers() throws {
        try expectExact(Int.min, -1, 0, .max)
        try expectExact(Int8.min, .max)
        try expectExact(UInt8.min, 127, .max)
        try expectExact(UInt64.max, 1 << 63, 0)
        try expectExact(Int128.min, .max, 0, Int128(UInt64.max), Int128(Int64.min) - 1)
        try expectExact(UInt128.max, 0, 1 << 64)
    }

    @Test func floatsKeepTheirBits() throws {
        let doubles = [
            Double.nan, .signalingNaN, Double(nan: 77, signaling: false), -0.0, .infinity, .leastNonzeroMagnitude,
        ]
        let floats = [Float.nan, .signalingNaN, -0.0, -.infinity, 0.1]
        #expect(try roundTrip(doubles).map(\.bitPattern) == doubles.map(\.bitPattern))
        #expect(try doubles.map { try roundTrip($0).bitPattern } == doubles.map(\.bitPattern))
        #expect(try roundTrip(floats).map(\.bitPattern) == floats.map(\.bitPattern))
        #expect(try floats.map { try roundTrip($0).bitPattern } == floats.map(\.bitPattern))
        try expectExact(Float16(0.1), .greatestFiniteMagnitude)
    }

    @Test func textKeepsItsBytes() throws {
        for text in ["", "a\0b", "\u{FEFF}marked", "e\u{301}", "\u{E9}", "😀"] {
            #expect(try Array(roundTrip(text).utf8) == Array(text.utf8))
        }
        let keys = try roundTrip([["e\u{301}": 1], ["\u{E9}": 2]]).map { Array($0.keys.first!.utf8) }
        #expect(keys == [[0x65, 0xCC, 0x81], [0xC3, 0xA9]])
    }

    @Test func foundationTypes() throws {
        try expectExact(Data(), Data([0, 255]), Data(repeating: 7, count: 100_000), Data(0..<200)[50..<60])
        try expectExact(Date(), .distantPast, Date(timeIntervalSinceReferenceDate: 0.1 + 0.2))
        try expectExact(UUID())
        try expectExact(
            URL(string: "https://example.org/a%20b?c#d")!, URL(filePath: "/a b/é"),
            URL(string: "b", relativeTo: URL(string: "https://example.org/a/"))!)
        try expectExact(
            Decimal(string: "0.1")!, Decimal(string: "-12345678901234567890.123456789012345678")!,
            .greatestFiniteMagnitude, 0)
        #expect(try roundTrip(Decimal.nan).isNaN)
        try expectExact(Duration.seconds(1) / 3)
    }

    @Test func nestedOptionals() throws {
        try expectExact(Int???.none, .some(nil), .some(.some(nil)), 4)
        try expectExact(Null?.none, Null())
        try expectExact(Null??.none, .some(nil), Null())
        try expectExact(["a": Int??.some(nil), "b": nil, "c": 1])
    }

    @Test func collections() throws {
        try expectExact([Int](), [1, -1, .max])
        try expectExact([UInt8](), [0, 255])
        try expectExact([UInt64.max, 1])
        try expectExact([Double](), [1.5])
        try expectExact([1.5, nil] as [Float?])
        try expectExact([1: "a", -2: "b"], [:])
        try expectExact([[1, 2]: true], [[]: false])
        try expectExact([UUID(): Set([1, 2])])
        try expectExact([1.5: 2])
        try expectExact(Dictionary(uniqueKeysWithValues: (0..<500).map { ("key \($0)", $0) }))
    }

    @Test func classInheritance() throws {
        let puppy = Puppy()
        (puppy.name, puppy.tricks, puppy.weeks) = ("Fido", 3, 9)
        let copy = try roundTrip(puppy)
        #expect((copy.name, copy.tricks, copy.weeks) == ("Fido", 3, 9))
    }

    @Test(arguments: 0..<20 as Range<UInt64>)
    func randomValues(seed: UInt64) throws {
        var random = SeededGenerator(state: seed)
        for _ in 0..<25 {
            let value = Anything.random(depth: 5, using: &random)
            #expect(try roundTrip(value) == value)
        }
    }

    @Test func containersCanBeFilledInAnyOrder() throws {
        let value = Custom { encoder in
            var record = encoder.container(keyedBy: Key.self)
            var first = record.nestedUnkeyedContainer(forKey: .a)
            var second = record.nestedUnkeyedContainer(forKey: .b)
            try record.encode([0], forKey: .c)
            try second.encode(2)
            try first.encode(1)
            var again = record.nestedUnkeyedContainer(forKey: .a)
            try again.encode(3)
            try record.encode([4], forKey: .c)
        }
        #expect(try decode(encode(value)) == ["a": [1, 3], "b": [2], "c": [4]])
    }

    @Test func aValueCannotBeTwoKindsOfContainer() {
        let value = Custom { encoder in _ = (encoder.unkeyedContainer(), encoder.container(keyedBy: Key.self)) }
        #expect(throws: EncodingError.self) { try encode(value) }
    }

    @Test func typesCanEvolve() throws {
        struct Old: Codable, Equatable { var id: Int16, gone: [String], name: String }
        struct New: Codable, Equatable { var name: String, added: Bool?, id: Int }
        #expect(try decode(encode(Old(id: 4, gone: ["x"], name: "n"))) == New(name: "n", added: nil, id: 4))
        #expect(try decode(encode([1, 2] as [Int16])) == Data([1, 2]))
        #expect(try decode(encode(Data([1, 200]))) == [1, 200] as [Int])
        #expect(try decode(encode(Int??.some(nil))) == Int?.none)
    }

    @Test func argumentsGoByPosition() throws {
        let body = try _WireWriter.body(limits: Limits()) { writer in
            try writer.append("a")
            try writer.append(Int?.none)
            try writer.append(3)
        }
        let decoder = _WireReader.reading(body, limits: Limits())
        #expect(try decoder.next(String.self) == "a")
        #expect(try decoder.next(Int?.self) == nil)
        #expect(try decoder.next(Int.self) == 3)
        #expect(try decoder.next(Bool?.self) == nil)
        #expect(throws: DecodingError.self) { try decoder.next(Bool.self) }
    }

    @Test func aWrongTypeIsReportedWithItsPath() throws {
        let error = #expect(throws: DecodingError.self) {
            try decode(encode(Box(value: [1, 300])), as: Box<[UInt8]>.self)
        }
        guard case .dataCorrupted(let context) = error else { throw try #require(error) }
        #expect(context.codingPath.map(\.stringValue) == ["value", "Index 1"])
        #expect(context.debugDescription == "300 doesn't fit in UInt8.")
    }

    @Test func namesAppearOnceAndNumbersArePacked() throws {
        #expect(
            try encode(Array(repeating: Box(value: true), count: 100)).split(separator: Array("value".utf8)).count == 2)
        #expect(try encode([Int16](repeating: 1, count: 1000)).count == 1009)
        #expect(try encode([Int16](repeating: 1, count: 1000)) == encode([Int](repeating: 1, count: 1000)))
        #expect(try encode(ContiguousArray([1.5, 2])) == encode([1.5, 2]))
    }
}
