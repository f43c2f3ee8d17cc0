import Bulkhead
import BulkheadProbeAPI
import BulkheadProbeKit
import Foundation
import Synchronization
import Testing

private final class Reports: Sendable {
    private let stored = Mutex<[Int]>([])

    var numbers: [Int] { stored.withLock { $0 } }

    @Sendable func add(_ number: Int, _: Data) { stored.withLock { $0.append(number) } }
}

private func block(on gate: DispatchSemaphore) { gate.wait() }

@Suite(.timeLimit(.minutes(5))) struct ClosureTests {
    let work = makeWork()
    private let reports = Reports()

    @Test func anAsyncClosureAnswersThrowsAndCallsAgain() async throws {
        #expect(try await work.map([1, 2]) { try await work.successor(of: $0, afterMilliseconds: 0) } == [2, 3])
        await #expect(throws: ProbeError.refused(reason: "no")) {
            try await work.map([1]) { _ in throw ProbeError.refused(reason: "no") }
        }
        let seen = Counts()
        try await work.visit(["a", "b"]) { seen.add(try await $0.name()) }
        try await work.visit(["c"], by: nil)
        #expect(seen["a"] == 1 && seen["b"] == 1)
        try await work.waitForLedgers(0)
    }

    @Test func cancellingACallCancelsItsClosure() async throws {
        let seen = Counts()
        let call = Task {
            try await work.map([1]) { number in
                seen.add("began")
                defer { seen.add("ended") }
                try await Task.sleep(for: .seconds(600))
                return number
            }
        }
        try await eventually { seen["began"] == 1 }
        call.cancel()
        try await eventually { seen["ended"] == 1 }
    }

    /// The quick calls before each make it likely that the closure runs on the caller's own thread.
    @Test(arguments: [BulkheadError.Code.timedOut, nil]) func aCallEndsWhileItsClosureBlocks(code: BulkheadError.Code?)
        async throws
    {
        for _ in 1...5 {
            let (gate, seen) = (DispatchSemaphore(value: 0), Counts())
            defer { gate.signal() }
            let call = Task {
                for _ in 1...50 { _ = try await work.map([1]) { $0 } }
                return try await work.with(timeout: code == nil ? .seconds(600) : .milliseconds(200)).map([1]) {
                    seen.add("began")
                    block(on: gate)
                    return $0
                }
            }
            if let code {
                #expect(try await failure { try await call.value }.code == code)
            } else {
                try await eventually { seen["began"] == 1 }
                call.cancel()
                await #expect(throws: CancellationError.self) { try await call.value }
            }
        }
    }

    @Test func longRunsOfCallbacksFitTheStack() async throws {
        let numbers = Array(1...3000)
        #expect(try await work.map(numbers) { $0 } == numbers)
        for number in numbers { #expect(try await work.map([number]) { -$0 } == [-number]) }
    }

    @Test func closuresAreResultsToo() async throws {
        let (add, sink) = try await work.closures(adding: 10)
        #expect(try await add(1) == 11)
        for number in 1...1000 { sink(number) }
        try await eventually { try await work.count(of: "sunk") == 500_500 }
        _ = try await failure { try await work.crash() }
        sink(1)
        #expect(try await failure { try await add(1) }.code == .helperExited)
        #expect(try await work.count(of: "sunk") == 0)
    }

    @Test(arguments: [1, 20_000]) func reportsComeInOrderBeforeTheResult(count: Int) async throws {
        try await work.count(to: count, then: .returning, progress: reports.add)
        #expect(reports.numbers == Array(1...count))
    }

    @Test(arguments: [Sequel.throwing, .crashing]) func reportsComeBeforeAFailureToo(sequel: Sequel) async throws {
        await #expect(throws: (any Error).self) {
            try await work.count(to: 20, then: sequel) { number, data in
                usleep(1000)
                reports.add(number, data)
            }
        }
        #expect(reports.numbers == Array(1...20))
    }

    @Test func reportsGoOnAfterTheirCallAndThenTheClosureIsReleased() async throws {
        let local = Worker()
        try await work.countLater(to: 5000) { [book = Book("captured", of: local)] in
            extendLifetime(book)
            reports.add($0, Data())
        }
        try await work.increment("returned")
        try await eventually { local.counts["ledgers"] == 0 }
        #expect(reports.numbers == Array(1...5000))
    }

    @Test func aSlowClosureHoldsItsCallerBackAndNoOtherCall() async throws {
        let gate = DispatchSemaphore(value: 0)
        let call = Task {
            try await work.count(to: 20_000, then: .returning) { number, data in
                if number == 1 { gate.wait() }
                reports.add(number, data)
            }
        }
        try await eventually { try await work.count(of: "reported") > 1000 }
        try await Task.sleep(for: .milliseconds(300))
        #expect(try await work.count(of: "reported") <= 2048)
        gate.signal()
        try await call.value
        #expect(reports.numbers == Array(1...20_000))
    }

    @Test func cancellingFreesAHandlerThatWaitsForItsClosure() async throws {
        let gate = DispatchSemaphore(value: 0)
        defer { gate.signal() }
        let ledger = try await work.ledger(named: "a")
        let call = Task {
            try await work.count(to: 20_000, then: .returning) { number, _ in if number == 1 { gate.wait() } }
        }
        try await eventually { try await work.count(of: "reported") > 1900 }
        call.cancel()
        await #expect(throws: CancellationError.self) { try await call.value }
        try await Task.sleep(for: .seconds(4))
        #expect(try await ledger.name() == "a")
    }

    @Test func aSlowClosureThatIsMakingProgressKeepsItsSession() async throws {
        let ledger = try await work.ledger(named: "a")
        let sink = try await work.with(timeout: .seconds(4)).slowSink()
        await withUnsafeContinuation { done in
            Thread.detachNewThread {
                for _ in 1...2100 { sink() }
                done.resume()
            }
        }
        #expect(try await ledger.name() == "a")
    }

    @Test func aReportThatCannotBeSentFailsItsCall() async throws {
        let error = try await failure { try await work.count(to: 3, then: .overflowing, progress: reports.add) }
        #expect(error.code == .messageTooLarge && error.message.contains("one-way closure"), "\(error)")
        #expect(reports.numbers == [1, 2, 3])
    }

    @Test func closuresWorkThroughAWindowOfOneCall() async throws {
        let single = makeWork(at: .single)
        #expect(try await single.map([1, 2]) { try await single.successor(of: $0, afterMilliseconds: 0) } == [2, 3])
        try await single.count(to: 5000, then: .returning, progress: reports.add)
        #expect(reports.numbers.count == 5000)
    }
}
