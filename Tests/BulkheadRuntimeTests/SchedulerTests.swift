import BulkheadRuntime
import BulkheadSystem
import Testing

func at(_ milliseconds: Double) -> Instant { Instant(nanoseconds: Int64(1e9 + milliseconds * 1e6)) }

extension Scheduler<String> {
    /// Thread 1 leads, and is waiting for input.
    fileprivate static func idle(maximumWorkers: Int = 8) -> Self {
        var scheduler = Scheduler(cores: 2, maximumWorkers: maximumWorkers)
        _ = scheduler.arrive(1)
        _ = scheduler.step(1, 0)
        return scheduler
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
        #expect(scheduler.addUrgent("call", from: 9) == .leader)
        #expect(scheduler.step(1, 0) == "call")
        #expect(scheduler.addJob("continuation", from: 1) == [])
        #expect(scheduler.tick(0.9) == [])
        #expect([scheduler.step(1, 0.9), scheduler.step(1, 0.95)] == ["continuation", "wait"])
    }

    @Test func anotherThreadTakesOverAfterAMillisecond() {
        var scheduler = Scheduler.idle()
        _ = (scheduler.addUrgent("busy", from: 9), scheduler.addUrgent("quick", from: 9), scheduler.step(1, 0))
        #expect(scheduler.tick(1) == .newThread)
        #expect(scheduler.tick(2) == [])
        #expect(scheduler.arrive(2).name == "lead")
        #expect(scheduler.step(2, 2) == "quick")
        #expect(scheduler.step(1, 50) == "deposed")
        #expect(scheduler.finishWork(1).name == "park")
        #expect(scheduler.tick(50) == .parkedThread)
    }

    @Test func theWatchdogLingersOnlyAfterSteadyWork() {
        var scheduler = Scheduler.idle()
        func call(at time: Double) {
            _ = (scheduler.addUrgent("quick", from: 9), scheduler.step(1, time), scheduler.step(1, time + 0.1))
        }
        call(at: 0)
        #expect(scheduler.tick(1) == nil)
        call(at: 2)
        #expect([scheduler.tick(3), scheduler.tick(9.5), scheduler.tick(10.5)] == [[], [], nil])
    }

    @Test func aLeaderThatCameBackInTimeKeepsItsPlace() {
        var scheduler = Scheduler.idle()
        _ = (scheduler.addUrgent("busy", from: 9), scheduler.step(1, 0), scheduler.tick(1))
        #expect(scheduler.step(1, 1.1) == "wait")
        #expect(scheduler.arrive(2).name == "park")
    }

    @Test func childTasksSpreadOverTheCoresAndThenWait() {
        var scheduler = Scheduler.idle()
        _ = (scheduler.addUrgent("parent", from: 9), scheduler.step(1, 0))
        let summonses = ["a", "b", "c", "d", "e"].map { scheduler.addJob($0, from: 1) }
        #expect(summonses == [[], .newThread, .newThread, [], []])
        #expect([scheduler.step(1, 0), scheduler.step(1, 0)] == ["a", "wait"])
        #expect([scheduler.arrive(2).name, scheduler.arrive(3).name] == ["b", "c"])
        #expect([scheduler.tick(1), scheduler.tick(5.9), scheduler.tick(6)] == [[], [], .newThread])
        #expect(scheduler.arrive(4).name == "e")
    }

    @Test func aBacklogLeavesThreadsForNewCallsAndWokenTasks() {
        var scheduler = Scheduler.idle(maximumWorkers: 6)
        _ = (scheduler.addUrgent("parent", from: 9), scheduler.step(1, 0))
        for child in 0..<20 { _ = scheduler.addJob("child \(child)", from: 1) }
        _ = (scheduler.step(1, 0), scheduler.step(1, 0), scheduler.arrive(2), scheduler.arrive(3))
        #expect(scheduler.addJob("woken", from: 9) == .leader)
        #expect([scheduler.step(1, 0), scheduler.step(1, 0)] == ["woken", "wait"])
        _ = (scheduler.tick(1), scheduler.tick(6), scheduler.arrive(4))
        #expect([scheduler.tick(7), scheduler.tick(50)] == [[], []])
        _ = scheduler.addUrgent("call", from: 9)
        #expect(scheduler.step(1, 50) == "call")
    }

    @Test func theLastThreadOnlyPolls() {
        var scheduler = Scheduler.idle(maximumWorkers: 1)
        _ = (
            scheduler.addUrgent("first", from: 9), scheduler.addUrgent("second", from: 9), scheduler.step(1, 0),
            scheduler.tick(1)
        )
        #expect(scheduler.arrive(2).name == "lead")
        #expect(scheduler.step(2, 1) == "wait")
        #expect(scheduler.finishWork(1).name == "second")
    }

    @Test func aThreadThatFailsToStartIsTriedAgain() {
        var scheduler = Scheduler.idle()
        _ = (
            scheduler.addUrgent("busy", from: 9), scheduler.step(1, 0), scheduler.tick(1),
            scheduler.threadFailedToStart()
        )
        #expect(scheduler.tick(2) == .newThread)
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

    @Test func aQueueKeepsItsOrderAsItGrows() {
        var queue = Queue<Int>()
        var taken: [Int] = []
        for number in 0..<100 {
            queue.append(number)
            if number % 3 == 0 { taken.append(queue.popFirst()!) }
        }
        #expect(queue.popLast() == 99)
        while let next = queue.popFirst() { taken.append(next) }
        #expect(taken == Array(0..<99))
    }

    @Test func instantsSaturate() {
        #expect(at(0) + .seconds(Int64.max) == .never)
        #expect(at(0) + .milliseconds(1500) == at(1500))
    }
}
