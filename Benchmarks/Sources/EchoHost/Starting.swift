import Bulkhead
import EchoAPI
import FoundationEssentials
import Glibc
import Measuring

/// What a helper costs to start and to keep.
extension EchoHost {
    /// They take turns, since the machine's speed drifts.
    static func cold() async throws {
        let host = CommandLine.arguments[0]
        let folder = URL(filePath: host).deletingLastPathComponent().path
        var (first, restart, empty, bare): ([Double], [Double], [Double], [Double]) = ([], [], [], [])
        await AppExtensionPoint.echo.helpers.stop()
        for _ in 0..<41 {
            // Only a new host has found out nothing yet, and has no event loop.
            first.append(Double(try output(of: [host, "first"]))!)
            var start = microseconds()
            try await smallCall(id: 1)
            restart.append(microseconds() - start)
            await AppExtensionPoint.echo.helpers.stop()
            start = microseconds()
            _ = try output(of: [folder + "/Empty"])
            empty.append(microseconds() - start)
            // With no host, a helper says so and exits as soon as it has been loaded.
            start = microseconds()
            _ = try output(of: [folder + "/EchoHelper"], from: STDERR_FILENO, status: 2)
            bare.append(microseconds() - start)
        }
        report("cold", percentile(50, of: first))
        report("restart", percentile(50, of: restart))
        report("empty", percentile(50, of: empty))
        report("bare", percentile(50, of: bare))
    }

    static func first() async throws {
        let message = message
        let start = microseconds()
        guard try await EchoClient().echo(message) == message else { throw WrongValue() }
        print(microseconds() - start, terminator: "")
    }

    /// The helper in C takes turns with the one in Swift.
    static func inC() async throws {
        let other = CEchoClient()
        func call() async throws { guard try await other.echo(message) == message else { throw WrongValue() } }
        var (swift, c): ([Double], [Double]) = ([], [])
        for _ in 0..<41 {
            await AppExtensionPoint.cEcho.helpers.stop()
            await AppExtensionPoint.echo.helpers.stop()
            var start = microseconds()
            try await smallCall(id: 1)
            swift.append(microseconds() - start)
            start = microseconds()
            try await call()
            c.append(microseconds() - start)
        }
        for id in 1...1000 as ClosedRange<UInt64> { try await smallCall(id: id) }
        for _ in 1...1000 { try await call() }
        for (language, starts, helper) in [
            ("swift", swift, try await client.processID()), ("c", c, try await other.processID()),
        ] {
            report("\(language).start", percentile(50, of: starts))
            report("\(language).written", privateMebibytes(of: helper) * 1024, unit: "KiB")
            report("\(language).resident", Double(number("Rss", in: "/proc/\(helper)/smaps_rollup")), unit: "KiB")
        }
        report("swift.small", try await median { try await smallCall(id: 1) })
        report("c.small", try await median(call))
    }

    static func spare() async throws {
        let fresh = FreshEchoClient()
        var samples: [Double] = []
        for _ in 0..<41 {
            let start = microseconds()
            guard try await fresh.echo(message) == message else { throw WrongValue() }
            samples.append(microseconds() - start)
            try await Task.sleep(for: .milliseconds(25))
        }
        report("spare", percentile(50, of: samples))
    }

    /// Each call has a process of its own, and the next comes at once.
    static func fresh() async throws {
        for callers in [1, 4] {
            let (start, duration) = (microseconds(), 2 * measureMicroseconds)
            let calls = try await withThrowingTaskGroup { group in
                for _ in 0..<callers {
                    group.addTask {
                        try await sample(for: duration) {
                            guard try await FreshEchoClient().echo(message) == message else { throw WrongValue() }
                        }.count
                    }
                }
                return try await group.reduce(0, +)
            }
            report("fresh.\(callers)", Double(calls) * 1e6 / (microseconds() - start), unit: "calls/s")
            await AppExtensionPoint.freshEcho.helpers.stop()
        }
    }

    /// Under a running systemd, each of these helpers is put in a scope of its own.
    static func limited() async throws {
        var samples: [Double] = []
        for _ in 0..<41 {
            let start = microseconds()
            guard try await LimitedEchoClient().echo(message) == message else { throw WrongValue() }
            samples.append(microseconds() - start)
            guard await AppExtensionPoint.limitedEcho.helpers.running.first?.sandboxLayers.contains(.cgroup) == true
            else { throw WrongValue() }
            await AppExtensionPoint.limitedEcho.helpers.stop()
        }
        report("limited", percentile(50, of: samples))
    }

    static func descriptors() async throws {
        func count() throws -> Int { try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").count }
        let clients = (0...20).map { _ in OwnEchoClient() }
        _ = try await clients[0].processID()
        let before = try count()
        for client in clients { _ = try await client.processID() }
        report("descriptors", (Double(try count() - before) / 20).rounded(), unit: "descriptors")
        extendLifetime(clients)
        await AppExtensionPoint.ownEcho.helpers.stop()
    }

    /// A helper that has served some calls, and then has none for a second.
    static func idle() async throws {
        await AppExtensionPoint.echo.helpers.stop()
        for id in 1...1000 as ClosedRange<UInt64> { try await smallCall(id: id) }
        let helper = try await client.processID()
        func wakeUps() throws -> Int {
            try [helper, getpid()].flatMap { process in
                try FileManager.default.contentsOfDirectory(atPath: "/proc/\(process)/task").map {
                    "/proc/\(process)/task/\($0)"
                }
                .filter { process == helper || text(of: $0 + "/comm").hasPrefix("bulkhead") }
            }.reduce(0) { $0 + number("voluntary_ctxt_switches", in: $1 + "/status") }
        }
        try await Task.sleep(for: .milliseconds(200))
        let before = try wakeUps()
        try await Task.sleep(for: .seconds(1))
        report("idle.wakeups", Double(try wakeUps() - before), unit: "wake-ups")
        report("idle.memory", privateMebibytes(of: helper), unit: "MiB")
    }
}
