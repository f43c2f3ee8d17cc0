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
        /// How long a handler may ignore its cancellation before the service is replaced.
        let stuckTime: Duration

        /// Nil unless this process is a shared service.
        static func fromEnvironment() -> Settings? {
            func duration(_ name: String) -> Duration? {
                guard let text = CurrentProcess.environmentValue(name) else { return nil }
                guard let count = Int(text), count > 0 else { HelperProcess.fail("\(name) must be a positive number.") }
                return .milliseconds(count)
            }
            guard let idleTime = duration(Handover.idleVariable) else { return nil }
            return Settings(idleTime: idleTime, stuckTime: duration(Handover.stuckVariable) ?? .seconds(60))
        }
    }

    private enum Phase {
        case serving
        /// It takes no more calls, and exits when those that it has are done or at the instant.
        case draining(until: Instant)
        case exiting
    }

    private struct State {
        var phase: Phase = .serving
        var watch: Poller.Watch?
        /// Each with when it came.
        var hosts: [(connection: Connection, arrival: Instant)] = []
        var lastUse: Instant = .now
    }

    /// How long a host has to make its first call, however short the idle time.
    private static let arrivalGrace: Duration = .seconds(1)
    private static let stuckMessage: String = "The service was ended, because a cancelled call went on running in it."

    private let channel: Socket
    private let policy: Settings
    private let loop: EventLoop
    private let timer: Timers.ID
    private let offers: SessionOffers
    /// Only the event loop's callbacks take this, one at a time, so it can be held while acting.
    private let state: Lock<State> = Lock(State())

    init(channel: consuming Socket, policy: Settings, loop: EventLoop, offers: SessionOffers) {
        self.channel = channel
        (self.policy, self.loop, self.offers) = (policy, loop, offers)
        timer = loop.timers.makeID()
    }

    func start() throws(SystemError) {
        try state.withLock { state throws(SystemError) in
            state.watch = try loop.poller.watch(channel.descriptor) { [self] _ in
                self.state.withLock { readChannel(&$0) }
            }
        }
        review(at: .now + max(policy.idleTime, Self.arrivalGrace))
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
            drain(&state, until: .never)
        case .bytes where message == UInt8(ascii: "d"):
            drain(&state, until: .never)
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
        if let connection { state.hosts.append((connection, .now)) }
    }

    private func stopListening(_ state: inout State) {
        if let watch = state.watch.take() { loop.poller.cancel(watch) }
    }

    private func drain(_ state: inout State, until limit: Instant) {
        switch state.phase {
        case .serving: state.phase = .draining(until: limit)
        case .draining(let earlier): state.phase = .draining(until: min(earlier, limit))
        case .exiting: break
        }
        for host in state.hosts { host.connection.stopAcceptingCalls() }
    }

    private func review(_ state: inout State) {
        let now = Instant.now
        let (isBusy, idleSince, firstCancellation) = survey(&state)
        if firstCancellation + policy.stuckTime <= now {
            stopListening(&state)
            drain(&state, until: now + Policy.retirementGrace)
        }
        switch state.phase {
        case .serving where isBusy:
            review(at: now + min(policy.idleTime, policy.stuckTime, .seconds(1)))
        case .serving where now < idleSince + policy.idleTime:
            // A new host's grace ends early if it makes a call, so that is looked at again meanwhile.
            review(at: min(idleSince, now) + policy.idleTime)
        case .serving:
            drain(&state, until: .never)
            stopListening(&state)
            review(&state)
        case .draining(let limit):
            continueDraining(&state, until: limit, now: now)
        case .exiting:
            break
        }
    }

    /// Forgets the hosts that are done with.
    private func survey(_ state: inout State) -> (isBusy: Bool, idleSince: Instant, firstCancellation: Instant) {
        var (isBusy, idleSince) = (false, state.lastUse)
        var firstCancellation = Instant.never
        for host in exchange(&state.hosts, with: []) {
            let activity = host.connection.activity
            state.lastUse = max(state.lastUse, activity.lastUse ?? host.arrival)
            guard !activity.isClosed || activity.hasRunningHandlers else { continue }
            state.hosts.append(host)
            isBusy = isBusy || activity.isBusy || activity.hasRunningHandlers
            if activity.lastUse == nil { idleSince = max(idleSince, host.arrival + Self.arrivalGrace) }
            firstCancellation = min(firstCancellation, activity.firstCancellation)
        }
        return (isBusy, max(idleSince, state.lastUse), firstCancellation)
    }

    private func continueDraining(_ state: inout State, until limit: Instant, now: Instant) {
        for host in state.hosts {
            host.connection.closeIfIdle(BulkheadError(code: .sessionClosed, message: "The service exited."))
        }
        let activities = state.hosts.map(\.connection.activity)
        // With a limit, it is because a handler is stuck, and cancelled ones are not waited for.
        let isDone = activities.allSatisfy { activity in
            limit == .never ? activity.isClosed && !activity.hasRunningHandlers : activity.isClosed
        }
        guard isDone || limit <= now else { return review(at: now + .milliseconds(10)) }
        for host in state.hosts {
            host.connection.close(BulkheadError(code: .sessionClosed, message: Self.stuckMessage))
        }
        state.phase = .exiting
        stopListening(&state)
        HelperProcess.exit(after: offers, failure: limit == .never ? nil : Self.stuckMessage)
    }
}
