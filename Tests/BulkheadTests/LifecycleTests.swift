import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadSystem
import Foundation
import Testing

@testable import BulkheadDiscovery
@testable import BulkheadHost

/// Counts one helper's starts and exits.
private final class Census: Sendable {
    let counts = Counts()
    private let task: Task<Void, Never>

    init(of helper: AppExtensionIdentity, at point: AppExtensionPoint) {
        let events = point.helpers.events()
        task = Task { [counts] in
            for await event in events {
                if case .started(let instance) = event, instance.identity == helper {
                    counts.add("started")
                    if counts.add("running") > counts["most"] { counts.add("most") }
                } else if case .exited(let instance, let reason, _) = event, instance.identity == helper {
                    counts.add("running", -1)
                    counts.add("\(reason.code)")
                }
            }
        }
    }

    deinit { task.cancel() }
}

@Suite(.timeLimit(.minutes(5))) struct LifecycleTests {
    @Test func eachClientCanHaveAHelperThatEndsWithIt() async throws {
        let helper = workHelper(for: .eachClient)
        var first: WorkClient? = WorkClient(at: .eachClient, helper)
        let second = WorkClient(at: .eachClient, helper)
        let process = try await first!.processID()
        #expect(try await first?.with(timeout: nil).processID() == process)
        #expect(try await second.processID() != process)
        let numbers = try await first!.numbers(upTo: 3000, thenThrow: nil)
        first = nil
        #expect(try await numbers.all().count == 3000)
        try await eventually { !exists(process) }
    }

    @Test func eachCallCanHaveAFreshProcessAndFindsASpareReady() async throws {
        let helper = workHelper(for: .eachCall)
        let work = WorkClient(at: .eachCall, helper)
        func running() -> [Int32] {
            AppExtensionPoint.eachCall.helpers.running.filter { $0.identity == helper }.map { $0.processID! }
        }
        let first = try await work.processID()
        var spare: [Int32] = []
        try await eventually {
            spare = running()
            return spare.count == 1 && spare != [first]
        }
        // It is listed a moment before it is on offer.
        try await Task.sleep(for: .milliseconds(200))
        #expect(try await [work.processID()] == spare && !exists(first))
        try await work.increment("a")
        #expect(try await work.count(of: "a") == 0)
        #expect(try await work.numbers(upTo: 3000, thenThrow: nil).all().count == 3000)

        try await Task.sleep(for: .milliseconds(500))
        for instance in AppExtensionPoint.eachCall.helpers.running where instance.identity == helper {
            await instance.stop()
        }
        try await Task.sleep(for: .milliseconds(100))
        #expect(running().isEmpty)
    }

    @Test func aBurstIsCappedAndQueuedAndTheRestIsRefused() async throws {
        let helper = workHelper(for: .eachCall)
        let (census, gate) = (Census(of: helper, at: .eachCall), Counts())
        let desk = Desk { _ in
            try await eventually { gate["go"] > 0 }
            return 0
        }
        let work = WorkClient(at: .eachCall, helper, host: desk)
        let calls = (0..<500).map { _ in
            Task {
                do { gate.add("\(try await work.descend(1))") } catch let error as BulkheadError where !error.mayHaveRun
                {
                    gate.add("\(error.code)")
                }
            }
        }
        try await eventually { gate["overloaded"] == 477 }
        gate.add("go")
        for call in calls { try await call.value }
        #expect(gate["1"] == 23)
        try await eventually { census.counts["sessionClosed"] == 23 }
        #expect(census.counts["most"] == 3 && census.counts["started"] <= 24)
    }

    @Test(arguments: [AppExtensionPoint.eachCall, .pooled])
    func aCrashFailsOnlyItsOwnCall(point: AppExtensionPoint) async throws {
        let work = makeWork(at: point)
        let calls = (0..<12).map { number in
            Task { if number % 4 == 1 { try await work.crash() } else { _ = try await work.occupy(milliseconds: 10) } }
        }
        for (number, call) in calls.enumerated() {
            if number % 4 == 1 {
                #expect(try await failure { try await call.value }.code == .helperExited)
            } else {
                try await call.value
            }
        }
    }

    @Test func aPoolsHelpersTakeOneCallAtATimeAndAreReplaced() async throws {
        let helper = workHelper(for: .pooled)
        let census = Census(of: helper, at: .pooled)
        let calls = (0..<45).map { _ in Task { try await WorkClient(at: .pooled, helper).occupy(milliseconds: 2) } }
        var served: [Int32: Int] = [:]
        for call in calls {
            #expect(try await call.value.most == 1)
            served[try await call.value.process, default: 0] += 1
        }
        #expect(served.values.max() == 10 && served.values.count { $0 < 10 } <= 2)
        try await eventually { census.counts["started"] >= 5 }
        #expect(census.counts["most"] == 2)
    }

    @Test func aStreamKeepsItsHelperAndAQueuedCallCanTimeOutOrBeCancelled() async throws {
        let solo = makeWork(at: .solo)
        var open: Flow<Int>? = try await solo.silence()
        let late = try await failure { try await solo.with(timeout: .milliseconds(50)).increment("a") }
        #expect(late.code == .timedOut && !late.mayHaveRun && late.message.contains("waited for a free helper"))
        let cancelled = Task.immediate { try await solo.increment("a") }
        let patient = Task.immediate { try await solo.count(of: "a") }
        #expect(try await failure { try await solo.increment("a") }.message.contains("queue of 2 calls is full"))
        cancelled.cancel()
        await #expect(throws: CancellationError.self) { try await cancelled.value }
        _ = open.take()
        #expect(try await patient.value == 0)
    }

    @Test(arguments: [true, false])
    func aPoolsHelperIsReusedOnlyOnceItHasLeftACancelledCall(heeds: Bool) async throws {
        let solo = makeWork(at: .solo)
        let first = try await solo.processID()
        let call = Task.immediate { try await solo.hold(heedingCancellation: heeds) }
        try await Task.sleep(for: .milliseconds(300))
        call.cancel()
        #expect(try await (solo.processID() == first) == heeds)
    }

    @Test func aPoolsHelperIsNotReusedWhileADroppedProducerRunsInIt() async throws {
        let solo = makeWork(at: .solo)
        let first = try await solo.processID()
        for try await _ in try await solo.numbers(upTo: .max, thenThrow: nil) { break }
        #expect(try await solo.processID() == first)
        for try await _ in try await solo.blockingProducer() { break }
        #expect(try await solo.processID() != first)
    }

    @Test func aStreamThatHasEndedHasAlreadyFreedItsHelper() async throws {
        let client = Later<WorkClient>()
        let desk = Desk { _ in
            // Nested calls never queue, and this one's parent has the pool's other helper.
            for _ in 0..<200 { _ = try await client.value.numbers(upTo: 1, thenThrow: nil).all() }
            return 0
        }
        client.value = makeWork(at: .pooled, host: desk)
        defer { client.value = nil }
        #expect(try await client.value.descend(1) == 1)
    }

    @Test func aCallWithAStreamWaitsInTheQueueOnlyUntilItsDeadline() async throws {
        let lone = makeWork(at: .lone)
        let open = try await lone.with(timeout: nil).silence()
        #expect(try await failure { try await lone.sum(open, atMost: 1) }.message.contains("waited for a free helper"))
    }

    @Test func aHostCanResizeAPool() async throws {
        let helper = workHelper(for: .resized)
        let census = Census(of: helper, at: .resized)
        let work = WorkClient(at: .resized, helper)
        var open = [try await work.silence()]
        let waiting = (0..<2).map { _ in Task { try await work.with(timeout: nil).numbers(upTo: 1, thenThrow: nil) } }
        try AppExtensionPoint.resized.helpers.setPoolSize(3)
        for call in waiting { open.append(try await call.value) }
        try AppExtensionPoint.resized.helpers.setPoolSize(1)
        for numbers in open.dropFirst() { #expect(try await numbers.all() == [1]) }
        try await eventually { census.counts["sessionClosed"] == 2 }
        #expect(census.counts["most"] == 3 && census.counts["running"] == 1)
        extendLifetime(open)

        #expect(
            try await failure { try AppExtensionPoint.resized.helpers.setPoolSize(0) }.message.contains(
                "from 1 to 1000"))
        #expect(try await failure { try AppExtensionPoint.work.helpers.setPoolSize(2) }.message.contains("has no pool"))
        let process = try await failure {
            try await AppExtensionProcess(configuration: .init(appExtensionIdentity: helper))
        }
        #expect(process.code == .misuse)
    }

    @Test(arguments: [(Resource.processor, "CPU limit of 1 s"), (.fileSize, "file size limit of 2 MiB")])
    func aHelperThatReachesALimitIsEndedAndExplained(resource: Resource, reason: String) async throws {
        async let control = makeWork().exhaust(resource)
        #expect(try await failure { try await makeWork(at: .limited).exhaust(resource) }.message.contains(reason))
        #expect(try await control > 0)
    }

    @Test func descriptorsAndThreadsAreRefusedBeyondTheirLimits() async throws {
        let (limited, free) = (makeWork(at: .limited), makeWork())
        #expect(try await (40..<64).contains(limited.exhaust(.descriptors)))
        #expect(try await (10..<24).contains(limited.exhaust(.threads)))
        let threads = try FileManager.default.contentsOfDirectory(atPath: "/proc/\(try await limited.processID())/task")
        #expect(threads.count <= 25)
        #expect(try await [free.exhaust(.descriptors), free.exhaust(.threads)] == [200, 40])
    }

    @Test func aHostCanTightenLimitsButNotLoosenThem() async throws {
        let lines = try await runHost(
            "work", "exhaust-freely=memory", "tighten", "exhaust-freely=descriptors", "exhaust-freely=threads",
            "exhaust-freely=memory")
        #expect(lines[0] == "200" && Int(lines[1])! < 32 && Int(lines[2])! < 16, "\(lines)")
        #expect(lines[3].contains("memory limit of 128 MiB"))
        let looser = try await failure { try AppExtensionPoint.limited.helpers.tightenLimits(openFiles: 65) }
        #expect(looser.code == .misuse && looser.message.contains("from 32 to 64"))
    }

    @Test func aHostCanStopAHelperAndSeeWhyOthersEnd() async throws {
        let helper = workHelper(for: .work)
        let (census, work) = (Census(of: helper, at: .work), WorkClient(helper))
        let call = Task { try await work.hold(heedingCancellation: false) }
        try await eventually { try await work.count(of: "held") == 1 }
        let instance = try #require(AppExtensionPoint.work.helpers.running.first { $0.identity == helper })
        #expect(try await work.processID() == instance.processID)
        await instance.stop()
        #expect(!exists(instance.processID!))
        #expect(try await failure { try await call.value }.code == .helperStopped)
        _ = try await failure { try await work.crash() }
        try await eventually { ["started", "helperStopped", "helperExited"].map { census.counts[$0] } == [2, 1, 1] }
        #expect(try await runHost("work", "stop") == ["helperStopped 0"])
    }

    @Test func noSpareStartsBetweenAStopAndTheNextCall() async throws {
        #expect(try await runHost("work", "stop-spares") == ["0 left, and then a spare"])
    }

    @Test(arguments: [AppExtensionPoint.unconfined, .solo])
    func aHelperThatKeepsDyingAtStartIsNotStartedForEveryCall(point: AppExtensionPoint) async throws {
        let scratch = try Scratch()
        let path = scratch.path + "/helper"
        _ = try await Program("cp", "/bin/false", path).finish()
        let helper = privateHelper(for: point, executable: path)
        let (census, work) = (Census(of: helper, at: point), WorkClient(at: point, helper))
        var heldOff = 0
        for _ in 0..<200 {
            let error = try await failure { try await work.processID() }
            #expect(error.code == .helperExited && error.helperExit?.status == 1 && !error.mayHaveRun)
            if error.message.contains("is not tried again for") { heldOff += 1 }
        }
        try await eventually { census.counts["helperExited"] == 200 - heldOff }
        #expect(heldOff > 180)

        try FileManager.default.removeItem(atPath: path)
        try await scratch.install("BulkheadWorkHelper", as: "helper")
        try await eventually { (try? await work.processID()) != nil }
    }

    @Test func nothingIsKeptOfAnExtensionThatHasNeitherAClientNorAProcess() async throws {
        let helper = workHelper(for: .work)
        func isKept() -> Bool {
            HelperRegistry.of(point: AppExtensionPoint.work.id).supplies.contains { $0.everyone.identity == helper }
        }
        let process = try await WorkClient(helper).processID()
        #expect(isKept())
        #expect(try await WorkClient(helper).processID() == process)
        await AppExtensionPoint.work.helpers.running.first { $0.identity == helper }?.stop()
        try await eventually { !isKept() }
    }

    @Test func backOffDoublesUpToALimitAndCountsHelpersThatStartTogetherOnce() {
        var backoff = Backoff()
        var now = Instant(nanoseconds: 0)
        var delays: [Int64] = []
        for _ in 0..<10 {
            let began = now
            now = now + .milliseconds(1)
            for _ in 0..<3 {
                backoff.noteFailure(BulkheadError(code: .helperExited, message: ""), ofStartAt: began, now: now)
            }
            let failed = now
            while backoff.refusal(at: now) != nil { now = now + .milliseconds(100) }
            delays.append((now.nanoseconds - failed.nanoseconds) / 1_000_000)
        }
        #expect(delays == [0, 100, 200, 400, 800, 1600, 3200, 6400, 10000, 10000])
    }
}
