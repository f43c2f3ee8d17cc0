import BulkheadManifest
import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadSystem
import Foundation
import Testing

@testable import BulkheadDiscovery
@testable import BulkheadHost
@testable import BulkheadLaunch

@Suite(.timeLimit(.minutes(5))) struct EarlyStartTests {
    @Test(arguments: [AppExtensionPoint.work, .eachClient, .eachCall, .pooled, .common])
    func theNextCallGoesToTheHelperThatWasStarted(point: AppExtensionPoint) async throws {
        let helper = workHelper(for: point)
        let work = WorkClient(at: point, helper)
        func running() -> [HelperInstance] { point.helpers.running.filter { $0.identity == helper } }
        #expect(running().isEmpty)
        // A `.perCall` helper would be spent if one of these counted as its call.
        for _ in 1...3 { try await work.startHelper() }
        let started = running()
        #expect(started.count == 1 && started.first?.helper.startDelay == nil)
        #expect(try await work.processID() == started.first?.processID)
    }

    @Test func itThrowsWhatACallWould() async throws {
        #expect(try await failure { try await AbsentProbeClient().startHelper() }.code == .helperNotFound)
        let dying = ProbeClient(privateHelper(for: .enhanced, executable: "/usr/bin/false"))
        let error = try await failure { try await dying.startHelper() }
        #expect(error.helperExit?.status == 1 && !error.mayHaveRun)
    }

    @Test func itWaitsOnlyUntilItsTimeoutOrItsCancellation() async throws {
        let scratch = try Scratch()
        let path = scratch.path + "/silent"
        _ = try await Program("/bin/sh", "-c", #"printf '#!/bin/sh\nexec sleep 600\n' >"$0" && chmod +x "$0""#, path)
            .finish()
        let helper = privateHelper(for: .unconfined, executable: path)
        let client = UnconfinedProbeClient(helper)
        #expect(
            try await failure { try await client.with(timeout: .milliseconds(200)).startHelper() }.code == .timedOut)
        let waiting = Task.immediate { try await client.startHelper() }
        waiting.cancel()
        await #expect(throws: CancellationError.self) { try await waiting.value }
        func running() -> [HelperInstance] {
            AppExtensionPoint.unconfined.helpers.running.filter { $0.identity == helper }
        }
        try await eventually { running().count == 1 }
        await running().first?.stop()
        extendLifetime(scratch)
    }

    @Test func stoppingWaitsForAStartThatHasBeenAbandoned() async throws {
        #expect(try await runHost("enhanced", "abandon-starts") == ["0"])
    }

    @Test func theTimeThatAHelperTakesToStartIsNotIdleTime() {
        var policy = Policy()
        policy.idleTimeoutMilliseconds = 2000
        let launch = Instant.now
        var lifetime = HelperLifetime(name: "Slow", policy: policy, now: launch)
        _ = lifetime.becameReady(now: launch + .seconds(3))
        #expect(lifetime.alarm == launch + .seconds(5))
    }

    @Test func aHelperThatIsReplacedWhileStartingKeepsItsDeadline() {
        let launch = Instant.now
        var lifetime = HelperLifetime(name: "Slow", policy: Policy(), now: launch)
        let deadline = lifetime.alarm
        _ = lifetime.replace()
        #expect(lifetime.alarm == deadline && deadline != .never)
        guard case .closeAndKill(let reason) = lifetime.timePassed(now: deadline, connectionLastUse: { _ in nil })
        else {
            Issue.record("it was not ended")
            return
        }
        #expect(reason.message.contains("took too long to start"))
    }

    @Test(arguments: [
        (BulkheadSystem.ExitStatus.exited(1), BulkheadError.Code.helperExited), (.signalled(SIGKILL), .sessionClosed),
    ])
    func anExitThatIsReportedLateStillExplainsAHangUp(status: BulkheadSystem.ExitStatus, code: BulkheadError.Code) {
        var lifetime = HelperLifetime(name: "Slow", policy: Policy(), now: .now)
        _ = lifetime.connectionHungUp(BulkheadError(code: .sessionClosed, message: ""), now: .now)
        _ = lifetime.timePassed(now: lifetime.alarm) { _ in nil }
        guard case .closeAndKill(let reason) = lifetime.processExited(ProcessEnding(status: status)) else {
            Issue.record("its callers had been told already")
            return
        }
        #expect(reason.code == code)
    }

    @Test func aHostThatWasHeldUpLetsItsHelperFinishStopping() {
        var lifetime = HelperLifetime(name: "Slow", policy: Policy(), now: .now)
        _ = lifetime.stop(BulkheadError(code: .helperStopped, message: ""), now: .now)
        let actions = [Duration.seconds(2), .zero].map { lifetime.timePassed(now: lifetime.alarm + $0) { _ in nil } }
        #expect(actions.map { "\($0)" } == ["nothing", "kill"])
    }

    @Test func aHelperThatGetsNoCallStopsWhenIdle() async throws {
        let helper = privateHelper(for: .sleepy)
        try await SleepyProbeClient(helper).startHelper()
        try await eventually { !AppExtensionPoint.sleepy.helpers.running.contains { $0.identity == helper } }
    }
}
