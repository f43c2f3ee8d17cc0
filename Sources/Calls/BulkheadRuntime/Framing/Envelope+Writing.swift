internal import BulkheadManifest

/// The numbers of the fields of wire.proto's `Envelope`.
enum EnvelopeField: UInt64 {
    case kind = 1
    case session, call, method, signature, deadline, parent, oneWay, blocking, failure, errorType, text
    case descriptors, stream, creditItems, creditBytes, version, maxMessageBytes, maxNesting, maxSessions, windowCalls
    case windowBytes, windowDescriptors, closing, maxDescriptors, streams, ofReply, failed, metadata, caller, callee
    case takesMailboxes, oldestVersion, maxObjects, objects, firstObject, objectNumbers

    /// Its number and its wire type.
    @_transparent var tag: UInt64 {
        switch self {
        case .method, .signature, .errorType, .text, .metadata, .objectNumbers: rawValue << 3 | 2
        case .deadline: rawValue << 3 | 1
        default: rawValue << 3
        }
    }
}

/// wire.proto's `Envelope.Kind`.
enum EnvelopeKind: UInt64 {
    case hello = 1
    case open, call, reply, failure, cancel, goodbye, item, credit, end, stop, mailboxes
    case release, returning, oneWay, oneWayRan
}

extension Frame {
    package func appendHead(to output: inout ByteBuffer) {
        let counts = FrameCounts(descriptors: descriptorCount, streams: streamCount, objects: objects)
        envelope.appendHead(to: &output, bodyBytes: body.count, counts: counts)
    }
}

extension Envelope {
    /// Appends all of the frame that comes before its body. Fields go in the order of their numbers, and those that are
    /// zero are left out, just as a Protocol Buffers library has it.
    func appendHead(to output: inout ByteBuffer, bodyBytes: Int, counts: FrameCounts) {
        output.appendHead(bodyBytes: bodyBytes) { put(into: &$0, counts: counts) }
    }

    func put(into output: inout ByteBuffer, counts: FrameCounts) {
        switch self {
        case .mailboxes:
            output.begin(.mailboxes, 0, 0)
            output.put(.descriptors, counts.descriptors)
        case .hello(let limits, let takesMailboxes, let mostObjects):
            output.begin(.hello, 0, 0)
            output.put(.version, Envelope.protocolVersion)
            output.put(.maxMessageBytes, UInt32(clamping: limits.messageBytes))
            output.put(.maxNesting, UInt32(clamping: limits.nesting))
            output.put(.maxSessions, UInt32(clamping: limits.sessions))
            output.put(.windowCalls, UInt32(clamping: limits.windowCalls))
            output.put(.windowBytes, limits.windowBytes)
            output.put(.windowDescriptors, UInt32(clamping: limits.windowDescriptors))
            output.put(.maxDescriptors, UInt32(clamping: limits.descriptors))
            output.put(.takesMailboxes, flag: takesMailboxes)
            output.put(.maxObjects, mostObjects)
        case .open(let session):
            output.begin(.open, session, 0)
        case .call(let session, let call, let header):
            output.put(call: call, in: session, header, counts: counts)
        case .reply(let session, let call):
            output.put(replyTo: call, in: session, counts: counts)
        case .failure(let session, let call, let failure):
            output.begin(.failure, session, call)
            output.put(failure)
            output.put(.descriptors, counts.descriptors)
        case .cancel(let session, let call):
            output.begin(.cancel, session, call)
        case .goodbye(let session, let call, let reason, let isClosing):
            output.begin(.goodbye, session, call)
            output.put(.text, text: reason)
            output.put(.closing, flag: isClosing)
        case .item(let stream):
            output.put(.item, of: stream, descriptors: counts.descriptors)
            output.put(counts.objects)
        case .credit(let stream, let credit):
            output.put(.credit, of: stream, credit: credit)
        case .end(let stream, let failure):
            output.put(.end, of: stream, failure: failure, descriptors: counts.descriptors)
        case .stop(let stream):
            output.put(.stop, of: stream)
        case .release(let session, let objects, let takesTurn):
            output.begin(.release, session, 0)
            output.put(.blocking, flag: takesTurn)
            output.put(numbers: objects)
        case .returning(let session, let objects):
            output.begin(.returning, session, 0)
            output.put(numbers: objects)
        case .oneWay(let call):
            output.put(call, counts: counts)
        case .oneWayFailure(let call, let failure):
            output.begin(.oneWay, call.session, 0)
            output.put(.parent, call.parent)
            output.put(failure)
            output.put(.failed, flag: true)
            output.put(.callee, call.closure)
        case .oneWayCallsRan(let session, let closure, let cost):
            output.begin(.oneWayRan, session, 0)
            output.put(.creditBytes, cost)
            output.put(.callee, closure)
        }
    }
}

extension ByteBuffer {
    /// No envelope has more than two texts beside its metadata, so with this bound each fits.
    private static let longestText: Int = 5 << 10

    @inline(__always)
    fileprivate mutating func put(_ field: EnvelopeField, _ value: some FixedWidthInteger) {
        guard value != 0 else { return }
        append(varint: field.tag)
        append(varint: UInt64(clamping: value))
    }

    @inline(__always)
    fileprivate mutating func put(_ field: EnvelopeField, flag: Bool) { put(field, flag ? 1 : 0) }

    /// Long text is cut between characters.
    mutating func put(_ field: EnvelopeField, text: String) {
        guard !text.isEmpty || field == .metadata else { return }
        text.utf8.span.withUnsafeBufferPointer { text in
            var count = min(text.count, Self.longestText)
            while count < text.count, UTF8.isContinuation(text[count]) { count -= 1 }
            append(varint: field.tag)
            append(varint: UInt64(count))
            append(UnsafeRawBufferPointer(start: text.baseAddress, count: count))
        }
    }

    @inline(__always)
    fileprivate mutating func begin(_ kind: EnvelopeKind, _ session: SessionID, _ call: CallID) {
        var next = reserve(19)
        (next[0], next[1]) = (UInt8(EnvelopeField.kind.tag), UInt8(truncatingIfNeeded: kind.rawValue))
        next += 2
        func store(_ field: EnvelopeField, _ value: UInt64) {
            guard value != 0 else { return }
            next.pointee = UInt8(field.tag)
            next = Self.store(varint: value, at: next + 1)
        }
        store(.session, UInt64(session))
        store(.call, call)
        commit(upTo: next)
    }

    /// The two lengths, and then the fields that `envelope` appends.
    @inline(__always)
    mutating func appendHead(bodyBytes: Int, _ envelope: (inout ByteBuffer) -> Void) {
        let start = count
        append(fixed: UInt64(truncatingIfNeeded: bodyBytes) << 32)
        envelope(&self)
        let length = UInt32(truncatingIfNeeded: count &- start &- Frame.headerBytes)
        UnsafeMutableRawPointer(resize(4, at: start, to: 4)).storeBytes(of: length.littleEndian, as: UInt32.self)
    }

    mutating func put(replyTo call: CallID, in session: SessionID, counts: FrameCounts) {
        begin(.reply, session, call)
        put(.descriptors, counts.descriptors)
        put(.streams, counts.streams)
        put(counts.objects)
    }

    mutating func put(_ call: OneWayCall, counts: FrameCounts) {
        begin(.oneWay, call.session, 0)
        put(.parent, call.parent)
        put(.descriptors, counts.descriptors)
        put(.callee, call.closure)
        put(counts.objects)
    }

    @inline(__always)
    fileprivate mutating func put(_ objects: ObjectRange) {
        put(.objects, objects.count)
        put(.firstObject, objects.first)
    }

    fileprivate mutating func put(numbers: [ObjectID]) {
        guard !numbers.isEmpty else { return }
        append(varint: EnvelopeField.objectNumbers.tag)
        append(varint: UInt64(numbers.reduce(0) { $0 + varintSize($1) }))
        for number in numbers { append(varint: number) }
    }

    mutating func put(call: CallID, in session: SessionID, _ header: CallHeader, counts: FrameCounts) {
        begin(.call, session, call)
        append(header.selector.encoded)
        if header.deadline != .max {
            append(varint: EnvelopeField.deadline.tag)
            append(fixed: max(header.deadline, 1))
        }
        put(.parent, header.parent)
        put(.oneWay, flag: header.isOneWay)
        put(.blocking, flag: header.isBlocking)
        put(.descriptors, counts.descriptors)
        put(.streams, counts.streams)
        if !header.metadata.isEmpty {
            for (key, value) in header.metadata.sorted(by: { $0.key < $1.key }) {
                put(.metadata, text: key)
                put(.metadata, text: value)
            }
        }
        put(.caller, header.caller)
        put(.callee, header.callee)
        put(counts.objects)
    }

    fileprivate mutating func put(_ failure: FailureHeader) {
        put(.failure, failure.reason.rawValue)
        put(.errorType, text: failure.errorType)
        put(.text, text: failure.text)
    }

    @inline(__always)
    fileprivate mutating func put(
        _ kind: EnvelopeKind, of stream: StreamID, failure: FailureHeader? = nil, descriptors: Int = 0,
        credit: Credit = Credit()
    ) {
        begin(kind, stream.session, stream.call)
        if let failure { put(failure) }
        put(.descriptors, descriptors)
        put(.stream, stream.index)
        put(.creditItems, UInt32(clamping: credit.items))
        put(.creditBytes, credit.bytes)
        put(.ofReply, flag: stream.isOfReply)
        put(.failed, flag: failure != nil)
    }
}
