import Bulkhead
import Foundation

/// Its types get generated coders, which the tests compare with Codable.
public protocol Ledger: Sendable {
    func file(_ account: Account, _ slip: Slip) async throws
    func admit(_ visit: Visit) async throws
    func count(_ stock: Stock, _ mood: Mood) async throws
    func list(_ catalogue: Catalogue) async throws
}

extension AppExtensionPoint {
    @Definition static var ledger: AppExtensionPoint {
        Name("ledger")
        Interface(Ledger.self)
    }
}

/// Makes up values, favouring the extremes.
public struct Dice: RandomNumberGenerator {
    private var state: UInt64

    public init(seed: UInt64) { state = seed }

    /// SplitMix64.
    public mutating func next() -> UInt64 {
        state &+= 0x9E37_79B9_7F4A_7C15
        let first = (state ^ state >> 30) &* 0xBF58_476D_1CE4_E5B9
        let second = (first ^ first >> 27) &* 0x94D0_49BB_1331_11EB
        return second ^ second >> 31
    }

    public mutating func below(_ limit: Int) -> Int { Int(next() % UInt64(limit)) }

    mutating func integer<T: FixedWidthInteger>() -> T {
        [0, .min, .max, T(truncatingIfNeeded: next() >> below(64))][min(below(8), 3)]
    }

    mutating func text() -> String {
        String(
            repeating: ["", "a", "é", "e\u{301}", "\0", "\u{FEFF}😀"][below(6)],
            count: [1, 15, 16, 125, 126, 128][below(6)])
    }

    mutating func data() -> Foundation.Data {
        Foundation.Data(repeating: integer(), count: below(40) == 0 ? 40_000 : below(200))
    }
    mutating func maybe<T>(_ make: (inout Dice) -> T) -> T? { below(3) == 0 ? nil : make(&self) }
    mutating func some<T>(_ make: (inout Dice) -> T) -> [T] { (0..<below(4)).map { _ in make(&self) } }
}

public struct Account: Codable, Sendable {
    public struct Numbers: Codable, Sendable {
        let int: Int, int8: Int8, int16: Int16, int32: Int32, int64: Int64, int128: Int128
        let uint: UInt, uint8: UInt8, uint16: UInt16, uint32: UInt32, uint64: UInt64
        let double: Double, float: Float, flag: Bool
        let ints: [Int], shorts: [Int16], bytes: [UInt8], large: [UInt64], doubles: [Double], floats: [Float]
        let flags: [Bool], grid: [[Int32]], gaps: [Int?]
    }

    struct Sparse: Codable, Sendable {
        var first: Int?
        var `self`: String?
        // swift-format-ignore: IdentifiersMustBeASCII
        var naïve: [Sparse]?
    }

    enum Kind: Codable, Sendable {
        case plain
        case nested(Sparse, name: String)
    }

    /// It is made from where it is, as some types are.
    struct Whereabouts: Codable, Sendable {
        var path: [String] = []

        init() {}

        init(from decoder: any Decoder) throws {
            path = try [String](from: decoder) + decoder.codingPath.map(\.stringValue)
        }

        func encode(to encoder: any Encoder) throws {
            try (path + encoder.codingPath.map(\.stringValue)).encode(to: encoder)
        }
    }

    typealias Note = String?

    var name = ""
    let data: Foundation.Data
    let id: UUID
    let dates: [Date]
    let note: Note
    let twice: Int??
    let numbers: Numbers?
    let sparse: [Sparse]
    let kind: Kind?
    let named: [String: Sparse]
    let whereabouts: Whereabouts
    let children: [Account]

    public init(rolling dice: inout Dice, depth: Int = 2) {
        func sparse(_ dice: inout Dice) -> Sparse {
            Sparse(
                first: dice.maybe { $0.integer() }, self: dice.maybe { $0.text() },
                naïve: dice.maybe { $0.some { _ in Sparse() } })
        }
        (name, data, note) = (dice.text(), dice.data(), dice.maybe { $0.text() })
        id = unsafeBitCast((dice.next(), dice.next()), to: UUID.self)
        dates = dice.some { Date(timeIntervalSinceReferenceDate: Double($0.integer() as Int32)) }
        twice = dice.maybe { $0.maybe { $0.integer() } }
        numbers = dice.maybe { dice in
            Numbers(
                int: dice.integer(), int8: dice.integer(), int16: dice.integer(), int32: dice.integer(),
                int64: dice.integer(),
                int128: dice.integer(), uint: dice.integer(), uint8: dice.integer(), uint16: dice.integer(),
                uint32: dice.integer(),
                uint64: dice.integer(), double: Double(bitPattern: dice.integer()),
                float: Float(bitPattern: dice.integer()),
                flag: dice.below(2) == 0, ints: dice.some { $0.integer() }, shorts: dice.some { $0.integer() },
                bytes: Array(dice.data()), large: dice.some { $0.integer() },
                doubles: dice.some { Double(bitPattern: $0.integer()) },
                floats: dice.some { Float(bitPattern: $0.integer()) }, flags: dice.some { $0.below(2) == 0 },
                grid: dice.some { $0.some { $0.integer() } }, gaps: dice.some { $0.maybe { $0.integer() } })
        }
        self.sparse = dice.some(sparse)
        kind = dice.maybe { $0.below(2) == 0 ? .plain : .nested(sparse(&$0), name: $0.text()) }
        named = dice.below(2) == 0 ? [:] : ["first": sparse(&dice)]
        whereabouts = Whereabouts()
        children = depth == 0 ? [] : dice.some { Account(rolling: &$0, depth: depth - 1) }
    }
}

/// Has only fields that are coded directly, so nothing has the whole of its body checked first.
public struct Slip: Codable, Sendable {
    let number: Int16
    let text: String?
    let data: Foundation.Data
    let amounts: [UInt32]
    let rate: Double
    let slips: [Slip]

    public init(rolling dice: inout Dice, depth: Int = 2) {
        (number, text, data) = (dice.integer(), dice.maybe { String($0.text().prefix(2)) }, dice.data().prefix(3))
        (amounts, rate) = (dice.some { $0.integer() }, Double(bitPattern: dice.integer()))
        slips = depth == 0 ? [] : dice.some { Slip(rolling: &$0, depth: depth - 1) }
    }
}

public struct Visit: Codable, Sendable {
    public var badges: [Badge]
    public var spare: Badge?

    public init(badges: [Badge], spare: Badge?) { (self.badges, self.spare) = (badges, spare) }
}

/// Nothing in its declaration shows that its conformance to Codable isn't synthesised.
public struct Badge: Codable, Identifiable, Equatable, Sendable {
    public var id: Int
    public var secret: String

    public init(id: Int, secret: String) { (self.id, self.secret) = (id, secret) }
}

/// These leave out the secret, and refuse an identifier that is negative.
extension Identifiable where Self == Badge {
    public init(from decoder: any Decoder) throws {
        let fields = try decoder.container(keyedBy: BadgeKeys.self)
        self.init(id: Int(try fields.decode(UInt32.self, forKey: .id)), secret: "")
    }

    public func encode(to encoder: any Encoder) throws {
        var fields = encoder.container(keyedBy: BadgeKeys.self)
        try fields.encode(id, forKey: .id)
    }
}

private enum BadgeKeys: CodingKey { case id }
