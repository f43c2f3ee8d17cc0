import Bulkhead
import BulkheadProbeAPI
import Foundation

/// Steps with forks that are the same under either launcher.
extension Host {
    static let forkedClient = WorkClient(at: .forkedClient)

    static func runForks(_ step: Substring, _ argument: String) async throws {
        switch step {
        case "tokens":
            var tokens: Set<UInt64> = []
            for _ in 1...5 { tokens.insert(try await WorkClient(at: .forkedCall).setUpToken()) }
            say("\(tokens.count) set-ups")
        case "threads": say("\(try await WorkClient(at: .forkedCall).useThreads())")
        case "crash": try await WorkClient(at: .forkedCall).crash()
        case "log": try await WorkClient(at: .forkedCall).log(argument)
        case "exhaust": say("\(try await WorkClient(at: .forkedLimited).exhaust(Resource(rawValue: argument)!))")
        case "run": say(try await forkedClient.shell(argument))
        case "run-anew": say(try await WorkClient(at: .forkedClient).shell(argument))
        case "set-ups":
            say("\(AppExtensionPoint.forkedClient.helpers.statistics.templates) templates")
        case "tighten": try AppExtensionPoint.forkedClient.helpers.tightenLimits(openFiles: 50)
        case "stop":
            for point in [AppExtensionPoint.forkedCall, .forkedClient] { await point.helpers.stop() }
            // The process that holds a template's scope goes a moment later.
            for _ in 0..<200 where try !descendants().isEmpty { try await Task.sleep(for: .milliseconds(10)) }
            say("\(try descendants().count) processes")
        case "many": try await makeForks(Int(argument)!)
        default: fatalError("unknown step \(step)")
        }
    }

    /// Those of keepers and helpers, which leaves out the sweeper.
    private static func descendants() throws -> [String] {
        try FileManager.default.contentsOfDirectory(atPath: "/proc/self/task").flatMap { thread in
            ((try? String(contentsOfFile: "/proc/self/task/\(thread)/children", encoding: .utf8)) ?? "")
                .split(separator: " ").map(String.init)
        }.filter { (try? String(contentsOfFile: "/proc/\($0)/comm", encoding: .utf8)) == "bulkhead-keeper\n" }
    }

    /// A tenth are at the default level. Exits with 1 if they leave anything behind.
    private static func makeForks(_ count: Int) async throws {
        let folder = NSTemporaryDirectory()
        func folders() throws -> Int {
            try FileManager.default.contentsOfDirectory(atPath: folder).count { $0.hasPrefix("bulkhead-helper-") }
        }
        let (before, start) = (try folders(), ContinuousClock.now)
        var memory: [Int] = []
        for round in 1...10 {
            try await withThrowingDiscardingTaskGroup { group in
                for _ in 1...4 {
                    group.addTask {
                        for token in 0..<count / 40 {
                            let client = WorkClient(at: token % 10 == 0 ? .forkedClient : .forkedCall)
                            let answer = try await client.successor(of: token, afterMilliseconds: 0)
                            precondition(answer == token + 1)
                        }
                    }
                }
            }
            memory.append(ownStatus("RssAnon"))
            say("\(count * round / 10) forks: \(memory.last!) KiB, \(ownStatus("Threads")) threads")
        }
        let points = [AppExtensionPoint.forkedCall, .forkedClient]
        for point in points { await point.helpers.stop() }
        let descriptors = try await settledDescriptors()
        for _ in 0..<2000 where try folders() > before { try await Task.sleep(for: .milliseconds(10)) }
        let faults = [
            "descriptors were left": !descriptors.isEmpty, "processes were left": try !descendants().isEmpty,
            "folders were left": try folders() > before, "memory grew": memory[9] > memory[2] + 2048,
            "they were not all forks": points.map(\.helpers.statistics.launches).reduce(0, +) < count
                || points.map(\.helpers.statistics.templates).contains { !(1...1 + count / 5000).contains($0) },
        ].filter(\.value).keys.sorted()
        say(
            faults.isEmpty
                ? "Passed in \((.now - start).components.seconds) s." : "FAILED: " + faults.joined(separator: "; "))
        if !faults.isEmpty { exit(1) }
    }
}
