import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation
import Testing

@testable import BulkheadHost

@Suite(.timeLimit(.minutes(5))) struct ObjectLifecycleTests {
    private func instance(of identity: AppExtensionIdentity, at point: AppExtensionPoint) throws -> HelperInstance {
        try #require(point.helpers.running.first { $0.identity == identity })
    }

    @Test(arguments: [true, false]) func aHeldObjectKeepsItsHelperFromIdling(isHelpers: Bool) async throws {
        let identity = workHelper(for: .briefClient)
        let work = WorkClient(at: .briefClient, identity)
        var ledger: (any Ledger)? = try await work.ledger(named: "a")
        let process = try await ledger!.processID()
        if !isHelpers { _ = try await ledger!.exchange(Book("the host's", of: Worker())) }
        try await Task.sleep(for: .milliseconds(500))
        #expect(try await ledger!.processID() == process)
        #expect(try instance(of: identity, at: .briefClient).activities == ["held objects"])
        ledger = nil
        try await eventually { !exists(process) }
        extendLifetime(work)
    }

    @Test(arguments: [AppExtensionPoint.eachClient, .eachCall])
    func anObjectKeepsItsProcessAfterItsClientHasGone(point: AppExtensionPoint) async throws {
        var child: (any Ledger)? = try await makeWork(at: point).ledger(named: "a").child(named: "b")
        let process = try await child!.processID()
        try await Task.sleep(for: .milliseconds(300))
        #expect(try await child!.add(1) == 1)
        child = nil
        try await eventually { !exists(process) }
    }

    @Test func underPerCallObjectsCountTowardsTheCap() async throws {
        let work = makeWork(at: .eachCall)
        var ledgers: [any Ledger] = []
        for name in ["a", "b", "c"] { ledgers.append(try await work.ledger(named: name)) }
        #expect(Set(try await [ledgers[0].processID(), ledgers[1].processID(), ledgers[2].processID()]).count == 3)
        let error = try await failure { try await work.with(timeout: .milliseconds(200)).processID() }
        #expect(error.code == .timedOut && error.message.contains("free helper"))
        _ = try await failure { try await ledgers[0].crash() }
        #expect(try await work.ledger(named: "in the dead one's place").add(1) == 1)
        #expect(try await ledgers[1].add(1) == 1)
    }

    @Test func aPoolsHelperIsKeptByItsObjectsWhoseCallsTakeTurns() async throws {
        let work = makeWork(at: .solo)
        var ledger: (any Ledger)? = try await work.ledger(named: "a")
        let process = try await ledger!.processID()
        let most = try await withThrowingTaskGroup { [ledger] group in
            for _ in 1...5 { group.addTask { try await ledger!.occupy(milliseconds: 20) } }
            return try await group.reduce(0, max)
        }
        #expect(most == 1)
        #expect(try await failure { try await work.with(timeout: .milliseconds(200)).processID() }.code == .timedOut)
        ledger = nil
        #expect(try await work.processID() == process)
    }

    @Test func aPoolsObjectsAreFreedInTurnToo() async throws {
        let work = makeWork(at: .solo)
        var ledger: (any Ledger)? = try await work.ledger(named: "a")
        let child = try await ledger!.slowChild()
        let call = Task.immediate { [ledger] in try await ledger!.occupy(milliseconds: 200) }
        try await Task.sleep(for: .milliseconds(50))
        child.releaseRemoteReference()
        _ = try await call.value
        try await ledger!.slowChild().releaseRemoteReference()
        #expect(try await ledger!.occupy(milliseconds: 10) == 1)
        ledger.take()?.releaseRemoteReference()
        #expect(try await [work.count(of: "freed"), work.count(of: "overlaps")] == [2, 0])
    }

    @Test func aTaskThatAMethodStartsDoesNotKeepItsObject() async throws {
        let work = makeWork()
        try await work.ledger(named: "a").startTask()
        try await work.waitForLedgers(0)
    }

    @Test func perClientHasACapOnProcesses() async throws {
        let identity = workHelper(for: .fewClients)
        func client() -> WorkClient { WorkClient(at: .fewClients, identity) }
        let first = client()
        let process = try await first.processID()
        var second: (any Ledger)? = try await client().ledger(named: "b")
        #expect(
            try await failure { try await client().with(timeout: .milliseconds(200)).processID() }.code == .timedOut)

        let third = client()
        let waiting = (1...2).map { _ in Task.immediate { try await third.processID() } }
        try await eventually { AppExtensionPoint.fewClients.helpers.statistics.callsQueued == 2 }
        #expect(try await failure { try await client().processID() }.code == .overloaded)
        #expect(
            try await failure { try await AppExtensionProcess(configuration: .init(appExtensionIdentity: identity)) }
                .code == .overloaded)
        #expect(try await first.processID() == process)
        #expect(try await second?.name() == "b")
        second = nil
        #expect(try await waiting[0].value == waiting[1].value)
    }

    @Test func aReplacedHelperServesItsObjectsUntilTheyAreReleased() async throws {
        let identity = workHelper(for: .work)
        let work = WorkClient(at: .work, identity)
        var ledger: (any Ledger)? = try await work.ledger(named: "a")
        let process = try await work.processID()
        for helper in HelperRegistry.allHelpers where helper.owner.identity == identity { helper.replace() }
        #expect(try await work.processID() != process)
        _ = try await ledger!.add(3)
        #expect(try await work.total(of: ledger!) == 3)
        #expect(try await ledger!.child(named: "b").processID() == process)
        ledger = nil
        try await eventually { !exists(process) }
    }

    @Test func aRetirementEndsItsHelpersObjects() async throws {
        let work = makeWork()
        let ledger = try await work.ledger(named: "a")
        let process = try await ledger.processID()
        let stuck = Task { try await ledger.with(timeout: .seconds(2)).hold(heedingCancellation: false) }
        #expect(try await failure { try await stuck.value }.code == .timedOut)
        try await eventually { try await work.processID() != process }
        for isGone in [false, true] {
            if isGone { try await eventually { !exists(process) } }
            let loss = try await failure { try await ledger.name() }
            #expect(loss.code == .helperRetired && !loss.mayHaveRun, "\(loss)")
        }
    }

    @Test func stoppingAHelperEndsItsObjects() async throws {
        let identity = workHelper(for: .work)
        let ledger = try await WorkClient(at: .work, identity).ledger(named: "a")
        try await instance(of: identity, at: .work).stop()
        #expect(try await failure { try await ledger.name() }.code == .helperStopped)
    }

    @Test func anUpgradeOnDiskLeavesObjectsInTheirProcess() async throws {
        let scratch = try Scratch()
        let path = try await scratch.install("BulkheadWorkHelper", as: "helper")
        let work = WorkClient(at: .eachCall, privateHelper(for: .eachCall, executable: path))
        let ledger = try await work.ledger(named: "a")
        _ = try await ledger.add(1)
        try #require(rename(await scratch.install("BulkheadWorkHelper", as: "new"), path) == 0)
        #expect(try await work.processID() != ledger.processID())
        #expect(try await ledger.add(1) == 2)
    }
}
