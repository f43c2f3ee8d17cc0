import BulkheadRuntime
import BulkheadSystem
import Testing

func at(_ milliseconds: Double) -> Instant { Instant(nanoseconds: Int64(1e9 + milliseconds * 1e6)) }

extension Scheduler<String> {
    /// Thread 1 leads, and is waiting for input. Each lane has two threads more than `mostBlocked`.
    fileprivate static func idle(mostBlocked: Int = 8, mostThreads: Int? = nil) -> Self {
        var scheduler = Scheduler(cores: 2, mostBlocked: mostBlocked, mostThreads: mostThreads)
        _ = scheduler.arrive(1, 0)
        _ = scheduler.step(1, 0)
        return scheduler
    }

    /// Has each of the threads from 1 on block in a call, and the next one lead.
    fileprivate mutating func block(threads count: UInt) {
        for thread in 1...count {
            _ = (addUrgent("blocked", from: 99), step(thread, 0), giveUpPlace(thread), arrive(thread + 1, 0))
        }
    }

    fileprivate mutating func arrive(_ thread: UInt, _ time: Double) -> String { arrive(thread, now: at(time)).0.name }
    fileprivate mutating func finish(_ thread: UInt, _ time: Double) -> String {
        finishWork(thread, now: at(time)).0.name
    }

    fileprivate mutating func step(_ thread: UInt, _ time: Double) -> String {
        switch leaderStep(thread, now: at(time)) {
        case .run(let work, _): work
        case .poll(let waiting): waiting ? "wait" : "poll"
        case .deposed: "deposed"
        }
    }

    /// Nil if the watchdog parks.
    fileprivate mutating func tick(_ time: Double) -> Wakeups? {
        if case .sleep(_, let wakeups) = watchdogStep(now: at(time)) { wakeups } else { nil }
    }
}

extension Scheduler<String>.Role {
    fileprivate var name: String {
        switch self {
        case .lead: "lead"
        case .work(let work): work
        case .park: "park"
        }
    }
}

@Suite struct SchedulerTests {
    @Test func aQuickCallAndItsContinuationStayOnTheLeader() {
        var scheduler = Scheduler.idle()
        #expect(scheduler.addUrgent("call", from: 99) == .leader)
        #expect(scheduler.step(1, 0) == "call")
        #expect(scheduler.addJob("continuation", from: 1) == [])
        #expect(scheduler.tick(0.9) == [])
        #expect([scheduler.step(1, 0.9), scheduler.step(1, 0.95)] == ["continuation", "wait"])
    }

    @Test func aGuestRunsItsOwnWorkWithoutWakingTheLeader() {
        var scheduler = Scheduler.idle()
        #expect([scheduler.admitGuest(50, now: at(0)), scheduler.admitGuest(51, now: at(0))] == [true, false])
        #expect(scheduler.addUrgent("callback", from: 50) == .watchdog)
        #expect([scheduler.guestStep(now: at(0)), scheduler.guestStep(now: at(0.1))] == ["callback", nil])
        #expect(scheduler.dismissGuest() == [])
        #expect([scheduler.admitGuest(51, now: at(0.1))] == [true])
    }

    @Test func theLeaderTakesWhatABlockedGuestLeaves() {
        var scheduler = Scheduler.idle()
        _ = (scheduler.admitGuest(50, now: at(0)), scheduler.addUrgent("blocks", from: 50))
        _ = (scheduler.addUrgent("quick", from: 50), scheduler.guestStep(now: at(0)))
        #expect(scheduler.tick(1) == .leader)
        #expect(scheduler.step(1, 1) == "quick")
        _ = scheduler.addUrgent("later", from: 50)
        #expect(scheduler.guestStep(now: at(5)) == nil)
        _ = scheduler.dismissGuest()
        #expect(scheduler.step(1, 5) == "later")
    }

    @Test func guestsAreTurnedAwayAfterTwoHaveStayedTooLong() {
        var scheduler = Scheduler.idle()
        for _ in 1...2 {
            #expect([scheduler.admitGuest(50, now: at(0))] == [true])
            _ = (scheduler.guestStep(now: at(1)), scheduler.dismissGuest())
        }
        #expect([scheduler.admitGuest(50, now: at(1)), scheduler.admitGuest(50, now: at(1))] == [false, true])
    }

    @Test func anotherThreadTakesOverAfterAMillisecond() {
        var scheduler = Scheduler.idle()
        _ = (scheduler.addUrgent("busy", from: 99), scheduler.addUrgent("quick", from: 99), scheduler.step(1, 0))
        #expect(scheduler.tick(1) == .newThread)
        #expect(scheduler.tick(2) == [])
        #expect(scheduler.arrive(2, 2) == "lead")
        #expect(scheduler.step(2, 2) == "quick")
        #expect(scheduler.hasBeenBusy(1, since: at(0)) && !scheduler.hasBeenBusy(2, since: at(0)))
        #expect(scheduler.step(1, 50) == "deposed")
        #expect(scheduler.finish(1, 50) == "park")
        #expect(scheduler.tick(50) == .parkedThread)
    }

    @Test func theWatchdogLingersOnlyAfterSteadyWork() {
        var scheduler = Scheduler.idle()
        func call(at time: Double) {
            _ = (scheduler.addUrgent("quick", from: 99), scheduler.step(1, time), scheduler.step(1, time + 0.1))
        }
        call(at: 0)
        #expect(scheduler.tick(1) == nil)
        call(at: 2)
        #expect([scheduler.tick(3), scheduler.tick(9.5), scheduler.tick(10.5)] == [[], [], nil])
    }

    @Test func aLeaderThatComesBackFirstLeadsAgain() {
        var scheduler = Scheduler.idle()
        _ = (scheduler.addUrgent("busy", from: 99), scheduler.step(1, 0), scheduler.tick(1))
        #expect(
            [scheduler.step(1, 1.1), scheduler.finish(1, 1.1), scheduler.arrive(2, 1.2)] == ["deposed", "lead", "park"])
    }

    @Test func childTasksTakeTheCoresInOrderAndABlockedOneFreesItsCore() {
        var scheduler = Scheduler.idle()
        _ = (scheduler.addUrgent("parent", from: 99), scheduler.step(1, 0))
        let wakeups = ["a", "b", "c", "d", "e", "f"].map { scheduler.addJob($0, from: 1) }
        #expect(wakeups == [[], .newThread, .newThread, [], [], []])
        #expect([scheduler.step(1, 0), scheduler.step(1, 0)] == ["a", "wait"])
        #expect([scheduler.arrive(2, 0), scheduler.arrive(3, 0), scheduler.finish(3, 0.5)] == ["b", "c", "d"])
        #expect([scheduler.tick(0.9), scheduler.tick(1)] == [[], .newThread])
        #expect([scheduler.arrive(4, 1), scheduler.finish(4, 1)] == ["e", "f"])
    }

    @Test func blockedHandlersUpToTheLimitLeaveTheCoresToOtherWork() {
        var scheduler = Scheduler.idle()
        scheduler.block(threads: 8)
        _ = scheduler.addUrgent("parent", from: 99)
        #expect(scheduler.step(9, 0) == "parent")
        #expect(["a", "b", "c"].map { scheduler.addJob($0, from: 9) } == [[], .newThread, .newThread])
    }

    @Test func aBacklogLeavesThreadsForNewCallsAndWokenTasks() {
        var scheduler = Scheduler.idle(mostBlocked: 0)
        _ = (scheduler.addUrgent("parent", from: 99), scheduler.step(1, 0))
        for child in 0..<20 { _ = scheduler.addJob("child \(child)", from: 1) }
        _ = (scheduler.step(1, 0), scheduler.step(1, 0), scheduler.arrive(2, 0), scheduler.arrive(3, 0))
        #expect(scheduler.tick(50) == nil)
        #expect(scheduler.addJob("woken", from: 99) == .leader)
        _ = scheduler.addUrgent("call", from: 99)
        #expect([scheduler.step(1, 50), scheduler.step(1, 50)] == ["woken", "call"])
    }

    @Test func pastTheLimitCallsWaitInOrderAndOtherJobsGoOn() {
        var scheduler = Scheduler.idle(mostBlocked: 1)
        scheduler.block(threads: 3)
        _ = (
            scheduler.addUrgent("first", startsCall: true, from: 99),
            scheduler.addUrgent("second", startsCall: true, from: 99)
        )
        #expect(scheduler.step(4, 0) == "wait")
        #expect(scheduler.addJob("woken", from: 99) == .newThread)
        #expect([scheduler.arrive(5, 0), scheduler.finish(5, 0)] == ["woken", "park"])
        #expect([scheduler.finish(1, 1), scheduler.finish(2, 1)] == ["first", "second"])
    }

    @Test func aThreadThatWaitsForOtherJobsCountsTowardsNoLimit() {
        var scheduler = Scheduler.idle(mostBlocked: 0)
        scheduler.block(threads: 2)
        _ = scheduler.addUrgent("next", startsCall: true, from: 99)
        #expect(scheduler.step(3, 0) == "wait")
        #expect(scheduler.giveUpPlace(1, waitsForJobs: true) == .leader)
        #expect(scheduler.step(3, 0) == "next")
    }

    @Test func aJobBehindTheCallThatReachesTheLimitIsNotStranded() {
        var scheduler = Scheduler.idle(mostBlocked: 0)
        scheduler.block(threads: 1)
        _ = scheduler.addUrgent("last", startsCall: true, from: 99)
        _ = scheduler.addJob("continuation", from: 2)
        _ = (scheduler.step(2, 0), scheduler.giveUpPlace(2))
        #expect(
            [scheduler.arrive(3, 0), scheduler.step(3, 0), scheduler.arrive(4, 0)] == ["lead", "wait", "continuation"])
    }

    @Test func aWorkerThatBeginsToWaitMakesRoomInItsLane() {
        var scheduler = Scheduler.idle(mostBlocked: 0)
        _ = (scheduler.addUrgent("parent", from: 99), scheduler.step(1, 0))
        for child in 0..<4 { _ = scheduler.addJob("child \(child)", from: 1) }
        _ = (scheduler.step(1, 0), scheduler.step(1, 0), scheduler.arrive(2, 0), scheduler.arrive(3, 0))
        #expect(scheduler.tick(50) == nil)
        #expect(scheduler.giveUpPlace(2, waitsForJobs: true) == .newThread)
    }

    @Test func underALimitOnThreadsCallsLeaveOneForNestedCalls() {
        var scheduler = Scheduler.idle(mostThreads: 4)
        scheduler.block(threads: 2)
        _ = (scheduler.giveUpPlace(1, waitsForJobs: true), scheduler.addUrgent("next", startsCall: true, from: 99))
        #expect(scheduler.step(3, 0) == "wait")
        #expect(scheduler.addUrgent("nested", from: 3) == .newThread)
        #expect(scheduler.arrive(4, 0) == "nested")
        #expect(scheduler.addJob("one more", from: 4).contains(.newThread) == false)
    }

    @Test func whileNoThreadCanStartTheWatchdogPollsAndTriesAgain() {
        var scheduler = Scheduler.idle()
        _ = (scheduler.addUrgent("busy", from: 99), scheduler.step(1, 0), scheduler.tick(1))
        #expect(scheduler.beginStandingIn(50) == false)
        _ = scheduler.threadFailedToStart()
        #expect(scheduler.beginStandingIn(50) == true)
        #expect(scheduler.endStandingIn() == [])
        #expect(scheduler.tick(2) == .newThread)
    }

    @Test func withNoWorkersTheLeaderRunsTheirJobs() {
        var scheduler = Scheduler.idle()
        _ = (
            scheduler.addJob("woken", from: 99), scheduler.addUrgent("call", from: 99), scheduler.threadFailedToStart()
        )
        #expect([scheduler.step(1, 0), scheduler.step(1, 0)] == ["woken", "call"])
    }

    @Test func pollingBacksOffWhileItMisses() {
        var policy = SpinPolicy(isEnabled: true)
        func spins(hit: Bool) -> Int {
            (0..<2000).count { _ in
                guard policy.shouldSpin() else { return false }
                policy.record(hit: hit)
                return true
            }
        }
        #expect(spins(hit: false) < 15)
        #expect(spins(hit: true) > 1400)
    }

    @Test func pollingThatMostlySucceedsRecoversFromARunOfMisses() {
        var policy = SpinPolicy(isEnabled: true)
        for _ in 0..<20 { policy.record(hit: false) }
        var polls = 0
        for _ in 0..<10_000 where policy.shouldSpin() {
            polls += 1
            policy.record(hit: polls % 100 != 0)
        }
        #expect(polls > 9000)
    }

    @Test(arguments: [(missEvery: 100, polls: 0..<2000), (missEvery: 5000, polls: 80_000..<100_001)])
    func costlyPollingGoesOnOnlyIfItHardlyEverMisses(missEvery: Int, expected: Range<Int>) {
        var policy = SpinPolicy(isEnabled: true, isCostly: true)
        var polls = 0
        for _ in 0..<100_000 where policy.shouldSpin() {
            polls += 1
            policy.record(hit: polls % missEvery != 0)
        }
        #expect(expected.contains(polls))
    }

    @Test func aQueueKeepsItsOrderAsItGrows() {
        var queue = Queue<Int>()
        var taken: [Int] = []
        for number in 0..<100 {
            queue.append(number)
            if number % 3 == 0 { taken.append(queue.popFirst()!) }
        }
        while let next = queue.popFirst() { taken.append(next) }
        #expect(taken == Array(0..<100))
    }

    @Test func instantsSaturate() {
        #expect(at(0) + .seconds(Int64.max) == .never)
        #expect(at(0) + .milliseconds(1500) == at(1500))
    }
}
