internal import BulkheadRuntime
internal import BulkheadSystem

/// The end of an endpoint that its listener reads.
final class EndpointSocket: Sendable {
    let socket: Socket

    init(_ descriptor: consuming Descriptor) { socket = Socket(descriptor) }

    deinit { socket.disposeOfUnread() }
}

/// One way by which connections reach a listener.
final class Acceptor: Sendable {
    enum Kind {
        case named(NamedSocket)
        case endpoint(EndpointSocket)
    }

    private struct Opening {
        let watch: Poller.Watch
        let loop: EventLoop
    }

    /// So that whoever can connect can't use up all of the process's descriptors.
    private static let mostConnections: Int = 512
    /// How long it waits when it has no room for another connection.
    private static let pause: Duration = .milliseconds(50)

    private let kind: Kind
    private let opening: Lock<Opening?> = Lock(nil)
    /// Oldest first.
    private let clients: Lock<[ClientRecord]> = Lock([])

    init(_ kind: Kind) { self.kind = kind }

    func open(to offers: SessionOffers) throws(SystemError) {
        let loop = try EventLoop.shared()
        let ready: @Sendable (Readiness) -> Void = { [self] _ in admit(to: offers) }
        try opening.withLock { opening throws(SystemError) in
            guard opening == nil else { return }
            switch kind {
            case .named(let named):
                opening = Opening(watch: try loop.poller.watch(named.socket.descriptor, ready), loop: loop)
            case .endpoint(let end):
                opening = Opening(watch: try loop.poller.watch(end.socket.descriptor, ready), loop: loop)
            }
        }
    }

    /// It must be called at most once.
    func close() {
        stopWatching()
        switch kind {
        case .named(let named): named.withdraw()
        case .endpoint(let end): end.socket.shutDown()
        }
    }

    private func stopWatching() {
        if let opening = opening.withLock({ $0.take() }) { opening.loop.poller.cancel(opening.watch) }
    }

    private func admit(to offers: SessionOffers) {
        guard opening.withLock({ $0 != nil }) else { return }
        if !hasRoom { dismissIdleClient() }
        guard hasRoom else { return wait() }
        do {
            guard let socket = try nextSocket() else { return }
            let client = ClientRecord()
            _ = try offers.connect(socket, client: client) { _ in }
            clients.withLock { $0.append(client) }
        } catch {
            if (error as? SystemError)?.isExhaustion == true { dismissIdleClient() }
            wait()
        }
    }

    private var hasRoom: Bool {
        clients.withLock { clients in
            if clients.count >= Self.mostConnections { clients.removeAll(where: \.isGone) }
            return clients.count < Self.mostConnections
        }
    }

    /// Otherwise whoever can connect could keep all others out, with no need to meet the listener's requirement.
    private func dismissIdleClient() {
        clients.withLock { $0.first(where: \.isIdle) }?.disconnect(
            BulkheadError(
                code: .sessionClosed, message: "The connection had no session, and was closed to make room for another."
            ))
    }

    private func nextSocket() throws(SystemError) -> Socket? {
        switch kind {
        case .named(let named):
            return try named.socket.accept()
        case .endpoint(let end):
            var (byte, attached): (UInt8, OpenFile?) = (0, nil)
            if try end.socket.receive(byte: &byte, attached: &attached) == .end { stopWatching() }
            guard let attached else { return nil }
            return try Socket(received: attached)
        }
    }

    private func wait() {
        opening.withLock { opening in
            guard let (watch, loop) = opening.map({ ($0.watch, $0.loop) }) else { return }
            loop.poller.change(watch, reading: false)
            loop.timers.set(at: .now + Self.pause) { [self] in
                self.opening.withLock { if $0 != nil { loop.poller.change(watch, reading: true) } }
            }
        }
    }
}
