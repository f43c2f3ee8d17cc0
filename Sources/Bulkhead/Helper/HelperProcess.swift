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

    private let connection: Connection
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
        CurrentProcess.removeEnvironmentValue(Handover.limitsVariable)
        CurrentProcess.flushOutputByLine()
        CurrentProcess.setDefaultStackSize(Self.threadStackBytes)
        do {
            let loop = try EventLoop.shared()
            let socket = try Socket(inherited: Handover.socket)
            let transport = SocketTransport(socket, largestBody: limits.messageBytes, loop: loop)
            connection = Connection(.helper, transport: transport, limits: limits, loop: loop)
        } catch {
            Self.fail("Can't reach the host: \(error).")
        }
    }

    /// Says hello, and serves on the event loop's threads. The process exits when the connection ends.
    func serve(_ requestHandler: @escaping RequestHandler) {
        do {
            try connection.start { self.handle($0, requestHandler: requestHandler) }
        } catch {
            Self.fail("Can't reach the host: \(error).")
        }
    }

    static func fail(_ message: String, status: Int32 = 1) -> Never {
        CurrentProcess.writeToStandardError(message + "\n")
        CurrentProcess.end(status: status)
    }

    private func handle(_ event: Connection.Event, requestHandler: @escaping RequestHandler) {
        switch event {
        case .ready, .overdue:
            break
        case .sessionOpened(let session):
            unfinished.enter()
            let isFirst = offers.withLock { offers in
                offers.append(session)
                return offers.count == 1
            }
            if isFirst { connection.loop.execute { self.decideOffers(with: requestHandler) } }
        case .hungUp(let reason), .failed(let reason):
            connection.close(reason)
            connection.loop.execute {
                // Messages that came before the end, and the cancellation handlers, may still be on their queues.
                _ = self.unfinished.wait(timeout: .now() + .seconds(1))
                if reason.code == .protocolViolation { Self.fail(reason.message) }
                CurrentProcess.end(status: 0)
            }
        }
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
