import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation
import Testing

@Suite(.timeLimit(.minutes(5))) struct StreamTests {
    let work = makeWork()

    @Test(arguments: [0, 1, 8, 9, 3000])
    func aResultStreamGivesEveryItemInOrder(count: Int) async throws {
        let numbers = try await makeWork(at: .narrow).numbers(upTo: count, thenThrow: nil)
        #expect(try await numbers.all() == Array(stride(from: 1, through: count, by: 1)))
    }

    @Test func streamsCrossBothWaysInsideTuplesAndOptionals() async throws {
        let (title, pairs) = try await work.zipped(stream(of: 1...3), stream(of: ["a", "b"]))
        #expect(title == "pairs")
        #expect(try await pairs.all().map { "\($0)\($1 ?? "-")" } == ["1a", "2b", "3-"])
        #expect(try await work.zipped(stream(of: 1...2000), nil).pairs.all().map(\.0) == Array(1...2000))
    }

    @Test func anErrorFollowsTheItemsAndKeepsItsType() async throws {
        var seen: [Int] = []
        await #expect(throws: ProbeError.refused(reason: "asked to")) {
            for try await number in try await work.numbers(upTo: 3, thenThrow: .declared) { seen.append(number) }
        }
        #expect(seen == [1, 2, 3])
        let other = try await failure { try await work.numbers(upTo: 0, thenThrow: .undeclared("odd")).all() }
        #expect(other.code == .remote && other.message.contains("odd"))
        let failing = Flow<Int> { $0.finish(throwing: ProbeError.Detail()) }
        await #expect(throws: ProbeError.Detail()) { try await work.sum(failing, atMost: 5) }
    }

    @Test func aProducerRunsAheadOnlyAsFarAsItsWindowOfItems() async throws {
        let narrow = makeWork(at: .narrow)
        var numbers = try await narrow.numbers(upTo: .max, thenThrow: nil).makeAsyncIterator()
        #expect(try await narrow.count(of: "produced") == 0)
        #expect(try await numbers.next() == 1)
        // Eight have been sent, and the ninth is waiting to be taken.
        try await eventually { try await narrow.count(of: "produced") == 9 }
        try await Task.sleep(for: .milliseconds(100))
        #expect(try await narrow.count(of: "produced") == 9)
        #expect(try await numbers.next() == 2)
    }

    @Test(arguments: [(300 << 10, 4), (5 << 20, 2)])
    func orOfBytes(bytes: Int, expected: Int) async throws {
        let narrow = makeWork(at: .narrow)
        var chunks = try await narrow.chunks(count: 100, bytes: bytes).makeAsyncIterator()
        #expect(try await chunks.next()?.count == bytes)
        // An item that is larger than the window gives all of its credit back as soon as it is read.
        try await eventually { try await narrow.count(of: "produced") == expected }
        try await Task.sleep(for: .milliseconds(100))
        #expect(try await narrow.count(of: "produced") == expected)
        #expect(try await chunks.next()?.count == bytes)
    }

    @Test func onlyTwoBuffersRunAhead() async throws {
        var buffers = try await work.buffers(count: 2000).makeAsyncIterator()
        #expect(try await buffers.next()?.first == 1)
        try await eventually { try await work.count(of: "produced") == 3 }
        try await Task.sleep(for: .milliseconds(100))
        #expect(try await work.count(of: "produced") == 3)
        var count = 1
        while try await buffers.next() != nil { count += 1 }
        #expect(count == 2000)
    }

    @Test func aGibibyteOfferedToAStalledReaderKeepsBothSidesSmall() async throws {
        let lines = try await runHost("work", "stall")
        #expect(lines.first == "1024 1024")
        let peaks = try #require(lines.last).split(separator: " ").compactMap { Int($0) }
        #expect(peaks.count == 2 && peaks.allSatisfy { $0 < 100 }, "\(lines)")
    }

    @Test func stalledStreamsHoldNoPlaceInTheCallWindow() async throws {
        let narrow = makeWork(at: .narrow)
        var stalled: [Flow<Int>.Iterator] = []
        for _ in 0..<10 {
            stalled.append(try await narrow.numbers(upTo: .max, thenThrow: nil).makeAsyncIterator())
            #expect(try await stalled[stalled.count - 1].next() == 1)
        }
        #expect(try await narrow.sum(stream(of: 1...100), atMost: 100) == 5050)
        #expect(try await stalled[0].next() == 2)
    }

    @Test func breakingOutDroppingOrCancellingStopsTheProducer() async throws {
        for try await _ in try await work.numbers(upTo: .max, thenThrow: nil) { break }
        try await eventually { try await work.count(of: "stopped") == 1 }

        _ = try await work.silence()
        try await eventually { try await work.count(of: "stopped") == 2 }

        let numbers = try await work.numbers(upTo: .max, thenThrow: nil)
        let progress = Counts()
        let reader = Task { for try await _ in numbers { progress.add("read") } }
        try await eventually { progress["read"] > 0 }
        reader.cancel()
        try await eventually { try await work.count(of: "stopped") == 3 }
        extendLifetime(numbers)
    }

    @Test func aHandlerThatStopsReadingStopsTheHostsProducer() async throws {
        let counts = Counts()
        let (numbers, feed) = Flow<Int>.makeStream()
        feed.onTermination = { _ in counts.add("stopped") }
        for number in 1...3 { feed.yield(number) }
        #expect(try await work.sum(numbers, atMost: 2) == 3)
        try await eventually { counts["stopped"] == 1 }
        extendLifetime(numbers)
    }

    @Test func cancellingACallStopsItsStreams() async throws {
        let counts = Counts()
        let chunks = Flow<Data> { feed in
            feed.yield(Data())
            feed.onTermination = { _ in counts.add("stopped") }
        }
        let call = Task { try await work.stall(on: chunks) }
        try await eventually { try await work.count(of: "held") == 1 }
        call.cancel()
        await #expect(throws: CancellationError.self) { try await call.value }
        try await eventually { counts["stopped"] == 1 }
    }

    @Test func aCrashEndsAStreamWithItsReasonAfterWhatHadArrived() async throws {
        var numbers = try await work.numbers(upTo: .max, thenThrow: nil).makeAsyncIterator()
        #expect(try await numbers.next() == 1)
        _ = try await failure { try await work.crash() }
        var last = 1
        let error = try await #require(throws: BulkheadError.self) {
            while let number = try await numbers.next() { last = last + 1 == number ? number : -1 }
        }
        #expect(last > 0 && error.code == .helperExited && error.helperExit?.signal == SIGABRT && error.mayHaveRun)
    }

    @Test func aCallHasItsTimeOnlyOnceItsStreamsHaveEnded() async throws {
        let hasty = makeWork(at: .hasty)
        let slow = Flow<Int>(sending: { send in
            try await Task.sleep(for: .seconds(2.5))
            try await send(7)
        })
        async let sum = hasty.sum(slow, atMost: 5)
        async let chosen = failure { try await work.with(timeout: .milliseconds(500)).sum(Flow { _ in }, atMost: 1) }
        #expect(try await failure { try await hasty.stall(on: stream(of: [Data()])) }.code == .timedOut)
        #expect(try await (sum, chosen.code) == (7, .timedOut))
    }

    @Test func aCallThatNeverReadsItsStreamTimesOut() async throws {
        #expect(try await failure { try await makeWork(at: .hasty).sumLater(stream(of: [1])) }.code == .timedOut)
    }

    @Test func producersThatBlockStallNoOtherStream() async throws {
        var blocked: [Flow<Int>.Iterator] = []
        for index in 0..<16 {
            blocked.append(try await work.blockingProducer().makeAsyncIterator())
            #expect(try await blocked[index].next() == 1)
        }
        try await eventually { try await work.count(of: "held") == 16 }
        #expect(try await work.numbers(upTo: 2, thenThrow: nil).all() == [1, 2])
        try await work.increment("go")
    }

    @Test func anOpenStreamKeepsAHelperFromIdling() async throws {
        let sleepy = makeWork(at: .sleepy)
        var numbers = try await sleepy.numbers(upTo: 2000, thenThrow: nil).makeAsyncIterator()
        let helper = try await sleepy.processID()
        try await Task.sleep(for: .milliseconds(200))
        var last = 0
        while let number = try await numbers.next() { last = number }
        #expect(last == 2000)
        try await eventually { !exists(helper) }
    }

    @Test func thereIsALimitToOpenStreams() async throws {
        var open: [Flow<Int>] = []
        for _ in 0..<1024 { open.append(try await work.silence()) }
        #expect(try await failure { try await work.silence() }.code == .overloaded)
        open.removeAll()
        try await eventually { try await work.count(of: "stopped") == 1025 }
        #expect(try await work.numbers(upTo: 1, thenThrow: nil).all() == [1])
    }

    @Test func anItemThatIsTooLargeFailsOnlyItsStream() async throws {
        let tight = makeWork(at: .tight)
        let helper = try await tight.processID()
        #expect(try await failure { try await tight.chunks(count: 1, bytes: 2 << 20).all() }.code == .messageTooLarge)
        #expect(try await tight.processID() == helper)
    }
}
