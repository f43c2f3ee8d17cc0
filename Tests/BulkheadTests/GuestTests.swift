import Foundation
import Testing

/// The host's process is the host's to fork, and its standard descriptors are its to close.
@Suite(.timeLimit(.minutes(5))) struct GuestTests {
    @Test func aForkedChildThatExitsLeavesTheHelpersFolder() async throws {
        let use = #"attempt={"useTemporaryFolder":{}}"#
        let lines = try await runHost("standard", "pid", use, "fork-and-exit", use, "pid")
        #expect(lines == [lines.first, "0", "0", lines.first])
    }

    /// With namespaces, the keeper's end would take the program along.
    @Test func aForkedChildDoesNotKeepADeadHelpersProgramsAlive() async throws {
        let host = try Program(
            [probeHost, "standard", "program", "fork-and-stay", "crash=boom", "pause"],
            environment: ["BULKHEAD_SANDBOX": "no-namespaces"])
        try await eventually { host.lines.count > 1 }
        let program = try #require(Int32(host.lines[0]))
        try await eventually { !isRunning(program) }
        #expect(try await host.finish() == 0)
    }

    @Test(arguments: ["enhanced", "standard"])
    func standardDescriptorsThatAreClosedStayFree(level: String) async throws {
        #expect(try await runHost(level, "call-without-standard-streams") == ["[] true", "true"])
    }
}
