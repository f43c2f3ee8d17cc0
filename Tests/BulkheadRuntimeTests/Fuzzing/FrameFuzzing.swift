import BulkheadManifest
import BulkheadRuntime

/// How bytes are cut up must make no difference, and what is read must be the same when it is written and read again.
enum FrameFuzzing: FuzzTarget {
    static func seeds() -> [[UInt8]] {
        let stream = StreamID(session: 1, call: 2, isOfReply: true, index: 3)
        let header = CallHeader(method: "f(_:)", signature: "(Int)->Void", deadline: 5, isOneWay: true)
        (header.parent, header.caller, header.metadata) = (1, 2, ["k": "é"])
        let (body, failure) = (Bytes.of([0x12, 2, 0x18, 6]), FailureHeader(.badReply, text: "no", errorType: "E"))
        let oneWay = OneWayCall(session: 1, closure: 2, parent: 3)
        var withObjects = Frame(.oneWay(oneWay), body: Bytes.of([0x12, 3, 0xA0, 1, 0]))
        withObjects.objects = ObjectRange(first: 4, count: 1)
        let frames = [
            withObjects, Frame(.oneWayFailure(oneWay, failure)), Frame(.oneWayCallsRan(1, 2, cost: 512)),
            Frame(.release(1, [2, 300])), Frame(.returning(1, [0, 2])),
            Frame(.hello(Limits(), takesMailboxes: true, mostObjects: 9)), Frame(.open(1)),
            Frame(.call(1, 2, header), body: body),
            Frame(.reply(1, 2), body: body), Frame(.failure(1, 2, failure), body: body), Frame(.cancel(1, 2)),
            Frame(.item(stream), body: body), Frame(.credit(stream, Credit(items: 4, bytes: 5))),
            Frame(.end(stream, failure)), Frame(.stop(stream)),
            Frame(.goodbye(1, lastAccepted: 2, reason: "bye", isClosing: true)),
        ].map(\.array)
        return frames + [Array(frames.joined())]
    }

    static func run(_ input: [UInt8]) -> Bool {
        let whole = read(input, inPiecesOf: .max)
        for size in [1, 7] {
            let pieces = read(input, inPiecesOf: size)
            precondition(pieces.error == whole.error && pieces.frames.elementsEqual(whole.frames, by: isSame))
        }
        // A writer shortens long text.
        for frame in whole.frames where input.count < 1024 {
            let again = read(frame.array, inPiecesOf: .max)
            precondition(again.error == nil && again.frames.count == 1 && isSame(again.frames[0], frame))
        }
        return whole.error == nil
    }

    private static func isSame(_ one: Frame, _ other: Frame) -> Bool {
        (one.envelope, one.descriptorCount, one.streamCount, one.objects, one.body.array)
            == (other.envelope, other.descriptorCount, other.streamCount, other.objects, other.body.array)
    }

    private static func read(_ input: [UInt8], inPiecesOf size: Int) -> (frames: [Frame], error: WireError?) {
        var decoder = FrameDecoder(largestBody: 1 << 16)
        var frames: [Frame] = []
        do {
            for start in stride(from: 0, to: input.count, by: size) {
                // Each piece has memory of its own, so that reading past it is seen.
                try Array(input[start...].prefix(size)).withUnsafeBytes { piece in
                    var rest = piece
                    while !rest.isEmpty, let frame = try decoder.next(from: &rest) { frames.append(frame) }
                }
            }
            try decoder.finish()
            return (frames, nil)
        } catch {
            return (frames, (error as! WireError))
        }
    }
}
