internal import BulkheadManifest
internal import CBulkheadProtobuf
internal import CBulkheadWire

private typealias RawEnvelope = Bulkhead__Wire__Envelope

extension Frame {
    /// Appends all of the frame that comes before its body.
    package func appendHead(to output: inout [UInt8]) {
        envelope.withRaw { raw in
            let size = bulkhead__wire__envelope__get_packed_size(raw)
            let start = output.count
            output.append(contentsOf: repeatElement(0, count: Self.headerBytes + size))
            output.withUnsafeMutableBytes { output in
                output.storeBytes(of: UInt32(size).littleEndian, toByteOffset: start, as: UInt32.self)
                output.storeBytes(of: UInt32(body.count).littleEndian, toByteOffset: start + 4, as: UInt32.self)
                let envelope = output.baseAddress! + start + Self.headerBytes
                bulkhead__wire__envelope__pack(raw, envelope.assumingMemoryBound(to: UInt8.self))
            }
        }
    }
}

extension Envelope {
    /// No envelope has more than two texts, so with this bound each fits.
    private static let longestText: Int = 7 << 10

    /// The pointers in the raw envelope are good only during `body`.
    fileprivate func withRaw(_ body: (UnsafePointer<RawEnvelope>) -> Void) {
        var raw = RawEnvelope()
        bulkhead__wire__envelope__init(&raw)
        switch self {
        case .hello(let limits):
            raw.kind = BULKHEAD__WIRE__ENVELOPE__KIND__HELLO
            raw.version = Self.protocolVersion
            raw.max_message_bytes = UInt32(clamping: limits.messageBytes)
            raw.max_nesting = UInt32(clamping: limits.nesting)
            raw.max_sessions = UInt32(clamping: limits.sessions)
            raw.window_calls = UInt32(clamping: limits.windowCalls)
            raw.window_bytes = UInt64(clamping: limits.windowBytes)
        case .open(let session):
            (raw.kind, raw.session) = (BULKHEAD__WIRE__ENVELOPE__KIND__OPEN, session)
        case .call(let session, let call, let header):
            (raw.kind, raw.session, raw.call) = (BULKHEAD__WIRE__ENVELOPE__KIND__CALL, session, call)
            raw.deadline = header.deadline == .max ? 0 : UInt64(max(header.deadline, 1))
            raw.one_way = header.isOneWay ? 1 : 0
            raw.blocking = header.isBlocking ? 1 : 0
            return Self.lend(header.method, header.signature) { method, signature in
                (raw.method, raw.signature) = (method, signature)
                body(&raw)
            }
        case .reply(let session, let call):
            (raw.kind, raw.session, raw.call) = (BULKHEAD__WIRE__ENVELOPE__KIND__REPLY, session, call)
        case .failure(let session, let call, let header):
            (raw.kind, raw.session, raw.call) = (BULKHEAD__WIRE__ENVELOPE__KIND__FAILURE, session, call)
            raw.failure = .init(header.reason.rawValue)
            return Self.lend(header.text, header.errorType) { text, errorType in
                (raw.text, raw.error_type) = (text, errorType)
                body(&raw)
            }
        case .cancel(let session, let call):
            (raw.kind, raw.session, raw.call) = (BULKHEAD__WIRE__ENVELOPE__KIND__CANCEL, session, call)
        case .goodbye(let session, let call, let reason, let isClosing):
            raw.closing = isClosing ? 1 : 0
            (raw.kind, raw.session, raw.call) = (BULKHEAD__WIRE__ENVELOPE__KIND__GOODBYE, session, call)
            return Self.lend(reason, "") { reason, _ in
                raw.text = reason
                body(&raw)
            }
        }
        body(&raw)
    }

    private static func lend(
        _ first: String, _ second: String, to body: (ProtobufCBinaryData, ProtobufCBinaryData) -> Void
    ) {
        func shortened(_ text: UnsafeBufferPointer<UInt8>) -> ProtobufCBinaryData {
            var count = min(text.count, longestText)
            while count < text.count, UTF8.isContinuation(text[count]) { count -= 1 }
            return ProtobufCBinaryData(len: count, data: UnsafeMutablePointer(mutating: text.baseAddress))
        }
        var (first, second) = (first, second)
        first.withUTF8 { first in second.withUTF8 { second in body(shortened(first), shortened(second)) } }
    }

    init(unpacking bytes: UnsafeRawBufferPointer) throws(WireError) {
        let start = bytes.baseAddress?.assumingMemoryBound(to: UInt8.self)
        guard let raw = bulkhead__wire__envelope__unpack(nil, bytes.count, start) else {
            throw .malformed("an envelope is not a valid protocol buffer")
        }
        defer { bulkhead__wire__envelope__free_unpacked(raw, nil) }
        try self.init(raw.pointee)
    }

    private init(_ raw: RawEnvelope) throws(WireError) {
        func text(_ field: ProtobufCBinaryData) throws(WireError) -> String {
            if field.len == 0 { return "" }
            let bytes = UnsafeRawBufferPointer(start: field.data, count: field.len)
            guard let text = String(validatingUTF8Bytes: bytes) else {
                throw .malformed("an envelope's text is not UTF-8")
            }
            return text
        }

        // The handshake grants no descriptors, and no message opens a stream.
        guard raw.descriptors == 0 else { throw .malformed("a frame counts descriptors, and none were granted") }
        switch raw.kind {
        case BULKHEAD__WIRE__ENVELOPE__KIND__HELLO:
            self = .hello(try Self.limits(of: raw))
        case BULKHEAD__WIRE__ENVELOPE__KIND__OPEN:
            self = .open(raw.session)
        case BULKHEAD__WIRE__ENVELOPE__KIND__CALL:
            let header = CallHeader(
                method: try text(raw.method), signature: try text(raw.signature),
                deadline: raw.deadline == 0 ? .max : Int64(clamping: raw.deadline), isOneWay: raw.one_way != 0,
                isBlocking: raw.blocking != 0)
            self = .call(raw.session, raw.call, header)
        case BULKHEAD__WIRE__ENVELOPE__KIND__REPLY:
            self = .reply(raw.session, raw.call)
        case BULKHEAD__WIRE__ENVELOPE__KIND__FAILURE:
            // A reason from a later version is still a failure, and its text says why.
            let reason = FailureHeader.Reason(rawValue: raw.failure.rawValue) ?? .thrown
            let header = FailureHeader(reason, text: try text(raw.text), errorType: try text(raw.error_type))
            self = .failure(raw.session, raw.call, header)
        case BULKHEAD__WIRE__ENVELOPE__KIND__CANCEL:
            self = .cancel(raw.session, raw.call)
        case BULKHEAD__WIRE__ENVELOPE__KIND__GOODBYE:
            self = .goodbye(
                raw.session, lastAccepted: raw.call, reason: try text(raw.text), isClosing: raw.closing != 0)
        case BULKHEAD__WIRE__ENVELOPE__KIND__ITEM, BULKHEAD__WIRE__ENVELOPE__KIND__CREDIT:
            throw .malformed("a frame names stream \(raw.stream), which is not open")
        default:
            throw .malformed("an envelope has the unknown kind \(raw.kind.rawValue)")
        }
    }

    private static func limits(of raw: RawEnvelope) throws(WireError) -> Limits {
        // A hello names its sender's newest version, and both then speak the older of the two.
        guard raw.version >= 1 else { throw .malformed("a hello names no protocol version") }
        guard raw.max_message_bytes > 0, raw.max_nesting > 0, raw.window_calls > 0, raw.window_bytes > 0 else {
            throw .malformed("a hello grants an empty window")
        }
        var limits = Limits()
        limits.messageBytes = Int(raw.max_message_bytes)
        limits.nesting = Int(raw.max_nesting)
        limits.sessions = Int(raw.max_sessions)
        limits.windowCalls = Int(raw.window_calls)
        limits.windowBytes = Int(clamping: raw.window_bytes)
        return limits
    }
}
