import Bulkhead
import BulkheadProbeAPI
import Foundation
import Testing

/// Keeps the kernel from executing a file, for up to 45 seconds or until it is ended.
private struct FileLease {
    private let descriptor: Int32

    init(on path: String) throws {
        descriptor = open(path, O_RDONLY | O_CLOEXEC)
        try #require(fcntl(descriptor, 10, SIGURG) == 0)  // F_SETSIG, to one that is ignored
        try #require(fcntl(descriptor, 1024, F_WRLCK) == 0)  // F_SETLEASE
    }

    func end() {
        _ = fcntl(descriptor, 1024, F_UNLCK)
        close(descriptor)
    }
}

@Suite(.timeLimit(.minutes(5))) struct LaunchTests {
    @Test(arguments: [AppExtensionPoint.unconfined, .loosePool])
    func aSlowLaunchHoldsUpNeitherADeadlineNorACancel(point: AppExtensionPoint) async throws {
        let scratch = try Scratch()
        let path = try await scratch.install("BulkheadWorkHelper", as: "helper")
        let helper = privateHelper(for: point, executable: path)
        let (work, lease) = (WorkClient(at: point, helper), try FileLease(on: path))

        let late = try await failure { try await work.with(timeout: .milliseconds(100)).increment("ran") }
        #expect(late.code == .timedOut && !late.mayHaveRun && late.message.contains("was being started"))
        let cancelled = Task.immediate { try await work.with(timeout: nil).increment("ran") }
        cancelled.cancel()
        await #expect(throws: CancellationError.self) { try await cancelled.value }
        if point == .unconfined {
            let process = Task.immediate {
                try await AppExtensionProcess(configuration: .init(appExtensionIdentity: helper))
            }
            process.cancel()
            await #expect(throws: CancellationError.self) { try await process.value }
        }
        #expect(!point.helpers.running.contains { $0.identity == helper })

        lease.end()
        #expect(try await work.with(timeout: nil).count(of: "ran") == 0)
    }

    /// Each command puts a copy of what is in `spare` in the place of what is in `app`.
    @Test(arguments: [
        "cp spare/helper app/.new && mv app/.new app/helper",
        "rm app/helper && cp spare/helper app/helper",
        "cp -R spare new && mv app old && mv new app && rm -r old",
    ])
    func replacingAHelpersFilesFailsNoCall(command: String) async throws {
        let scratch = try Scratch()
        for (product, name) in [("BulkheadProbeHost", "host"), ("BulkheadWorkHelper", "helper")] {
            let path = try await scratch.install(product, as: "spare/\(name)")
            try #require(await Program("strip", path).finish() == 0)
        }
        try #require(await Program("cp", "-R", scratch.path + "/spare", scratch.path + "/app").finish() == 0)
        let upgrades =
            "cd \(scratch.path) && for round in {1..40}; do began=${EPOCHREALTIME/[.,]/}; \(command) || exit; "
            + "((${EPOCHREALTIME/[.,]/} - began < 700000)) || echo slow; sleep 0.04; done"
        var lines: [String] = []
        // A launch waits only for a file that has changed in the last second, so a run with a slower round may fail.
        try await eventually {
            let host = try Program(scratch.path + "/app/host", "strain", "each-call", "calls-until-input")
            try await eventually { !host.lines.isEmpty }
            let upgrader = try Program("bash", "-c", upgrades)
            #expect(try await upgrader.finish() == 0)
            #expect(try await host.finish() == 0)
            lines = host.lines
            return lines == ["1", "done"] || upgrader.lines.isEmpty
        }
        #expect(lines == ["1", "done"])
    }

    @Test func aLaunchWaitsForAWriterThatHasStalled() async throws {
        let scratch = try Scratch()
        let path = try await scratch.install("BulkheadWorkHelper", as: "helper")
        // The writer is a process, since a task of a busy test run can wake many seconds late.
        let writer = try Program("sh", "-c", #"exec 3>>"$0" && echo open && exec sleep 2.5"#, path)
        try await eventually { writer.lines == ["open"] }
        #expect(try await WorkClient(privateHelper(for: .work, executable: path)).processID() > 0)
        #expect(try await writer.finish() == 0)
        extendLifetime(scratch)
    }

    @Test func aHostWhoseFolderWasReplacedBeforeItsFirstCallFindsTheNewHelper() async throws {
        let scratch = try Scratch()
        let path = try await scratch.install("BulkheadProbeHost", as: "app/host")
        try await scratch.install("BulkheadWorkHelper", as: "new/helper")
        let host = try Program(path, "strain", "each-call", "wait", "each-call")
        try await eventually { !host.lines.isEmpty }
        let upgrade = "cd \(scratch.path) && mv app old && mv new app && rm -r old"
        #expect(try await Program("sh", "-c", upgrade).finish() == 0)
        #expect(try await host.finish() == 0)
        #expect(host.lines[0].hasPrefix("helperNotFound") && host.lines.last == "1", "\(host.lines)")
    }
}
