package import BulkheadManifest
package import BulkheadRuntime
package import BulkheadSystem
package import Dispatch

package typealias RequestHandler =
    @Sendable (XPCListener.IncomingSessionRequest) -> XPCListener.IncomingSessionRequest.Decision

/// The side of connections that is offered sessions. It puts each to the user's handler, one at a time.
package final class SessionOffers: Sendable {
    private struct Offer {
        let session: Session
        let client: ClientRecord
    }

    private struct State {
        var waiting: Queue<Offer> = Queue()
        var isDeciding: Bool = false
        var nextSweep: Int = 64
    }

    /// Entered for each session until its handlers have all run.
    package let unfinished: DispatchGroup = DispatchGroup()

    package static let usualFrameTime: Duration = .seconds(10)

    private let limits: Limits
    private let frameTime: Duration?
    private let loop: EventLoop
    private let queue: DispatchQueue?
    private let requestHandler: RequestHandler
    private let state: Lock<State> = Lock(State())

    /// With no queue, the handler runs on the event loop's threads.
    /// `frameTime` keeps a peer from holding a place by sending slowly, and is nil if there is only one peer.
    package init(
        limits: Limits, loop: EventLoop, queue: DispatchQueue? = nil,
        frameTime: Duration? = SessionOffers.usualFrameTime, handler: @escaping RequestHandler
    ) {
        (self.limits, self.loop, self.queue, requestHandler) = (limits, loop, queue, handler)
        self.frameTime = frameTime
    }

    /// Says hello to a peer. `onEnd` is called on the event loop if the peer goes or breaks the protocol.
    package func connect(
        _ socket: consuming Socket, client: ClientRecord = ClientRecord(), signers: String? = nil,
        onEnd: @escaping @Sendable (BulkheadError) -> Void
    ) throws -> Connection {
        var settings = Connection.Settings(limits: limits)
        settings.frameTime = frameTime
        settings.isOnlyPeer = frameTime == nil
        settings.signers = signers
        let connection = Connection(.helper, socket: socket, settings: settings, loop: loop)
        client.connect(connection)
        try connection.start { event in
            switch event {
            case .ready, .overdue, .unused:
                break
            case .sessionOpened(let session):
                self.add(Offer(session: session, client: client))
            case .hungUp(let reason), .failed(let reason):
                client.disconnect(reason)
                onEnd(reason)
            }
        }
        return connection
    }

    private func add(_ offer: Offer) {
        unfinished.enter()
        offer.client.sessionOffered()
        let (wasDeciding, abandoned) = state.withLock { state in
            state.waiting.append(offer)
            return (exchange(&state.isDeciding, with: true), Self.sweep(&state))
        }
        for offer in abandoned {
            offer.client.sessionDecided(isAccepted: false)
            unfinished.leave()
        }
        guard !wasDeciding else { return }
        if let queue { queue.async { self.decide() } } else { loop.execute { self.decide() } }
    }

    /// A connection limits the sessions that are open or have calls. Those that have ended empty could pile up without
    /// limit behind a slow handler, so they are taken out, and returned.
    private static func sweep(_ state: inout State) -> [Offer] {
        guard state.waiting.count >= state.nextSweep else { return [] }
        var abandoned: [Offer] = []
        for _ in 0..<state.waiting.count {
            let offer = state.waiting.popFirst()!
            if offer.session.isAbandoned { abandoned.append(offer) } else { state.waiting.append(offer) }
        }
        state.nextSweep = 2 * state.waiting.count + 64
        return abandoned
    }

    private func decide() {
        while let offer = nextOffer() {
            // Sessions that have ended are unfinished until their queues, which may be slow, have run their handlers.
            let isOverloaded = offer.client.unfinishedSessions >= 2 * limits.sessions
            let refuse: RequestHandler = { $0.reject(reason: "Too many earlier sessions have yet to finish.") }
            let isAccepted = XPCListener.IncomingSessionRequest.offer(
                offer.session, to: isOverloaded ? refuse : requestHandler
            ) { [client = offer.client] in
                client.sessionFinished()
                self.unfinished.leave()
            }
            offer.client.sessionDecided(isAccepted: isAccepted)
            if !isAccepted { unfinished.leave() }
        }
    }

    private func nextOffer() -> Offer? {
        state.withLock { state in
            state.isDeciding = !state.waiting.isEmpty
            return state.waiting.popFirst()
        }
    }
}
