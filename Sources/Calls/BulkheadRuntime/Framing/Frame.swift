package import BulkheadManifest

package typealias SessionID = UInt32
package typealias CallID = UInt64
package typealias ObjectID = UInt64

package struct Frame: Sendable {
    /// The two lengths that start a frame.
    package static let headerBytes: Int = 8
    package static let largestEnvelope: Int = 16 << 10

    package var envelope: Envelope
    package var body: Bytes
    /// What the envelope counts. In a frame that has just been read, these have yet to be attached to the body.
    package var descriptorCount: Int
    package var streamCount: Int
    package var objects: ObjectRange = ObjectRange()

    @inline(__always)
    package init(_ envelope: consuming Envelope, body: consuming Bytes = .empty) {
        self.envelope = envelope
        (descriptorCount, streamCount) = (body.descriptorCount, body.streamCount)
        self.body = body
    }
}

/// The objects that a frame's body refers to. Those that are the sender's own have consecutive numbers from `first`.
package struct ObjectRange: Equatable, Sendable {
    package var first: ObjectID
    package var count: Int

    package init(first: ObjectID = 0, count: Int = 0) { (self.first, self.count) = (first, count) }
}

/// What an envelope says of the attachments of its frame.
struct FrameCounts {
    var descriptors: Int
    var streams: Int = 0
    var objects: ObjectRange = ObjectRange()
}

extension FrameCounts {
    @inline(__always)
    init(of body: Bytes, objects: ObjectRange) {
        self.init(descriptors: body.descriptorCount, streams: body.streamCount, objects: objects)
    }
}

/// Names a call of one of the receiver's one-way closures.
package struct OneWayCall: Equatable, Sendable {
    package var session: SessionID
    package var closure: ObjectID
    /// The receiver's call whose handler made it, or 0.
    package var parent: CallID

    package init(session: SessionID, closure: ObjectID, parent: CallID) {
        (self.session, self.closure, self.parent) = (session, closure, parent)
    }
}

/// `Envelope` of wire.proto, with only the fields that each kind uses.
package enum Envelope: Equatable, Sendable {
    indirect case hello(Limits, takesMailboxes: Bool = false, mostObjects: Int = 0)
    case mailboxes
    case open(SessionID)
    case call(SessionID, CallID, CallHeader)
    case reply(SessionID, CallID)
    indirect case failure(SessionID, CallID, FailureHeader)
    case cancel(SessionID, CallID)
    /// Session 0 stands for the whole connection. `isClosing` says that the goodbye for that follows.
    indirect case goodbye(SessionID, lastAccepted: CallID, reason: String, isClosing: Bool = false)
    case item(StreamID)
    indirect case credit(StreamID, Credit)
    indirect case end(StreamID, FailureHeader?)
    case stop(StreamID)
    /// With `takesTurn`, later calls wait until the objects have been freed.
    case release(SessionID, [ObjectID], takesTurn: Bool = false)
    /// For each object of the sender's next message, the receiver's number for it, or 0 if it is the sender's own.
    case returning(SessionID, [ObjectID])
    case oneWay(OneWayCall)
    /// Stands for a one-way call whose arguments could not be sent.
    indirect case oneWayFailure(OneWayCall, FailureHeader)
    case oneWayCallsRan(SessionID, ObjectID, cost: Int)

    package static let protocolVersion: UInt32 = 1

    var mayHaveBody: Bool {
        switch self {
        case .call, .reply, .failure, .item, .end, .oneWay: true
        case .hello, .mailboxes, .open, .cancel, .goodbye, .credit, .stop: false
        case .release, .returning, .oneWayFailure, .oneWayCallsRan: false
        }
    }

    var mayHaveObjects: Bool {
        switch self {
        case .call, .reply, .item, .oneWay: true
        default: false
        }
    }

    /// The first of the streams that a frame with this envelope opens, if it may open any.
    package var firstStream: StreamID? {
        switch self {
        case .call(let session, let call, _): StreamID(session: session, call: call, isOfReply: false)
        case .reply(let session, let call): StreamID(session: session, call: call, isOfReply: true)
        default: nil
        }
    }
}

/// Names one of the streams that one side produces.
package struct StreamID: Hashable, Sendable {
    package var session: SessionID
    package var call: CallID
    package var isOfReply: Bool
    package var index: UInt32

    package init(session: SessionID, call: CallID, isOfReply: Bool, index: UInt32 = 0) {
        (self.session, self.call, self.isOfReply, self.index) = (session, call, isOfReply, index)
    }

    /// One word is much quicker to hash than four.
    package func hash(into hasher: inout Hasher) {
        hasher.combine(call &* 128 &+ UInt64(index) &* 2 &+ (isOfReply ? 1 : 0) ^ UInt64(session) &<< 40)
    }

    /// Another stream of the same message.
    package subscript(index: Int) -> StreamID {
        StreamID(session: session, call: call, isOfReply: isOfReply, index: UInt32(index))
    }
}

/// An amount of a stream.
package struct Credit: Equatable, Sendable {
    /// What a descriptor counts as, so that a window of bytes bounds those too.
    package static let bytesPerDescriptor: Int = 256 << 10

    package var items: Int
    package var bytes: Int

    package init(items: Int = 0, bytes: Int = 0) { (self.items, self.bytes) = (items, bytes) }

    /// What one item uses.
    package init(for item: Bytes) {
        self.init(items: 1, bytes: item.count + item.descriptorCount * Self.bytesPerDescriptor)
    }

    /// Any item may be sent while this holds, however large, so none is too large for a window.
    package var allowsAnItem: Bool { items > 0 && bytes > 0 }

    /// It saturates, since a peer may grant any amount.
    package static func += (total: inout Credit, more: Credit) {
        total = Credit(items: min(total.items + more.items, 1 << 40), bytes: min(total.bytes + more.bytes, 1 << 60))
    }

    package static func -= (total: inout Credit, used: Credit) {
        total = Credit(items: total.items - used.items, bytes: total.bytes - used.bytes)
    }
}

/// What a call's envelope says, apart from its numbers. Each side's record of a call is one of these, so that passing a
/// frame on copies and allocates nothing. Unchecked because it is changed only before its call is started or delivered.
package class CallHeader: Equatable, @unchecked Sendable {
    final let selector: _Method
    /// Nanoseconds of `CLOCK_MONOTONIC`; `Int64.max` for none.
    package final let deadline: Int64
    package final let isOneWay: Bool
    package final let isBlocking: Bool
    /// The receiver's call that this one is nested in, or 0.
    @exclusivity(unchecked) package final var parent: CallID = 0
    /// The sender's object that takes callbacks, or 0 if it has none.
    @exclusivity(unchecked) package final var caller: ObjectID = 0
    /// The receiver's object that is called, or 0 for the session's interface.
    @exclusivity(unchecked) package final var callee: ObjectID = 0
    @exclusivity(unchecked) package final var metadata: [String: String] = [:]

    /// The `parent` of a call that is nested in one of another session's.
    package static let parentElsewhere: CallID = .max
    /// Metadata's keys and values, with 8 bytes more for each pair, come to at most this.
    package static let largestMetadata: Int = 4 << 10

    /// Empty for an XPC message.
    package final var method: String { selector.name }
    package final var signature: String { selector.signature }
    package final var metadataBytes: Int { metadata.reduce(0) { $0 + $1.key.utf8.count + $1.value.utf8.count + 8 } }

    package convenience init(
        method: String = "", signature: String = "", deadline: Int64 = .max, isOneWay: Bool = false,
        isBlocking: Bool = false
    ) {
        let selector = method.isEmpty && signature.isEmpty ? .none : _Method(method, signature: signature)
        self.init(selector, deadline: deadline, isOneWay: isOneWay, isBlocking: isBlocking)
    }

    init(_ selector: _Method, deadline: Int64, isOneWay: Bool = false, isBlocking: Bool = false) {
        self.selector = selector
        self.deadline = deadline
        self.isOneWay = isOneWay
        self.isBlocking = isBlocking
    }

    package static func == (left: CallHeader, right: CallHeader) -> Bool {
        (left.method, left.signature, left.deadline, left.isOneWay, left.isBlocking)
            == (right.method, right.signature, right.deadline, right.isOneWay, right.isBlocking)
            && (left.parent, left.caller, left.callee, left.metadata) == (
                right.parent, right.caller, right.callee, right.metadata
            )
    }
}

package struct FailureHeader: Equatable, Sendable {
    package enum Reason: UInt32, Sendable {
        case thrown = 0
        case cancelled = 1
        case timedOut = 2
        case unknownMethod = 3
        case badArguments = 4
        case badReply = 5
        case replyTooLarge = 6
        case overloaded = 7
        case replyOverloaded = 8
        case callerRefused = 9
        case stopped = 10
    }

    package var reason: Reason
    package var text: String
    /// The name of the error that the body holds, or empty.
    package var errorType: String

    package init(_ reason: Reason, text: String = "", errorType: String = "") {
        self.reason = reason
        self.text = text
        self.errorType = errorType
    }
}
