import Bulkhead
import BulkheadManifest
import BulkheadShapes
import Foundation
import Testing

/// The result of a coder as text, whether that is a value or an error.
private func outcome(_ body: () throws -> [UInt8]) -> String {
    do { return Foundation.Data(try body()).base64EncodedString() } catch { return "\(error)" }
}

private func array(_ bytes: Bytes) -> [UInt8] { bytes.joined.withOwnBytes { Array($0) } }

private func direct(_ value: some _WireCodable, limits: Limits = Limits()) throws -> [UInt8] {
    array(try _WireWriter.body(limits: limits) { try $0.append(value) })
}

private func codable(_ value: some Encodable, limits: Limits = Limits()) throws -> [UInt8] {
    array(try BodyEncoder.encode(value, limits: limits))
}

/// Values are compared by their encoding, which tells apart all that `==` would confuse.
private func expectSameReading<Value: _WireCodable>(of bytes: [UInt8], as type: Value.Type, limits: Limits = Limits())
    -> Bool
{
    let body = bytes.withUnsafeBytes(Bytes.init(copying:))
    var isAccepted = false
    let first = outcome {
        let reader = _WireReader.reading(body, limits: limits, isLastReader: true)
        let value = try reader.next(type)
        try reader.finish()
        isAccepted = true
        return try codable(value)
    }
    #expect(first == outcome { try codable(BodyDecoder.decode(type, from: body, limits: limits)) })
    return isAccepted
}

/// Stands for generated coders that must never be reached.
protocol NeverReadDirectly: _WireRecord {}

extension NeverReadDirectly {
    init(_fieldsFrom reader: borrowing _WireReader) throws {
        Issue.record("\(Self.self) was read directly")
        throw CancellationError()
    }
}

struct Keyed: NeverReadDirectly {
    enum CodingKeys: CodingKey { case name }

    static let _wireEvidence = _WireEvidence()

    var name: String
    var secret = ""

    func _writeFields(to writer: _WireWriter) { Issue.record("Keyed was written directly") }
}

/// Only its encoding is synthesised.
struct Checked: NeverReadDirectly {
    static let _wireEvidence = _WireEvidence()

    var count: Int

    func _writeFields(to writer: _WireWriter) throws {
        let record = try writer.beginRecord("\n\u{5}count", absent: 0)
        try writer.field(0, count)
        writer.end(record)
    }
}

extension Checked {
    private enum Keys: CodingKey { case count }

    init(from decoder: any Decoder) throws {
        count = Int(try decoder.container(keyedBy: Keys.self).decode(UInt32.self, forKey: .count))
    }
}

@Suite struct DirectCodingTests {
    @Test(arguments: 0..<8 as Range<UInt64>)
    func generatedCodersGiveTheSameBytesAndValuesAsCodable(seed: UInt64) throws {
        var dice = Dice(seed: seed)
        for _ in 0..<12 {
            let account = Account(rolling: &dice)
            let bytes = try codable(account)
            #expect(try direct(account) == bytes)
            #expect(expectSameReading(of: bytes, as: Account.self))
            // With no way back to Codable, this shows that direct reading is what has been compared.
            #expect(Account._wireEvidence.encodesDirectly && Account._wireEvidence.decodesDirectly)
            let body = bytes.withUnsafeBytes(Bytes.init(copying:))
            #expect(
                try codable(Account(_from: .reading(body, limits: Limits())))
                    == codable(BodyDecoder.decode(Account.self, from: body, limits: Limits())))
        }
    }

    @Test(arguments: 0..<8 as Range<UInt64>)
    func soDoThoseOfEnumsAndCollections(seed: UInt64) throws {
        var dice = Dice(seed: seed)
        for _ in 0..<30 {
            let stock = Stock(rolling: &dice)
            let bytes = try codable(stock)
            #expect(try direct(stock) == bytes)
            // This has no way back to Codable.
            #expect(try Stock(_from: .reading(bytes.withUnsafeBytes(Bytes.init(copying:)), limits: Limits())) == stock)
        }
        for evidence in [Stock._wireEvidence, Stock.Event._wireEvidence, Stock.Side._wireEvidence] {
            #expect(evidence.encodesDirectly && evidence.decodesDirectly)
        }
        #expect(Stock.Colour._isPlain && Stock.Size._isPlain)
    }

    @Test(arguments: 0..<8 as Range<UInt64>)
    func whichAlsoAcceptJustTheSameDamagedBodies(seed: UInt64) throws {
        var dice = Dice(seed: seed)
        var accepted = 0
        for _ in 0..<150 {
            var bytes = try codable(Stock(rolling: &dice))
            bytes[dice.below(bytes.count)] ^= 1 << dice.below(3)
            let body = bytes.withUnsafeBytes(Bytes.init(copying:))
            let directly = try? {
                let reader = _WireReader.reading(body, limits: Limits())
                let stock = try reader.next(Stock.self)
                try reader.finish()
                return stock
            }()
            #expect(directly == (try? BodyDecoder.decode(Stock.self, from: body, limits: Limits())))
            if directly != nil { accepted += 1 }
        }
        #expect((5..<145).contains(accepted))
    }

    @Test func aLargeDictionaryAndWhatFollowsItAreCodedDirectly() throws {
        var dice = Dice(seed: 1)
        let counts = Dictionary(uniqueKeysWithValues: (0..<10_000).map { ("key \($0)", $0) })
        let slip = Slip(rolling: &dice)
        let body = try _WireWriter.body(limits: Limits()) { writer in
            try writer.append(counts)
            try writer.append(slip)
        }
        let reader = _WireReader.reading(body, limits: Limits())
        #expect(try [String: Int](_from: reader) == counts)
        #expect(try direct(counts) == codable(counts))
        #expect(try codable(Slip(_fieldsFrom: reader)) == codable(slip))
    }

    @Test func aRawEnumWithCodingOfItsOwnKeepsIt() throws {
        #expect(!Mood._isPlain)
        #expect(try direct([Mood.secret]) == codable(["calm"]))
        #expect(try direct(Mood.secret) == codable("calm"))
        #expect(try expectSameReading(of: codable(["secret"]), as: [Mood].self))
    }

    /// More than once, since a type's first value always goes through Codable.
    @Test func codingThatAProtocolsExtensionSuppliesIsUsed() throws {
        struct Forged: Codable { var id: Int, secret: String }
        let badge = Badge(id: 1, secret: "stays in the host")
        for _ in 0..<3 {
            let visit = Visit(badges: [badge, badge], spare: badge)
            let bytes = try direct(visit)
            #expect(try bytes == codable(visit) && !bytes.contains(Array(badge.secret.utf8)))
            #expect(expectSameReading(of: bytes, as: Visit.self))
            #expect(try expectSameReading(of: codable(["badges": [Forged(id: 1, secret: "a")]]), as: Visit.self))
            #expect(try !expectSameReading(of: codable(["badges": [Forged(id: -1, secret: "a")]]), as: Visit.self))
        }
        #expect(Visit._wireEvidence.encodesDirectly && Visit._wireEvidence.decodesDirectly)
        #expect(!Badge._wireEvidence.encodesDirectly && !Badge._wireEvidence.decodesDirectly)
    }

    @Test func soAreKeysAndChecksThatTheGeneratorNeverSaw() throws {
        for _ in 0..<3 {
            #expect(try direct(Keyed(name: "a", secret: "b")) == codable(["name": "a"]))
            #expect(try direct(Checked(count: 1)) == codable(["count": 1]))
            #expect(try expectSameReading(of: codable(["count": 1]), as: Checked.self))
            #expect(try !expectSameReading(of: codable(["count": -1]), as: Checked.self))
        }
        #expect(Checked._wireEvidence.encodesDirectly)
    }

    /// A tiny first element makes each list look as if it had a great many.
    @Test func listsWithinListsReserveLittleMemory() throws {
        let body = try BodyEncoder.encode(
            [[], [[], [[], [String(repeating: "a", count: 4 << 20)]]]], limits: Limits())
        let reader = _WireReader.reading(body, limits: Limits())
        let outer = try [[[[String]]]](_from: reader)
        #expect(outer[1][1][1].count == 1)
        #expect((outer.capacity + outer[1].capacity + outer[1][1].capacity) * 8 < 2 << 20)
    }

    @Test(arguments: 0..<8 as Range<UInt64>)
    func andAcceptJustTheSameDamagedBodies(seed: UInt64) throws {
        var dice = Dice(seed: seed)
        var accepted = 0
        for _ in 0..<400 {
            var bytes = try codable(Slip(rolling: &dice))
            let index = dice.below(bytes.count)
            switch dice.below(5) {
            case 0: bytes[index] ^= 1 << dice.below(8)
            case 1: bytes[index] = [0, 0x0A, 0x12, 0x7F, 0x80, 0xFF][dice.below(6)]
            case 2: bytes[index] &+= 1
            case 3: bytes.removeLast(bytes.count - index)
            default: bytes += bytes[index...].prefix(dice.below(9))
            }
            if expectSameReading(of: bytes, as: Slip.self) { accepted += 1 }
        }
        #expect((20..<380).contains(accepted))
    }

    @Test(arguments: 1...9)
    func andHaveTheSameLimits(nesting: Int) throws {
        var (dice, limits) = (Dice(seed: 1), Limits())
        limits.nesting = nesting
        for _ in 0..<10 {
            let (account, slip) = (Account(rolling: &dice), Slip(rolling: &dice))
            #expect(outcome { try direct(account, limits: limits) } == outcome { try codable(account, limits: limits) })
            #expect(outcome { try direct(slip, limits: limits) } == outcome { try codable(slip, limits: limits) })
            _ = try expectSameReading(of: codable(account), as: Account.self, limits: limits)
            _ = try expectSameReading(of: codable(slip), as: Slip.self, limits: limits)
        }
        let slip = Slip(rolling: &dice)
        limits = Limits()
        limits.messageBytes = try codable(slip).count
        #expect(try direct(slip, limits: limits) == codable(slip))
        limits.messageBytes -= 1
        #expect(outcome { try direct(slip, limits: limits) }.contains("over the limit"))
    }

    @Test func anotherVersionOfAStructIsReadByCodable() throws {
        struct Newer: Codable {
            var extra = "new"
            var slips: [Int] = []
            var rate = 1
            var amounts: [UInt8] = [1, 2]
            var data = Foundation.Data()
            var number = 5
        }
        #expect(try expectSameReading(of: codable(Newer()), as: Slip.self))
        #expect(try !expectSameReading(of: codable(Newer(number: 1 << 20)), as: Slip.self))
    }

    @Test func largeDataDoesNotKeepItsMessagesFilesOpen() async throws {
        let (reading, writing) = try SharedFile.pipe()
        func cross() throws -> Foundation.Data {
            let body = try _WireWriter.body(limits: Limits()) {
                try $0.append(Foundation.Data(count: 100_000))
                try $0.append(writing)
            }
            let reader = _WireReader.reading(body.joined, limits: Limits(), isLastReader: true)
            let data = try reader.next(Foundation.Data.self)
            _ = try reader.next(SharedFile.self)
            try reader.finish()
            return data
        }
        let data = try cross()
        writing.close()
        try await eventually { reading.hasHungUp }
        #expect(data.count == 100_000)
    }

    @Test func largeDataOutlivesItsMessageAndCanBeChanged() throws {
        let original = Foundation.Data((0..<100_000).map { UInt8(truncatingIfNeeded: $0) })
        var data = Foundation.Data()
        do {
            let reader = _WireReader.reading(
                try BodyEncoder.encode(original, limits: Limits()), limits: Limits(), isLastReader: true)
            data = try reader.next(Foundation.Data.self)
            try reader.finish()
        }
        _ = try direct([UInt8](repeating: 0xFF, count: 100_000))
        #expect(data == original)
        data[0] = 9
        data.append(7)
        #expect(data == [9] + original.dropFirst() + [7])
    }
}
