import Foundation

/// Has every kind of enum and collection, each in several places.
public struct Stock: Codable, Equatable, Sendable {
    public enum Colour: String, Codable, CaseIterable, Sendable {
        case red, `default`, `self`, `Type`, `Protocol`, none
        case green = "Grün"
    }

    public enum Size: UInt8, Codable, CaseIterable, Sendable {
        case small
        case large = 200
    }

    public enum Side: Codable, CaseIterable, Sendable { case left, right }

    public enum Only: Codable, Equatable, Sendable { case `Type`(Int) }

    public indirect enum Event: Codable, Equatable, Sendable {
        case opened
        case moved(Side, by: Int?, Swift.Duration?)
        case renamed(from: String, in: [Colour], twice: Int??)
        case after(Event, only: Only)
        case labelled(Label)
        case `self`(Double)

        // A decoder must choose the cases, although these would take the same values from the wire.
        static func labelled(_ text: String) -> Event { .labelled(Label(rawValue: "made from " + text)) }
        static func renamed(from: Int, in: [Colour], twice: Int??) -> Event { .opened }
    }

    struct Slot: Codable, Hashable, Sendable {
        var row: Int
        var size: Size?
    }

    /// Its dictionaries are records.
    public struct Label: Codable, Hashable, Sendable, RawRepresentable, CodingKeyRepresentable {
        public var rawValue: String

        public init(rawValue: String) { self.rawValue = rawValue }
    }

    var colour: Colour
    var sizes: [Size]
    var someSizes: [Size?]
    var sides: [Side?]
    var events: [Event]
    var gaps: [UInt8?]
    var twice: [Int??]
    var bytes: Set<UInt8>
    var words: Set<String>
    var slots: Set<Slot>?
    var counts: [String: Int]
    var notes: [String: String?]
    var byNumber: [Int: [String: Event]]
    var byColour: [Colour: Double]
    var bySize: [Size: Int]
    var bySlot: [Slot: Set<Size>]
    var byLabel: [Label: Bool]
    var durations: [String: Swift.Duration]

    public init(rolling dice: inout Dice) {
        func pick<T: CaseIterable>(_ dice: inout Dice) -> T { T.allCases.randomElement(using: &dice)! }
        func slot(_ dice: inout Dice) -> Slot { Slot(row: dice.integer(), size: dice.maybe(pick)) }
        func word(_ dice: inout Dice) -> String {
            ["", "row", "é", "_0", String(repeating: "long", count: 32), "\(dice.below(90))"][min(dice.below(10), 5)]
        }
        func table<Key, Value>(_ dice: inout Dice, _ key: (inout Dice) -> Key, _ value: (inout Dice) -> Value) -> [Key:
            Value]
        {
            Dictionary((0..<[0, 1, 3, 40][dice.below(4)]).map { _ in (key(&dice), value(&dice)) }) { $1 }
        }
        func event(_ dice: inout Dice) -> Event {
            switch dice.below(6) {
            case 0: .opened
            case 3: .labelled(Label(rawValue: word(&dice)))
            case 4: .`self`(Double(dice.below(9)))
            case 1: .moved(pick(&dice), by: dice.maybe { $0.integer() }, dice.maybe { .seconds($0.below(9)) })
            case 2: .renamed(from: word(&dice), in: dice.some(pick), twice: dice.maybe { $0.maybe { $0.integer() } })
            default: .after(event(&dice), only: .Type(dice.integer()))
            }
        }
        colour = pick(&dice)
        sizes = dice.some(pick)
        someSizes = dice.some { $0.maybe(pick) }
        sides = dice.some { $0.maybe(pick) }
        events = dice.some(event)
        gaps = dice.some { $0.maybe { $0.integer() } }
        twice = dice.some { $0.maybe { $0.maybe { $0.integer() } } }
        bytes = Set(dice.some { $0.integer() })
        words = Set(dice.some(word))
        slots = dice.maybe { Set($0.some(slot)) }
        counts = table(&dice, word) { $0.integer() }
        notes = table(&dice, word) { $0.maybe(word) }
        byNumber = Dictionary(dice.some { ($0.integer(), [word(&$0): event(&$0)]) }) { $1 }
        byColour = table(&dice, pick) { Double($0.below(9)) }
        bySize = table(&dice, pick) { $0.integer() }
        bySlot = Dictionary(dice.some { (slot(&$0), Set($0.some(pick))) }) { $1 }
        byLabel = Dictionary(dice.some { (Label(rawValue: word(&$0)), true) }) { $1 }
        durations = Dictionary(dice.some { (word(&$0), .seconds($0.below(9))) }) { $1 }
    }
}

/// Nothing in its declaration shows that it isn't coded as its raw values.
public enum Mood: String, Codable, CaseIterable, Sendable { case calm, secret }

extension RawRepresentable where Self == Mood {
    public func encode(to encoder: any Encoder) throws { try Mood.calm.rawValue.encode(to: encoder) }
}
