import BulkheadManifest
import BulkheadSystem
import Foundation
import Synchronization
import Testing

@testable import BulkheadRuntime

private func encode(_ value: some Encodable) -> Bytes { try! BodyEncoder.encode(value, limits: Limits()) }
private func decode<Value: Decodable>(_ bytes: Bytes) throws -> Value {
    try BodyDecoder.decode(Value.self, from: bytes, limits: Limits())
}

private struct Handler: InterfaceHandler {
    static let errorTypes: BulkheadStub.ErrorTypes = [:]

    let interceptors: [any CallInterceptor] = []

    func handle(_ stub: BulkheadStub.Call) async throws -> CallResult {
        let call = Serving.call!
        try stub.begin()
        switch stub.method {
        case "slow": try? await Task.sleep(for: .milliseconds(3))
        case "busy": usleep(2000)
        case "back": _ = await call.session.call(OutgoingCall(CallHeader(method: "echo"), body: encode(0)))
        case "count": return CallResult(body: Self.numbers())
        case "cancel itself": withUnsafeCurrentTask { $0?.cancel() }
        case "is cancelled": return CallResult(body: encode(Task.isCancelled))
        case "escalate": withUnsafeCurrentTask { $0?.escalatePriority(to: .high) }
        case "is escalated": return CallResult(body: encode(Task.currentPriority == .high))
        default: break
        }
        return CallResult(body: call.body)
    }

    private static func numbers() -> Bytes {
        let body = encode(0)
        body.attachments = Attachments()
        body.attachments?.streams = [
            StreamSource(callTime: nil) { writer in
                for number in 0..<1500 {
                    guard await writer.waitForRoom() else { break }
                    _ = try? writer.send(encode(number))
                }
                return nil
            }
        ]
        return body
    }
}

private struct Pair {
    let host: Connection
    let helper: Connection

    init() throws {
        let loop = try EventLoop.shared()
        var ends = try DescriptorPair.sockets()
        var limits = Limits()
        limits.windowCalls = 8
        func start(_ side: Connection.Side, _ end: consuming Descriptor) throws -> Connection {
            var settings = Connection.Settings(limits: limits)
            settings.frameTime = .seconds(100)
            let connection = Connection(side, socket: Socket(end), settings: settings, loop: loop)
            try connection.start { event in
                switch event {
                case .sessionOpened(let session):
                    loop.execute { session.serve(with: InterfaceServer.serving(Handler())) }
                case .hungUp(let reason), .failed(let reason): connection.close(reason)
                case .ready, .overdue, .unused: break
                }
            }
            return connection
        }
        (host, helper) = (try start(.host, ends.takeFirst()), try start(.helper, ends.takeSecond()))
    }

    func session() throws -> Session {
        let session = try host.openSession()
        session.serve(with: InterfaceServer.serving(Handler()))
        return session
    }
}

private let closing = BulkheadError(code: .sessionClosed, message: "closed")

extension Session {
    /// Nil unless there was a reply.
    fileprivate func echo<Value: Codable>(_ value: Value, by method: String = "echo", deadline: Instant = .never)
        async throws
        -> Value?
    {
        let header = CallHeader(method: method, deadline: deadline.nanoseconds)
        guard case .reply(let body) = await call(OutgoingCall(header, body: encode(value))) else { return nil }
        return try decode(body)
    }
}

/// Both ends of real connections, from many threads. They also run under ThreadSanitizer.
@Suite(.timeLimit(.minutes(5))) struct ConcurrentSessionTests {
    private func inTasks(_ count: Int, _ body: @escaping @Sendable (Int) async throws -> Void) async throws {
        try await withThrowingDiscardingTaskGroup { group in
            for task in 0..<count { group.addTask { try await body(task) } }
        }
    }

    @Test func callsOneAfterAnotherGetTheirOwnReplies() async throws {
        let pair = try Pair()
        defer { pair.host.close(closing) }
        let session = try pair.session()
        for number in 0..<500 { #expect(try await session.echo(number) == number) }
    }

    @Test func callsOfEveryKindInSeveralSessionsGetTheirOwnReplies() async throws {
        let pair = try Pair()
        defer { pair.host.close(closing) }
        let sessions = try (0..<3).map { _ in try pair.session() }
        try await inTasks(32) { task in
            for round in 0..<20 {
                let data = Data(repeating: UInt8(task), count: round == task ? 400_000 : round)
                let method = ["echo", "slow", "back", "busy", "echo"][(task + round) % 5]
                #expect(try await sessions[task % 3].echo(data, by: method) == data)
            }
            let buffer = try SharedBuffer(copying: [UInt8(task)])
            #expect(try await sessions[0].echo(buffer)?.first == UInt8(task))
        }
    }

    @Test func cancelsAndDeadlinesRaceReplies() async throws {
        let pair = try Pair()
        defer { pair.host.close(closing) }
        let session = try pair.session()
        try await inTasks(16) { task in
            for round in 0..<30 {
                let call = Task {
                    try await session.echo(round, by: "slow", deadline: .now + .microseconds(round * 300))
                }
                try await Task.sleep(for: .microseconds(task * 300))
                call.cancel()
                #expect(try await [nil, round].contains(call.value))
            }
        }
        #expect(try await session.echo(1) == 1)
    }

    /// A task serves one call after another, unless it has been cancelled.
    @Test func oneCallsCancellationNeverReachesAnother() async throws {
        let pair = try Pair()
        defer { pair.host.close(closing) }
        let session = try pair.session()
        try await inTasks(24) { task in
            for round in 0..<100 {
                let isCancelled = try await session.echo(true, by: "is cancelled")
                #expect(isCancelled == false)
                let call = Task { try await session.echo(round, by: task % 2 == 0 ? "echo" : "cancel itself") }
                await Task.yield()
                if task % 2 == 0 { call.cancel() }
                let reply = try await call.value
                #expect(reply == round || reply == nil && task % 2 == 0)
            }
        }
    }

    @Test func norDoesItsPriority() async throws {
        let pair = try Pair()
        defer { pair.host.close(closing) }
        let session = try pair.session()
        try await inTasks(24) { _ in
            for _ in 0..<50 {
                _ = try await session.echo(1, by: "escalate")
                let isEscalated = try await session.echo(true, by: "is escalated")
                #expect(isEscalated == false)
            }
        }
    }

    /// After a run of quick calls, the input is still on loan to their caller.
    @Test func aPeersCallIsReadAfterTheLastOfManyQuickCalls() async throws {
        let pair = try Pair()
        defer { pair.host.close(closing) }
        let session = try pair.session()
        for number in 0..<50 { #expect(try await session.echo(number) == number) }
        let other = try pair.helper.openSession()
        other.serve(with: CallRefuser())
        #expect(try await other.echo(7) == 7)
    }

    @Test func streamsArriveInOrderOrAreStopped() async throws {
        let pair = try Pair()
        defer { pair.host.close(closing) }
        let session = try pair.session()
        try await inTasks(6) { task in
            guard case .reply(let body) = await session.call(OutgoingCall(CallHeader(method: "count"), body: .empty)),
                let reader = (body.attachments?.streams.first as? ArrivedStream)?.take()
            else { throw closing }
            var count = 0
            while task > 2 || count < 100, case .item(let item) = await reader.next() {
                #expect(try decode(item) == count)
                count += 1
            }
            #expect(count == (task > 2 ? 1500 : 100))
        }
    }

    @Test(arguments: 0..<12) func everyCallEndsWhenEitherSideClosesUnderIt(moment: Int) async throws {
        let pair = try Pair()
        defer { pair.host.close(closing) }
        let session = try pair.session()
        try await inTasks(13) { task in
            guard task == 12 else {
                while let reply = try await session.echo(task, by: task < 3 ? "back" : "echo") {
                    #expect(reply == task)
                }
                return
            }
            try await Task.sleep(for: .milliseconds(moment))
            if moment % 3 == 0 { session.close(closing) } else { [pair.host, pair.helper][moment % 2].close(closing) }
        }
        #expect(session.hasEnded)
    }
}
