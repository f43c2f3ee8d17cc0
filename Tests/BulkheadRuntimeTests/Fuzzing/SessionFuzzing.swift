import BulkheadManifest
import BulkheadSystem

@testable import BulkheadRuntime

/// After the first byte, which picks the side, each four are an event: a frame from the peer, or something that this
/// side does. Every call that this side starts must end exactly once, as must its streams, and none of the peer's may be answered twice.
/// The objects of both sides must be counted rightly, and none may be kept past the end.
enum SessionFuzzing: FuzzTarget {
    static func seeds() -> [[UInt8]] {
        let host: [[UInt8]] = [
            [0], [12, 0, 0, 0], [13, 1, 0, 0], [0, 0, 0, 0], [13, 1, 0, 0x11], [13, 1, 9, 1], [20, 0, 0, 0],
            [3, 1, 1, 0x10],
            [18, 1, 1, 0x80], [7, 1, 1, 0x80], [8, 1, 2, 0], [14, 1, 2, 0], [4, 1, 2, 0], [17, 0, 200, 0],
            [9, 1, 1, 0x80], [6, 1, 0, 0],
        ]
        let helper: [[UInt8]] = [
            [1], [0, 0, 0, 0], [1, 1, 0, 0], [2, 1, 1, 0x10], [2, 1, 2, 3], [5, 1, 2, 0], [18, 1, 1, 0], [7, 1, 1, 0],
            [15, 0, 0, 0x10], [20, 0, 0, 0], [10, 1, 1, 0x80], [16, 1, 0, 0], [15, 0, 0, 0],
        ]
        let objects: [[UInt8]] = [
            [1], [0, 0, 0, 0x80], [1, 1, 0, 0], [23, 0x21, 1, 0], [2, 1, 1, 1], [23, 0x31, 0, 1], [15, 0, 0, 1],
            [26, 1, 2, 1], [27, 1, 0, 0], [28, 1, 1, 0], [29, 1, 1, 0], [25, 1, 1, 0], [23, 0x11, 1, 0], [2, 1, 2, 1],
            [24, 1, 1, 0], [30, 1, 0, 0], [20, 0, 0, 0],
        ]
        return [host, helper, objects].map { Array($0.joined()) }
    }

    static func run(_ input: [UInt8]) -> Bool {
        let side = Side((input.first ?? 0) & 1 == 0 ? .host : .helper)
        var isAccepted = true
        for start in stride(from: 1, to: input.count - 3, by: 4) {
            do { try side.handle(input[start], input[start + 1], input[start + 2], input[start + 3]) } catch {
                precondition(error.code == .protocolViolation)
                side.driver.state.interrupt(.failed(error))
                isAccepted = false
            }
            side.check()
        }
        side.finish()
        return isAccepted
    }
}

private final class Thing: ObjectServer, @unchecked Sendable {
    private let takesOneWayCalls: Bool

    init(isOneWay: Bool) {
        takesOneWayCalls = isOneWay
        super.init(coding: .dynamic)
    }

    override var isOneWay: Bool { takesOneWayCalls }
}

private final class Side {
    let driver: StateDriver
    /// Each with how often it has ended.
    private var calls: [(call: OutgoingCall, session: Session, endings: Int)] = []
    private var readers: [ArrivedStream] = []
    private var answered: Set<[UInt64]> = []
    private var lastCalls: [SessionID: CallID] = [:]
    /// What the next message of either side has: how many objects, whom it calls, and whether it has a host.
    private var next: (objects: Int, callee: ObjectID, hasHost: Bool) = (0, 0, false)
    private var held: [ImportedObject] = []
    private let host = CallbackHost(CallRefuser())
    private let reason = BulkheadError(code: .sessionClosed, message: "")

    init(_ side: Connection.Side) {
        var limits = Limits()
        (limits.windowCalls, limits.windowBytes, limits.messageBytes, limits.streamItems) = (3, 20, 14, 2)
        limits.sessions = side == .host ? 0 : 6
        driver = StateDriver(side, limits: limits)
        driver.isPeerReading = false
        driver.state.objects.ownLimit = 12
    }

    /// The last byte gives a body's size, its streams and two flags.
    func handle(_ kind: UInt8, _ first: UInt8, _ second: UInt8, _ last: UInt8) throws(BulkheadError) {
        let session = first == 255 ? .max : SessionID(first & 15)
        let call = second == 255 ? .max : CallID(second)
        let (flag, streams) = (last & 0x40 != 0, Int(last >> 4 & 3))
        let stream = StreamID(session: session, call: call, isOfReply: last & 0x80 != 0, index: UInt32(streams))
        let body = Bytes.of(Array(repeating: 0, count: Int(last & 15)))
        func receive(_ envelope: Envelope, _ body: Bytes = .empty) throws(BulkheadError) {
            var frame = Frame(envelope, body: body)
            if envelope.firstStream != nil { frame.streamCount = streams }
            if envelope.mayHaveObjects {
                frame.objects = ObjectRange(first: call, count: exchange(&next.objects, with: 0))
            }
            try driver.receive(frame)
            held += frame.body.attachments?.objects.compactMap(\.imported) ?? []
            readers += frame.body.attachments?.streams.compactMap { $0 as? ArrivedStream } ?? []
        }
        func withStreams() -> Bytes {
            let body = Bytes.of(Array(repeating: 0, count: max(body.count, 1, 5 * next.objects)))
            body.attachments = Attachments()
            body.attachments?.streams = (0..<streams).map { _ in
                StreamSource(callTime: flag ? nil : .seconds(1)) { _ in nil }
            }
            body.attachments?.objects = (0..<exchange(&next.objects, with: 0)).map {
                ObjectReference(server: Thing(isOneWay: $0 == 1), imported: $0 == 2 && flag ? held.last : nil)
            }
            return body
        }
        let header = CallHeader(
            deadline: second == 0 ? .max : (driver.now + .milliseconds(Int(second) * 10)).nanoseconds)
        header.parent = flag ? 1 : 0
        (header.callee, header.caller) = (next.callee, next.hasHost ? 99 : 0)
        let oneWay = OneWayCall(session: session, closure: call, parent: CallID(streams))

        switch kind % 31 {
        case 0:
            var granted = Limits()
            if flag {
                (granted.windowCalls, granted.messageBytes, granted.windowBytes) = (1, Int(second) + 1, Int(first) + 1)
            }
            try receive(.hello(granted, mostObjects: last & 0x80 == 0 ? 0 : 8))
        case 1: try receive(.open(session))
        case 2: try receive(.call(session, call, header), body)
        case 3: try receive(.reply(session, call), body)
        case 4: try receive(.failure(session, call, FailureHeader(.thrown)), body)
        case 5: try receive(.cancel(session, call))
        case 6: try receive(.goodbye(session, lastAccepted: call, reason: "", isClosing: flag))
        case 7: try receive(.item(stream), body)
        case 8: try receive(.credit(stream, Credit(items: Int(UInt32.max), bytes: 1 << 60)))
        case 9: try receive(.end(stream, flag ? FailureHeader(.thrown) : nil))
        case 10: try receive(.stop(stream))
        case 11: try receive(.mailboxes)
        case 12: try? driver.openSession()
        case 13: if let session = driver.sessions[session] { start(header, body: withStreams(), in: session) }
        case 14 where !calls.isEmpty:
            let (call, session, _) = calls[Int(second) % calls.count]
            driver.state.cancel(call, in: session, now: driver.now)
        case 15 where !driver.served.isEmpty:
            let call = driver.served.remove(at: Int(second) % driver.served.count)
            driver.state.answer(call, failure: nil, body: withStreams(), now: driver.now)
        case 16:
            if let session = driver.sessions[session] { driver.state.close(session, reason: reason, now: driver.now) }
        case 17:
            driver.now = driver.now + .milliseconds(Int(second) * Int(second))
            driver.state.timePassed(now: driver.now)
        case 18: for reader in readers.map(\.stream) where reader.id == stream { _ = driver.state.take(from: reader) }
        case 19:
            for reader in readers.map(\.stream) where reader.id == stream { driver.state.stop(reader, now: driver.now) }
        case 20:
            driver.isPeerReading = true
            driver.settle()
            driver.isPeerReading = false
        case 21:
            guard let stream = driver.state.outgoingStreams[stream] else { return }
            driver.state.end(stream, failure: nil, body: .empty, now: driver.now)
        case 23: next = (Int(first >> 4), ObjectID(last & 15), second & 1 == 1)
        case 24: try receive(.release(session, (0...ObjectID(streams)).map { call &+ $0 }, takesTurn: flag))
        case 25: try receive(.returning(session, [call] + Array(repeating: 0, count: streams)))
        case 26:
            try receive(flag ? .oneWayFailure(oneWay, FailureHeader(.badReply)) : .oneWay(oneWay), flag ? .empty : body)
        case 27:
            for queue in driver.sessions[session]?.oneWayQueues.values ?? [] {
                driver.state.finish(driver.state.takeCalls(from: queue, with: nil)[...], of: queue)
            }
        case 28:
            guard let session = driver.sessions[session] else { return }
            _ = driver.state.sendOneWayCall(
                oneWay, body: streams == 0 ? withStreams() : body, failure: nil, in: session)
        case 29: try receive(.oneWayCallsRan(session, call, cost: 512 * (streams + 1)))
        case 30:
            held.removeFirst(min(held.count, Int(second) + 1))
            if let session = driver.sessions[session] { driver.state.sendReleases(in: session) }
        default: if let session = driver.sessions[session] { driver.state.failUnsent(in: session) { _ in reason } }
        }
    }

    private func start(_ header: CallHeader, body: Bytes, in session: Session) {
        let call = OutgoingCall(header, body: body)
        call.callee = header.callee
        if next.hasHost { call.host = host }
        call.begin(in: session)
        if (try? driver.state.start(call, in: session)) != nil { calls.append((call, session, 0)) }
    }

    func check() {
        driver.settle()
        for (call, _) in exchange(&driver.completed, with: []) {
            calls[calls.firstIndex { $0.call === call }!].endings += 1
        }
        precondition(calls.count { $0.endings == 0 } == driver.state.waitingCalls)
        for session in driver.sessions.values {
            precondition(session.running.count <= driver.state.limits.windowCalls + Limits.nestedReserve)
        }
        let (objects, sessions) = (driver.state.objects, driver.sessions.values)
        precondition(objects.imported == sessions.reduce(0) { $0 + $1.objects.importCount } && objects.imported <= 12)
        precondition(objects.returning == sessions.reduce(0) { $0 + $1.objects.returning.count })
        precondition(objects.peerLimit == 0 || objects.exported == sessions.reduce(0) { $0 + $1.objects.exports.count })
        precondition(objects.exported <= objects.peerLimit)
        precondition(driver.state.oneWay.sent == sessions.reduce(0) { $0 + $1.oneWayCosts.values.reduce(0, +) })
        for frame in exchange(&driver.sent, with: []) {
            switch frame.envelope {
            case .call(let session, let call, _): precondition(lastCalls.updateValue(call, forKey: session) ?? 0 < call)
            case .reply(let session, let call), .failure(let session, let call, _):
                precondition(answered.insert([UInt64(session), call]).inserted)
            default: break
            }
        }
    }

    func finish() {
        driver.state.sayGoodbye(reason)
        driver.state.endAllSessions(now: driver.now)
        driver.isPeerReading = true
        check()
        for call in driver.served { driver.state.answer(call, failure: nil, body: .empty, now: driver.now) }
        precondition(calls.allSatisfy { $0.endings == 1 })
        precondition(readers.allSatisfy { driver.state.take(from: $0.stream) != nil })
        precondition(driver.state.isIdle && driver.state.cancellationTimes.isEmpty)
        precondition(driver.sessions.values.allSatisfy { $0.objects.exports.isEmpty && $0.objects.importCount == 0 })
        for queue in driver.sessions.values.flatMap({ $0.oneWayQueues.values }) {
            while case let calls = driver.state.takeCalls(from: queue, with: nil), !calls.isEmpty {
                driver.state.finish(calls[...], of: queue)
            }
        }
        precondition(driver.state.oneWay.received == 0 && driver.state.oneWay.sent == 0)
    }
}
