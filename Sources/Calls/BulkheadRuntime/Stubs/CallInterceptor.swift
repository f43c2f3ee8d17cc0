internal import BulkheadSystem

/// Code that runs around each call, for tracing, metrics or checks.
///
/// The same interceptor can run in a host or in a helper. Add it to a client with
/// ``InterfaceClient/with(interceptors:)``, or to a helper in ``HelperExtension/interceptors``.
///
/// An interceptor sees a call only until the call returns, so it doesn't see the elements of a stream.
public protocol CallInterceptor: Sendable {
    /// Runs around one call, and returns the call's result.
    ///
    /// Call `next(call)` to continue the call, and return what `next` returns. You can change the call's metadata
    /// first. To refuse the call, throw an error instead.
    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult
}

/// A call's point, method, metadata, size and remaining time, for an interceptor or a handler to read.
public struct CallContext: Sendable {
    /// The identifier of the extension point that the call belongs to, as in `org.example.notes.analyzer`.
    public let point: String
    /// Whether this process is serving the call, and not making it.
    public let isIncoming: Bool
    /// The method's name with its argument labels, as in `wordCount(in:)`.
    public let method: String
    /// Keys and values that are sent with the call, such as a trace identifier.
    ///
    /// The metadata can take up to 4 KiB in all. A call with more fails with the code `messageTooLarge`. The sender
    /// chooses the metadata, so trust it no more than you trust the sender.
    ///
    /// The calls that a handler makes start with its call's metadata. In a host, the calls that a callback makes start with
    /// the metadata of the host's own call, and not with what the helper sent.
    public var metadata: [String: String]
    /// The size of the encoded arguments, in bytes.
    public let argumentByteCount: Int
    private let deadline: Instant

    init(making call: OutgoingCall, at point: String) {
        self.init(call, point: point, isIncoming: false, argumentByteCount: call.body.count)
    }

    init(serving call: IncomingCall) {
        self.init(call, point: call.point, isIncoming: true, argumentByteCount: call.load.bytes)
    }

    private init(_ header: CallHeader, point: String, isIncoming: Bool, argumentByteCount: Int) {
        self.point = point
        self.isIncoming = isIncoming
        self.argumentByteCount = argumentByteCount
        method = header.method
        metadata = header.metadata
        deadline = Instant(nanoseconds: header.deadline)
    }

    /// The time until the call's deadline, or nil if the call has no timeout.
    ///
    /// The time is zero once the deadline has passed.
    public var timeLeft: Duration? {
        deadline == .never ? nil : .nanoseconds(max(deadline.nanoseconds - Instant.now.nanoseconds, 0))
    }

    /// The call that the current task is handling, or nil outside a handler.
    ///
    /// The context includes any changes that interceptors made to the metadata.
    public static var current: CallContext? {
        Serving.intercepted ?? Serving.call.map(CallContext.init(serving:))
    }
}

/// The steps of a call that come after an interceptor.
///
/// The chain runs any further interceptors. Then it sends the call, in a client, or runs the handler, on the serving
/// side.
public struct CallChain: Sendable {
    let interceptors: ArraySlice<any CallInterceptor>
    let last: @Sendable (CallContext) async throws -> CallResult

    /// Continues the call, and returns its result or throws its error.
    ///
    /// A client's interceptor can retry a call by calling the chain again. Retrying a call whose stream has been read
    /// throws ``BulkheadError`` with the code `misuse`.
    public func callAsFunction(_ call: CallContext) async throws -> CallResult {
        guard let first = interceptors.first else { return try await last(call) }
        return try await first.intercept(call, next: CallChain(interceptors: interceptors.dropFirst(), last: last))
    }
}

/// A call's encoded result, which an interceptor passes back without decoding it.
public struct CallResult: Sendable {
    let body: Bytes

    /// The size of the encoded result, in bytes.
    public var byteCount: Int { body.count }
}

/// What a handler's task, and the tasks that it starts, know of its call.
package enum Serving {
    @TaskLocal package static var call: IncomingCall?
    @TaskLocal static var intercepted: CallContext?

    /// What the current task's calls start with. A helper must not choose what its host tells another helper.
    static var metadataToPassOn: [String: String]? {
        call.map { $0.session.connection.side == .host ? $0.callersMetadata : intercepted?.metadata ?? $0.metadata }
    }
}
