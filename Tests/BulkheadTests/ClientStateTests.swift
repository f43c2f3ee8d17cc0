import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadTesting
import Foundation
import Testing

/// A `.perClient` client hears exactly once that its process has gone.
@Suite(.timeLimit(.minutes(5))) struct ClientStateTests {
    let helper = workHelper(for: .eachClient)
    let work: WorkClient

    init() { work = WorkClient(at: .eachClient, helper) }

    private var instance: HelperInstance? {
        AppExtensionPoint.eachClient.helpers.running.last { $0.identity == helper }
    }

    private func expectLoss(
        _ code: BulkheadError.Code, of work: WorkClient, sourceLocation: SourceLocation = #_sourceLocation
    ) async throws {
        let loss = try await failure(sourceLocation: sourceLocation) { try await work.increment("a") }
        #expect(loss.code == code && !loss.mayHaveRun, "\(loss)", sourceLocation: sourceLocation)
        #expect(try await work.count(of: "a") == 0, sourceLocation: sourceLocation)
    }

    @Test func aDeathBetweenCallsIsReportedEachTime() async throws {
        for _ in 1...2 {
            try await work.increment("a")
            #expect(try await work.count(of: "a") == 1)
            let process = try await work.processID()
            kill(process, SIGKILL)
            // A call that is sent before the host has noticed is in flight, and so may have run.
            try await eventually { !exists(process) && instance == nil }
            try await expectLoss(.helperExited, of: work.with(timeout: nil))
        }
    }

    @Test func soIsAStopEvenIfAnotherHelperIsStartedEarly() async throws {
        try await work.increment("a")
        await instance?.stop()
        for _ in 1...2 { try await work.startHelper() }
        try await expectLoss(.helperStopped, of: work)
        await instance?.stop()
        try await expectLoss(.helperStopped, of: work)
    }

    @Test func soIsIdleness() async throws {
        let brief = makeWork(at: .briefClient)
        let process = try await brief.processID()
        try await eventually { !exists(process) }
        let loss = try await failure { try await brief.processID() }
        #expect(loss.message.contains("was idle") && !loss.mayHaveRun)
    }

    @Test(arguments: [
        ["shell=cd && touch new && mv new granted", "await-loss"], ["tighten-own", "await-loss"],
    ])
    func soIsAReplacement(steps: [String]) async throws {
        let home = try Scratch()
        let lines = try await runHost(
            "work", "shell=cd && touch granted", "count-own", "count-own", steps[0], steps[1], "count-own",
            environment: ["HOME": home.path])
        try #require(lines.count == 4, "\(lines)")
        #expect(lines[2].contains("mayHaveRun=false") && lines[2].contains("was replaced"), "\(lines)")
        #expect([lines[0], lines[1], lines[3]] == ["1", "2", "1"])
    }

    @Test func soIsARetirementWhichACancelledCallDoesNotTellOf() async throws {
        try await work.increment("a")
        let process = try await work.processID()
        let call = Task { try await work.with(timeout: .seconds(3600)).hold(heedingCancellation: false) }
        try await eventually { try await work.count(of: "held") == 1 }
        call.cancel()
        try await eventually { !exists(process) }
        try await expectLoss(.helperRetired, of: work)
    }

    @Test func aFailedCallHasReportedItAlready() async throws {
        try await work.increment("a")
        #expect(try await failure { try await work.crash() }.mayHaveRun)
        #expect(try await work.count(of: "a") == 0)
    }

    @Test func callsThatWereWaitingNeverMoveToTheNextHelper() async throws {
        let process = try await work.processID()
        kill(process, SIGSTOP)
        try await eventually { try isStopped(process) }
        // That is more than the window holds.
        let (caller, method) = (work._caller, _Method("processID()", signature: "()->Int32"))
        let arguments = try caller.encode(for: "processID()") { _ in }
        // Unlike a generated method, this has queued its call before it first suspends.
        let calls = (0..<1030).map { _ in Task.immediate { _ = try await caller._call(method, arguments) } }
        kill(process, SIGKILL)
        for call in calls { #expect(try await failure { try await call.value }.code == .helperExited) }
        #expect(try await work.count(of: "a") == 0)
    }

    @Test func aHelperThatNoCallHasReachedIsNoLoss() async throws {
        try await work.startHelper()
        await instance?.stop()
        #expect(try await work.count(of: "a") == 0)
    }

    @Test func aTestHelperDoesTheSame() async throws {
        let pretend = TestHelper(WorkPeerHandler(Worker()))
        let (own, common) = (pretend.connect(work), pretend.connect(WorkClient()))
        try await own.increment("a")
        pretend.crash()
        #expect(try await common.count(of: "a") == 0)
        try await expectLoss(.helperExited, of: own)
        pretend.inject(.crash)
        #expect(try await failure { try await own.increment("a") }.mayHaveRun)
        #expect(try await own.count(of: "a") == 0)
    }
}
