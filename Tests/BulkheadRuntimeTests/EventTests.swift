import BulkheadRuntime
import BulkheadSystem
import Testing

@Suite(.timeLimit(.minutes(5))) struct EventTests {
    @Test func alarmsFireInOrderUnlessMovedOrCancelled() throws {
        let poller = try Poller()
        let timers = try Timers(poller: poller)
        let fired = Lock<[Int]>([])
        let alarms = (0..<3000).map { _ in Alarm() }
        for shift in [5000, 1] {
            for (number, alarm) in alarms.enumerated().shuffled() {
                timers.set(alarm, at: Instant(nanoseconds: Int64(number + shift))) {
                    fired.withLock { $0.append(number) }
                }
            }
        }
        for number in stride(from: 0, to: 3000, by: 3).shuffled() { timers.cancel(alarms[number]) }
        while fired.withLock({ $0.isEmpty }) { poller.poll(waiting: true) {} }
        #expect(fired.withLock { $0 } == (0..<3000).filter { $0 % 3 != 0 })
        extendLifetime(timers)
    }

    @Test func aMutedWatchIsNotRetried() throws {
        let poller = try Poller()
        let calls = Lock(0)
        var ends = try DescriptorPair.sockets()
        let near = Socket(ends.takeFirst())
        let far = Socket(ends.takeSecond())
        let watch = try poller.watch(near.descriptor) { _ in calls.withLock { $0 += 1 } }
        try far.send("x")
        poller.poll(waiting: true) {}
        for (isReading, expected) in [(true, 2), (false, 2), (true, 3)] {
            poller.change(watch, reading: isReading)
            poller.retryLast()
            #expect(calls.withLock { $0 } == expected)
        }
        extendLifetime(near)
    }

    @Test func aPromiseHasItsFirstValueOrElseADeadlineOrACancellation() async throws {
        let (promise, timers) = (Promise<Int?>(), try EventLoop.shared().timers)
        #expect(try await promise.value(by: .now + .milliseconds(1), timers: timers) == .none)
        #expect(promise.wait(by: .now + .milliseconds(1)) == .none)
        let cancelled = Task.immediate { try await promise.value(by: .never, timers: timers) }
        let patient = Task.immediate { try await promise.value(by: .never, timers: timers) }
        cancelled.cancel()
        await #expect(throws: CancellationError.self) { try await cancelled.value }
        #expect(promise.fulfill(nil) && !promise.fulfill(2))
        #expect(try await patient.value == .some(nil))
    }
}
