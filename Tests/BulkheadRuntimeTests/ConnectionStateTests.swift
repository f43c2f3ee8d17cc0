import BulkheadManifest
import BulkheadSystem
import Testing

@testable import BulkheadRuntime

private func body(_ count: Int) -> Bytes { [UInt8](repeating: 0, count: count).withUnsafeBytes(Bytes.init(copying:)) }

/// One side of a connection, with a record of how its calls ended.
private final class Side {
    let driver: StateDriver
    private var calls: [String: OutgoingCall] = [:]

    init(_ side: Connection.Side, isGreeted: Bool = true) throws {
        var limits = Limits()
        (limits.windowCalls, limits.windowBytes, limits.messageBytes, limits.sessions) = (2, 100, 150, 2)
        driver = StateDriver(side, limits: limits)
        if isGreeted { try receive(.hello(Limits())) }
        if side == .host { try driver.openSession() } else { try receive(.open(1)) }
        _ = sent()
    }

    var outcomes: [String] {
        driver.settle()
        return driver.completed.map { call, outcome in
            switch outcome {
            case .reply: "\(call.method) reply"
            case .failure: "\(call.method) failure"
            case .cancelled: "\(call.method) cancelled"
            case .error(let error): "\(call.method) \(error.code) \(error.mayHaveRun ? "maybe" : "unrun")"
            }
        }
    }

    func call(_ name: String, bytes: Int = 0, deadline: Instant = .never) throws {
        let call = OutgoingCall(CallHeader(method: name, deadline: deadline.nanoseconds), body: body(bytes))
        calls[name] = call
        call.begin(in: driver.sessions[1]!)
        try driver.state.start(call, in: driver.sessions[1]!)
    }

    func cancel(_ name: String) { driver.state.cancel(calls[name]!, in: driver.sessions[1]!, now: at(0)) }

    func answer(_ id: CallID) {
        driver.state.answer(driver.served.first { $0.id == id }!, failure: nil, body: .empty, now: at(0))
    }

    func receive(_ envelope: Envelope, bytes: Int = 0) throws { try driver.receive(Frame(envelope, body: body(bytes))) }

    /// Returns the method of a call that has become overdue.
    func expire(_ time: Double) -> String? {
        driver.state.timePassed(now: at(time))
        driver.settle()
        if case .overdue(let method) = exchange(&driver.events, with: []).last { return method } else { return nil }
    }

    func close(_ reason: BulkheadError) {
        driver.state.sayGoodbye(reason)
        driver.state.endAllSessions(now: at(0))
    }

    /// The frames that have been sent since the last time.
    func sent() -> [String] {
        driver.settle()
        return exchange(&driver.sent, with: []).map { frame in
            switch frame.envelope {
            case .call(_, _, let header): header.method
            case .cancel(_, let call): "cancel \(call)"
            case .goodbye(let session, let last, _, _): "goodbye \(session) after \(last)"
            default: "other"
            }
        }
    }

    func violation(_ envelope: Envelope, bytes: Int = 0) -> String? {
        do { try receive(envelope, bytes: bytes) } catch { return "\(error)" }
        return nil
    }
}

@Suite struct ConnectionStateTests {
    @Test func aSecondReplyLeavesTheStreamOfTheFirstToEndWithItsConnection() throws {
        let host = try Side(.host)
        try host.call("stream")
        _ = host.sent()
        func reply() throws -> ArrivedStream? {
            var frame = Frame(.reply(1, 1), body: body(2))
            frame.streamCount = 1
            try host.driver.receive(frame)
            return frame.body.attachments?.streams.first as? ArrivedStream
        }
        let stream = try #require(try reply()).stream
        #expect(throws: BulkheadError.self) { try reply() }
        #expect(host.driver.state.take(from: stream) == nil)
        host.close(BulkheadError(code: .protocolViolation, message: ""))
        #expect(host.driver.state.take(from: stream) != nil)
    }

    @Test func callsWaitForTheHelloAndItsLimits() throws {
        let host = try Side(.host, isGreeted: false)
        try host.call("large", bytes: 60)
        try host.call("a")
        try host.call("b")
        #expect(host.sent() == [])
        var granted = Limits()
        (granted.windowCalls, granted.messageBytes) = (1, 50)
        try host.receive(.hello(granted))
        #expect(host.sent() == ["a"])
        #expect(host.outcomes == ["large messageTooLarge unrun"])
    }

    @Test func callsBeyondTheWindowWaitInOrder() throws {
        let host = try Side(.host)
        for name in ["a", "b", "c", "d"] { try host.call(name) }
        #expect(host.sent() == ["a", "b"])
        try host.receive(.reply(1, 2))
        try host.receive(.failure(1, 1, FailureHeader(.thrown)))
        #expect(host.sent() == ["c", "d"])
        #expect(host.outcomes == ["b reply", "a failure"])
    }

    @Test(arguments: [true, false]) func onlyACallThatHasLeftCanBeAnswered(hasLeft: Bool) throws {
        let host = try Side(.host)
        try host.call("a")
        host.driver.isPeerReading = hasLeft
        #expect(host.violation(.reply(1, 1))?.contains("without reading it") == (hasLeft ? nil : true))
    }

    @Test func aMessageLargerThanTheByteWindowGoesAlone() throws {
        let host = try Side(.host)
        try host.call("a", bytes: 10)
        try host.call("large", bytes: 150)
        try host.call("b", bytes: 1)
        #expect(host.sent() == ["a"])
        try host.receive(.reply(1, 1))
        #expect(host.sent() == ["large"])
        #expect(throws: BulkheadError.self) { try host.call("too large", bytes: 151) }
    }

    @Test func aCancelledCallEndsOnceAndKeepsItsPlaceUntilItsFinalFrame() throws {
        let host = try Side(.host)
        for name in ["a", "b", "c", "d"] { try host.call(name) }
        for name in ["a", "a", "c"] { host.cancel(name) }
        #expect(host.sent() == ["a", "b", "cancel 1"])
        try host.receive(.reply(1, 1))
        #expect(host.sent() == ["d"])
        #expect(host.outcomes == ["a cancelled", "c cancelled"])
        host.cancel("b")
        #expect([host.expire(2000), host.expire(3000)] == [nil, "b"])
    }

    @Test func aCancelledCallIsNotStuckWhileAnEarlierOneIsWanted() throws {
        let host = try Side(.host)
        for name in ["long", "queued"] { try host.call(name, deadline: at(60_000)) }
        _ = host.sent()
        host.cancel("queued")
        #expect((2...30).allSatisfy { host.expire(Double($0) * 1000) == nil })
        try host.receive(.reply(1, 1))
        #expect([host.expire(31_000), host.expire(32_000)] == [nil, "queued"])
    }

    @Test func deadlinesEndCallsAndThenMarkThemOverdue() throws {
        let host = try Side(.host)
        try host.call("stuck", deadline: at(100))
        try host.call("late", deadline: at(200))
        try host.call("queued", deadline: at(150))
        #expect(host.driver.state.alarm == at(100))
        #expect([host.expire(100), host.expire(150), host.expire(200)] == [nil, nil, nil])
        #expect(host.outcomes == ["stuck timedOut maybe", "queued timedOut unrun", "late timedOut maybe"])
        #expect(host.sent() == ["stuck", "late", "cancel 1", "cancel 2"])
        try host.receive(.reply(1, 2))
        #expect(host.driver.state.alarm == at(1100))
        #expect([host.expire(1100), host.expire(1200)] == ["stuck", nil])
        #expect(host.driver.state.alarm == .never)
        #expect(host.outcomes.count == 3)
    }

    @Test func aGoodbyeSaysWhichCallsCannotHaveRun() throws {
        let host = try Side(.host)
        for name in ["a", "b", "c"] { try host.call(name) }
        try host.receive(.goodbye(1, lastAccepted: 1, reason: "bye"))
        #expect(host.outcomes == ["a sessionClosed maybe", "b sessionClosed unrun", "c sessionClosed unrun"])
        #expect(host.violation(.reply(1, 2)) == nil)
    }

    @Test(arguments: [1, nil] as [CallID?])
    func aPeerThatLeavesSaysWhichCallsCanBeSentAgain(lastAccepted: CallID?) throws {
        let host = try Side(.host)
        for name in ["a", "b"] { try host.call(name) }
        if let lastAccepted { try host.receive(.goodbye(1, lastAccepted: lastAccepted, reason: "", isClosing: true)) }
        #expect(host.outcomes == [])
        try host.receive(.goodbye(0, lastAccepted: 0, reason: "idle"))
        guard case .failed(let reason) = host.driver.events.last else { throw CancellationError() }
        host.close(reason)
        #expect(
            host.outcomes == ["a sessionClosed \(lastAccepted == nil ? "unrun" : "maybe")", "b sessionClosed unrun"])
    }

    @Test func aCallThatIsHeldIsNotAccepted() throws {
        let helper = try Side(.helper)
        try helper.receive(.call(1, 1, CallHeader()))
        helper.driver.state.isHoldingCalls = true
        try helper.receive(.call(1, 2, CallHeader()))
        helper.close(BulkheadError(code: .sessionClosed, message: "bye"))
        #expect(helper.sent() == ["goodbye 1 after 1", "goodbye 0 after 0"])
    }

    @Test func aNestedCallIsNotHeld() throws {
        let helper = try Side(.helper)
        helper.driver.state.isHoldingCalls = true
        let nested = CallHeader()
        nested.parent = 1
        try helper.receive(.call(1, 1, CallHeader()))
        try helper.receive(.call(1, 2, nested))
        let held = helper.driver.state.callsAtWork
        helper.driver.state.releaseHeldCalls(now: helper.driver.now)
        let released = helper.driver.state.callsAtWork
        #expect(held == 1 && released == 2)
    }

    @Test func aCallThatNeverLeftCannotHaveRun() throws {
        let host = try Side(.host)
        try host.call("a")
        #expect(host.sent() == ["a"])
        try host.call("b")
        let reason = BulkheadError(code: .helperExited, message: "gone")
        for _ in 0..<2 { host.close(reason) }
        #expect(host.outcomes == ["a helperExited maybe", "b helperExited unrun"])
        #expect(throws: BulkheadError.self) { try host.driver.openSession() }
    }

    @Test func aHostRefusesAnswersToNothing() throws {
        let host = try Side(.host)
        try host.call("a")
        #expect(host.violation(.reply(1, 1)) == nil)
        #expect(host.violation(.reply(1, 1))?.contains("not in flight") == true)
        #expect(host.violation(.reply(3, 1))?.contains("never opened") == true)
        #expect(host.violation(.hello(Limits()))?.contains("second hello") == true)
        #expect(host.violation(.open(3))?.contains("may not open") == true)
        #expect(try Side(.host, isGreeted: false).violation(.reply(1, 1))?.contains("not a hello") == true)
    }

    @Test func aReceiverEnforcesItsWindows() throws {
        let helper = try Side(.helper)
        #expect(helper.violation(.call(1, 5, CallHeader()), bytes: 60) == nil)
        #expect(helper.violation(.call(1, 5, CallHeader()))?.contains("came after") == true)
        #expect(helper.violation(.call(1, 6, CallHeader()), bytes: 41)?.contains("100 bytes") == true)
        #expect(helper.violation(.call(1, 7, CallHeader()), bytes: 40) == nil)
        #expect(helper.violation(.call(1, 8, CallHeader()))?.contains("2 calls") == true)
    }

    @Test(arguments: [true, false])
    func unreadAnswersStillFillTheWindow(isPeerReading: Bool) throws {
        let helper = try Side(.helper)
        helper.driver.isPeerReading = isPeerReading
        for id in 1...2 as ClosedRange<CallID> {
            try helper.receive(.call(1, id, CallHeader()))
            helper.answer(id)
        }
        #expect((helper.violation(.call(1, 3, CallHeader())) == nil) == isPeerReading)
    }

    @Test func anEndedSessionCountsUntilItsHandlersFinish() throws {
        let helper = try Side(.helper)
        try helper.receive(.call(1, 1, CallHeader()))
        try helper.receive(.goodbye(1, lastAccepted: 0, reason: ""))
        #expect(helper.driver.cancelled.count == 1)
        try helper.receive(.open(3))
        try helper.receive(.open(5))
        helper.answer(1)
        try helper.receive(.open(7))
        #expect(helper.sent() == ["goodbye 5 after 0"])
    }

    @Test(arguments: [1, 7, 100_000])
    func theOutboxWritesEveryByteInOrder(room: Int) {
        let frames = [0, 10, 40_000, 3, 40_000].map { Frame(.reply(1, 1), body: body($0)) }
        var outbox = Outbox()
        var (expected, written) = ([UInt8](), [UInt8]())
        func write() {
            _ = outbox.send { first, second, _ in
                written += Array(first.prefix(room)) + second.prefix(max(room - first.count, 0))
                return min(room, first.count + second.count)
            }
        }
        for frame in frames {
            var head = ByteBuffer()
            frame.appendHead(to: &head)
            expected += Array(head.bytes) + frame.body.withOwnBytes { Array($0) }
            _ = outbox.append(body: frame.body) { frame.envelope.put(into: &$0, counts: FrameCounts(descriptors: 0)) }
            write()
        }
        while !outbox.isEmpty { write() }
        #expect(written == expected)
    }
}
