internal import BulkheadManifest
internal import BulkheadSystem

/// What an interface's messages are coded with: it turns errors into failures and back, for calls and for streams.
final class Coding: Sendable {
    let errorTypes: BulkheadStub.ErrorTypes
    /// For a call whose deadline is lifted while its streams are being read, how long it has afterwards.
    let timeAfterStreams: Duration?

    /// For a tool, which gets each typed error as a `DynamicError`.
    static let dynamic: Coding = Coding(errorTypes: [:])

    init(errorTypes: BulkheadStub.ErrorTypes, timeAfterStreams: Duration? = nil) {
        (self.errorTypes, self.timeAfterStreams) = (errorTypes, timeAfterStreams)
    }

    func failure(for error: any Error, of subject: String, isCancelled: Bool, limits: Limits) -> (FailureHeader, Bytes)
    {
        if let refusal = error as? BulkheadStub.Refusal { return (refusal.failure, .empty) }
        var failure = FailureHeader(
            error is CancellationError && isCancelled ? .cancelled : .thrown,
            text: "\(subject) threw: \(SandboxAdvice.describe(error))")
        guard let name = errorTypes.first(where: { $0.value == type(of: error) })?.key,
            let value = error as? any Encodable, let body = try? BodyEncoder.encode(value, limits: limits)
        else { return (failure, .empty) }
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
        if self === Self.dynamic, !failure.errorType.isEmpty, let value = try? DynamicValue(reply: body, limits: limits)
        {
            return DynamicError(typeName: failure.errorType, value: value, text: failure.text)
        }
        guard let type = errorTypes[failure.errorType] as? any (Error & Decodable).Type else { return nil }
        return try? BodyDecoder.decode(type, from: body, limits: limits)
    }
}
