import Bulkhead
import BulkheadManifest
import BulkheadModels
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

@Suite struct DirectCodingTests {
    @Test(arguments: 0..<8 as Range<UInt64>)
    func generatedCodersGiveTheSameBytesAndValuesAsCodable(seed: UInt64) throws {
        var dice = Dice(seed: seed)
        for _ in 0..<12 {
            let account = Account(rolling: &dice)
            let bytes = try codable(account)
            #expect(try direct(account) == bytes)
            #expect(expectSameReading(of: bytes, as: Account.self))
            // This has no way back to Codable.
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
        #expect(try codable(Slip(_from: reader)) == codable(slip))
    }

    @Test(arguments: 0..<8 as Range<UInt64>)
    func soDoThoseOfTypesWithKeysGenericsHiddenFieldsOrAnotherModule(seed: UInt64) throws {
        var dice = Dice(seed: seed)
        var accepted = 0
        for _ in 0..<60 {
            let catalogue = Catalogue(rolling: &dice)
            var bytes = try codable(catalogue)
            #expect(try direct(catalogue) == bytes)
            // This has no way back to Codable.
            let body = bytes.withUnsafeBytes(Bytes.init(copying:))
            #expect(try Catalogue(_from: .reading(body, limits: Limits())) == catalogue)
            #expect(try BodyDecoder.decode(Catalogue.self, from: body, limits: Limits()) == catalogue)
            for _ in 0..<5 {
                bytes[dice.below(bytes.count)] ^= 1 << dice.below(3)
                if expectSameReading(of: bytes, as: Catalogue.self) { accepted += 1 }
            }
        }
        #expect((5..<295).contains(accepted))
        #expect(Catalogue.directTypes.allSatisfy { $0 is any _WireCodable.Type })
    }

    @Test func aGenericPayloadThatIsLeftOutIsNotNil() throws {
        #expect(try !expectSameReading(of: codable(["good": [String: Int]()]), as: Outcome<Int?>.self))
        #expect(try expectSameReading(of: codable(["good": ["_0": Int?.none]]), as: Outcome<Int?>.self))
    }

    @Test func thereIsALayoutOnlyIfTheRuntimeAgreesAboutEveryField() {
        struct Pair<Mark> { var small: UInt8, text: String }
        let fields: [(name: String, type: Any.Type)] = [("text", String.self), ("small", UInt8.self)]
        #expect(_WireLayout.of(Pair<Int>.self, fields: fields) != nil)
        #expect(_WireLayout.of(Pair<Int8>.self, fields: [fields[0]]) == nil)
        #expect(_WireLayout.of(Pair<Int16>.self, fields: fields + [("more", Int.self)]) == nil)
        #expect(_WireLayout.of(Pair<Int32>.self, fields: [fields[0], ("small", Int8.self)]) == nil)
    }

    @Test(arguments: [
        "123e4567-E89B-12d3-a456-426614174000", "123e4567-e89b-12d3-a456-42661417400",
        "123e4567e89b-12d3-a456-4266141740000",
        "123e4567-e89b-12d3-a456-42661417400g", "123e4567-e89b-12d3-a456-42661417400@",
        "123e4567-e89b-12d3-a456-42661417400:",
    ])
    func aUUIDIsReadAsFoundationReadsIt(text: String) throws {
        let body = try BodyEncoder.encode(text, limits: Limits())
        #expect((try? UUID(_from: .reading(body, limits: Limits()))).map { $0 == UUID(uuidString: text) } != false)
        #expect((try? BodyDecoder.decode(UUID.self, from: body, limits: Limits())) == UUID(uuidString: text))
        if let id = UUID(uuidString: text) { #expect(try direct(id) == codable(id.uuidString)) }
    }

    @Test func aRawEnumWithCodingOfItsOwnKeepsIt() throws {
        let body = try _WireWriter.body(limits: Limits()) { try $0.append([Mood.secret]) }
        #expect(try array(body) == codable(["calm"]))
    }

    @Test func codingThatAProtocolsExtensionSuppliesIsUsed() throws {
        struct Forged: Codable { var id: Int, secret: String }
        let badge = Badge(id: 1, secret: "stays in the host")
        let visit = Visit(badges: [badge, badge], spare: badge)
        let bytes = try direct(visit)
        #expect(try bytes == codable(visit) && !bytes.contains(Array(badge.secret.utf8)))
        #expect(expectSameReading(of: bytes, as: Visit.self))
        #expect(try expectSameReading(of: codable(["badges": [Forged(id: 1, secret: "a")]]), as: Visit.self))
        #expect(try !expectSameReading(of: codable(["badges": [Forged(id: -1, secret: "a")]]), as: Visit.self))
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
