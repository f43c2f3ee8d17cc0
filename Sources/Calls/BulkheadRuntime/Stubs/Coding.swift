package import BulkheadManifest
internal import BulkheadSystem

/// What an interface's messages are coded with, and its calls are made with. The objects and streams in a message share
/// the message's. It holds nothing that keeps a helper running, because the objects that this side hands out keep it.
package final class Coding: Sendable {
    package struct Options: Sendable {
        var errorTypes: BulkheadStub.ErrorTypes
        /// The identifier, or nothing for a tool's calls.
        package var point: String
        package var limits: Limits = Limits()
        /// In nanoseconds, which `Duration` is slow to give.
        var timeout: Int64?
        /// For a call whose deadline is lifted while its streams are being read, how long it has afterwards.
        var timeAfterStreams: Duration?
        /// For the calls that this side makes.
        var interceptors: [any CallInterceptor] = []
        /// For the calls that this side serves.
        var servingInterceptors: [any CallInterceptor] = []
        var metadata: [String: String] = [:]
        var tally: CallTally?
        /// For the proxies that a client receives. The client keeps it.
        weak var host: CallbackHost?

        /// A missing definition is reported by a client's first call, which can throw.
        init(point: String?, errorTypes: BulkheadStub.ErrorTypes) {
            self.errorTypes = errorTypes
            self.point = point ?? ""
            guard let point else { return }
            let policy = (try? OwnManifest.point(point).policy) ?? Policy()
            limits = policy.limits
            timeout = policy.callTimeout.nanoseconds
            timeAfterStreams = Debugging.isEnabled ? nil : policy.callTimeout
        }
    }

    private static let mostDescribedBytes: Int = 4 << 10

    package let options: Options

    /// For a tool, which gets each typed error as a `DynamicError`.
    static let dynamic: Coding = Coding(Options(point: nil, errorTypes: [:]))

    init(_ options: Options) { self.options = options }

    private var errorTypes: BulkheadStub.ErrorTypes { options.errorTypes }

    func failure(for error: any Error, of subject: String, isCancelled: Bool, limits: Limits) -> (FailureHeader, Bytes)
    {
        if let refusal = error as? BulkheadStub.Refusal { return (refusal.failure, .empty) }
        let reason: FailureHeader.Reason = error is CancellationError && isCancelled ? .cancelled : .thrown
        guard let name = errorTypes.first(where: { $0.value == type(of: error) })?.key,
            let value = error as? any Encodable, let body = try? BodyEncoder.encodeQuickly(value, limits: limits)
        else { return (FailureHeader(reason, text: "\(subject) threw: \(SandboxAdvice.describe(error))"), .empty) }
        // The text is only for a caller that doesn't know the type, and describing a large value takes far longer than
        // sending it.
        let description = body.count > Self.mostDescribedBytes ? name : SandboxAdvice.describe(error)
        var failure = FailureHeader(reason, text: "\(subject) threw: \(description)")
        failure.errorType = name
        return (failure, body)
    }

    /// The body of a reply. Any other outcome is thrown.
    func reply(in outcome: CallOutcome, limits: Limits) throws -> Bytes {
        switch outcome {
        case .reply(let reply): return reply
        case .failure(let failure, let body): throw typedError(failure, body, limits: limits) ?? BulkheadError(failure)
        case .cancelled: throw CancellationError()
        case .error(let error): throw error
        }
    }

    /// Nil if this side doesn't know the error, or the case of it, as when the helper is newer.
    private func typedError(_ failure: FailureHeader, _ body: Bytes, limits: Limits) -> (any Error)? {
        if self === Self.dynamic, !failure.errorType.isEmpty, let value = try? UnreadValue(reply: body, limits: limits)
        {
            return DynamicError(typeName: failure.errorType, value: value, text: failure.text)
        }
        guard let type = errorTypes[failure.errorType] as? any (Error & Decodable).Type else { return nil }
        return try? BodyDecoder.decodeQuickly(type, from: body, limits: limits)
    }
}
