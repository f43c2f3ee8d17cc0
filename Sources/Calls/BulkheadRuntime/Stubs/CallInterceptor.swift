internal import BulkheadSystem

/// Code that runs around each call, for tracing, metrics or checks. The same one can serve on either side.
///
/// Give it to a client with ``InterfaceClient/with(interceptors:)``, and to a helper in
/// ``HelperExtension/interceptors``. It sees a call until it returns, and so not the items of a stream.
public protocol CallInterceptor: Sendable {
    /// Passes the call on with `next(call)` and returns the result, or throws to refuse it.
    func intercept(_ call: CallContext, next: CallChain) async throws -> CallResult
}

/// What is known of a call besides its arguments.
public struct CallContext: Sendable {
    /// The method's name and labels, as in `wordCount(in:)`.
    public let method: String
    /// Text that travels with the call, up to 4 KiB in all. A receiver can trust it no more than it trusts the sender.
    public var metadata: [String: String]
    /// The size of the encoded arguments.
    public let argumentByteCount: Int
    private let deadline: Instant

    init(_ header: CallHeader, argumentByteCount: Int) {
        (method, metadata, self.argumentByteCount) = (header.method, header.metadata, argumentByteCount)
        deadline = Instant(nanoseconds: header.deadline)
    }

    /// The time until its deadline, or nil if it has none.
    public var timeLeft: Duration? {
        deadline == .never ? nil : .nanoseconds(max(deadline.nanoseconds - Instant.now.nanoseconds, 0))
    }

    /// The call that the current task is handling, as its interceptors left it.
    public static var current: CallContext? {
        Serving.intercepted ?? Serving.call.map { CallContext($0, argumentByteCount: $0.load.bytes) }
    }
}

/// The rest of a call's way: any further interceptors, and then the other side or the handler.
public struct CallChain: Sendable {
    let interceptors: ArraySlice<any CallInterceptor>
    let last: @Sendable (CallContext) async throws -> CallResult

    /// Continues the call. A client's interceptor may do so again, to retry.
    public func callAsFunction(_ call: CallContext) async throws -> CallResult {
        guard let first = interceptors.first else { return try await last(call) }
        return try await first.intercept(call, next: CallChain(interceptors: interceptors.dropFirst(), last: last))
    }
}

/// A call's result, encoded.
public struct CallResult: Sendable {
    let body: Bytes

    /// Its size, as it is sent.
    public var byteCount: Int { body.count }
}

/// What a handler's task, and the tasks that it starts, know of its call.
package enum Serving {
    @TaskLocal package static var call: IncomingCall?
    @TaskLocal static var intercepted: CallContext?
}
