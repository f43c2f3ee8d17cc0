import Bulkhead
import BulkheadProbeAPI
import Foundation
import Testing

@Suite(.timeLimit(.minutes(5))) struct LifetimeTests {
    let probe = makeProbe()

    @Test func aCrashIsExplainedAndTheHelperReplaced() async throws {
        let first = try await probe.processID()
        try await probe.say(
            String(repeating: "chatter\n", count: 20_000).replacing("\n", with: " "), onStandardError: false)
        let error = try await failure { try await probe.end(.fatalError("the reason")) }
        #expect(error.code == .helperExited && error.mayHaveRun)
        #expect([SIGILL, SIGTRAP].contains(error.helperExit?.signal))
        #expect(error.helperExit?.standardError.hasSuffix("Fatal error: the reason") == true)
        #expect(error.message.contains("was killed by signal") && error.message.contains("the reason"))
        #expect(!exists(first))
        #expect(try await probe.processID() != first)
    }

    @Test func anExitGivesItsStatusAndTheEndOfStandardError() async throws {
        try await probe.say((1...600).map { "line \($0)" }.joined(separator: "\n"), onStandardError: true)
        let exit = try #require(try await failure { try await probe.end(.exit(42)) }.helperExit)
        #expect(exit.status == 42 && exit.signal == nil)
        #expect(exit.standardError.hasPrefix("line 3") && exit.standardError.hasSuffix("line 599\nline 600"))
        #expect(try await failure { try await probe.end(.signal(SIGTERM)) }.message.contains("signal 15 (SIGTERM)"))
    }

    @Test func aHelperKilledBetweenCallsCostsNoCall() async throws {
        let first = try await probe.processID()
        kill(first, SIGKILL)
        // A call that races with the host's learning of the end may count as sent, and is then never sent again.
        try await eventually { !AppExtensionPoint.enhanced.helpers.running.contains { $0.processID == first } }
        #expect(try await probe.processID() != first)
    }

    @Test func callsThatWereNotSentMoveToTheNextHelper() async throws {
        let tight = TightProbeClient(privateHelper(for: .tight))
        let first = try await tight.processID()
        let filling = (0..<39).map { _ in Task { try await tight.wait(.suspending, as: "held", until: .never) } }
        try await eventually { try await tight.count(of: "held") == 39 }
        let last = Task { try await tight.end(.signal(SIGSTOP)) }
        try await eventually { try isStopped(first) }
        let queued = Task.immediate { try await tight.processID() }
        kill(first, SIGKILL)
        #expect(try await queued.value != first)
        for call in filling { #expect(try await failure { try await call.value }.mayHaveRun) }
        #expect(try await failure { try await last.value }.mayHaveRun)
        #expect(try await tight.count(of: "held") == 0)
    }

    @Test func aStuckHelperIsRetiredAndItsBystandersAreToldSo() async throws {
        let first = try await probe.processID()
        let bystander = Task { try await probe.wait(.suspending, as: "bystander", until: .never) }
        try await eventually { try await probe.count(of: "bystander") == 1 }
        let stuck = try await failure {
            try await probe.with(timeout: .seconds(2)).wait(.computing, as: "stuck", until: .never)
        }
        #expect(stuck.code == .timedOut && stuck.mayHaveRun)
        try await eventually { try await probe.processID() != first }
        #expect(try await failure { try await bystander.value }.code == .helperRetired)
        try await eventually { !exists(first) }
    }

    @Test func soIsOneWhoseHandlerIgnoresACancellationLongBeforeItsDeadline() async throws {
        let first = try await probe.processID()
        let call = Task { try await probe.with(timeout: .seconds(3600)).wait(.computing, as: "stuck", until: .never) }
        try await eventually { try await probe.count(of: "stuck") == 1 }
        call.cancel()
        try await eventually { !exists(first) }
        #expect(try await probe.processID() != first)
    }

    @Test func theMemoryLimitHolds() async throws {
        let tight = TightProbeClient(privateHelper(for: .tight))
        #expect(try await tight.allocate(mebibytes: 64) == 64)
        #expect(try await probe.allocate(mebibytes: 200) == 200)
        let error = try await failure { try await tight.allocate(mebibytes: 200) }
        #expect(error.code == .helperExited && error.message.contains("memory limit of 128 MiB"))
    }

    @Test func busyHandlersStacksDoNotUseUpTheMemoryLimit() async throws {
        let tight = TightProbeClient(privateHelper(for: .tight))
        try await withThrowingDiscardingTaskGroup { group in
            for _ in 0..<36 {
                group.addTask { try await tight.wait(.computing, as: "all", until: .count(of: "all", reaches: 36)) }
            }
        }
        #expect(try await tight.allocate(mebibytes: 64) == 64)
    }

    @Test func anIdleHelperStopsAndNoCallIsLostToThat() async throws {
        let sleepy = SleepyProbeClient(privateHelper(for: .sleepy))
        let first = try await sleepy.processID()
        try await eventually { !exists(first) }
        for pause in 10..<40 {
            #expect(try await sleepy.processID() != first)
            try await Task.sleep(for: .milliseconds(pause))
        }
    }

    @Test func aHelperWithACallInFlightIsNotIdle() async throws {
        let sleepy = SleepyProbeClient(privateHelper(for: .sleepy))
        async let call: Void = sleepy.wait(.suspending, as: "held", until: .count(of: "go", reaches: 1))
        try await eventually { try await sleepy.count(of: "held") == 1 }
        try await Task.sleep(for: .milliseconds(200))
        try await sleepy.increment("go")
        try await call
    }

    @Test(arguments: [
        (Ending.garbage(Data(repeating: 0xFF, count: 8)), BulkheadError.Code.protocolViolation, "over the limit"),
        (.garbage(Data([6, 0, 0, 0, 0, 0, 0, 0, 0x08, 4, 0x10, 1, 0x18, 99])), .protocolViolation, "not in flight"),
        (.hangUp, .sessionClosed, "closed the connection"),
    ])
    func aHelperThatBreaksItsConnectionIsEnded(ending: Ending, code: BulkheadError.Code, reason: String) async throws {
        let first = try await probe.processID()
        let error = try await failure { try await probe.end(ending) }
        #expect(error.code == code && error.message.contains(reason))
        try await eventually { !exists(first) }
        #expect(try await probe.processID() != first)
    }

    @Test func aHelperThatFailsToStartSaysWhy() async throws {
        let lines = try await runHost("unconfined", "pid", environment: ["PROBE_FAILS_TO_START": "1"])
        #expect(lines.first?.hasPrefix("helperExited mayHaveRun=false") == true)
        #expect(lines.first?.contains("exited with status 1 while starting") == true)
        #expect(lines.last?.contains("no start today") == true)
    }

    @Test func aHelperRunByHandSaysWhatItIs() async throws {
        let helper = try Program(products.appending(path: "BulkheadEnhancedHelper").path)
        #expect(try await helper.finish() == 2)
        #expect(helper.errors.contains("Run the host instead"))
    }
}
