import Bulkhead
import BulkheadProbeAPI
import Foundation

/// Steps that could crash a host, or that change the whole of its process.
extension Host {
    static func runStrain(_ step: Substring, _ argument: String) async throws {
        switch step {
        case "leave-streams": try await leaveStreams()
        case "longest-turn": say("\(try await longestTurn())")
        case "many-files": try await receiveManyFiles()
        case "kept-files": try await keepFilesForLong()
        case "stalled-output": try await callWithStalledOutput(inHandler: argument == "handler")
        case "stop-itself": try await stopDuringACall()
        case "each-call": say("\(try await WorkClient(at: .eachCall).successor(of: 0, afterMilliseconds: 0))")
        case "wait": _ = await Task.detached { readLine() }.value
        case "calls-until-input": try await callUntilInput()
        default: fatalError("unknown step \(step)")
        }
    }

    /// Each stream is the last thing that keeps its helper, which therefore ends as the stream is left.
    private static func leaveStreams() async throws {
        for point in [AppExtensionPoint.eachCall, .pooled, .eachClient, .work] {
            for round in 0..<12 {
                for try await _ in try await WorkClient(at: point).numbers(upTo: .max, thenThrow: nil) {
                    if point == .work { try point.helpers.tightenLimits(openFiles: 100 + round) }
                    break
                }
            }
            say("left")
        }
    }

    /// The most calls that were made on the main actor while another of its tasks was waiting. They are made as
    /// generated code makes them under `NonisolatedNonsendingByDefault`, without which each call leaves the actor anyway.
    @MainActor private static func longestTurn() async throws -> Int {
        let caller = WorkClient()._caller
        let arguments = try caller.encode(for: "processID()") { _ in }
        var (turn, longest) = (0, 0)
        for _ in 0..<3000 {
            if turn == 0 { Task { turn = 0 } }
            turn += 1
            _ = try await caller._call(_Method("processID()", signature: "()->Int32"), arguments)
            longest = max(longest, turn)
        }
        return longest
    }

    /// The results have eight times as many descriptors as either side may have open.
    private static func receiveManyFiles() async throws {
        var limit = rlimit(rlim_cur: 1024, rlim_max: 1024)
        setrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        let calls = (0..<1000).map { _ in
            Task { @MainActor in
                let files = try await WorkClient().files(count: 8, afterMilliseconds: 200)
                usleep(500)
                return files.count
            }
        }
        var total = 0
        for call in calls { total += try await call.value }
        say("\(total)")
    }

    /// The table is full for longer than reading pauses of its own accord. Says how many files came.
    private static func keepFilesForLong() async throws {
        let work = WorkClient()
        _ = try await work.processID()
        // It may have inherited any number of descriptors from the test's process.
        let count = rlim_t((0..<1024).count { fcntl($0, F_GETFD) >= 0 } + 112)
        var limit = rlimit(rlim_cur: count, rlim_max: count)
        setrlimit(Int32(RLIMIT_NOFILE.rawValue), &limit)
        let release = ContinuousClock.now + .seconds(4)
        let calls = (0..<30).map { _ in
            Task {
                let files = try await work.files(count: 8, afterMilliseconds: 0)
                try await Task.sleep(until: release)
                return files.count
            }
        }
        var total = 0
        for call in calls { total += try await call.value }
        say("\(total)")
    }

    /// More helpers print than the event loop has threads. Says what a call then gives, and how many descriptors are open.
    private static func callWithStalledOutput(inHandler: Bool) async throws {
        if inHandler {
            HelperLogger.setHandler { _ in while true { pause() } }
        } else {
            var ends: [Int32] = [0, 0]
            precondition(pipe(&ends) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0)
            while write(ends[1], [UInt8](repeating: 65, count: 4096), 4096) > 0 {}
            precondition(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], 2) == 2)
        }
        let before = (0..<4096).count { fcntl($0, F_GETFD) >= 0 }
        for _ in 0..<100 { try await WorkClient(at: .eachCall).log("a line") }
        say("\(try await WorkClient().sum(stream(of: 1...4), atMost: 4))")
        say("\((0..<4096).count { fcntl($0, F_GETFD) >= 0 } - before)")
    }

    /// Says whether the helper is the same after a call whose deadline passed while this process was stopped.
    private static func stopDuringACall() async throws {
        let work = WorkClient()
        let before = try await work.processID()
        let call = Task.immediate { try await work.with(timeout: .seconds(1)).hold(heedingCancellation: true) }
        raise(SIGSTOP)
        if case .failure(let error as BulkheadError) = await call.result { say("\(error.code)") }
        try await Task.sleep(for: .seconds(1.5))
        say("\(try await work.processID() == before)")
    }

    /// Each call launches a helper. Says each failure.
    private static func callUntilInput() async throws {
        let calls = Task {
            while !Task.isCancelled {
                do { _ = try await WorkClient(at: .eachCall).processID() } catch is CancellationError {
                } catch { say("\(error)") }
            }
        }
        _ = await Task.detached { readLine() }.value
        calls.cancel()
        await calls.value
        say("done")
    }
}
