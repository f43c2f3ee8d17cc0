import Bulkhead
import BulkheadManifest
import BulkheadProbeAPI
import BulkheadProbeKit
import BulkheadSystem
import BulkheadWorkshopAPI
import Foundation
import Testing

@testable import BulkheadHelper

/// What needs no manager. Tests/EndToEnd/systemd/service.sh has the rest.
@Suite(.timeLimit(.minutes(5))) struct ServiceTests {
    func instance(of identity: AppExtensionIdentity, at point: AppExtensionPoint) -> HelperInstance? {
        point.helpers.running.first { $0.identity == identity }
    }

    @Test func anActivityKeepsAHelperUntilItEnds() async throws {
        let identity = privateHelper(for: .drowsy, executable: "BulkheadWorkshopHelper")
        let workshop = WorkshopClient(at: .drowsy, identity)
        _ = try await workshop.perform(.stay, with: "a job\u{1B}")
        let helper = try #require(instance(of: identity, at: .drowsy))
        try await Task.sleep(for: .seconds(1))
        #expect(try await workshop.processID() == helper.processID)
        #expect(
            helper.activities.count == 1 && helper.activities[0].hasPrefix("a job")
                && !helper.activities[0].contains("\u{1B}"))
        _ = try await workshop.perform(.stay, with: "")
        try await eventually { !exists(helper.processID!) }
    }

    @Test func aBusyHelperCanBeStoppedAndIsToldFirst() async throws {
        let identity = privateHelper(for: .drowsy, executable: "BulkheadWorkshopHelper")
        let events = AppExtensionPoint.drowsy.helpers.events()
        _ = try await WorkshopClient(at: .drowsy, identity).perform(.stay, with: "a job")
        let helper = try #require(instance(of: identity, at: .drowsy))
        await helper.stop()
        for await event in events {
            guard case .exited(let instance, _, let exit) = event, instance.id == helper.id else { continue }
            #expect(exit.status == 0 && exit.standardError == "It will stop.")
            #expect(
                "\(event)".wholeMatch(of: /Probe #\d+ \(process \d+\) ended: The host stopped the helper 'Probe'./)
                    != nil)
            break
        }
    }

    @Test func onlyACallbackClientThatIsKeptCounts() async throws {
        let identity = workHelper(for: .work)
        let work = WorkClient(at: .work, identity, host: Desk())
        _ = try await work.askName(from: .handler)
        try await eventually { instance(of: identity, at: .work)?.activities == [] }
        _ = try await work.askName(from: .keptClient)
        #expect(instance(of: identity, at: .work)?.activities == ["a kept callback client"])
    }

    @Test func activitiesTakeNoPlaceInTheWindow() async throws {
        let identity = workHelper(for: .single)
        let work = WorkClient(at: .single, identity, host: Desk())
        for reason in ["one", "two", nil, "three"] {
            try await work.stay(for: reason)
            try await eventually { instance(of: identity, at: .single)?.activities == [reason].compactMap(\.self) }
            #expect(try await work.names(count: 2).all() == ["Ada", "Ada"])
        }
    }

    @Test func aSharedHelperUsesOtherPointsWhenLaunchedDirectly() async throws {
        #expect(try await WorkshopClient(at: .communal).perform(.relay, with: "bare") == "09:00")
    }

    @Test func statisticsCountCallsAndWhatHelpersUsed() async throws {
        let host = products.appending(path: "BulkheadWorkshopHost").path
        for point in ["bare", "workshop", "free"] {
            let line = try await runHost(point, "statistics", at: host).joined()
            #expect(line.wholeMatch(of: /1 call, 1 launch, 0 crashes, peak of [1-9]\d* MiB/) != nil, "\(line)")
        }
        #expect(
            try await runHost("bare", "statistics", "abort", at: host).first?.hasPrefix(
                "2 call, 1 launch, 1 crashes, [helperExited: 1]") == true)
    }

    @Test func aBlockingCallHasItsResultAndItsErrors() async throws {
        @Sendable func onThread<Value: Sendable>(_ body: @escaping @Sendable () throws -> Value) async throws -> Value {
            try await withCheckedThrowingContinuation { waiter in
                Foundation.Thread.detachNewThread { waiter.resume(with: Result(catching: body)) }
            }
        }
        let work = makeWork(host: Desk())
        @Sendable func ask() throws -> String { try work.blocking { try await $0.askName(from: .handler) } }
        #expect(try await onThread(ask) == "Ada")
        #expect(try await failure { try ask() }.code == .misuse)
        let late = try await failure {
            try await onThread {
                try work.with(timeout: .milliseconds(50)).blocking { try await $0.hold(heedingCancellation: true) }
            }
        }
        #expect(late.code == .timedOut)
    }

    @Test func aStoppingServiceHoldsNoCallForLong() {
        let start = Instant(nanoseconds: 0)
        var rule = StopRule(now: start, streamGrace: .seconds(1), callTime: .seconds(60))
        func steps(at seconds: Int, calls: Int, streams: Int = 0, isStalled: Bool = false) -> [StopRule.Step] {
            var (steps, streams) = ([StopRule.Step](), streams)
            while steps.last != .close, steps.last != .endCalls {
                let step = rule.next(
                    calls: calls, streams: streams, hasUnsentAnswers: false, hasStalledHost: isStalled,
                    now: start + .seconds(seconds))
                if step == .wait { break }
                if step == .endStreams { streams = 0 }
                steps.append(step)
            }
            return steps
        }
        #expect(steps(at: 0, calls: 1, streams: 1) == [.holdCalls])
        #expect(steps(at: 1, calls: 1, streams: 1) == [.endStreams])
        #expect(steps(at: 2, calls: 1) == [.releaseCalls])
        #expect(steps(at: 3, calls: 1, streams: 1) == [])
        let busy = rule
        #expect(steps(at: 4, calls: 0, streams: 1) == [.holdCalls, .endStreams, .close])
        rule = busy
        #expect(steps(at: 7, calls: 1) == [.holdCalls])
        #expect(steps(at: 8, calls: 0, isStalled: true) == [.releaseCalls])
        #expect(steps(at: 59, calls: 0, isStalled: true) == [])
        #expect(steps(at: 60, calls: 0, isStalled: true) == [.holdCalls, .close])
        rule = busy
        #expect(steps(at: 60, calls: 1) == [.holdCalls])
        #expect(steps(at: 119, calls: 1) == [])
        #expect(steps(at: 120, calls: 1) == [.endCalls])
    }
}
