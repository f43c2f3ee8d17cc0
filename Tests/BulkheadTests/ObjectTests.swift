import Bulkhead
import BulkheadManifest
import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadTesting
import Foundation
import Synchronization
import Testing

extension WorkClient {
    func waitForLedgers(_ count: Int, sourceLocation: SourceLocation = #_sourceLocation) async throws {
        try await eventually("\(count) ledgers", sourceLocation: sourceLocation) {
            try await self.count(of: "ledgers") == count
        }
    }
}

private struct Recorder: CallInterceptor {
    let counts: Counts

    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult {
        counts.add(call.method)
        return try await next(call)
    }
}

@Suite(.timeLimit(.minutes(5))) struct ObjectTests {
    let work = makeWork()
    /// Counts the objects of this process.
    let local = Worker()

    @Test func methodsHaveStateErrorsFilesAndFurtherObjects() async throws {
        let (first, second) = try await (work.ledger(named: "first"), work.ledger(named: "second"))
        #expect(try await [first.add(1), first.add(2), second.add(5)] == [1, 3, 5])
        await #expect(throws: ProbeError.refused(reason: "negative")) { try await first.add(-1) }
        #expect(try await first.child(named: "child").name() == "child")
        let (reading, writing) = try SharedFile.pipe()
        _ = (consume writing).withDescriptor { write($0, "text", 4) }
        #expect(try await first.contents(of: reading) == "text")
    }

    @Test func objectsCrossInStreamsAndCollectionsBothWays() async throws {
        let ledger = try await work.ledger(named: "helper's")
        var names: [String] = []
        for try await child in try await ledger.children(count: 300) { names.append(try await child.name()) }
        #expect(names == (0..<300).map(String.init))
        let mixed: [any Named] = [Label("a"), ledger, Book("b", of: local)]
        #expect(try await ledger.names(of: stream(of: mixed)) == ["a", "helper's", "b"])
        #expect(try await work.names(of: ["x": Label("a"), "y": nil, "z": ledger]) == ["x": "a", "z": "helper's"])
    }

    @Test func anObjectThatComesHomeIsTheOriginal() async throws {
        let (ledger, book) = (try await work.ledger(named: "a"), Book("b", of: local))
        #expect(try await ledger.recognises(ledger.with(timeout: .seconds(100))))
        #expect(try await !ledger.recognises(book))
        _ = try await ledger.exchange(book)
        #expect(try await ledger.exchange(nil) as? Book === book)
    }

    @Test func anObjectWorksInAnotherHelperUntilItsOwnHasGone() async throws {
        let (ledger, other) = (try await work.ledger(named: "a"), makeWork())
        _ = try await ledger.add(7)
        #expect(try await other.total(of: ledger) == 7)
        let keeper = try await other.ledger(named: "keeper")
        _ = try await keeper.exchange(work.ledger(named: "kept"))
        try await work.waitForLedgers(2)
        #expect(try await ledger.recognises(#require(await keeper.exchange(nil))))
        try await work.waitForLedgers(1)
        _ = try await failure { try await ledger.crash() }
        #expect(try await failure { try await other.total(of: ledger) }.code == .helperExited)
    }

    @Test func callsHaveDeadlinesAndCancellation() async throws {
        let ledger = try await work.ledger(named: "a")
        let call = Task { try await ledger.hold(heedingCancellation: true) }
        try await eventually { try await work.count(of: "held") == 1 }
        call.cancel()
        await #expect(throws: CancellationError.self) { try await call.value }
        let hasty = ledger.with(timeout: .milliseconds(50))
        #expect(try await failure { try await hasty.hold(heedingCancellation: true) }.code == .timedOut)
        #expect(try await ledger.name() == "a")
    }

    @Test func aProxyHasItsClientsInterceptorsMetadataAndHost() async throws {
        let seen = Counts()
        var client: WorkClient? = makeWork(host: Desk()).with(interceptors: [Recorder(counts: seen)])
        let ledger = try await client!.with(metadata: ["key": "right"]).ledger(named: "a")
        #expect(
            try await ledger.with(metadata: ["b": "c"]).metadata() == ["key": "right", "admitted": "yes", "b": "c"])
        await #expect(throws: ProbeError.refused(reason: "wrong key for name()")) {
            try await ledger.with(metadata: ["key": "wrong"]).name()
        }
        #expect(try await ledger.askHostsName() == "Ada")
        client = nil
        #expect(try await ledger.child(named: "b").askHostsName() == "Ada")
        #expect(seen["metadata()"] == 1 && seen["askHostsName()"] == 2)
    }

    @Test func blockingCallsAnObjectFromAThread() async throws {
        let ledger = try await work.ledger(named: "a")
        let name = try await withCheckedThrowingContinuation { waiter in
            Thread.detachNewThread { waiter.resume(with: Result { try ledger.blocking { try await $0.name() } }) }
        }
        #expect(name == "a")
    }

    @Test func objectsAreReleasedWhenDroppedOrNeverDecoded() async throws {
        var held = try await work.ledgers(count: 5000, afterMilliseconds: 0)
        #expect(try await work.count(of: "ledgers") == 5000)
        held.removeLast(4999)
        try await work.waitForLedgers(1)

        let abandoned = Task { try await work.ledgers(count: 10, afterMilliseconds: 300) }
        try await eventually { try await work.count(of: "held") == 2 }
        abandoned.cancel()
        _ = try? await abandoned.value
        try await eventually { try await work.count(of: "returned") == 2 }
        for try await _ in try await held[0].children(count: 5000) { break }
        _ = try await held[0].children(count: 5000)
        held = []
        try await eventually { try await work.count(of: "ledgers") <= 10 }
        _ = consume abandoned
        try await work.waitForLedgers(0)
    }

    @Test func argumentsAreReleasedWhenTheirCallFails() async throws {
        _ = try await work.total(of: Book("answered", of: local))
        _ = try? await work.with(metadata: ["key": "wrong"]).total(of: Book("never decoded", of: local))
        _ = try? await work.with(timeout: .zero).total(of: Book("never sent", of: local))
        try await eventually { local.counts["ledgers"] == 0 }

        let keeper = try await work.ledger(named: "keeper")
        _ = try await keeper.exchange(Book("kept until a crash", of: local))
        #expect(try await keeper.name() == "keeper" && local.counts["ledgers"] == 1)
        _ = try await failure { try await keeper.crash() }
        try await eventually { local.counts["ledgers"] == 0 }
    }

    @Test func releasingEarlyBreaksACycle() async throws {
        let remote = try await work.ledger(named: "remote")
        do {
            let book = Book("local", of: local)
            _ = await book.exchange(remote)
            _ = try await remote.exchange(book)
        }
        #expect(try await work.count(of: "ledgers") == 1 && local.counts["ledgers"] == 1)
        remote.releaseRemoteReference()
        try await work.waitForLedgers(0)
        try await eventually { local.counts["ledgers"] == 0 }
        #expect(try await failure { try await remote.name() }.code == .misuse)
        #expect(try await failure { try await work.total(of: remote) }.code == .misuse)
    }

    @Test func anObjectDiesWithItsProcessAndReachesNoOther() async throws {
        let (broken, other) = try await (work.ledger(named: "broken"), work.ledger(named: "other"))
        #expect(try await failure { try await broken.crash() }.mayHaveRun)
        let fresh = try await work.ledger(named: "fresh")
        for _ in 1...2 {
            let loss = try await failure { try await other.add(1) }
            #expect(loss.code == .helperExited && !loss.mayHaveRun && "\(loss)".contains("a torn page"))
            #expect(loss.helperExit?.signal != nil)
        }
        #expect(try await fresh.add(0) == 0)
    }

    @Test func tooManyObjectsInAMessageFailOnlyItsCall() async throws {
        let kept = try await work.ledger(named: "kept")
        let labels = Dictionary(
            uniqueKeysWithValues: (0...Limits.mostObjects).map { ("\($0)", Label("") as any Named) })
        let error = try await failure { try await work.names(of: labels) }
        #expect(error.code == .messageTooLarge && error.message.contains("\(Limits.mostObjects) objects"))
        #expect(try await kept.name() == "kept")
    }

    @Test func aTestHelperPassesObjectsAndLosesThemInACrash() async throws {
        let helper = TestHelper(WorkPeerHandler(local))
        let client = helper.connect(WorkClient())
        let ledger = try await client.ledger(named: "a")
        #expect(try await ledger.recognises(ledger) && !(ledger is Book))
        #expect(try await client.map([1, 2]) { $0 * 2 } == [2, 4])
        helper.inject(.crash, into: "add")
        #expect(try await failure { try await ledger.add(1) }.code == .helperExited)
        #expect(try await failure { try await ledger.name() }.code == .helperExited)
        #expect(helper.calls == ["ledger(named:)", "recognises(_:)", "map(_:by:)", "add(_:)"])
        try await eventually { local.counts["ledgers"] == 0 }
    }

    @Test func aHelperInCRefusesObjectsAndGoesOn() async throws {
        let puppet = WorkClient(at: .work, privateHelper(for: .work, executable: "BulkheadPuppet"))
        let process = try await puppet.processID()
        let error = try await failure { try await puppet.total(of: Book("a", of: local)) }
        #expect(
            error.code == .encodingFailed && error.message.contains("'total(of:)'") && error.message.contains("in C"))
        #expect(try await puppet.processID() == process && local.counts["ledgers"] == 0)
    }
}
