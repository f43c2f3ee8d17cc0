import BulkheadManifest
import BulkheadRuntime
import Foundation

extension Bytes {
    init(_ array: [UInt8]) {
        let copy = UnsafeMutableRawBufferPointer.allocate(byteCount: array.count, alignment: 1)
        defer { copy.deallocate() }
        copy.copyBytes(from: array)
        self.init(copying: UnsafeRawBufferPointer(copy))
    }

    var array: [UInt8] { joined.withOwnBytes { Array($0) } }
}

func encode(_ value: some Encodable, limits: Limits = Limits()) throws -> [UInt8] {
    try BodyEncoder.encode(value, limits: limits).array
}

func decode<Value: Decodable>(_ bytes: [UInt8], as type: Value.Type = Value.self, limits: Limits = Limits()) throws
    -> Value
{
    try BodyDecoder.decode(type, from: Bytes(bytes), limits: limits)
}

func roundTrip<Value: Codable>(_ value: Value) throws -> Value { try decode(encode(value)) }

/// A length-delimited protocol buffer field.
func field(_ number: Int, _ contents: [UInt8]) -> [UInt8] {
    varint(number << 3 | 2) + varint(contents.count) + contents
}

func varint(_ value: Int) -> [UInt8] {
    value < 0x80 ? [UInt8(value)] : [UInt8(value & 0x7F) | 0x80] + varint(value >> 7)
}

func wireError(_ body: () throws -> Any) -> WireError? {
    do { _ = try body() } catch { return error as? WireError }
    return nil
}

/// SplitMix64, so that a failure can be repeated.
struct SeededGenerator: RandomNumberGenerator {
    var state: UInt64

    mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        let first = (state ^ state >> 30) &* 0xBF58_476D_1CE4_E5B9
        let second = (first ^ first >> 27) &* 0x94D0_49BB_1331_11EB
        return second ^ second >> 31
    }
}

/// A value of any shape.
indirect enum Anything: Codable, Equatable {
    case nothing
    case number(Int128, UInt64, Double)
    case text(String?)
    case data(Data)
    case integers([Int16])
    case list([Anything?])
    case named([String: Anything])
    case keyed([[Bool]: Anything])

    static func random(depth: Int, using random: inout SeededGenerator) -> Anything {
        func several<Element>(_ make: (inout SeededGenerator) -> Element) -> [Element] {
            (0..<Int.random(in: 0...4, using: &random)).map { _ in make(&random) }
        }
        func text(_ random: inout SeededGenerator) -> String {
            String(
                (0..<Int.random(in: 0...3, using: &random)).map { _ in Array("ab\0é😀").randomElement(using: &random)! })
        }
        switch Int.random(in: 0..<(depth > 0 ? 10 : 5), using: &random) {
        case 0: return .nothing
        case 1:
            let wide = Int128.random(in: .min ... .max, using: &random) >> Int.random(in: 0..<128, using: &random)
            return .number(wide, random.next(), .random(in: -1e9...1e9, using: &random))
        case 2: return .text(several(text).first)
        case 3: return .data(Data(repeating: 9, count: [0, 1, 127, 128, 4095, 4096].randomElement(using: &random)!))
        case 4: return .integers(several { .random(in: .min ... .max, using: &$0) })
        case 5, 6: return .list(several { .random(using: &$0) ? nil : Self.random(depth: depth - 1, using: &$0) })
        case 7, 8: return .named(Dictionary(several { (text(&$0), Self.random(depth: depth - 1, using: &$0)) }) { $1 })
        default:
            return .keyed(
                Dictionary(several { ([.random(using: &$0)], Self.random(depth: depth - 1, using: &$0)) }) { $1 })
        }
    }
}
