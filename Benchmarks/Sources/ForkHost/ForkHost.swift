import Bulkhead
import EchoAPI
import ForkAPI
import Measuring

/// Measures how many calls one caller makes in a second, when each has a fresh process. It prints a line of JSON for each.
@main
struct ForkHost {
    static let message: Small = Small()
    /// The same files as bwrap.c has, each with a word of its description.
    static let files: [(path: String, word: String)] = [
        ("/etc/passwd", "text"), ("/etc/group", "text"), ("/usr/bin/true", "ELF"),
        ("/usr/share/zoneinfo/Etc/UTC", "timezone"),
    ]

    static func main() async throws {
        let cases: [(name: String, point: AppExtensionPoint, call: @Sendable (Int) async throws -> Bool)] = [
            ("small", .forkedEcho, { _ in try await ForkedEchoClient().echo(message) == message }),
            ("heavy", .heavyEcho, { _ in try await HeavyEchoClient().echo(message) == message }),
            ("limited", .cappedEcho, { _ in try await CappedEchoClient().echo(message) == message }),
            ("magic", .sniffer, { try await sniff(files[$0 % files.count]) }),
            ("true", .forkedRunner, { _ in try await ForkedRunnerClient().runTrue() == () }),
            ("executed", .runner, { _ in try await RunnerClient().runTrue() == () }),
        ]
        let chosen = CommandLine.arguments.dropFirst()
        for (name, point, call) in cases where chosen.isEmpty || chosen.contains(name) {
            let rate = try await Task.detached { try await Self.rate(of: call) }.value
            guard point.helpers.statistics.templates == (name == "executed" ? 0 : 1) else { throw WrongValue() }
            report("fork.\(name)", rate, unit: "calls/s")
            await point.helpers.stop()
        }
    }

    static func sniff(_ file: (path: String, word: String)) async throws -> Bool {
        try await SnifferClient().describe(SharedFile(reading: file.path)).contains(file.word)
    }

    static func rate(of call: (Int) async throws -> Bool) async throws -> Double {
        var count = 0
        func next() async throws {
            count += 1
            guard try await call(count) else { throw WrongValue() }
        }
        try await next()
        _ = try await sample(for: warmUpMicroseconds, next)
        let times = try await sample(for: 2 * measureMicroseconds, next)
        return Double(times.count) * 1e6 / times.reduce(0, +)
    }
}
