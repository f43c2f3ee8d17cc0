import BulkheadManifest
import BulkheadSystem

@testable import BulkheadRuntime

/// Drives a connection's rules with made-up frames and times, and does for them what a connection would.
final class StateDriver {
    /// Sessions belong to a connection, which the rules never call. This one is never started.
    private static let bystander: Connection = {
        var ends = try! DescriptorPair.sockets()
        return Connection(
            .host, socket: Socket(ends.takeFirst()), settings: .init(limits: Limits()), loop: try! EventLoop.shared())
    }()

    var state: ConnectionState
    var now = Instant(nanoseconds: 1_000_000_000)
    /// While this is false, the peer is sent nothing.
    var isPeerReading = true
    private(set) var sessions: [SessionID: Session] = [:]
    /// What the effects have been, until a test empties these.
    var completed: [(call: OutgoingCall, outcome: CallOutcome)] = []
    var served: [IncomingCall] = []
    var cancelled: [IncomingCall] = []
    var events: [Connection.Event] = []
    var sent: [Frame] = []
    private var decoder = FrameDecoder(largestBody: .max)

    init(_ side: Connection.Side, limits: Limits) {
        state = ConnectionState(side: side, limits: limits, mayPoll: true)
    }

    func openSession() throws(BulkheadError) { adopt(try state.openSession(on: Self.bystander)) }

    func receive(_ frame: Frame) throws(BulkheadError) {
        settle()
        defer { settle() }
        var frame = frame
        if case .call(let session, let id, let header) = frame.envelope {
            // As the decoder would have it.
            let call = IncomingCall(header.selector, deadline: header.deadline)
            (call.parent, call.caller, call.callee) = (header.parent, header.caller, header.callee)
            frame.envelope = .call(session, id, call)
        }
        try state.received(frame, on: Self.bystander, now: now)
    }

    /// Notes the effects, and what the peer reads.
    func settle() {
        for effect in exchange(&state.effects, with: []) {
            switch effect {
            case .complete(let call, let outcome): completed.append((call, outcome))
            case .serve(let call, _): served.append(call)
            case .cancel(let call): cancelled.append(call)
            case .tell(.sessionOpened(let session)): adopt(session)
            case .tell(let event): events.append(event)
            case .run, .releaseOnLoop, .releaseLeases: break
            }
        }
        while isPeerReading, !state.outbox.isEmpty {
            let count = state.outbox.send { first, second, _ in
                for var part in [first, second] {
                    while !part.isEmpty, let frame = try! decoder.next(from: &part) { sent.append(frame) }
                }
                return first.count + second.count
            }
            state.output.sentBytes += count
        }
    }

    private func adopt(_ session: Session) {
        sessions[session.id] = session
        session.handler = CallRefuser()
        session.holds = 0
        session.objects.imports = Imports(of: session, usesTimer: false)
    }
}
