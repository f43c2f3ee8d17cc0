import Bulkhead
import EchoAPI
import FoundationEssentials
import Glibc
import Measuring

/// Runs the peers' cases through generated stubs, from an ordinary task, and prints a line of JSON for each.
@main
struct EchoHost {
    static let client: EchoClient = EchoClient()
    static let message: Small = Small()

    static func main() async throws {
        let cases: KeyValuePairs<String, @Sendable () async throws -> Void> = [
            "small": small, "pipelined": pipelined, "records": records, "tagged": tagged, "bulk": bulk,
            "stream": stream, "idle": idle,
            "spare": spare, "c": inC,
        ]
        let onRequest: KeyValuePairs<String, @Sendable () async throws -> Void> = [
            "cold": cold, "first": first, "fresh": fresh, "limited": limited, "descriptors": descriptors,
            "sizes": sizes, "flights": flights, "helpers": helpers,
            "dictionary": dictionary, "blocked": blocked,
        ]
        let chosen = CommandLine.arguments.dropFirst()
        for (name, run) in Array(cases) + (chosen.isEmpty ? [] : Array(onRequest))
        where chosen.isEmpty || chosen.contains(name) {
            try await Task.detached(operation: run).value
        }
    }

    static func smallCall(id: UInt64) async throws {
        var sent = message
        sent.id = id
        guard try await client.echo(sent) == sent else { throw WrongValue() }
    }

    static func small() async throws {
        var id: UInt64 = 0
        func next() async throws {
            id += 1
            try await smallCall(id: id)
        }
        let helper = try await client.processID()
        _ = try await sample(for: warmUpMicroseconds, next)
        let before = processorMicroseconds(withHelper: helper)
        let samples = try await sample(for: measureMicroseconds, next)
        let used = processorMicroseconds(withHelper: helper) - before
        report("small.p50", percentile(50, of: samples))
        report("small.p99", percentile(99, of: samples))
        report("small.cpu", used / Double(samples.count))
    }

    static func callsPerSecond(inFlight tasks: UInt64) async throws -> Double {
        func run(for duration: Double) async throws -> Double {
            let start = microseconds()
            let calls = try await withThrowingTaskGroup { group in
                for task in 0..<tasks {
                    group.addTask {
                        var count: UInt64 = 0
                        while microseconds() < start + duration {
                            count += 1
                            try await smallCall(id: count * tasks + task)
                        }
                        return count
                    }
                }
                return try await group.reduce(0, +)
            }
            return Double(calls) * 1e6 / (microseconds() - start)
        }
        _ = try await run(for: warmUpMicroseconds)
        return try await run(for: measureMicroseconds)
    }

    static func pipelined() async throws {
        report("pipelined", try await callsPerSecond(inFlight: 64), unit: "calls/s")
    }

    static func records() async throws {
        let time = try await median {
            guard try await client.echo(records: Record.table) == Record.table else { throw WrongValue() }
        }
        report("records", time)
    }

    static func tagged() async throws {
        let time = try await median {
            guard try await client.echo(tagged: TaggedRecord.table) == TaggedRecord.table else { throw WrongValue() }
        }
        report("tagged", time)
    }

    static func dictionary() async throws {
        let counts = Dictionary(uniqueKeysWithValues: (0..<1_000_000).map { ("key-\($0)", $0) })
        let start = microseconds()
        let returned = try await client.mirror(counts: counts)
        report("dictionary", microseconds() - start)
        guard returned == counts else { throw WrongValue() }
    }

    static func bulk() async throws {
        let pages = (0..<4096).map { UInt8(1 + $0 % 251) }
        let data = Data(pages.flatMap { repeatElement($0, count: 4096) })
        let sum = pages.reduce(0) { $0 + UInt64($1) }
        report("bulk", try await median { guard try await client.pageSum(of: data) == sum else { throw WrongValue() } })
        let buffer = try SharedBuffer(copying: data)
        report(
            "buffer",
            try await median { guard try await client.pageSum(ofBuffer: buffer) == sum else { throw WrongValue() } })
    }

    static func stream() async throws {
        let count = 100_000
        let time = try await median {
            var expected = message
            for try await item in try await client.copies(of: message, count: count) {
                expected.id += 1
                guard item == expected else { throw WrongValue() }
            }
            guard expected.id == count else { throw WrongValue() }
        }
        report("stream", Double(count) * 1e6 / time, unit: "items/s")
    }
}
