import Bulkhead
import CodingAPI
import EchoAPI
import FoundationEssentials
import Measuring
import Models

/// Measures types that are a step away from the peers' record, and the interfaces other than a typed async call. It prints
/// a line of JSON for each.
@main
struct CodingHost {
    static let client: CodingClient = CodingClient()
    static let message: Small = Small()

    static func main() async throws {
        let cases: KeyValuePairs<String, @Sendable () async throws -> Void> = [
            "types": types, "custom": custom, "links": links, "blocking": blocking, "xpc": xpc, "results": results,
            "varlink": varlink,
        ]
        let chosen = CommandLine.arguments.dropFirst()
        for (name, run) in cases where chosen.isEmpty || chosen.contains(name) {
            try await Task.detached(operation: run).value
        }
    }

    static func types() async throws {
        try await time("plain", { $0 }, client.mirror)
        try await time("keyed", { $0.map(KeyedRecord.init) }, client.mirror)
        try await time("conforming", { $0.map(ConformingRecord.init) }, client.mirror)
        try await time("private", { $0.map(PrivateRecord.init) }, client.mirror)
        try await time("generic", { Page($0) }, client.mirror)
        try await time(
            "foreign", { $0.map { ForeignRecord(id: $0.id, name: $0.name, score: $0.score, flag: $0.flag) } },
            client.mirror)
        try await time("class", besideJSON: true, { $0.map(ClassRecord.init) }, client.mirror)
    }

    static func custom() async throws {
        try await time("custom", besideJSON: true, { $0.map(CustomRecord.init) }, client.mirror)
    }

    static func links() async throws {
        try await time("links", besideJSON: true, { $0.map(LinkRecord.init) }, client.mirror)
    }

    /// The value is checked outside the time, since comparing URLs takes longer than sending them.
    static func time<Value: Codable & Equatable>(
        _ name: String, besideJSON: Bool = false, _ make: ([Record]) -> Value, _ mirror: (Value) async throws -> Value
    ) async throws {
        for count in [10, 1000] {
            let value = make(Array(Record.table.prefix(count)))
            guard try await mirror(value) == value else { throw WrongValue() }
            report("coding.\(name).\(count)", try await median { _ = try await mirror(value) })
            if besideJSON { report("coding.\(name).\(count)", try await timeInJSON(value), peer: "json") }
        }
    }

    /// Foundation's JSON coders doing the work of both ends, in one process.
    static func timeInJSON<Value: Codable>(_ value: Value) async throws -> Double {
        func cross(_ value: Value) throws -> Value {
            try JSONDecoder().decode(Value.self, from: JSONEncoder().encode(value))
        }
        return try await median { _ = try cross(cross(value)) }
    }

    static func results() async throws {
        for (size, count) in [("64k", 64 << 10), ("7m", 7 << 20)] {
            func check(_ bytes: some ContiguousBytes) throws {
                let sum = bytes.withUnsafeBytes { bytes in
                    stride(from: 0, to: bytes.count, by: 4096).reduce(0) { $0 + Int(bytes[$1]) }
                }
                guard sum == 3 * count / 4096 else { throw WrongValue() }
            }
            report("result.data.\(size)", try await median { try check(await client.data(count: count, value: 3)) })
            report("result.buffer.\(size)", try await median { try check(await client.buffer(count: count, value: 3)) })
            let canvas = try ReusableBuffer(count: count)
            let fill = try await client.filler(of: canvas)
            let time = try await median {
                try await fill(3)
                try check(canvas.read(0..<count))
            }
            report("result.reused.\(size)", time)
        }
    }
}
