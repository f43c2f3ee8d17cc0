internal import BulkheadManifest
internal import BulkheadPeers
internal import BulkheadRuntime
internal import BulkheadSystem

/// A helper that serves every host. Its supervisor hands it their sockets, and it alone decides when to exit.
///
/// It loses no call by exiting. Its goodbye tells each host which calls to send again, and the supervisor keeps a
/// socket for the next helper until this one has acknowledged it.
final class SharedService: Sendable {
    struct Settings {
        let idleTime: Duration
        /// How long a handler may ignore its cancellation before the service is replaced, if it holds up no call.
        let stuckTime: Duration
        let streamGrace: Duration

        /// Nil unless this process is a shared service.
        static func fromEnvironment() -> Settings? {
            func duration(_ name: String) -> Duration? {
                guard let text = CurrentProcess.environmentValue(name) else { return nil }
                guard let count = Int(text), count > 0 else { HelperProcess.fail("\(name) must be a positive number.") }
                return .milliseconds(count)
            }
            guard let idleTime = duration(Handover.idleVariable) else { return nil }
            return Settings(
                idleTime: idleTime, stuckTime: duration(Handover.stuckVariable) ?? .seconds(60),
                streamGrace: duration(Handover.streamGraceVariable)
                    ?? .milliseconds(Policy.usualStreamGraceMilliseconds))
        }
    }

    private enum Phase {
        case serving
        case stopping(StopRule)
        case exiting
    }

    private struct State {
        var phase: Phase = .serving
        var watch: Poller.Watch?
        /// Each with when it came.
        var hosts: [(connection: Connection, arrival: Instant)] = []
        var lastUse: Instant = .now
        var isStuck: Bool = false
        var hadActivities: Bool = false
        /// The calls of hosts that have gone.
        var served: Int = 0
        var status: String = ""
    }

    /// How long a host has to make its first call, however short the idle time.
    private static let arrivalGrace: Duration = .seconds(1)
    /// How often it looks at its work while it has hosts, and while it is stopping.
    private static let reviewTimes: (serving: Duration, stopping: Duration) = (.seconds(1), .milliseconds(10))
    private static let stopMessage: String = "The service was stopped."
    private static let stuckMessage: String = "The service was ended, because a cancelled call went on running in it."

    private let channel: Socket
    private let policy: Settings
    private let loop: EventLoop
    private let timer: Alarm = Alarm()
    private let offers: SessionOffers
    /// Only the event loop's callbacks take this, one at a time, so it can be held while acting.
    private let state: Lock<State> = Lock(State())

    init(channel: consuming Socket, policy: Settings, loop: EventLoop, offers: SessionOffers) {
        self.channel = channel
        (self.policy, self.loop, self.offers) = (policy, loop, offers)
    }

    func start() throws(SystemError) {
        // A host may be waiting already, and sets an earlier time that this must not replace.
        review(at: .now + max(policy.idleTime, Self.arrivalGrace))
        try state.withLock { state throws(SystemError) in
            state.watch = try loop.poller.watch(channel.descriptor) { [self] _ in
                self.state.withLock { readChannel(&$0) }
            }
        }
        Activities.observe { [self] in
            loop.execute { self.state.withLock { if $0.hosts.count + $0.served > 0 { self.review(&$0) } } }
        }
    }

    private func review(at instant: Instant) {
        loop.timers.set(timer, at: instant) { [self] in state.withLock { review(&$0) } }
    }

    private func readChannel(_ state: inout State) {
        guard state.watch != nil else { return }
        var message: UInt8 = 0
        var extras: Socket.Extras?
        switch withUnsafeMutableBytes(of: &message, { try? channel.receive(into: $0, extras: &extras) }) ?? .end {
        case .nothingYet:
            return
        case .end:
            stopListening(&state)
            stop(&state)
        case .bytes where message == UInt8(ascii: "d"):
            stop(&state)
        case .bytes:
            // A new host is acknowledged, and a ping answered, with the same letter.
            try? channel.send(String(UnicodeScalar(message)))
            admit(extras?.descriptors ?? [], to: &state)
        }
        review(&state)
    }

    /// The first is a new host's socket. The second, if there is one, says who has signed that host.
    private func admit(_ files: [OpenFile], to state: inout State) {
        guard let first = files.first, let socket = try? Socket(received: first) else { return }
        let bytes = files.dropFirst().first.flatMap { try? Descriptor(owning: $0.duplicate()).read(4096, at: 0) }
        let signers = bytes.map { String(decoding: $0, as: UTF8.self) }
        let connection = try? offers.connect(socket, signers: signers) { [self] _ in review(at: .now) }
        guard let connection else { return }
        if case .stopping(let rule) = state.phase, rule.isHolding { connection.setHoldingCalls(true) }
        state.hosts.append((connection, .now))
    }

    private func stopListening(_ state: inout State) {
        if let watch = state.watch.take() { loop.poller.cancel(watch) }
    }

    private func stop(_ state: inout State) {
        guard case .serving = state.phase else { return }
        state.phase = .stopping(StopRule(now: .now, streamGrace: policy.streamGrace, callTime: policy.stuckTime))
    }

    private func review(_ state: inout State) {
        let now = Instant.now
        let (isBusy, idleSince, isStuck) = survey(&state, now: now)
        if isStuck, !exchange(&state.isStuck, with: true) {
            stopListening(&state)
            stop(&state)
        }
        switch state.phase {
        case .serving where isBusy:
            review(at: now + min(policy.idleTime, policy.stuckTime, Self.reviewTimes.serving))
        case .serving where now < idleSince + policy.idleTime:
            // A new host's grace ends early if it makes a call, so that is looked at again meanwhile.
            review(
                at: min(
                    min(idleSince, now) + policy.idleTime, state.hosts.isEmpty ? .never : now + Self.reviewTimes.serving
                ))
        case .serving:
            stop(&state)
            stopListening(&state)
            return review(&state)
        case .stopping(let rule):
            continueStopping(&state, by: rule, now: now)
        case .exiting:
            return
        }
        if state.watch != nil { reportStatus(&state) }
    }

    /// Forgets the hosts that are done with.
    private func survey(_ state: inout State, now: Instant) -> (isBusy: Bool, idleSince: Instant, isStuck: Bool) {
        var isBusy = !Activities.reasons.isEmpty
        if exchange(&state.hadActivities, with: isBusy) { state.lastUse = now }
        var (idleSince, firstCancellation, firstWaitingCall) = (state.lastUse, Instant.never, Instant.never)
        for host in exchange(&state.hosts, with: []) {
            let activity = host.connection.activity
            state.lastUse = max(state.lastUse, activity.lastUse ?? host.arrival)
            guard !activity.isClosed || activity.hasRunningHandlers else {
                state.served += host.connection.workload.served
                continue
            }
            state.hosts.append(host)
            isBusy = isBusy || activity.isBusy || activity.hasRunningHandlers
            if activity.lastUse == nil { idleSince = max(idleSince, host.arrival + Self.arrivalGrace) }
            firstCancellation = min(firstCancellation, activity.firstCancellation)
            firstWaitingCall = min(firstWaitingCall, activity.firstWaitingCall)
        }
        // One host's slow handler is no reason to end the others' calls soon, unless they can't start.
        let isStuck =
            firstCancellation + policy.stuckTime <= now
            || Connection.Activity.isHeldUp(cancellation: firstCancellation, waitingCall: firstWaitingCall, now: now)
        return (isBusy, max(idleSince, state.lastUse), isStuck)
    }

    private func continueStopping(_ state: inout State, by rule: StopRule, now: Instant) {
        var rule = rule
        if state.isStuck { rule.hurry(now: now, to: now + Policy.retirementGrace) }
        let connections = state.hosts.map(\.connection)
        let message = state.isStuck ? Self.stuckMessage : Self.stopMessage
        while true {
            let workloads = connections.map(\.workload)
            let work = workloads.filter { !$0.isStalled }.reduce(Connection.Workload(), +)
            // The handlers of a host that has gone may finish too, unless one of them is why it is stopping.
            let orphans = state.isStuck ? 0 : connections.map(\.activity).count { $0.isClosed && $0.hasRunningHandlers }
            switch rule.next(
                calls: work.calls + orphans, streams: work.streams + work.objects,
                hasUnsentAnswers: work.hasUnsentAnswers,
                hasStalledHost: workloads.contains(where: \.isStalled), now: now)
            {
            case .wait:
                state.phase = .stopping(rule)
                return review(at: now + Self.reviewTimes.stopping)
            case .holdCalls:
                for connection in connections { connection.setHoldingCalls(true) }
            case .releaseCalls:
                for connection in connections { connection.setHoldingCalls(false) }
            case .endStreams:
                for connection in connections { connection.cutShort(andCalls: false, because: message) }
            case .endCalls:
                for connection in connections { connection.cutShort(andCalls: true, because: message) }
                fallthrough
            case .close:
                for connection in connections {
                    connection.close(BulkheadError(code: .sessionClosed, message: message))
                }
                state.phase = .exiting
                stopListening(&state)
                // The supervisor then leaves new hosts in the socket.
                channel.shutDown()
                return HelperProcess.exit(
                    after: offers, within: 2, isStuck: state.isStuck, failure: state.isStuck ? message : nil)
            }
        }
    }

    /// `bulkhead status` reads this line.
    private func reportStatus(_ state: inout State) {
        func counted(_ count: Int, _ noun: String) -> String { "\(count) \(noun)\(count == 1 ? "" : "s")" }
        let work = state.hosts.map(\.connection.workload).reduce(Connection.Workload(), +)
        let reasons = Activities.reasons.map { $0.replacing(";", with: ",") }
        let verb = if case .serving = state.phase { "Serving" } else { "Stopping" }
        let line =
            "\(reasons.isEmpty ? "s" : "S")\(verb) \(counted(state.hosts.count, "host")): \(counted(work.calls, "call")), "
            + "\(counted(work.streams, "stream")), \(state.served + work.served) served"
            + (reasons.isEmpty ? "" : ". Busy with: " + reasons.joined(separator: "; "))
        if line != state.status, (try? channel.send(line + "\n")) != nil { state.status = line }
    }
}
