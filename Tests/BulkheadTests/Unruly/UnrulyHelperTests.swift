import Bulkhead
import BulkheadProbeAPI
import BulkheadRuntime
import BulkheadSystem
import Foundation
import Testing

/// The tests act for a real helper of a real host, whose limits are 1 MiB a message, and 256 calls or 2 MiB a window.
@Suite(.timeLimit(.minutes(5))) struct UnrulyHelperTests {
    /// Has the host make a call, and returns how that ended. Its other helper must carry on, and it must stay small.
    private func outcome(
        of call: String, sourceLocation: SourceLocation = #_sourceLocation, _ misbehave: (RawPeer) async throws -> Void
    ) async throws -> String {
        let host = try Program(probeHost, "puppet", "victim=\(call)")
        let input = try host.inputSocket()
        var (byte, attached): (UInt8, OpenFile?) = (0, nil)
        try await eventually { try input.receive(byte: &byte, attached: &attached) != .nothingYet }
        let helper = RawPeer(try Socket(received: #require(attached, "\(host.lines) \(host.errors)")))
        attached = nil
        try input.send("go\n")
        try await misbehave(helper)
        #expect(try await host.finish() == 0, "\(host.errors)", sourceLocation: sourceLocation)
        extendLifetime(helper)
        try #require(host.lines.count == 3, "\(host.lines)", sourceLocation: sourceLocation)
        #expect(host.lines[1] == "true" && Int(host.lines[2])! < 64, "\(host.lines)", sourceLocation: sourceLocation)
        return host.lines[0]
    }

    private let noRows = ForgedRows.empty(rows: 0)

    @Test(arguments: ForgedRows.allCases) func aBadResultFailsItsCall(rows: ForgedRows) async throws {
        let line = try await outcome(of: "rows") { try await $0.write(.reply(1, $0.nextCall()), rows.body) }
        #expect(line.hasPrefix(rows == .honest ? "ok 1" : "decodingFailed") && line.contains(rows.complaint), "\(line)")
    }

    @Test(arguments: ForgedFrame.allCases) func aBadFrameEndsTheHelper(frame: ForgedFrame) async throws {
        let line = try await outcome(of: "rows") { helper in
            _ = try await helper.nextCall()
            try await frame.send(on: helper)
        }
        #expect(line.hasPrefix("protocolViolation") && line.contains(frame.complaint), "\(line)")
    }

    @Test func aFrameThatIsShorterThanItSays() async throws {
        let line = try await outcome(of: "rows") { helper in
            try await helper.write(RawPeer.bytes(of: Frame(.reply(1, helper.nextCall()), body: noRows)).dropLast())
            helper.socket.stopSending()
        }
        #expect(line.hasPrefix("protocolViolation") && line.contains("cut off, 1 bytes short"), "\(line)")
    }

    @Test(arguments: [false, true]) func replyingTwice(_ does: Bool) async throws {
        let line = try await outcome(of: "two") { helper in
            let (first, second) = (try await helper.nextCall(), try await helper.nextCall())
            for id in [first, does ? first : second] { try await helper.write(.reply(1, id), noRows) }
        }
        #expect(
            does ? line.hasPrefix("protocolViolation") && line.contains("not in flight") : line == "ok 0", "\(line)")
    }

    /// A host can't tell that a call has not wholly left while its thread is still in the write, so the first reply may
    /// get by. The next call then finds the socket full.
    @Test func replyingWithoutReadingEndsTheHelper() async throws {
        let line = try await outcome(of: "large") { helper in
            try await helper.wait(for: POLLIN)
            try await helper.write(.reply(1, 2), noRows)
            if try await !helper.wait(for: POLLHUP, atMost: .seconds(2)) {
                try await helper.write(.reply(1, 3), noRows)
            }
            try await helper.wait(for: POLLHUP)
        }
        #expect(line.hasPrefix("protocolViolation") && line.contains("without reading it"), "\(line)")
    }

    @Test func ignoringCredit() async throws {
        let line = try await outcome(of: "stream") { helper in
            let id = try await helper.nextCall()
            let stream = BulkheadStub.Stream<Int>(Flow<Int> { _ in }, writing: { try $0.append($1) })
            try await helper.write(.reply(1, id), body(stream))
            try await helper.write(.item(StreamID(session: 1, call: id, isOfReply: true)), body(1))
        }
        #expect(line.hasPrefix("protocolViolation") && line.contains("than it had credit for"), "\(line)")
    }

    /// The streams are no part of the result's type, and are never ended.
    @Test func openingStreamsWithoutEndInReplies() async throws {
        let line = try await outcome(of: "twenty") { helper in
            let stream = BulkheadStub.Stream<Int>(Flow<Int> { _ in }, writing: { try $0.append($1) })
            for _ in 0..<20 {
                try await helper.write(.reply(1, helper.nextCall()), body(Array(repeating: stream, count: 64)))
            }
        }
        #expect(line.split(separator: " ") == (0..<20).map { $0 < 16 ? "decodingFailed" : "overloaded" })
    }

    /// Each callback asks for 900 kB, so that answering a window of them would take 230 MB.
    private func callBack(_ count: CallID, on helper: RawPeer) async throws {
        let found = try await helper.next { if case .call(_, _, let header) = $0 { header } else { nil } }
        let header = CallHeader(method: "name()")
        header.callee = try #require(found).caller
        for id in 1...count { guard try await helper.write(.call(1, id, header)) else { break } }
    }

    @Test func aFloodOfCallbacks() async throws {
        let line = try await outcome(of: "rows") { try await callBack(10_000, on: $0) }
        #expect(line.hasPrefix("protocolViolation") && line.contains("more than 256 calls in flight"), "\(line)")
    }

    @Test func neverReadingTheAnswersToItsCallbacks() async throws {
        let line = try await outcome(of: "hasty") { try await callBack(256, on: $0) }
        #expect(line.hasPrefix("timedOut"), "\(line)")
    }

    @Test func aFloodOfSessions() async throws {
        let line = try await outcome(of: "rows") { helper in
            _ = try await helper.nextCall()
            for id in 1...1_000_000 as ClosedRange<SessionID> {
                guard try await helper.write(.open(2 * id)) else { break }
            }
        }
        #expect(line.hasPrefix("protocolViolation") && line.contains("does not read"), "\(line)")
    }

    @Test func aByteASecond() async throws {
        let line = try await outcome(of: "hasty") { helper in
            for byte in RawPeer.bytes(of: Frame(.reply(1, 2), body: ForgedRows.honest.body)) {
                guard try await helper.write([byte]) else { break }
                try await Task.sleep(for: .seconds(1))
            }
        }
        #expect(line.hasPrefix("timedOut"), "\(line)")
    }

    @Test func aSparseBuffer() async throws {
        let line = try await outcome(of: "buffer") { try await $0.write(.reply(1, $0.nextCall()), sparseBuffer()) }
        #expect(line.hasPrefix("decodingFailed") && line.contains("holes"), "\(line)")
    }

    @Test(arguments: [true, false]) func aShrinkingBuffer(isSealed: Bool) async throws {
        let line = try await outcome(of: "buffer") { helper in
            let (body, shrink) = try forgedBuffer(isSealed: isSealed)
            try await helper.write(.reply(1, helper.nextCall()), body)
            #expect(shrink() != isSealed)
        }
        #expect(isSealed ? line == "ok 0" : line.hasPrefix("decodingFailed") && line.contains("sealed"), "\(line)")
    }
}
