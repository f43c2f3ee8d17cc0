internal import BulkheadManifest

/// An envelope's fields as they were sent. As in any Protocol Buffers library, the last of a repeated one counts.
private struct RawEnvelope {
    private let bytes: UnsafeRawBufferPointer
    /// A bit for each field that it has. Those that most frames have are kept, and the others are looked for again.
    private var present: UInt64 = 0
    private(set) var kind: UInt64 = 0
    private(set) var session: SessionID = 0
    private(set) var call: CallID = 0
    private var deadline: UInt64 = 0
    private var isOfReply: Bool = false
    private var parent: CallID = 0
    private(set) var callee: ObjectID = 0
    private var method: ProtobufReader = ProtobufReader()
    private var signature: ProtobufReader = ProtobufReader()

    @inline(__always)
    init(_ bytes: UnsafeRawBufferPointer) throws(WireError) {
        self.bytes = bytes
        var rest = ProtobufReader(bytes)
        while !rest.isEmpty {
            switch try rest.varint() {
            case EnvelopeField.kind.tag: kind = try rest.varint()
            case EnvelopeField.session.tag: session = UInt32(truncatingIfNeeded: try rest.varint())
            case EnvelopeField.call.tag: call = try rest.varint()
            case EnvelopeField.method.tag: method = try rest.take(rest.varint())
            case EnvelopeField.signature.tag: signature = try rest.take(rest.varint())
            case EnvelopeField.deadline.tag: deadline = try rest.fixed(UInt64.self)
            case EnvelopeField.ofReply.tag: isOfReply = try rest.varint() != 0
            case EnvelopeField.parent.tag: parent = try rest.varint()
            case EnvelopeField.callee.tag: callee = try rest.varint()
            case let tag:
                _ = try rest.field(withTag: tag)
                guard let field = EnvelopeField(rawValue: tag >> 3) else { continue }
                guard field.tag == tag else { throw .malformed("a field has the wrong wire type") }
                present |= 1 &<< field.rawValue
            }
        }
    }

    @inline(__always) private func has(_ field: EnvelopeField) -> Bool { present & 1 &<< field.rawValue != 0 }

    @inline(__always) subscript(field: EnvelopeField) -> UInt64 { has(field) ? Self.find(field, in: bytes).bits : 0 }

    func text(_ field: EnvelopeField) -> ProtobufReader { Self.find(field, in: bytes).contents }

    private static func find(_ wanted: EnvelopeField, in bytes: UnsafeRawBufferPointer) -> ProtobufReader.Field {
        var rest = ProtobufReader(bytes)
        var last = ProtobufReader.Field(tag: 0)
        while !rest.isEmpty, let field = try? rest.field() { if field.tag == wanted.tag { last = field } }
        return last
    }

    /// For a field of 32 bits.
    @inline(__always)
    func count(_ field: EnvelopeField) -> Int { Int(UInt32(truncatingIfNeeded: self[field])) }

    var stream: StreamID {
        StreamID(session: session, call: call, isOfReply: isOfReply, index: UInt32(count(.stream)))
    }

    var oneWayCall: OneWayCall { OneWayCall(session: session, closure: callee, parent: parent) }

    func objectNumbers() throws(WireError) -> [ObjectID] {
        var rest = text(.objectNumbers)
        var numbers: [ObjectID] = []
        while !rest.isEmpty { numbers.append(try rest.varint()) }
        return numbers
    }

    func failure() throws(WireError) -> FailureHeader {
        // A reason from a later version is still a failure, and its text says why.
        let reason = FailureHeader.Reason(rawValue: UInt32(count(.failure))) ?? .thrown
        return FailureHeader(reason, text: try text(.text).asText(), errorType: try text(.errorType).asText())
    }

    @inline(__always)
    func callHeader(methods: inout MethodCache) throws(WireError) -> IncomingCall {
        let header = IncomingCall(
            try methods.method(named: method, signature: signature),
            deadline: deadline == 0 ? .max : Int64(clamping: deadline), isOneWay: self[.oneWay] != 0,
            isBlocking: self[.blocking] != 0)
        (header.parent, header.caller, header.callee) = (parent, self[.caller], callee)
        guard has(.metadata) else { return header }
        let tag = UInt8(EnvelopeField.metadata.tag)
        var rest = ProtobufReader(bytes)
        while let key = try rest.next(tag) {
            guard let value = try rest.next(tag) else { throw .malformed("a call's metadata has a key with no value") }
            header.metadata[try key.asText()] = try value.asText()
        }
        return header
    }

    /// A hello names the versions that its sender speaks, and this side's must be among them.
    private func checkVersions() throws(WireError) {
        let (newest, own) = (count(.version), Int(Envelope.protocolVersion))
        let oldest = count(.oldestVersion) == 0 ? newest : count(.oldestVersion)
        guard own < oldest || own > newest else { return }
        let versions = oldest == newest ? "version \(newest)" : "versions \(oldest) to \(newest)"
        throw .malformed("it speaks \(versions), and this side speaks version \(own). Upgrade the older of the two")
    }

    func limits() throws(WireError) -> Limits {
        try checkVersions()
        var limits = Limits()
        (limits.messageBytes, limits.nesting) = (count(.maxMessageBytes), count(.maxNesting))
        (limits.sessions, limits.descriptors) = (count(.maxSessions), count(.maxDescriptors))
        (limits.windowCalls, limits.windowDescriptors) = (count(.windowCalls), count(.windowDescriptors))
        limits.windowBytes = Int(clamping: self[.windowBytes])
        guard limits.messageBytes > 0, limits.nesting > 0, limits.windowCalls > 0, limits.windowBytes > 0 else {
            throw .malformed("a hello grants an empty window")
        }
        return limits
    }
}

extension ProtobufReader {
    func asText() throws(WireError) -> String {
        if isEmpty { return "" }
        guard let text = String(validatingUTF8Bytes: bytes) else { throw .malformed("an envelope's text is not UTF-8") }
        return text
    }
}

extension Frame {
    /// Memory for the body is allocated only once the envelope has passed its checks.
    @inline(__always)
    init(envelope bytes: UnsafeRawBufferPointer, bodyBytes: Int, methods: inout MethodCache) throws(WireError) {
        let hasBody = bodyBytes > 0
        let raw: RawEnvelope
        do { raw = try RawEnvelope(bytes) } catch { throw .malformed("an envelope is not a valid protocol buffer") }
        let envelope: Envelope =
            switch EnvelopeKind(rawValue: raw.kind) {
            case .hello:
                .hello(try raw.limits(), takesMailboxes: raw[.takesMailboxes] != 0, mostObjects: raw.count(.maxObjects))
            case .mailboxes: .mailboxes
            case .open: .open(raw.session)
            case .call: .call(raw.session, raw.call, try raw.callHeader(methods: &methods))
            case .reply: .reply(raw.session, raw.call)
            case .failure: .failure(raw.session, raw.call, try raw.failure())
            case .cancel: .cancel(raw.session, raw.call)
            case .goodbye:
                .goodbye(
                    raw.session, lastAccepted: raw.call, reason: try raw.text(.text).asText(),
                    isClosing: raw[.closing] != 0)
            case .item: .item(raw.stream)
            case .credit:
                .credit(raw.stream, Credit(items: raw.count(.creditItems), bytes: Int(min(raw[.creditBytes], 1 << 60))))
            case .end: .end(raw.stream, raw[.failed] == 0 ? nil : try raw.failure())
            case .stop: .stop(raw.stream)
            case .release: .release(raw.session, try raw.objectNumbers(), takesTurn: raw[.blocking] != 0)
            case .returning: .returning(raw.session, try raw.objectNumbers())
            case .oneWay:
                raw[.failed] == 0 ? .oneWay(raw.oneWayCall) : .oneWayFailure(raw.oneWayCall, try raw.failure())
            case .oneWayRan: .oneWayCallsRan(raw.session, raw.callee, cost: Int(min(raw[.creditBytes], 1 << 60)))
            case nil: throw .malformed("an envelope has the unknown kind \(raw.kind)")
            }
        let (descriptors, streams) = (raw.count(.descriptors), raw.count(.streams))
        guard streams == 0 || (streams <= Limits.mostStreams && envelope.firstStream != nil) else {
            throw .malformed("a frame opens \(streams) streams, which it may not")
        }
        let objects = ObjectRange(first: raw[.firstObject], count: raw.count(.objects))
        // Each takes five bytes of the body, so a small frame can't ask for much memory.
        guard objects.count == 0 || (objects.count <= bodyBytes / 5 && envelope.mayHaveObjects) else {
            throw .malformed("a frame counts \(objects.count) objects, which it can't have")
        }
        guard objects.count == 0 || (1...1 << 62).contains(objects.first) else {
            throw .malformed("a frame's objects have no valid number")
        }
        let isMailboxes = raw.kind == EnvelopeKind.mailboxes.rawValue
        guard hasBody || descriptors + streams == (isMailboxes ? 1 : 0) else {
            throw .malformed("a frame with no body counts descriptors or streams")
        }
        guard !hasBody || envelope.mayHaveBody else { throw .malformed("a control frame has a body") }
        self.init(envelope, body: hasBody || isMailboxes ? try .receiving(bodyBytes) : .empty)
        (descriptorCount, streamCount) = (descriptors, streams)
        if objects.count > 0 { self.objects = objects }
    }
}
