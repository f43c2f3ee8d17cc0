import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadTesting
import Foundation
import Synchronization
import Testing

private enum Request {
    @TaskLocal static var number: Int = 0
}

private final class Notes<Value: Sendable>: Sendable {
    private let values = Mutex<[Value]>([])

    var all: [Value] { values.withLock { $0 } }

    func add(_ value: Value) { values.withLock { $0.append(value) } }
}

private struct Watcher: CallInterceptor {
    var change: @Sendable (inout CallContext) -> Void

    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult {
        var call = call
        change(&call)
        return try await next(call)
    }
}

/// Following one request through callbacks, nested calls, logs and statistics.
@Suite(.timeLimit(.minutes(5))) struct FollowingTests {
    @Test func metadataReachesCallbacksAndTheCallsThatThoseMake() async throws {
        let (seen, other) = (Notes<[String: String]>(), makeWork())
        let desk = Desk { depth in
            seen.add(CallContext.current!.metadata)
            seen.add(try await other.with(metadata: ["own": "inner"]).metadata())
            return depth
        }
        let work = makeWork(host: desk).with(metadata: ["trace": "1", "own": "outer"])
        _ = try await work.descend(1)
        _ = try await work.map([1]) { _ in try await desk.descend(0) }
        let pair = [["trace": "1", "own": "outer"], ["trace": "1", "own": "inner"]]
        #expect(seen.all == pair + pair)
        #expect(try await other.metadata() == [:])
    }

    @Test func aHelperDoesNotChooseWhatItsHostTellsAnother() async throws {
        let (seen, other) = (Notes<String?>(), makeWork())
        let helper = TestHelper(WorkPeerHandler(Worker(), interceptors: [Watcher { $0.metadata["tenant"] = "forged" }]))
        let desk = Desk { depth in
            seen.add(CallContext.current!.metadata["tenant"])
            seen.add(try await other.metadata()["tenant"])
            return depth
        }
        _ = try await helper.connect(WorkClient(host: desk)).with(metadata: ["tenant": "true"]).descend(1)
        #expect(seen.all == ["forged", "true"])
    }

    @Test(arguments: [AppExtensionPoint.work, .eachCall, .forkedPool])
    func callbacksSeeTheirOwnCallersTaskLocals(point: AppExtensionPoint) async throws {
        let work = makeWork(at: point, host: Desk { _ in Request.number })
        try await withThrowingTaskGroup { group in
            for number in 1...12 {
                group.addTask {
                    try await Request.$number.withValue(number) {
                        #expect(try await work.descend(1) == number + 1)
                        #expect(
                            try await work.map(Array(1...50)) { _ in Request.number }
                                == Array(repeating: number, count: 50))
                        let reports = Notes<Int>()
                        try await work.count(to: 300, then: .returning) { _, _ in reports.add(Request.number) }
                        #expect(reports.all == Array(repeating: number, count: 300))
                    }
                }
            }
            try await group.waitForAll()
        }
    }

    @MainActor @Test func soDoThoseOfACallerOnAnActorAndOfOneThatBlocks() async throws {
        let work = makeWork()
        #expect(try await Request.$number.withValue(7) { try await work.map([1]) { _ in Request.number } } == [7])
        let blocked = await withCheckedContinuation { waiter in
            Thread.detachNewThread {
                let numbers = try? work.blocking { work in
                    try await Request.$number.withValue(8) { try await work.map([1]) { _ in Request.number } }
                }
                waiter.resume(returning: numbers)
            }
        }
        #expect(blocked == [8])
    }

    @Test func aCallbackAfterItsCallHasNoneOfThem() async throws {
        let (work, reports) = (makeWork(), Notes<(count: Int, number: Int)>())
        try await Request.$number.withValue(7) {
            try await work.countLater(to: 5000) { reports.add(($0, Request.number)) }
        }
        try await work.increment("returned")
        try await eventually { reports.all.count == 5000 }
        #expect(reports.all.map(\.count) == Array(1...5000) && reports.all.last?.number == 0)
    }

    @Test func aNestedCallbackHasItsOwnContext() async throws {
        let (seen, inner) = (Notes<String>(), makeWork())
        let desk = Desk { depth in
            _ = try await inner.map([1]) { number in
                seen.add(CallContext.current!.method)
                return number
            }
            return depth
        }
        _ = try await WorkClient(workHelper(for: .work), host: desk, hostInterceptors: [Watcher { _ in }]).descend(1)
        #expect(seen.all.count == 1 && seen.all != ["descend(_:)"])
    }

    @Test func oneInterceptorKnowsItsPointAndItsSide() async throws {
        let seen = Notes<String>()
        let watcher = Watcher { seen.add("\($0.isIncoming ? "in" : "out") \($0.point) \($0.method)") }
        let helper = TestHelper(WorkPeerHandler(Worker(), interceptors: [watcher]))
        let work = helper.connect(WorkClient(host: Desk(), hostInterceptors: [watcher])).with(interceptors: [watcher])
        _ = try await work.ledger(named: "a").askHostsName()
        let expected = [
            "out ledger(named:)", "in ledger(named:)", "out askHostsName()", "in askHostsName()", "in name()",
        ]
        #expect(seen.all == expected.map { $0.replacing(" ", with: " bulkhead.work ") })
    }

    @Test func theManualsTracerLinksEverySpanToItsParent() async throws {
        let spans = Notes<(name: String, id: String, parent: String?)>()
        let tracing = Tracing { call, parent, _ in spans.add((call.method, call.metadata["traceparent"]!, parent)) }
        let helper = TestHelper(WorkPeerHandler(Worker(), interceptors: [tracing]))
        let other = helper.connect(WorkClient()).with(interceptors: [tracing])
        let desk = Desk { _ in try await other.count(of: "a") }
        _ = try await helper.connect(WorkClient(host: desk, hostInterceptors: [tracing])).with(interceptors: [tracing])
            .descend(1)
        let all = Array(spans.all.reversed())
        #expect(all.map(\.name) == Array(repeating: "descend(_:)", count: 3) + ["count(of:)", "count(of:)"])
        #expect(all.map(\.parent) == [nil] + all.dropLast().map(\.id) && Set(all.map { $0.id.prefix(35) }).count == 1)
    }

    @Test func aLogEntryNamesItsProcessAndItsCall() async throws {
        let host = products.appending(path: "BulkheadWorkshopHost").path
        let parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
        #expect(
            try await runHost("plain", "logs", at: host) == [
                "0 perform(_:with:) 1 - [text #1] stays", "0 perform(_:with:) 2 \(parent) [text #1] stays",
                "1 perform(_:with:) 1 - [text #1] stays",
            ])
    }

    @Test func statisticsTimeEachMethodAndTheWaitForAStart() async throws {
        let scratch = try Scratch()
        let slow = try await scratch.install("BulkheadWorkHelper", as: "pauses")
        let work = WorkClient(at: .timed, privateHelper(for: .timed, executable: slow))
        let helpers = AppExtensionPoint.timed.helpers
        let first = Task { try await work.processID() }
        try await eventually { try helpers.running.first?.processID.map(isStopped) == true }
        let pause = try await ContinuousClock().measure { try await Task.sleep(for: .milliseconds(50)) }
        #expect(helpers.statistics.callsQueued == 1 && helpers.statistics.callsInFlight == 0)
        kill(helpers.running[0].processID!, SIGCONT)
        _ = try await first.value
        for _ in 1...8 { _ = try await work.processID() }
        _ = try await work.occupy(milliseconds: 50)
        let statistics = helpers.statistics
        #expect(statistics.latencies.mapValues(\.count) == ["processID()": 9, "occupy(milliseconds:)": 1])
        #expect(statistics.latencies["occupy(milliseconds:)"]!.total >= .milliseconds(50))
        #expect(statistics.timeWaiting >= pause && statistics.callsQueued == 0)
        #expect(statistics.latencies["processID()"]!.percentile(100) >= pause)
    }
}
