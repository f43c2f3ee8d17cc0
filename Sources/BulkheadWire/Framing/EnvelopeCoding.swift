internal import BulkheadManifest
internal import CBulkheadProtobuf
internal import CBulkheadWire

private typealias RawEnvelope = Bulkhead__Wire__Envelope

extension Frame {
    /// Appends all of the frame that comes before its body.
    package func appendHead(to output: inout [UInt8]) {
        envelope.withRaw { raw in
            (raw.pointee.descriptors, raw.pointee.streams) = (UInt32(descriptorCount), UInt32(streamCount))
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

    /// A frame whose body is still to come.
    init(unpacking bytes: UnsafeRawBufferPointer) throws(WireError) {
        let start = bytes.baseAddress?.assumingMemoryBound(to: UInt8.self)
        guard let raw = bulkhead__wire__envelope__unpack(nil, bytes.count, start) else {
            throw .malformed("an envelope is not a valid protocol buffer")
        }
        defer { bulkhead__wire__envelope__free_unpacked(raw, nil) }
        self.init(try Envelope(raw.pointee))
        (descriptorCount, streamCount) = (Int(raw.pointee.descriptors), Int(raw.pointee.streams))
        guard streamCount == 0 || (streamCount <= Limits.mostStreams && envelope.firstStream != nil) else {
            throw .malformed("a frame opens \(streamCount) streams, which it may not")
        }
    }
}

extension RawEnvelope {
    fileprivate var streamID: StreamID {
        get { StreamID(session: session, call: call, isOfReply: of_reply != 0, index: stream) }
        set {
            (session, call, of_reply, stream) = (
                newValue.session, newValue.call, newValue.isOfReply ? 1 : 0, newValue.index
            )
        }
    }
}

extension Envelope {
    /// No envelope has more than two texts beside its metadata, so with this bound each fits.
    private static let longestText: Int = 5 << 10

    /// The pointers in the raw envelope are good only during `body`.
    fileprivate func withRaw(_ body: (UnsafeMutablePointer<RawEnvelope>) -> Void) {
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
            raw.max_descriptors = UInt32(clamping: limits.descriptors)
            raw.window_descriptors = UInt32(clamping: limits.windowDescriptors)
        case .open(let session):
            (raw.kind, raw.session) = (BULKHEAD__WIRE__ENVELOPE__KIND__OPEN, session)
        case .call(let session, let call, let header):
            (raw.kind, raw.session, raw.call) = (BULKHEAD__WIRE__ENVELOPE__KIND__CALL, session, call)
            raw.deadline = header.deadline == .max ? 0 : UInt64(max(header.deadline, 1))
            raw.one_way = header.isOneWay ? 1 : 0
            raw.blocking = header.isBlocking ? 1 : 0
            (raw.parent, raw.caller, raw.callee) = (header.parent, header.caller, header.callee)
            return Self.lend(header.method, header.signature) { method, signature in
                (raw.method, raw.signature) = (method, signature)
                if header.metadata.isEmpty { return body(&raw) }
                Self.lend(header.metadata) { texts in
                    (raw.metadata, raw.n_metadata) = (texts.baseAddress, texts.count)
                    body(&raw)
                }
            }
        case .reply(let session, let call):
            (raw.kind, raw.session, raw.call) = (BULKHEAD__WIRE__ENVELOPE__KIND__REPLY, session, call)
        case .failure(let session, let call, let header):
            (raw.kind, raw.session, raw.call) = (BULKHEAD__WIRE__ENVELOPE__KIND__FAILURE, session, call)
            return Self.add(header, to: raw, body)
        case .item(let stream):
            (raw.kind, raw.streamID) = (BULKHEAD__WIRE__ENVELOPE__KIND__ITEM, stream)
        case .credit(let stream, let credit):
            (raw.kind, raw.streamID) = (BULKHEAD__WIRE__ENVELOPE__KIND__CREDIT, stream)
            (raw.credit_items, raw.credit_bytes) = (UInt32(clamping: credit.items), UInt64(clamping: credit.bytes))
        case .end(let stream, let failure):
            (raw.kind, raw.streamID) = (BULKHEAD__WIRE__ENVELOPE__KIND__END, stream)
            raw.failed = failure == nil ? 0 : 1
            if let failure { return Self.add(failure, to: raw, body) }
        case .stop(let stream):
            (raw.kind, raw.streamID) = (BULKHEAD__WIRE__ENVELOPE__KIND__STOP, stream)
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

    private static func add(
        _ failure: FailureHeader, to raw: RawEnvelope, _ body: (UnsafeMutablePointer<RawEnvelope>) -> Void
    ) {
        var raw = raw
        raw.failure = .init(failure.reason.rawValue)
        lend(failure.text, failure.errorType) { text, errorType in
            (raw.text, raw.error_type) = (text, errorType)
            body(&raw)
        }
    }

    private static func lend(
        _ metadata: [String: String], to body: (UnsafeMutableBufferPointer<ProtobufCBinaryData>) -> Void
    ) {
        let texts = metadata.sorted { $0.key < $1.key }.flatMap { [$0.key.utf8, $0.value.utf8] }
        var joined = Array(texts.joined())
        joined.withUnsafeMutableBufferPointer { joined in
            var next = joined.baseAddress
            var fields = texts.map { text in
                defer { next = next?.advanced(by: text.count) }
                return ProtobufCBinaryData(len: text.count, data: next)
            }
            fields.withUnsafeMutableBufferPointer { body($0) }
        }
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

    fileprivate init(_ raw: RawEnvelope) throws(WireError) {
        func text(_ field: ProtobufCBinaryData) throws(WireError) -> String {
            if field.len == 0 { return "" }
            let bytes = UnsafeRawBufferPointer(start: field.data, count: field.len)
            guard let text = String(validatingUTF8Bytes: bytes) else {
                throw .malformed("an envelope's text is not UTF-8")
            }
            return text
        }

        func failure() throws(WireError) -> FailureHeader {
            // A reason from a later version is still a failure, and its text says why.
            let reason = FailureHeader.Reason(rawValue: raw.failure.rawValue) ?? .thrown
            return FailureHeader(reason, text: try text(raw.text), errorType: try text(raw.error_type))
        }

        switch raw.kind {
        case BULKHEAD__WIRE__ENVELOPE__KIND__HELLO:
            self = .hello(try Self.limits(of: raw))
        case BULKHEAD__WIRE__ENVELOPE__KIND__OPEN:
            self = .open(raw.session)
        case BULKHEAD__WIRE__ENVELOPE__KIND__CALL:
            var header = CallHeader(
                method: try text(raw.method), signature: try text(raw.signature),
                deadline: raw.deadline == 0 ? .max : Int64(clamping: raw.deadline), isOneWay: raw.one_way != 0,
                isBlocking: raw.blocking != 0)
            (header.parent, header.caller, header.callee) = (raw.parent, raw.caller, raw.callee)
            guard raw.n_metadata.isMultiple(of: 2) else {
                throw .malformed("a call's metadata has a key with no value")
            }
            for index in stride(from: 0, to: raw.n_metadata, by: 2) {
                header.metadata[try text(raw.metadata[index])] = try text(raw.metadata[index + 1])
            }
            self = .call(raw.session, raw.call, header)
        case BULKHEAD__WIRE__ENVELOPE__KIND__REPLY:
            self = .reply(raw.session, raw.call)
        case BULKHEAD__WIRE__ENVELOPE__KIND__FAILURE:
            self = .failure(raw.session, raw.call, try failure())
        case BULKHEAD__WIRE__ENVELOPE__KIND__CANCEL:
            self = .cancel(raw.session, raw.call)
        case BULKHEAD__WIRE__ENVELOPE__KIND__GOODBYE:
            self = .goodbye(
                raw.session, lastAccepted: raw.call, reason: try text(raw.text), isClosing: raw.closing != 0)
        case BULKHEAD__WIRE__ENVELOPE__KIND__ITEM:
            self = .item(raw.streamID)
        case BULKHEAD__WIRE__ENVELOPE__KIND__CREDIT:
            self = .credit(
                raw.streamID, Credit(items: Int(raw.credit_items), bytes: Int(min(raw.credit_bytes, 1 << 60))))
        case BULKHEAD__WIRE__ENVELOPE__KIND__END:
            self = .end(raw.streamID, raw.failed == 0 ? nil : try failure())
        case BULKHEAD__WIRE__ENVELOPE__KIND__STOP:
            self = .stop(raw.streamID)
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
        limits.descriptors = Int(raw.max_descriptors)
        limits.windowDescriptors = Int(raw.window_descriptors)
        return limits
    }
}
