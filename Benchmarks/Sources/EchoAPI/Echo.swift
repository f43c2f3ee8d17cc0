import Bulkhead
import FoundationEssentials

/// The cases of Peers/README.md.
public protocol Echo: Sendable {
    func echo(_ small: Small) async throws -> Small
    /// Checks every field, and returns the records.
    func echo(records: [Record]) async throws -> [Record]
    /// The sum of one byte from every 4 KiB.
    func pageSum(of data: Data) async throws -> UInt64
    func processID() async throws -> Int32
}

extension AppExtensionPoint {
    @Definition
    public static var echo: AppExtensionPoint {
        Name("echo")
        Interface(Echo.self)
        EnhancedSecurity()
    }
}

public struct Small: Codable, Sendable, Equatable {
    public var id: UInt64 = 0
    public var name: String = "0123456789abcdef"
    public var payload: Data = Data((0..<64).map { UInt8(truncatingIfNeeded: $0 * 7) })

    public init() {}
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

public struct WrongValue: Error, Codable {
    public init() {}
}
