package import BulkheadManifest

package typealias SessionID = UInt32
package typealias CallID = UInt64

package struct Frame: Sendable {
    /// The two lengths that start a frame.
    package static let headerBytes: Int = 8
    package static let largestEnvelope: Int = 16 << 10

    package var envelope: Envelope
    package var body: Bytes

    package init(_ envelope: Envelope, body: Bytes = .empty) {
        self.envelope = envelope
        self.body = body
    }
}

/// `Envelope` of wire.proto, with only the fields that each kind uses.
package enum Envelope: Equatable, Sendable {
    indirect case hello(Limits)
    case open(SessionID)
    case call(SessionID, CallID, CallHeader)
    case reply(SessionID, CallID)
    indirect case failure(SessionID, CallID, FailureHeader)
    case cancel(SessionID, CallID)
    /// Session 0 stands for the whole connection. `isClosing` says that the goodbye for that follows.
    case goodbye(SessionID, lastAccepted: CallID, reason: String, isClosing: Bool = false)

    package static let protocolVersion: UInt32 = 1

    var mayHaveBody: Bool {
        switch self {
        case .call, .reply, .failure: true
        case .hello, .open, .cancel, .goodbye: false
        }
    }
}

package struct CallHeader: Equatable, Sendable {
    /// Empty for an XPC message.
    package var method: String
    package var signature: String
    /// Nanoseconds of `CLOCK_MONOTONIC`; `Int64.max` for none.
    package var deadline: Int64
    package var isOneWay: Bool
    package var isBlocking: Bool

    package init(
        method: String = "", signature: String = "", deadline: Int64 = .max, isOneWay: Bool = false,
        isBlocking: Bool = false
    ) {
        self.method = method
        self.signature = signature
        self.deadline = deadline
        self.isOneWay = isOneWay
        self.isBlocking = isBlocking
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
