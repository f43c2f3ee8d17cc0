import Bulkhead
import Foundation

enum Colour: String, Codable { case red, green }
enum Side: Codable { case left }
enum Level: Int, Codable, CodingKeyRepresentable { case high = 2 }

struct Point: Codable, Hashable {
    var x: Int
}

struct Tables: Codable, Equatable {
    var colours: [Colour: Int] = [:]
    var sides: [Side: String] = [:]
    var points: [Point: [Colour: Int]] = [:]
    var identifiers: [UUID: Bool] = [:]
    var bytes: [UInt8: UInt8] = [:]
    var fractions: [Double: Double] = [:]
    var names: [String: Int] = [:]
}

/// Python sends each of these as a packed list of numbers.
struct Numbers: Codable, Equatable {
    var integers: [Int] = [1, 2]
    var bytes: [UInt8] = [1, 2]
    var data: Data = Data([1, 2])
    var doubles: [Double] = [1, 2]
    var optionals: [Int?] = [1, 2]
    var unique: Set<Int16> = [1, 2]
    var levels: [Level] = [.high]
    var grid: [[Float]] = [[0.1], []]
}

protocol Values: Sendable {
    func mirror(_ tables: Tables) async throws -> Tables
    func mirror(levels: [Level: Int]) async throws -> [Level: Int]
    func counts() async throws -> AsyncThrowingStream<[Colour: Int], any Error>
    func numbers() async throws -> Numbers
    func pair() async throws -> (Int, Double)
    func greeting(fromChild: Bool) async throws -> String
}

extension AppExtensionPoint {
    @Definition static var values: AppExtensionPoint {
        Name("values")
        Interface(Values.self)
    }
}

@main struct Host {
    static func main() async {
        let client = ValuesClient()
        let tables = Tables(
            colours: [.red: 1, .green: 2], sides: [.left: "a"], points: [Point(x: 1): [:]], identifiers: [UUID(): true],
            bytes: [1: 2], fractions: [0.5: 1], names: ["a": 1])
        await check("keys") { try await client.mirror(tables) == tables }
        await check("empty") { try await client.mirror(Tables()) == Tables() }
        await check("names") { try await client.mirror(levels: [.high: 1]) == [.high: 1] }
        await check("stream") {
            var items: [[Colour: Int]] = []
            for try await item in try await client.counts() { items.append(item) }
            return items == [[:], [.red: 1]]
        }
        await check("numbers") { try await client.numbers() == Numbers() }
        await check("tuple") { try await client.pair() == (1, 2) }
        await check("data") { try await client.greeting(fromChild: false) == "hello\n" }
        await check("child") { try await client.greeting(fromChild: true) == "hello\n" }
    }

    @MainActor static func check(_ name: String, _ isRight: () async throws -> Bool) async {
        do { print("\(name): \(try await isRight() ? "right" : "wrong")") } catch { print("\(name): \(error)") }
    }
}
