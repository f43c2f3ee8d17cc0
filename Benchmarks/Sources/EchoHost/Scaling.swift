import Bulkhead
import EchoAPI
import Measuring

/// What each kind of work costs at 1, 10 and 100 times its amount.
extension EchoHost {
    static func sizes() async throws {
        for scale in [1, 10, 100] {
            let records = Array(repeatElement(Record.table.prefix(100), count: scale).joined())
            report(
                "records.\(scale)",
                try await median {
                    guard try await client.mirror(records: records) == records else { throw WrongValue() }
                })
            let small = Small(payloadBytes: scale * 100_000)
            report(
                "data.\(scale)",
                try await median { guard try await client.echo(small) == small else { throw WrongValue() } })
        }
    }

    static func flights() async throws {
        for scale in [1, 10, 100] as [UInt64] {
            report("flight.\(scale)", 1e6 / (try await callsPerSecond(inFlight: 8 * scale)))
        }
    }

    static func helpers() async throws {
        for scale in [1, 10, 100] {
            let count = 2 * scale
            let clients = (0..<count).map { _ in OwnEchoClient() }
            var processes: [Int32] = []
            let start = microseconds()
            for client in clients { processes.append(try await client.processID()) }
            report("start.\(scale)", (microseconds() - start) / Double(count))
            let round = try await median {
                for client in clients { guard try await client.echo(message) == message else { throw WrongValue() } }
            }
            report("round.\(scale)", round / Double(count))
            // The control: one helper that is left as long between its calls.
            func pause() async throws { try await Task.sleep(for: .microseconds(round)) }
            let paused = try await median(after: pause) {
                guard try await clients[0].echo(message) == message else { throw WrongValue() }
            }
            report("paused.\(scale)", paused)
            report("memory.\(scale)", processes.map(privateMebibytes).reduce(0, +) / Double(count), unit: "MiB")
            extendLifetime(clients)
            await AppExtensionPoint.ownEcho.helpers.stop()
        }
    }
}
