import Bulkhead
import EchoAPI
import FoundationEssentials
import Glibc
import Measuring
import ObjectAPI
import Synchronization

/// Measures objects, closures and callbacks beside a plain call to the same helper, and prints a line of JSON for each.
@main
struct ObjectHost: FactoryHost {
    static let client: FactoryClient = FactoryClient()
    static let message: Small = Small()

    static func main() async throws {
        let cases: KeyValuePairs<String, @Sendable () async throws -> Void> = [
            "held": held, "calls": calls, "one-way": oneWay,
        ]
        let chosen = CommandLine.arguments.dropFirst()
        for (name, run) in cases where chosen.isEmpty || chosen.contains(name) {
            try await Task.detached(operation: run).value
        }
    }

    func echo(_ small: Small) -> Small { small }

    static func calls() async throws {
        let mirror = try await client.mirror()
        let serving = FactoryClient(host: ObjectHost())
        let cases: KeyValuePairs<String, @Sendable (Small) async throws -> Small> = [
            "plain": { try await client.echo($0) },
            "call": { try await mirror.echo($0) },
            "life": { try await client.mirror().echo($0) },
            "closure": { try await client.echo($0) { $0 } },
            "callback": { try await serving.echo(byHost: $0) },
        ]
        for (name, echo) in cases {
            var sent = message
            let time = try await median {
                sent.id += 1
                guard try await echo(sent) == sent else { throw WrongValue() }
            }
            report("object.\(name)", time)
        }
    }

    static func oneWay() async throws {
        let count = 100_000
        let time = try await median {
            let last = LastReport()
            try await client.copies(of: message, count: count) { item in
                var expected = message
                expected.id = last.id.add(1, ordering: .relaxed).newValue
                precondition(item == expected)
            }
            guard last.id.load(ordering: .relaxed) == count else { throw WrongValue() }
        }
        report("object.one-way", Double(count) * 1e6 / time, unit: "calls/s")
    }

    /// It comes first, when neither process has freed memory that the objects could use unseen.
    static func held() async throws {
        let (batches, batch) = (100, 1000)
        let processes = [getpid(), try await client.processID()]
        func usage() throws -> (bytes: Double, descriptors: Int) {
            (
                processes.map(privateMebibytes).reduce(0, +) * Double(1 << 20),
                try processes.map { try FileManager.default.contentsOfDirectory(atPath: "/proc/\($0)/fd").count }
                    .reduce(0, +)
            )
        }
        _ = try await client.mirror().echo(message)
        let before = try usage()
        var mirrors: [any Mirror] = []
        mirrors.reserveCapacity(batches * batch)
        for _ in 0..<batches { mirrors += try await client.mirrors(count: batch) }
        let after = try usage()
        report("object.bytes", (after.bytes - before.bytes) / Double(mirrors.count), unit: "bytes")
        report("object.descriptors", Double(after.descriptors - before.descriptors), unit: "descriptors")
        guard try await mirrors[0].echo(message) == message else { throw WrongValue() }
        await AppExtensionPoint.factory.helpers.stop()
    }
}

private final class LastReport: Sendable {
    let id: Atomic<UInt64> = Atomic(0)
}
