import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadTesting
import Foundation
import Testing

@Suite(.timeLimit(.minutes(5))) struct TestHelperTests {
    let helper = TestHelper(WorkPeerHandler(Worker()))

    @Test func everyKindOfCallCrossesTheRealCoderInThisProcess() async throws {
        let work = helper.connect(WorkClient(host: Desk()))
        #expect(try await work.processID() == getpid())
        #expect(try await work.zipped(stream(of: 1...3), nil).pairs.all().map(\.0) == [1, 2, 3])
        #expect(try await work.askName(from: .handler) == "Ada")
        #expect(try await work.inverted(SharedBuffer(count: 1) { _ in }).first == 0xFF)
        await #expect(throws: ProbeError.Detail()) { try await work.numbers(upTo: 1, thenThrow: .nested).all() }
        #expect(helper.calls.prefix(2) == ["processID()", "zipped(_:_:)"] && helper.launchCount == 1)
    }

    @Test func thePointsLimitsApply() async throws {
        var parcel = Parcel()
        parcel.padding = Data(count: 2 << 20)
        #expect(
            try await failure { try await helper.connect(WorkClient(at: .tight)).echo(parcel) }.code == .messageTooLarge
        )
        #expect(try await helper.connect(WorkClient()).echo(parcel).padding.count == 2 << 20)
    }

    @Test(arguments: [(TestHelper.Fault.crash, BulkheadError.Code.helperExited), (.droppedConnection, .sessionClosed)])
    func aFaultFailsItsCallAndTheNextStartsAfresh(fault: TestHelper.Fault, code: BulkheadError.Code) async throws {
        let work = helper.connect(WorkClient())
        helper.inject(fault, into: "count")
        try await work.increment("a")
        let open = try await work.silence()
        let error = try await failure { try await work.count(of: "a") }
        #expect(
            error.code == code && error.mayHaveRun && (error.helperExit?.signal == SIGSEGV) == (code == .helperExited))
        #expect(try await failure { try await open.all() }.code == code)
        #expect(try await work.count(of: "a") == 0 && helper.launchCount == 2)
    }

    @Test func aDelayCanOutlastADeadline() async throws {
        let work = helper.connect(WorkClient())
        helper.inject(.delay(.seconds(600)), into: "increment(_:)")
        helper.inject(.delay(.milliseconds(1)))
        #expect(try await failure { try await work.with(timeout: .seconds(1)).increment("a") }.code == .timedOut)
        #expect(try await work.count(of: "a") == 0)
    }

    @Test func eachPerClientClientHasAnInstanceOfItsOwn() async throws {
        let (first, second) = (helper.connect(WorkClient(at: .eachClient)), helper.connect(WorkClient(at: .eachClient)))
        for _ in 1...2 { try await first.increment("a") }
        try await second.increment("a")
        #expect(try await [first.with(timeout: nil).count(of: "a"), second.count(of: "a")] == [2, 1])
        helper.inject(.crash)
        #expect(try await failure { try await first.count(of: "a") }.code == .helperExited)
        #expect(try await [first.count(of: "a"), second.count(of: "a")] == [0, 1] && helper.launchCount == 3)
        helper.crash()
        #expect(try await failure { try await second.count(of: "a") }.message.contains("its state with it"))
    }

    @Test func eachPerCallCallHasAnInstanceThatItsObjectsAndStreamsKeep() async throws {
        let work = helper.connect(WorkClient(at: .eachCall))
        try await work.increment("a")
        #expect(try await work.count(of: "a") == 0)
        let (ledger, numbers) = (try await work.ledger(named: "a"), try await work.numbers(upTo: 5000, thenThrow: nil))
        helper.inject(.crash, into: "increment")
        #expect(try await failure { try await work.increment("a") }.code == .helperExited)
        #expect(
            try await [ledger.add(2), ledger.add(3), numbers.all().count] == [2, 5, 5000] && helper.launchCount == 5)
    }

    @Test func aClientWithSettingsHasAnInstanceOfItsOwn() async throws {
        let tenant = try workHelper(for: .work).tighteningLimits(openFiles: 100)
        let clients = [tenant, tenant, workHelper(for: .work), workHelper(for: .work)].map {
            helper.connect(WorkClient($0))
        }
        for client in clients { try await client.increment("a") }
        for (client, count) in zip(clients, [1, 1, 2, 2]) { #expect(try await client.count(of: "a") == count) }
    }

    @Test func aPoolReusesAnInstanceUntilItIsSpent() async throws {
        let work = helper.connect(WorkClient(at: .pooled))
        for _ in 1...9 { try await work.increment("a") }
        #expect(try await [work.count(of: "a"), work.count(of: "a")] == [9, 0])
    }

    @Test func aMisspeltMethodStopsTheTest() async throws {
        for name in ["count", "count(of:)", "askHostsName", "add(_:)"] { helper.inject(.crash, into: name) }
        // An exit test would spin for as long as any other child of this process is unreaped.
        let host = products.appending(path: "BulkheadWorkshopHost").path
        #expect(try await runHost("plain", "inject", "sum(of:)", at: host) == [])
        let misspelt = try Program(
            [host, "plain", "inject", "sum(in:)"], environment: ["SWIFT_BACKTRACE": "enable=no"])
        #expect(try await misspelt.finish() > 128)
        #expect(
            misspelt.errors.contains("'sum(in:)': 'bulkhead.workshop' has no such")
                && misspelt.errors.contains("sum(of:)"))
    }

    @Test func aCrashCanInterruptARunningHandler() async throws {
        let worker = Worker()
        let helper = TestHelper(WorkPeerHandler(worker))
        let call = Task { try await helper.connect(WorkClient()).hold(heedingCancellation: true) }
        try await eventually { worker.counts["held"] == 1 }
        helper.crash()
        #expect(try await failure { try await call.value }.code == .helperExited)
        try await eventually { worker.counts["cancelled"] == 1 }
    }
}
