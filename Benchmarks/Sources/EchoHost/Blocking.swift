import Bulkhead
import EchoAPI
import Measuring

/// What other work costs beside handlers that block.
extension EchoHost {
    static func blocked() async throws {
        // In the last, each of the handlers ends 20 times a second, and another starts.
        for (name, handlers, milliseconds) in [("0", 0, 0), ("2", 2, 3000), ("64", 64, 3000), ("brief", 64, 50)] {
            let callers = (0..<handlers).map { _ in
                Task { while true { try await client.block(milliseconds: milliseconds) } }
            }
            try await Task.sleep(for: .milliseconds(200))
            report("blocked.small.\(name)", try await median { try await smallCall(id: 1) })
            for hops in [false, true] {
                let time = try await median {
                    guard try await client.sumInChildTasks(upTo: 100, hops: hops) == 5050 else { throw WrongValue() }
                }
                report("blocked.\(hops ? "actor" : "children").\(name)", time)
            }
            let time = try await median {
                let items = try await client.copies(of: message, count: 1000)
                guard try await items.reduce(0, { count, _ in count + 1 }) == 1000 else { throw WrongValue() }
            }
            report("blocked.stream.\(name)", time)
            for caller in callers { caller.cancel() }
            await AppExtensionPoint.echo.helpers.stop()
        }
    }
}
