import Bulkhead
import FoundationEssentials

/// The cases of Peers/README.md.
public protocol Echo: Sendable {
    func echo(_ small: Small) async throws -> Small
    /// Checks every field, and returns the records.
    func echo(records: [Record]) async throws -> [Record]
    /// The sum of one byte from every 4 KiB.
    func pageSum(of data: Data) async throws -> UInt64
    func pageSum(ofBuffer buffer: SharedBuffer) async throws -> UInt64
    /// Streams copies of an item, numbered from 1.
    func copies(of small: Small, count: Int) async throws -> AsyncThrowingStream<Small, any Error>
    /// Returns the records unchecked, so that there can be any number.
    func mirror(records: [Record]) async throws -> [Record]
    /// Checks every field, and returns the records.
    func echo(tagged: [TaggedRecord]) async throws -> [TaggedRecord]
    func mirror(counts: [String: Int]) async throws -> [String: Int]
    func processID() async throws -> Int32
    /// Keeps its thread for that long.
    func block(milliseconds: Int) async throws
    /// Adds up the numbers from 1, each made by a child task. With `hops`, each also visits an actor.
    func sumInChildTasks(upTo count: Int, hops: Bool) async throws -> Int
}

public protocol FreshEcho: Sendable {
    func echo(_ small: Small) async throws -> Small
}

public protocol OwnEcho: FreshEcho {
    func processID() async throws -> Int32
}

public protocol CEcho: OwnEcho {}

public protocol LimitedEcho: FreshEcho {}

extension AppExtensionPoint {
    @Definition
    public static var cEcho: AppExtensionPoint {
        Name("c-echo")
        Interface(CEcho.self)
        EnhancedSecurity()
    }

    @Definition
    public static var freshEcho: AppExtensionPoint {
        Name("fresh-echo")
        Interface(FreshEcho.self)
        EnhancedSecurity()
        Lifecycle(.perCall)
    }

    @Definition
    public static var limitedEcho: AppExtensionPoint {
        Name("limited-echo")
        Interface(LimitedEcho.self)
        EnhancedSecurity()
        MemoryLimit(mebibytes: 256)
    }

    @Definition
    public static var ownEcho: AppExtensionPoint {
        Name("own-echo")
        Interface(OwnEcho.self)
        EnhancedSecurity()
        Lifecycle(.perClient)
    }

    @Definition
    public static var echo: AppExtensionPoint {
        Name("echo")
        Interface(Echo.self)
        EnhancedSecurity()
    }
}

public struct Small: Codable, Sendable, Equatable {
    public var id: UInt64
    public var name: String
    public var payload: Data

    public init(payloadBytes: Int = 64) {
        (id, name) = (0, "0123456789abcdef")
        payload = Data((0..<payloadBytes).map { UInt8(truncatingIfNeeded: $0 * 7) })
    }
}

public struct Record: Codable, Sendable, Equatable {
    public var id: Int64
    public var name: String
    public var score: Double
    public var flag: Bool

    public static let table: [Record] = (0..<1000).map { index in
        let name = "record-" + String(1_000_000_000 + index).dropFirst()
        return Record(id: 1_000_000 + Int64(index), name: name, score: Double(index) + 0.5, flag: index % 2 == 1)
    }
}

/// A `Record` with an enum that has a payload, and a dictionary of two entries.
public struct TaggedRecord: Codable, Sendable, Equatable {
    public enum Status: Codable, Sendable, Equatable {
        case waiting(place: Int)
        case done(String)
    }

    public var id: Int64
    public var name: String
    public var score: Double
    public var flag: Bool
    public var status: Status
    public var counts: [String: Int]

    public static let table: [TaggedRecord] = Record.table.enumerated().map { index, record in
        TaggedRecord(
            id: record.id, name: record.name, score: record.score, flag: record.flag,
            status: record.flag ? .waiting(place: index) : .done("ok"), counts: ["reads": index, "writes": 2])
    }
}

public struct WrongValue: Error, Codable {
    public init() {}
}
