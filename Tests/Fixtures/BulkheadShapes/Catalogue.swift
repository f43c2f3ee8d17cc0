import BulkheadModels
import Foundation

protocol Entry: Codable, Equatable, Sendable {}

extension Entry {
    // Neither of these is Codable's.
    func encode(to folder: URL) {}
    init?(from data: Foundation.Data) { nil }
}

/// Has each kind of type that needs more of the generator than a list of its fields.
public struct Catalogue: Codable, Equatable, Sendable {
    struct Keyed: Entry {
        private enum CodingKeys: String, CodingKey {
            case title = "Überschrift"
            case version, id
            case blank = ""
        }

        var id: UUID
        var title: String?
        var blank = false
        let version = 2
        private var cache: [Int] = []

        init(id: UUID, title: String?) { (self.id, self.title) = (id, title) }
    }

    struct Guarded: Entry {
        private var flag = true
        private let from, to: Int16
        fileprivate(set) var note: String?
        private var keyed: [Keyed]
        let last: UInt8

        init(rolling dice: inout Dice, keyed: [Keyed]) {
            (flag, from, to) = (dice.below(2) == 0, dice.integer(), dice.integer())
            (note, self.keyed, last) = (dice.maybe { $0.text() }, keyed, dice.integer())
        }
    }

    struct Page<Item, Owner>: Equatable, Sendable where Item: Equatable & Sendable {
        struct Cursor: Codable, Equatable { var offset: Int }

        var items: [Item]
        var best: Item
        var next: Cursor?
    }

    enum Renamed: Entry {
        enum CodingKeys: String, CodingKey {
            case second = "two"
            case first
        }

        case first(Int)
        case second
    }

    struct Flags: OptionSet, Entry { let rawValue: UInt8 }
    enum Ratio: Double, Entry { case half = 0.5 }
    struct Nothing: Entry {}

    public static let directTypes: [Any.Type] = [
        Keyed.self, Guarded.self, Page<Keyed, Never>.self, Page<Int, Never>.Cursor.self, Renamed.self, Flags.self,
        Ratio.self, Nothing.self, Author.self, Author.Role.self, Shelf<Author>.self, Outcome<Guarded>.self, URL.self,
    ]

    var page: Page<Keyed, Never>
    var bytes: Page<UInt8, Never>
    var gaps: Page<Int?, Never>
    var guarded: [Outcome<Guarded?>]
    var renamed: [Renamed]
    var flags: [Flags]
    var ratios: [Ratio]
    var nothing: Nothing
    var authors: Shelf<Author>
    var links: [URL]

    public init(rolling dice: inout Dice) {
        func page<Item>(_ dice: inout Dice, _ make: (inout Dice) -> Item) -> Page<Item, Never> {
            Page(items: dice.some(make), best: make(&dice), next: dice.maybe { .init(offset: $0.integer()) })
        }
        func keyed(_ dice: inout Dice) -> Keyed {
            Keyed(id: unsafeBitCast((dice.next(), dice.next()), to: UUID.self), title: dice.maybe { $0.text() })
        }
        self.page = page(&dice, keyed)
        bytes = page(&dice) { $0.integer() }
        gaps = page(&dice) { $0.maybe { $0.integer() } }
        guarded = dice.some { dice in
            let some = dice.some(keyed)
            return dice.below(3) == 0
                ? .bad(reason: dice.maybe { $0.text() }) : .good(dice.maybe { Guarded(rolling: &$0, keyed: some) })
        }
        renamed = dice.some { $0.maybe { .first($0.integer()) } ?? .second }
        flags = dice.some { Flags(rawValue: $0.integer()) }
        ratios = dice.some { _ in .half }
        nothing = Nothing()
        authors = Shelf(dice.some { Author(name: $0.text(), role: $0.maybe { _ in .writer }) })
        links = dice.some {
            URL(string: "a%20b?c", relativeTo: $0.maybe { _ in URL(string: "https://example.org/d/")! })!
        }
    }
}

extension Catalogue.Page: Codable where Item: Codable {}
