import Bulkhead
import BulkheadProbeAPI
import Foundation
import Testing

@Suite(.timeLimit(.minutes(5))) struct CallTests {
    let probe = makeProbe()

    @Test func clientsOfOneExtensionShareAHelper() async throws {
        let identity = try await AppExtensionPoint.Monitor(appExtensionPoint: .enhanced).identities[0]
        async let first = ProbeClient().processID()
        async let second = ProbeClient(identity).processID()
        #expect(try await first == second)
        #expect(try await first != probe.processID())
    }

    @Test func moreCallsThanTheWindowGetTheirOwnReplies() async throws {
        try await withThrowingDiscardingTaskGroup { group in
            for number in 0..<3000 {
                let data = Data(String(repeating: "\(number)", count: number % 500 == 0 ? 100_000 : 1).utf8)
                group.addTask {
                    let reply = try await probe.echo(data)
                    #expect(reply == data)
                }
            }
        }
    }

    @Test func declaredErrorsKeepTheirType() async throws {
        await #expect(throws: ProbeError.refused(reason: "asked to")) { try await probe.fail(.declared) }
        await #expect(throws: ProbeError.Detail()) { try await probe.fail(.nested) }
    }

    @Test func otherErrorsArriveAsHarmlessText() async throws {
        let error = try await failure { try await probe.fail(.undeclared("red \u{1B}[31m")) }
        #expect(error.code == .remote && error.mayHaveRun)
        #expect(error.message == #"'fail(_:)' threw: red \u{1b}[31m"#)
    }

    @Test(arguments: [FailureKind.reading("/etc/group"), .undeclared("libx: x.conf: Permission denied")])
    func anErrorThatTheSandboxMayHaveCausedSaysHowToFindOut(kind: FailureKind) async throws {
        #expect(try await failure { try await probe.fail(kind) }.message.contains("`bulkhead explain"))
        try await probe.fail(.reading("/etc/passwd"))
    }

    /// None of them can finish until all are running, and the quick call has been answered.
    @Test(arguments: WaitStyle.allCases)
    func busyHandlersRunTogetherAndDelayNoOtherCall(style: WaitStyle) async throws {
        let count = min(3 * ProcessInfo.processInfo.activeProcessorCount, 32)
        try await withThrowingDiscardingTaskGroup { group in
            for _ in 0..<count {
                group.addTask { try await probe.wait(style, as: "busy", until: .count(of: "go", reaches: 1)) }
            }
            try await eventually { try await probe.count(of: "busy") == count }
            try await probe.increment("go")
        }
    }

    @Test func childTasksRunOnSeveralThreads() async throws {
        try await probe.meetInChildTasks(count: 4)
        #expect(try await probe.count(of: "child") == 4)
    }

    @Test(arguments: WaitStyle.allCases)
    func cancellationReachesTheHandler(style: WaitStyle) async throws {
        let call = Task { try await probe.wait(style, as: "started", until: .cancelled) }
        try await eventually { try await probe.count(of: "started") == 1 }
        call.cancel()
        await #expect(throws: CancellationError.self) { try await call.value }
        try await eventually { try await probe.count(of: "cancelled") == 1 }
    }

    @Test func aCancelledTaskMakesNoCall() async throws {
        let call = Task {
            withUnsafeCurrentTask { $0?.cancel() }
            try await probe.increment("ran")
        }
        await #expect(throws: CancellationError.self) { try await call.value }
        #expect(try await probe.count(of: "ran") == 0)
    }

    @Test func everyCallEndsOnceWhenCancelsAndDeadlinesRaceReplies() async throws {
        _ = try await probe.processID()
        for number in 0..<400 {
            let data = Data("\(number)".utf8)
            let call = Task { try await probe.with(timeout: number % 2 == 0 ? .microseconds(number) : nil).echo(data) }
            if number % 3 == 0 { await Task.yield() }
            if number % 2 == 1 { call.cancel() }
            do { #expect(try await call.value == data) } catch {
                #expect(number % 2 == 0 ? (error as? BulkheadError)?.code == .timedOut : error is CancellationError)
            }
        }
    }

    @Test func aCallPastItsDeadlineNeverStarts() async throws {
        let helper = try await probe.processID()
        kill(helper, SIGSTOP)
        try await eventually { try isStopped(helper) }
        let error = try await failure { try await probe.with(timeout: .milliseconds(50)).increment("ran") }
        kill(helper, SIGCONT)
        #expect(error.code == .timedOut)
        #expect(try await failure { try await probe.with(timeout: .zero).increment("ran") }.mayHaveRun == false)
        #expect(try await probe.count(of: "ran") == 0)
        try await probe.with(timeout: .seconds(Int64.max)).increment("ran")
        #expect(try await probe.count(of: "ran") == 1)
    }

    /// With no polling, a caller waits a millisecond for its reply, and so nearly never has another reason to suspend.
    @Test func aLoopOfCallsLetsItsActorDoOtherWork() async throws {
        let lines = try await runHost("strain", "longest-turn", environment: ["BULKHEAD_POLL": "0"])
        #expect(try #require(Int(lines[0])) <= 256)
    }

    @Test func errorsKeepTheirWordsForAPerson() async throws {
        let error: any Error = try await failure { try await probe.fail(.localized) }
        #expect(error.localizedDescription == "'fail(_:)' threw: It is locked. It has a password. Ask its owner.")
        let rich = try #require(throws: (any Error).self) { try XPCSession(xpcService: "no.such") }
        #expect(rich is XPCRichError && rich.localizedDescription.contains("'no.such' is neither"))
        let point = try #require(throws: (any Error).self) { try AppExtensionPoint(identifier: "no.such") }
        #expect(point is AppExtensionPoint.Error && point.localizedDescription == "\(point)")
    }

    @Test func limitsFailOnlyTheCallThatBreaksThem() async throws {
        let tight = TightProbeClient(privateHelper(for: .tight))
        let helper = try await tight.processID()
        #expect(try await tight.echo(Data(count: 1_000_000)).count == 1_000_000)
        #expect(try await tight.echo(tree: Tree(height: 5)) == Tree(height: 5))

        let request = try await failure { try await tight.echo(Data(count: 1 << 20)) }
        #expect(request.code == .messageTooLarge && !request.mayHaveRun)
        let reply = try await failure { try await tight.bytes(count: 1 << 20) }
        #expect(reply.code == .messageTooLarge && reply.mayHaveRun)
        #expect(
            try await failure { try await tight.echo(tree: Tree(height: 6)) }.message.contains("more than 10 levels"))
        #expect(try await tight.processID() == helper)
    }

    @Test func aMessageAtTheDefaultLimitCrosses() async throws {
        let data = Data(repeating: 3, count: (64 << 20) - 10)
        #expect(try await probe.echo(data) == data)
        #expect(try await failure { try await probe.echo(data + [0]) }.code == .messageTooLarge)
        #expect(try await probe.echo(tree: Tree(height: 64)) == Tree(height: 64))
    }

    @Test func actorsAndTheMainActorCanBeHelpers() async throws {
        #expect(try await runHost("standard", "resource") == ["from an actor"])
        #expect(try await runHost("unconfined", "resource") == ["from the main actor"])
    }

    @Test func anIdentityOfAnotherPointIsRefused() async throws {
        #expect(try await failure { try await ProbeClient(privateHelper(for: .tight)).processID() }.code == .misuse)
    }
}
