import BulkheadManifest
import BulkheadRuntime
import CBulkheadWire
import Foundation
import Testing

private func bytes(of frame: Frame) -> [UInt8] {
    var head = ByteBuffer()
    frame.appendHead(to: &head)
    return Array(head.bytes) + frame.body.array
}

private func lengths(_ envelope: Int, _ body: Int) -> [UInt8] {
    [UInt32(envelope), UInt32(body)].withUnsafeBytes(Array.init)
}

extension FrameDecoder {
    fileprivate mutating func feed(_ chunk: some Sequence<UInt8>) throws -> [Frame] {
        try Array(chunk).withUnsafeBytes { bytes in
            var input = bytes
            var frames: [Frame] = []
            while let frame = try next(from: &input) { frames.append(frame) }
            return frames
        }
    }
}

private func hex(_ bytes: [UInt8]) -> String { bytes.map { String(format: "%02x", $0) }.joined() }

/// What the stock compiler makes of a message.
private func protoc(decoding type: String, _ message: [UInt8]) throws -> String {
    let folder = URL(filePath: #filePath).appending(path: "../../../Sources/C/CBulkheadWire").standardized.path
    let (process, input, output) = (Process(), Pipe(), Pipe())
    process.executableURL = URL(filePath: "/usr/bin/env")
    process.arguments = ["protoc", "--proto_path", folder, "--decode", "bulkhead.wire.\(type)", "wire.proto"]
    (process.standardInput, process.standardOutput) = (input, output)
    try input.fileHandleForWriting.write(contentsOf: message)
    try input.fileHandleForWriting.close()
    try process.run()
    let text = String(decoding: try output.fileHandleForReading.readToEnd() ?? Data(), as: UTF8.self)
    return text.split(whereSeparator: \.isWhitespace).joined(separator: " ")
}

@Suite struct FrameTests {
    static let stream = StreamID(session: 1, call: 2, isOfReply: true, index: 3)
    static var nested: CallHeader {
        let header = CallHeader()
        (header.parent, header.caller, header.callee, header.metadata) = (7, 8, 9, ["k": "v"])
        return header
    }

    struct EveryKind: Encodable {
        var flag = false, number = -2, large = UInt64.max, ratio = 0.5, small = Float(2), text = "é", data = Data([1])
        var list: [Int??] = [nil, .some(nil)], integers = [1, -1], doubles = [1.5], floats: [Float] = [2.5]
    }

    static let pinned: [Frame] = [
        Frame(.hello(Limits())),
        Frame(.open(1)),
        Frame(
            .call(1, 2, CallHeader(method: "f(_:)", signature: "(Int)->Void", deadline: 258)),
            body: Bytes([0x12, 2, 0x18, 6])),
        Frame(.call(1, 3, CallHeader(isOneWay: true, isBlocking: true))),
        Frame(.reply(1, 2), body: Bytes([0x12, 0])),
        Frame(.failure(1, 2, FailureHeader(.badReply, text: "no", errorType: "E"))),
        Frame(.goodbye(1, lastAccepted: 2, reason: "", isClosing: true)),
        Frame(.cancel(1, 2)),
        Frame(.goodbye(1, lastAccepted: 2, reason: "a\0é")),
        Frame(.call(1, 2, nested)),
        Frame(.item(stream), body: Bytes([0x12, 0])),
        Frame(.credit(stream, Credit(items: 4, bytes: 5))),
        Frame(.end(stream, nil)),
        Frame(.end(stream, FailureHeader(.thrown))),
        Frame(.stop(stream)),
        Frame(.reply(1, 3), body: Bytes(try! encode(EveryKind()))),
    ]

    @Test func theSamplesAreWhatIsWrittenAndStockProtobufReadsThem() throws {
        let file = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "frames.txt")
        let samples = try String(contentsOf: file, encoding: .utf8).split(separator: "\n\n").dropFirst()
        #expect(samples.count == Self.pinned.count)
        for (frame, sample) in zip(Self.pinned, samples) {
            let whole = bytes(of: frame)
            var lines = [hex(whole), try protoc(decoding: "Envelope", whole.dropFirst(8).dropLast(frame.body.count))]
            if frame.body.count > 0 { lines.append(try protoc(decoding: "Body", frame.body.array)) }
            #expect(lines == sample.split(separator: "\n").map(String.init))
        }
    }

    @Test(arguments: pinned) func libprotobufCWritesEachEnvelopeJustTheSame(frame: Frame) throws {
        let envelope = Array(bytes(of: frame).dropFirst(8).dropLast(frame.body.count))
        let message = try #require(bulkhead__wire__envelope__unpack(nil, envelope.count, envelope))
        defer { bulkhead__wire__envelope__free_unpacked(message, nil) }
        var packed = [UInt8](repeating: 0, count: bulkhead__wire__envelope__get_packed_size(message))
        bulkhead__wire__envelope__pack(message, &packed)
        #expect(packed == envelope && message.pointee.base.n_unknown_fields == 0)
    }

    @Test(arguments: [1, 3, 8, 9, 4096])
    func framesSurviveChunking(size: Int) throws {
        let frames = Self.pinned + [Frame(.reply(1, 9), body: Bytes(Array(repeating: 5, count: 10_000)))]
        let stream = frames.flatMap(bytes(of:))
        var decoder = FrameDecoder(largestBody: 10_000)
        let decoded = try stride(from: 0, to: stream.count, by: size).flatMap {
            try decoder.feed(stream[$0...].prefix(size))
        }
        #expect(decoded.map(\.envelope) == frames.map(\.envelope))
        #expect(decoded.map(\.body.array) == frames.map(\.body.array))
        #expect(decoder.isEmpty)
        try decoder.finish()
    }

    static let refused: [([UInt8], String)] = [
        (lengths(16_385, 0), "an envelope of 16385 bytes is over the limit of 16384"),
        (lengths(2, 1001), "a message of 1001 bytes is over the limit of 1000"),
        (lengths(2, 0xFFFF_FFFF), "over the limit"),
        (lengths(0, 1000), "unknown kind 0"),
        (lengths(2, 1000) + [0x08, 99], "unknown kind 99"),
        (lengths(2, 1000) + [0x22, 9], "not a valid protocol buffer"),
        (lengths(5, 1000) + [0x08, 3, 0x22, 1, 0xFF], "not UTF-8"),
        (lengths(2, 1000) + [0x08, 6], "a control frame has a body"),
        (lengths(4, 0) + [0x08, 3, 0x68, 1], "no body counts descriptors"),
        (lengths(5, 1000) + [0x08, 3, 0xD0, 1, 65], "opens 65 streams"),
        (lengths(5, 1000) + [0x08, 8, 0xD0, 1, 1], "opens 1 streams"),
        (lengths(5, 1000) + [0x08, 3, 0xEA, 1, 0], "a key with no value"),
        (lengths(2, 0) + [0x08, 1], "it speaks version 0, and this side speaks version 1"),
        (lengths(5, 0) + [0x08, 1, 0x88, 1, 2], "it speaks version 2, and this side speaks version 1"),
        (lengths(5, 0) + [0x08, 1, 0x88, 1, 1], "empty window"),
    ]

    /// None of these includes a body, so the refusal comes before one is waited for or has memory.
    @Test(arguments: refused)
    func badFramesAreRefusedByTheirHead(head: [UInt8], reason: String) {
        var decoder = FrameDecoder(largestBody: 1000)
        #expect(wireError { try decoder.feed(head) }?.description.contains(reason) == true)
        #expect(decoder.missingBodyBytes == 0)
    }

    @Test func everyTruncationIsReported() throws {
        let whole = bytes(of: Self.pinned[2])
        for length in 1..<whole.count {
            var decoder = FrameDecoder(largestBody: 1000)
            #expect(try decoder.feed(whole.prefix(length)).isEmpty)
            #expect(wireError { try decoder.finish() }?.description.contains("cut off") == true)
        }
    }

    @Test func longTextIsShortenedBetweenCharacters() throws {
        let long = "x" + String(repeating: "😀", count: 10_000)
        var decoder = FrameDecoder(largestBody: 0)
        let frames = try decoder.feed(
            bytes(of: Frame(.failure(1, 1, FailureHeader(.thrown, text: long, errorType: long)))))
        let short = String(long.prefix(1280))
        #expect(frames.map(\.envelope) == [.failure(1, 1, FailureHeader(.thrown, text: short, errorType: short))])
    }
}
