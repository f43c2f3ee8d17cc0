import BulkheadRuntime
import Foundation
import Testing

/// An integer may stand for a floating-point number only if nothing is lost.
@Suite struct ExactNumberTests {
    struct Box<Value: Codable>: Codable {
        var value: Value
    }

    /// As a value by itself, in a list and in a field.
    private func readings<Number: Codable>(of integer: Int128, as type: Number.Type) throws -> [Number?] {
        let (alone, list, record) = (try encode(integer), try encode([integer]), try encode(Box(value: integer)))
        return [
            try? decode(alone, as: type), try? decode(list, as: [Number].self)[0],
            try? decode(record, as: Box<Number>.self).value,
        ]
    }

    @Test(
        arguments: [
            (1 << 53, true), (1 << 53 + 1, false), (-(1 << 53) - 1, false), (1 << 63 - 1, false), (-(1 << 63), true),
            (1 << 63, true), (1 << 64 - 1, false), (1 << 100, true), (1 << 100 + 1, false),
        ] as [(Int128, Bool)])
    func aDouble(integer: Int128, fits: Bool) throws {
        #expect(try readings(of: integer, as: Double.self).allSatisfy { $0 == (fits ? Double(integer) : nil) })
    }

    @Test(
        arguments: [(1 << 24, true), (1 << 24 + 1, false), (1 << 60 + 1, false), (1 << 63, true)] as [(Int128, Bool)])
    func aFloat(integer: Int128, fits: Bool) throws {
        #expect(try readings(of: integer, as: Float.self).allSatisfy { $0 == (fits ? Float(integer) : nil) })
    }

    @Test func theDirectCoderRefusesThemToo() throws {
        func read<Value: _WireCodable>(_ integers: some Encodable, as type: Value.Type) throws -> Value {
            try _WireReader.reading(Bytes(encode(integers)), limits: .init(), isLastReader: true).next(type)
        }
        #expect(try read(1 << 53, as: Double.self) == 0x1p53 && read([1, 1 << 24], as: [Float].self) == [1, 0x1p24])
        let error = try #require(throws: DecodingError.self) { try read(1 << 53 + 1, as: Double.self) }
        #expect("\(error)".contains("Double can't hold 9007199254740993 exactly"))
        #expect(throws: DecodingError.self) { try read([1, 1 << 24 + 1], as: [Float].self) }
    }
}
