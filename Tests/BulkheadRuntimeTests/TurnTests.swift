import BulkheadSystem
import Testing

@testable import BulkheadRuntime

@Suite struct WriteRuleTests {
    private func queue(_ rule: inout WriteRule, bytes: Int = 100, loopPromises: Bool = false) -> Bool {
        rule.callWasQueued()
        return rule.framesWereQueued(waitingBytes: bytes) { loopPromises }
    }

    @Test func aFrameIsWrittenAtOnceByOneThread() {
        var rule = WriteRule()
        #expect([queue(&rule), queue(&rule), rule.flush(hasFrames: true, retrying: true)] == [true, false, false])
    }

    @Test(arguments: [true, false]) func framesWaitForAPromisedFlush(byLoop: Bool) {
        var rule = WriteRule()
        if !byLoop { rule.promiseFlush() }
        #expect(
            [queue(&rule, loopPromises: byLoop), queue(&rule), rule.flush(hasFrames: true)] == [false, false, true])
        rule.writer = .nobody
        #expect([queue(&rule)] == [true])
    }

    @Test func butNotOnceTheyFillAWrite() {
        var rule = WriteRule()
        rule.promiseFlush()
        let writes = (1...WriteRule.fullWriteCalls).map { _ in queue(&rule) }
        #expect(writes.firstIndex(of: true) == WriteRule.fullWriteCalls - 1)
        rule.writer = .nobody
        #expect([queue(&rule), queue(&rule, bytes: WriteRule.fullWriteBytes)] == [false, true])
    }

    @Test func aFullSocketIsTriedAgainOnlyWhenAsked() {
        var rule = WriteRule()
        rule.writer = .waitingForRoom
        let writes = [queue(&rule), rule.flush(hasFrames: true), rule.flush(hasFrames: true, retrying: true)]
        #expect(writes == [false, false, true])
    }
}

@Suite struct ReadRuleTests {
    private func makeRule() -> ReadRule { ReadRule(allowsFollowUps: true, mayPoll: false) }

    /// A whole turn of a caller that sleeps on the socket. Returns whether it got one.
    @discardableResult
    private func call(_ rule: inout ReadRule, at time: Double, hit: Bool = true) -> Bool {
        guard rule.callWasQueued(isAlone: true, isSmall: true) != nil else { return false }
        rule.muteLoop()
        rule.finish(luck: ReadRule.Luck(sleeping: hit), isQuiet: hit, now: at(time))
        return true
    }

    @Test func thereIsOneReaderAtATime() {
        var rule = makeRule()
        #expect([rule.beginOnLoop(woken: true), call(&rule, at: 0)] == [true, false])
        rule.finish(luck: ReadRule.Luck(), isQuiet: false, now: at(0))
        #expect([rule.callWasQueued(isAlone: true, isSmall: true) != nil, rule.isLoopWatching] == [true, true])
        #expect([rule.beginOnLoop(woken: true), rule.isLoopWatching, call(&rule, at: 0)] == [false, false, false])
        rule.finish(luck: ReadRule.Luck(), isQuiet: false, now: at(0))
        #expect(rule.isLoopWatching)
    }

    @Test(arguments: [(0.5, false, true), (5, false, false), (0.5, true, false)])
    func onlyASteadyCallerOfAQuietPeerKeepsTheInput(gap: Double, peerMakesCalls: Bool, isKept: Bool) {
        var rule = makeRule()
        rule.peerMakesCalls = peerMakesCalls
        call(&rule, at: 0)
        #expect(rule.isLoopWatching && !rule.needsLoanCheck)
        call(&rule, at: gap)
        #expect(rule.needsLoanCheck == isKept && rule.isLoopWatching != isKept)
    }

    @Test func aLoanEndsOnceItGoesUnused() {
        var rule = makeRule()
        for time in [0, 0.1] { call(&rule, at: time) }
        rule.checkLoan()
        #expect(!rule.isLoopWatching)
        rule.checkLoan()
        #expect(rule.isLoopWatching && !rule.needsLoanCheck)
    }

    @Test func aCallerThatWaitsInVainTriesLessOften() {
        var rule = makeRule()
        let tries = (0..<100).count { call(&rule, at: Double($0), hit: false) }
        #expect(tries < 10 && rule.isLoopWatching)
    }

    @Test func aFollowUpReadsForEveryoneUnlessItIsLate() {
        var rule = makeRule()
        #expect([rule.requestFollowUp(), rule.requestFollowUp()] == [true, false])
        #expect([call(&rule, at: 0), rule.beginOnLoop(woken: true), rule.isLoopWatching] == [false, false, false])
        for _ in 0..<2 { rule.checkLoan() }
        #expect([rule.isLoopWatching, rule.requestFollowUp(), rule.beginOnLoop(woken: true)] == [true, false, true])
        rule.finish(luck: ReadRule.Luck(), isQuiet: false, now: at(3))
        #expect([rule.followUpBegan(awaitsReplies: true) != nil, rule.requestFollowUp()] == [true, true])
    }

    @Test func nobodyReadsWhileItIsPaused() {
        var rule = makeRule()
        rule.isPaused = true
        #expect([rule.beginOnLoop(woken: true), call(&rule, at: 0), rule.isLoopWatching] == [false, false, false])
    }
}
