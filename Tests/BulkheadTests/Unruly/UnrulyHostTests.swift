import Bulkhead
import BulkheadProbeAPI
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

/// The tests act for hosts of a shared service.
@Suite(.timeLimit(.minutes(5))) struct UnrulyHostTests {
    private let count = CallHeader(method: "count(_:holding:)")

    @Test(arguments: ForgedRows.allCases) func badArgumentsFailOnlyTheirCall(rows: ForgedRows) async throws {
        try await withService { host in
            try await host.write(.call(1, 1, count), rows.body)
            let answer = try await host.answer()
            #expect(answer.contains(rows.complaint), "\(answer)")
            try await host.write(.call(1, 2, count), ForgedRows.honest.body)
            #expect(try await host.answer() == "ok")
        }
    }

    @Test(arguments: ForgedFrame.allCases) func aBadFrameEndsItsConnection(frame: ForgedFrame) async throws {
        try await withService { host in
            try await frame.send(on: host)
            let ending = try await host.ending()
            #expect(ending.contains(frame.complaint), "\(ending)")
        }
    }

    @Test func answeringACallbackTwice() async throws {
        try await withService { host in
            let header = CallHeader(method: "askName(from:)")
            header.caller = 1
            try await host.write(.call(1, 1, header), body(Place.handler))
            let id = try await host.nextCall()
            try await host.write(.reply(1, id), body("a"))
            #expect(try await host.answer() == "ok")
            try await host.write(.reply(1, id), body("a"))
            #expect(try await host.ending().contains("not in flight"))
        }
    }

    @Test func ignoringCredit() async throws {
        try await withService { host in
            let stream = BulkheadStub.Stream<Int>(Flow<Int> { _ in }, writing: { try $0.append($1) })
            try await host.write(.call(1, 1, CallHeader(method: "sumLater(_:)")), body(stream))
            try await host.write(.item(StreamID(session: 1, call: 1, isOfReply: false)), body(1))
            #expect(try await host.ending().contains("than it had credit for"))
        }
    }

    @Test func aFloodOfCalls() async throws {
        try await withService { host in
            let held = ForgedRows.empty(rows: 0, holding: true)
            for id in 1...10_000 as ClosedRange<CallID> {
                guard try await host.write(.call(1, id, count), held) else { break }
            }
            #expect(try await host.ending().contains("more than 256 calls in flight"))
        }
    }

    /// Each takes nearly 6 MiB once it is decoded, and 20 kB to send. Decoding takes so long that many are at it at once.
    @Test func aWindowOfSmallCallsThatEachDecodeToTheLimit() async throws {
        try await withService(mebibytes: 6) { host in
            let held = ForgedRows.empty(rows: 4800, holding: true)
            for id in 1...100 as ClosedRange<CallID> { try await host.write(.call(1, id, count), held) }
            for _ in 1...99 {
                #expect(try await host.answer().contains("would take more memory than the message limit"))
            }
            try host.call("increment(_:)", body("go"), id: 101)
            for _ in 1...2 { #expect(try await host.answer() == "ok") }
            try await host.write(.call(1, 102, count), held)
            #expect(try await host.answer() == "ok")
        }
    }

    @Test func aTypeThatCatchesItsOwnErrorsIsRefusedForWantOfRoomToo() async throws {
        try await withServiceAndBystander { host, bystander in
            let rows = try body(LenientRows(count: 800))
            try await host.write(.call(1, 1, count), ForgedRows.empty(rows: 800, holding: true))
            try await bystander.waitForCount(of: "held", toReach: 1)
            try host.call("count(leniently:)", rows, id: 2)
            #expect(try await host.answer().contains("would take more memory than the message limit"))
            try host.call("increment(_:)", body("go"), id: 3)
            for _ in 1...2 { #expect(try await host.answer() == "ok") }
            try host.call("count(leniently:)", rows, id: 4)
            #expect(try await host.answer() == "ok")
        }
    }

    @Test func aFullWindowInEachOfManySessions() async throws {
        try await withService { host in
            let held = try body(all: [true, Data(count: 1_000_000)])
            let hold = CallHeader(method: "hold(heedingCancellation:)")
            for session in stride(from: 3, to: 200, by: 2) as StrideTo<SessionID> {
                try await host.write(.open(session))
                try await host.write(.call(session, 1, hold), held)
            }
            for _ in 1...91 { #expect(try await host.answer().contains("more than 4 call windows")) }
        }
    }

    /// Answering all at once would take 230 MB.
    @Test func neverReadingHoldsCallsBackUntilItDoes() async throws {
        try await withService { host in
            for id in 1...256 as ClosedRange<CallID> {
                try await host.write(.call(1, id, CallHeader(method: "zeros(count:)")), body(900_000))
            }
            try await host.wait(for: POLLIN)
            try await Task.sleep(for: .milliseconds(300))
            for _ in 1...256 { #expect(try await host.answer() == "ok") }
        }
    }

    /// If they waited until all had been read, newer calls could keep them waiting for ever.
    @Test func callsThatWereHeldBackStartAsSoonAsThereIsRoom() async throws {
        try await withServiceAndBystander { host, bystander in
            for id in 1...20 as ClosedRange<CallID> {
                try await host.write(.call(1, id, CallHeader(method: "zeros(count:)")), body(900_000))
            }
            for read in 1...18 {
                #expect(try await host.answer() == "ok")
                try await bystander.waitForCount(of: "returned", toReach: read + 2)
            }
        }
    }

    /// They have all started before the first answers, so they can't be held back.
    @Test func neverReadingFailsTheAnswersThatThereIsNoRoomFor() async throws {
        try await withServiceAndBystander { host, bystander in
            let header = CallHeader(method: "zeros(count:)")
            header.metadata["hold"] = "yes"
            for id in 1...200 as ClosedRange<CallID> { try await host.write(.call(1, id, header), body(900_000)) }
            try host.call("increment(_:)", body("go"), id: 201)
            try await bystander.waitForCount(of: "returned", toReach: 200)
            var answers: Set<String> = []
            for _ in 1...201 { answers.insert(try await host.answer()) }
            #expect(answers == ["ok", "More than 8 call windows of answers are waiting for the caller to read."])
        }
    }

    /// They come to ten times as much as may wait for a host that doesn't read.
    @Test(arguments: [true, false]) func answersThatComeAllAtOnceWaitForAHostThatReads(isShared: Bool) async throws {
        func ask(_ host: RawPeer) async throws {
            let header = CallHeader(method: "zeros(count:)")
            header.metadata["hold"] = "yes"
            for id in 1...200 as ClosedRange<CallID> { try await host.write(.call(1, id, header), body(900_000)) }
            try host.call("increment(_:)", body("go"), id: 201)
            // A helper with one host waits for as long as that host takes.
            if !isShared { try await Task.sleep(for: .seconds(5)) }
            #expect(try await host.answers(201) == ["ok"])
        }
        guard !isShared else { return try await withService(ask) }
        let (helper, host) = try start("BulkheadWorkHelper", asService: false)
        try host.greet()
        try await ask(host)
        host.socket.shutDown()
        #expect(try await helper.finish() == 0)
    }

    @Test func aByteASecond() async throws {
        try await withService { host in
            for byte in RawPeer.bytes(of: Frame(.call(1, 1, count), body: ForgedRows.honest.body)) {
                guard try await host.write([byte]) else { break }
                try await Task.sleep(for: .seconds(1))
            }
            #expect(try await host.ending().contains("took too long to send a frame"))
        }
    }

    @Test(arguments: [true, false]) func aShrinkingBuffer(isSealed: Bool) async throws {
        try await withService { host in
            let (body, shrink) = try forgedBuffer(isSealed: isSealed)
            try host.call("inverted(_:)", body)
            #expect(shrink() != isSealed)
            #expect(try await host.answer().contains(isSealed ? "ok" : "sealed"))
        }
    }
}

@Suite(.timeLimit(.minutes(5))) struct UnrulyHostOfCTests {
    @Test(arguments: ForgedRows.allCases) func badArgumentsFailOnlyTheirCall(rows: ForgedRows) async throws {
        let (helper, host) = try start("BulkheadPuppet", asService: false)
        defer { host.socket.shutDown() }
        try host.greet()
        let count = CallHeader(method: "count(_:holding:)")
        try await host.write(.call(1, 1, count), rows.body)
        // Values are read where they lie, and so take no memory.
        let own: [ForgedRows: String] = [
            .lyingLength: "not a valid", .deep: "too deep", .deepInAnIgnoredField: "too deep", .smallButHuge: "ok",
            .hugeTableOfNames: "ok",
        ]
        let answer = try await host.answer()
        #expect(answer.contains(own[rows] ?? rows.complaint), "\(answer) \(helper.errors)")
        try await host.write(.call(1, 2, count), ForgedRows.honest.body)
        #expect(try await host.answer() == "ok")
    }

    @Test func aTableOfNamesThatWouldTakeTooMuchMemory() async throws {
        let (helper, host) = try start("BulkheadPuppet", asService: false)
        defer { host.socket.shutDown() }
        try host.greet()
        let emptyNames = [UInt16](repeating: 0x0A, count: 200_000).withUnsafeBytes(Bytes.init(copying:))
        try await host.write(.call(1, 1, CallHeader(method: "count(_:holding:)")), emptyNames)
        #expect(try await host.answer().contains("too much memory"), "\(helper.errors)")
    }

    @Test(arguments: ForgedFrame.allCases.filter { $0 != .badMethodName && !$0.isAboutObjects })
    func aBadFrameEndsTheHelper(frame: ForgedFrame) async throws {
        let (helper, host) = try start("BulkheadPuppet", asService: false)
        try host.greet()
        try await frame.send(on: host)
        #expect(try await helper.finish() == 1 && helper.errors.contains(frame.complaint), "\(helper.errors)")
    }

    @Test(arguments: [true, false]) func aShrinkingBuffer(isSealed: Bool) async throws {
        let (helper, host) = try start("BulkheadPuppet", asService: false)
        defer { host.socket.shutDown() }
        try host.greet()
        try host.call("inverted(_:)", forgedBuffer(isSealed: isSealed).body)
        #expect(try await host.answer().contains(isSealed ? "ok" : "sealed"), "\(helper.errors)")
    }

    @Test func aCallPastItsDeadlineNeverStarts() async throws {
        let (helper, host) = try start("BulkheadPuppet", asService: false)
        try host.greet()
        try await host.write(.call(1, 1, CallHeader(method: "misbehave(_:)", deadline: 1)), body("abort"))
        #expect(try await host.answer().contains("its deadline has passed"))
        try await host.write(.goodbye(0, lastAccepted: 0, reason: ""))
        #expect(try await helper.finish() == 0)
    }

    @Test func itRefusesToBeASharedService() async throws {
        let (helper, _) = try start("BulkheadPuppet", asService: true)
        #expect(try await helper.finish() == 1 && helper.errors.contains("can't be a shared service"))
    }
}
