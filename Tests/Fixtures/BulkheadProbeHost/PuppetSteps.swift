import Bulkhead
import BulkheadProbeAPI
import Foundation

extension Host {
    static func runPuppet(_ step: Substring, _ argument: String) async throws {
        guard step != "victim" else { return try await suffer(argument) }
        let points: [String: AppExtensionPoint] = [
            "enhanced": .tableEnhanced, "standard": .tableStandard, "enhanced-fork": .forksEnhanced,
            "standard-fork": .forksStandard,
        ]
        let point = points[argument] ?? .tableUnconfined
        let puppet = PuppetClient(at: point)
        switch step {
        case "layers":
            _ = try await puppet.processID()
            say("layers: \(await point.helpers.running[0].sandboxLayers)")
        case "table":
            var rows = try await puppet.attempts()
            if point != .tableEnhanced, point != .tableStandard {
                let sibling = PuppetClient(at: point)
                rows.merge(try await puppet.attempts(onKin: sibling.beSibling())) { $1 }
                extendLifetime(sibling)
                precondition(point.helpers.statistics.templates == (point == .tableUnconfined ? 0 : 1))
            }
            for (name, results) in rows {
                say(([name] + results.map { "\($0)" }).joined(separator: "|"))
            }
        case "flood": try await puppet.misbehave("flood")
        case "overflow": try await puppet.misbehave("overflow")
        case "fill":
            try await puppet.fillSharedMemory()
            say("filled")
        default: fatalError("unknown step \(step)")
        }
    }

    /// Has a helper surrender its socket to whoever holds this process's input, and calls it. Prints how that ended,
    /// whether another helper has carried on, and how many MiB this process has grown by at its peak.
    private static func suffer(_ call: String) async throws {
        let bystander = PuppetClient()
        let process = try await bystander.processID()
        let puppet = PuppetClient(host: Desk(String(repeating: "n", count: 900_000)))
        try await puppet.surrender(to: SharedFile(duplicating: STDIN_FILENO))
        // Until the test has the socket, the helper might be slow enough to be taken for a stuck one.
        _ = await Task.detached { readLine() }.value
        let before = ownPeakKibibytes()
        do { try await make(call, to: puppet) } catch let error as BulkheadError {
            say("\(error.code): \(error.message.prefix { $0 != "\n" })")
        }
        say("\(try await bystander.processID() == process)")
        say("\((ownPeakKibibytes() - before) >> 10)")
    }

    private static func make(_ call: String, to puppet: PuppetClient) async throws {
        switch call {
        case "rows": say("ok \(try await puppet.mirror([Sparse()]).count)")
        case "hasty": say("ok \(try await puppet.with(timeout: .seconds(2)).mirror([Sparse()]).count)")
        case "buffer": say("ok \(try await puppet.mirror(SharedBuffer(count: 1) { _ in }).reduce(0) { $0 + Int($1) })")
        case "stream":
            let numbers = try await puppet.mirror(stream(of: [1]))
            _ = try await puppet.processID()
            say("ok \(try await numbers.reduce(0, +))")
        case "twenty":
            var codes: [String] = []
            for _ in 0..<20 {
                do { _ = try await puppet.mirror([Sparse()]) } catch let error as BulkheadError {
                    codes.append("\(error.code)")
                }
            }
            say(codes.joined(separator: " "))
        case "two":
            let calls = (0..<2).map { _ in Task { try await puppet.mirror([Sparse()]).count } }
            var total = 0
            for call in calls { total += try await call.value }
            say("ok \(total)")
        case "large":
            let rows = [Sparse(text: String(repeating: "a", count: 900_000))]
            for _ in 0..<200 { _ = try await puppet.mirror(rows) }
            say("ok")
        default: fatalError("unknown call \(call)")
        }
    }
}
