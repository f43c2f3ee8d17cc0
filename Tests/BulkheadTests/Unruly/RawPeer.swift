import Bulkhead
import BulkheadManifest
import BulkheadProbeAPI
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

/// One end of a connection, on which a test writes what it likes. It reads only when it is asked to.
class RawPeer: @unchecked Sendable {
    static let mostObjects = 1000

    let socket: Socket
    private var decoder = FrameDecoder(largestBody: 1 << 24)
    private var unread: [Frame] = []
    var lastCall: CallID = 1
    private var lastBody: Bytes = .empty
    private(set) var bytesRead = 0

    init(_ socket: consuming Socket) { self.socket = socket }

    func greet(session: SessionID = 1) throws {
        try send(Frame(.hello(Limits(), mostObjects: Self.mostObjects)))
        try send(Frame(.open(session)))
    }

    static func bytes(of frame: Frame, counting count: Int? = nil) -> [UInt8] {
        var frame = frame
        frame.descriptorCount = count ?? frame.descriptorCount
        var buffer = ByteBuffer()
        frame.appendHead(to: &buffer)
        return Array(buffer.bytes) + frame.body.joined.withOwnBytes { Array($0) }
    }

    /// For a frame that the socket surely has room for.
    func send(_ frame: Frame, counting count: Int? = nil, attaching files: [OpenFile]? = nil) throws {
        _ = try Self.bytes(of: frame, counting: count).withUnsafeBytes {
            try socket.send($0, attaching: files ?? frame.body.attachments?.descriptors ?? [])
        }
    }

    /// Waits for room. Returns false if the other side has gone.
    @discardableResult
    func write(_ bytes: [UInt8], attaching files: [OpenFile] = []) async throws -> Bool {
        guard let first = try? bytes.withUnsafeBytes({ try socket.send($0, attaching: files) ?? 0 }) else {
            return false
        }
        guard first < bytes.count else { return true }
        // The rest has a thread of its own, since other tests can hold a task up for longer than a frame may take.
        return await withCheckedContinuation { waiter in
            Foundation.Thread.detachNewThread { waiter.resume(returning: self.finish(bytes, from: first, files)) }
        }
    }

    private func finish(_ bytes: [UInt8], from start: Int, _ files: [OpenFile]) -> Bool {
        var sent = start
        var readiness = pollfd(fd: socket.descriptor.number, events: Int16(POLLOUT), revents: 0)
        while sent < bytes.count {
            poll(&readiness, 1, -1)
            let count = try? bytes[sent...].withUnsafeBytes {
                try socket.send($0, attaching: sent == 0 ? files : []) ?? 0
            }
            guard let count else { return false }
            sent += count
        }
        return true
    }

    @discardableResult
    func write(_ envelope: Envelope, _ body: Bytes = .empty) async throws -> Bool {
        try await write(Self.bytes(of: Frame(envelope, body: body)), attaching: body.attachments?.descriptors ?? [])
    }

    func call(
        _ method: String, _ body: Bytes, id: CallID = 1, counting count: Int? = nil, attaching files: [OpenFile]? = nil
    ) throws {
        try send(Frame(.call(1, id, CallHeader(method: method)), body: body), counting: count, attaching: files)
    }

    /// Reads until `choose` returns something, or returns nil at the end.
    func next<Value>(_ choose: (Envelope) -> Value?) async throws -> Value? {
        while true {
            while !unread.isEmpty {
                lastBody = unread[0].body
                if let value = choose(unread.removeFirst().envelope) { return value }
            }
            switch try read() {
            case .end: return nil
            case .nothingYet: try await Task.sleep(for: .milliseconds(2))
            case .bytes: break
            }
        }
    }

    private func read() throws -> Socket.Received {
        var bytes = [UInt8](repeating: 0, count: 1 << 16)
        var extras: Socket.Extras?
        let received = try bytes.withUnsafeMutableBytes { try socket.receive(into: $0, extras: &extras) }
        guard case .bytes(let count) = received else { return received }
        bytesRead += count
        try bytes.prefix(count).withUnsafeBytes { space in
            var input = space
            while !input.isEmpty, let frame = try decoder.next(from: &input) { unread.append(frame) }
        }
        return received
    }

    /// The texts of so many answers. It reads on a thread of its own, so that other tests can't make it seem stalled.
    func answers(_ count: Int) async throws -> Set<String> {
        await withCheckedContinuation { waiter in
            Foundation.Thread.detachNewThread { [self] in
                var texts: [String] = []
                var readiness = pollfd(fd: socket.descriptor.number, events: Int16(POLLIN), revents: 0)
                while texts.count < count, poll(&readiness, 1, -1) != 0, let received = try? read(), received != .end {
                    texts += exchange(&unread, with: []).compactMap { Self.text(ofAnswer: $0.envelope) }
                }
                waiter.resume(returning: Set(texts + (texts.count < count ? ["the connection ended"] : [])))
            }
        }
    }

    func nextCall() async throws -> CallID {
        let id = try await next { if case .call(_, let id, _) = $0 { id } else { nil } }
        return try #require(id)
    }

    /// The text of the next answer, which is "ok" for a reply.
    func answer() async throws -> String { try await next(Self.text(ofAnswer:)) ?? "the connection ended" }

    private static func text(ofAnswer envelope: Envelope) -> String? {
        if case .failure(_, _, let failure) = envelope { return failure.text }
        if case .reply = envelope { return "ok" }
        return nil
    }

    func count(of name: String) async throws -> Int {
        lastCall += 1
        try call("count(of:)", body(name), id: lastCall)
        try #require(await answer() == "ok")
        return try BodyDecoder.decode(Int.self, from: lastBody, limits: Limits())
    }

    func waitForCount(of name: String, toReach goal: Int) async throws {
        try await eventually { try await count(of: name) >= goal }
    }

    /// Reads to the end, and returns the reason in the goodbye, if one came.
    func ending() async throws -> String {
        try await next { if case .goodbye(0, _, let reason, _) = $0 { reason } else { nil } } ?? "no goodbye"
    }

    /// Waits, without reading, for an event of `poll`. Returns whether it came in time.
    @discardableResult
    func wait(for event: Int32, atMost time: Duration = .seconds(Int32.max)) async throws -> Bool {
        var readiness = pollfd(fd: socket.descriptor.number, events: Int16(event), revents: 0)
        let limit = ContinuousClock.now + time
        try await eventually { poll(&readiness, 1, 0) > 0 || .now > limit }
        return readiness.revents != 0
    }
}

struct Forged: Encodable {
    let file: OpenFile
    let role: Attachments.Role

    func encode(to encoder: any Encoder) throws { try encoder.attach(file, as: role, for: self) }
}

func body(all values: [any Encodable]) throws -> Bytes {
    try _WireWriter.body(limits: Limits()) { for value in values { try $0.append(value) } }
}

func body(_ value: some Encodable) throws -> Bytes { try BodyEncoder.encode(value, limits: Limits()) }
