import EchoAPI
import FoundationEssentials

// Each of these is one step away from `Record`.

public struct KeyedRecord: Codable, Sendable, Equatable {
    private enum CodingKeys: String, CodingKey {
        case id = "record_id"
        case name, score
        case flag = "is_flagged"
    }

    let id: Int64
    let name: String
    let score: Double
    let flag: Bool

    public init(_ plain: Record) { (id, name, score, flag) = (plain.id, plain.name, plain.score, plain.flag) }
}

public struct CustomRecord: Codable, Sendable, Equatable {
    private enum Keys: String, CodingKey {
        case id, name, score, flag
    }

    let id: Int64
    let name: String
    let score: Double
    let flag: Bool

    public init(_ plain: Record) { (id, name, score, flag) = (plain.id, plain.name, plain.score, plain.flag) }

    public init(from decoder: any Decoder) throws {
        let fields = try decoder.container(keyedBy: Keys.self)
        id = try fields.decode(Int64.self, forKey: .id)
        name = try fields.decode(String.self, forKey: .name)
        score = try fields.decode(Double.self, forKey: .score)
        flag = try fields.decodeIfPresent(Bool.self, forKey: .flag) ?? false
    }

    public func encode(to encoder: any Encoder) throws {
        var fields = encoder.container(keyedBy: Keys.self)
        try fields.encode(id, forKey: .id)
        try fields.encode(name, forKey: .name)
        try fields.encode(score, forKey: .score)
        try fields.encode(flag, forKey: .flag)
    }
}

public protocol Model: Codable, Sendable, Equatable, Identifiable {}

public struct ConformingRecord: Model {
    public let id: Int64
    let name: String
    let score: Double
    let flag: Bool

    public init(_ plain: Record) { (id, name, score, flag) = (plain.id, plain.name, plain.score, plain.flag) }
}

public struct PrivateRecord: Codable, Sendable, Equatable {
    let id: Int64
    private let name: String
    private(set) var score: Double
    let flag: Bool

    public init(_ plain: Record) { (id, name, score, flag) = (plain.id, plain.name, plain.score, plain.flag) }
}

public final class ClassRecord: Codable, Sendable, Equatable {
    let id: Int64
    let name: String
    let score: Double
    let flag: Bool

    public init(_ plain: Record) { (id, name, score, flag) = (plain.id, plain.name, plain.score, plain.flag) }

    public static func == (left: ClassRecord, right: ClassRecord) -> Bool {
        (left.id, left.name, left.score, left.flag) == (right.id, right.name, right.score, right.flag)
    }
}

public struct Page<Item: Codable & Sendable & Equatable>: Codable, Sendable, Equatable {
    let items: [Item]
    let next: String?

    public init(_ items: [Item]) { (self.items, next) = (items, "the next page") }
}

public struct LinkRecord: Codable, Sendable, Equatable {
    let id: UUID
    let date: Date
    let url: URL
    let note: String?

    public init(_ plain: Record) {
        id = UUID()
        date = Date(timeIntervalSinceReferenceDate: 8e8 + plain.score)
        url = URL(string: "https://example.org/items/\(plain.name)?page=\(plain.id)")!
        note = plain.flag ? plain.name : nil
    }
}
