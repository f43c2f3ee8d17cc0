internal import BulkheadLaunch
internal import BulkheadLinux
internal import BulkheadManifest
internal import BulkheadSession
internal import Dispatch
internal import Synchronization

typealias RequestHandler = @Sendable (XPCListener.IncomingSessionRequest) -> XPCListener.IncomingSessionRequest.Decision

/// This process in its role as a helper. Unlike a host's, it is Bulkhead's to configure and to end.
final class HelperProcess: Sendable {
    /// The memory limit counts each thread's whole stack, and the default of 8 MiB would soon use it up.
    private static let threadStackBytes: Int = 2 << 20

    private let limits: Limits
    private let loop: EventLoop
    private let socket: Mutex<Socket?>
    private let servicePolicy: SharedService.Policy?
    /// Sessions that wait for the user's decision. The first is being decided.
    private let offers: Mutex<Queue<Session>> = Mutex(Queue())
    /// Entered for each session until its handlers have all run.
    private let unfinished: DispatchGroup = DispatchGroup()

    /// Takes over what the launcher left, before any of the user's code can start a thread or a program.
    init() {
        guard let limits = CurrentProcess.environmentValue(Handover.limitsVariable).flatMap(Limits.init) else {
            Self.fail(
                "This program is a helper: its host starts it when it is needed. Run the host instead.", status: 2)
        }
        self.limits = limits
        servicePolicy = SharedService.Policy.fromEnvironment()
        for name in [Handover.limitsVariable, Handover.idleVariable, Handover.stuckVariable] {
            CurrentProcess.removeEnvironmentValue(name)
        }
        Thread.takeSignals.store(true, ordering: .relaxed)
        CurrentProcess.flushOutputByLine()
        CurrentProcess.setDefaultStackSize(Self.threadStackBytes)
        do {
            loop = try EventLoop.shared()
            socket = Mutex(try Socket(inherited: Handover.socket))
        } catch {
            Self.fail("Can't reach the host: \(error).")
        }
    }

    /// Serves on the event loop's threads. The process exits when its connection ends or, if shared, when it is idle.
    func serve(_ requestHandler: @escaping RequestHandler) {
        guard let socket = socket.withLock({ $0.take() }) else { preconditionFailure("a helper serves once") }
        do {
            if let servicePolicy {
                try SharedService(
                    self, channel: socket, policy: servicePolicy, loop: loop, requestHandler: requestHandler
                ).start()
            } else {
                _ = try connect(socket, requestHandler: requestHandler) {
                    self.exit(failure: $0.code == .protocolViolation ? $0.message : nil)
                }
            }
        } catch {
            Self.fail("Can't reach the host: \(error).")
        }
    }

    /// Says hello to a host. `onEnd` is called on the event loop if the host goes or breaks the protocol.
    func connect(
        _ socket: consuming Socket, requestHandler: @escaping RequestHandler,
        onEnd: @escaping @Sendable (BulkheadError) -> Void
    ) throws -> Connection {
        let transport = SocketTransport(socket, largestBody: limits.messageBytes, loop: loop)
        let connection = Connection(.helper, transport: transport, limits: limits, loop: loop)
        try connection.start { event in
            switch event {
            case .ready, .overdue:
                break
            case .sessionOpened(let session):
                self.offer(session, to: requestHandler)
            case .hungUp(let reason), .failed(let reason):
                connection.close(reason)
                onEnd(reason)
            }
        }
        return connection
    }

    /// Exits soon. Messages that came before the end, and cancellation handlers, may still be on their queues.
    func exit(failure: String?) {
        DispatchQueue(label: "bulkhead.exit").async {
            _ = self.unfinished.wait(timeout: .now() + .seconds(1))
            if let failure { Self.fail(failure) }
            CurrentProcess.end(status: 0)
        }
    }

    static func fail(_ message: String, status: Int32 = 1) -> Never {
        CurrentProcess.writeToStandardError(message + "\n")
        CurrentProcess.end(status: status)
    }

    private func offer(_ session: Session, to requestHandler: @escaping RequestHandler) {
        unfinished.enter()
        let isFirst = offers.withLock { offers in
            offers.append(session)
            return offers.count == 1
        }
        if isFirst { loop.execute { self.decideOffers(with: requestHandler) } }
    }

    private func decideOffers(with requestHandler: RequestHandler) {
        var next = offers.withLock { $0.first }
        while let session = next {
            XPCListener.IncomingSessionRequest.offer(session, to: requestHandler) { self.unfinished.leave() }
            next = offers.withLock { offers in
                _ = offers.popFirst()
                return offers.first
            }
        }
    }
}
