import BulkheadManifest
import BulkheadRuntime
import Foundation
import Testing

private struct Nest: Codable, Equatable {
    var inner: [Nest] = []

    init(levels: Int) { if levels > 1 { inner = [Nest(levels: levels - 1)] } }
    init(from decoder: any Decoder) throws { inner = try decoder.singleValueContainer().decode([Nest].self) }

    func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        try container.encode(inner)
    }
}

private struct Ignoring: Codable {}

private func nestedLists(_ levels: Int) -> [UInt8] { (0..<levels).reduce([]) { inner, _ in field(2, field(9, inner)) } }

@Suite struct BadBodyTests {
    @Test func theNestingLimitIsTheSameBothWays() throws {
        #expect(try encode(Nest(levels: 128)) == nestedLists(128))
        #expect(try decode(nestedLists(128)) == Nest(levels: 128))
        #expect(wireError { try encode(Nest(levels: 129)) }?.kind == .tooDeep)
        #expect(wireError { try decode(nestedLists(129), as: Nest.self) }?.kind == .tooDeep)
    }

    @Test func aPackedArrayIsALevel() throws {
        var limits = Limits()
        limits.nesting = 1
        #expect(try decode(encode([1], limits: limits), limits: limits) == [1])
        #expect(wireError { try encode([[1]], limits: limits) }?.kind == .tooDeep)
        #expect(wireError { try decode(encode([[1]]), as: [[Int]].self, limits: limits) }?.kind == .tooDeep)
    }

    @Test func depthIsCheckedInFieldsThatNothingReads() throws {
        func body(_ levels: Int) -> [UInt8] {
            field(1, [0x61]) + field(2, field(10, field(1, [0]) + nestedLists(levels)))
        }
        _ = try decode(body(100), as: Ignoring.self)
        #expect(wireError { try decode(body(2000), as: Ignoring.self) }?.kind == .tooDeep)
    }

    @Test func aCycleIsAnError() {
        final class Loop: Encodable { var next: Loop? }
        let loop = Loop()
        loop.next = loop
        defer { loop.next = nil }
        #expect(wireError { try encode(loop) }?.kind == .tooDeep)
    }

    @Test func theSizeLimitIsExact() throws {
        var limits = Limits()
        limits.messageBytes = 104
        #expect(try encode(Data(count: 100), limits: limits).count == 104)
        #expect(wireError { try encode(Data(count: 101), limits: limits) }?.kind == .tooLarge)
        #expect(wireError { try encode(Array(repeating: true, count: 1000), limits: limits) }?.kind == .tooLarge)
    }

    @Test func aLongNameCannotBeUsedWithoutEnd() throws {
        var limits = Limits()
        limits.messageBytes = 4000
        let record = [String(repeating: "n", count: 1000): true]
        _ = try encode(Array(repeating: record, count: 60), limits: limits)
        let many = Array(repeating: record, count: 70)
        #expect(wireError { try encode(many, limits: limits) }?.kind == .tooLarge)
        #expect(wireError { try decode(encode(many), as: [[String: Bool]].self, limits: limits) }?.kind == .tooLarge)
    }

    static let malformed: [([UInt8], String)] = [
        ([0x12, 0x05, 0x18], "runs past the end"),
        ([0x12] + Array(repeating: 0xFF, count: 9) + [0x01], "runs past the end"),
        ([0x12] + Array(repeating: 0xFF, count: 11), "longer than 64 bits"),
        ([0x00], "the number 0"),
        ([0x1B], "unsupported wire type 3"),
        (field(2, [0x18, 1, 0x10, 1]), "two kinds"),
        (field(2, [0x38, 1]), "wrong wire type"),
        (field(2, field(14, [1, 2])), "128-bit integer has 2 bytes"),
        (field(2, field(12, field(1, [1, 2, 3]))), "ends inside a number"),
        (field(2, field(11, [0x08, 1])), "must be packed"),
        (field(2, field(11, field(1, [1]) + field(1, [1]))), "several parts"),
        (field(1, [0xFF]), "not UTF-8"),
        (field(1, [0x61]) + field(1, [0x61]), "listed twice"),
        (Array((0..<20).map { field(1, [$0]) }.joined()) + field(1, [2]), "listed twice"),
        (field(2, field(10, field(1, [0]) + field(2, []))), "refers to no name"),
        (field(1, [0x61]) + field(2, field(10, field(1, [0, 0]) + field(2, []) + field(2, []))), "same key twice"),
        (field(1, [0x61]) + field(2, field(10, field(1, [0]))), "unequal numbers"),
    ]

    @Test(arguments: malformed)
    func malformedBodiesAreNamed(body: [UInt8], reason: String) {
        #expect(wireError { try decode(body, as: Ignoring.self) }?.description.contains(reason) == true)
    }

    @Test func badTextIsRefused() throws {
        #expect(try decode(field(2, field(7, [0xC3, 0xA9]))) == "é")
        #expect(throws: DecodingError.self) { try decode(field(2, field(7, [0xC3])), as: String.self) }
    }

    @Test func laterVersionsFieldsAreSkipped() throws {
        #expect(try decode(field(9, [1]) + field(2, [0x18, 2] + field(30, [1]))) == 1)
        #expect(throws: DecodingError.self) { try decode(field(2, field(21, [1])), as: Int?.self) }
    }

    @Test(arguments: [(0, 1, true), (1000, 1, false), (0, 9, false), (0, 300, false)])
    func aDecimalIsChecked(exponent: Int, length: Int, isValid: Bool) throws {
        struct Fields: Encodable {
            var exponent: Int, length: Int
            var isNegative = false, isCompact = true, mantissa = [1, 0, 0, 0, 0, 0, 0, 0]
        }
        #expect((try? decode(encode(Fields(exponent: exponent, length: length)))) == (isValid ? Decimal(1) : nil))
    }

    @Test(arguments: 0..<8 as Range<UInt64>)
    func damageGivesAValueOrACodingError(seed: UInt64) throws {
        var random = SeededGenerator(state: seed)
        var refused = 0
        for _ in 0..<200 {
            var bytes = try encode(Anything.random(depth: 3, using: &random))
            bytes[Int.random(in: 0..<min(bytes.count, 200), using: &random)] = .random(in: 0...255, using: &random)
            do { _ = try decode(bytes, as: Anything.self) } catch {
                #expect(error is WireError || error is DecodingError)
                refused += 1
            }
        }
        #expect(refused > 0)
    }
}
