internal import BulkheadLinux
internal import BulkheadManifest
public import BulkheadSession
internal import BulkheadWire

extension BulkheadStub {
    /// Makes a generated client's calls.
    public struct Caller: Sendable {
        private enum Destination {
            case helper(Helpers.Choice)
            case session(XPCSession)
        }

        private let point: String
        private let destination: Destination
        private let errorTypes: ErrorTypes
        private let limits: Limits
        private var timeout: Duration?

        /// Calls the chosen helper, or the point's only one.
        public init(point: String, identity: AppExtensionIdentity?, errorTypes: ErrorTypes) {
            self.init(point, .helper(identity.map { .identity($0) } ?? .only(point: point)), errorTypes)
        }

        /// Calls over one session.
        public init(point: String, session: XPCSession, errorTypes: ErrorTypes) {
            self.init(point, .session(session), errorTypes)
        }

        private init(_ point: String, _ destination: Destination, _ errorTypes: ErrorTypes) {
            (self.point, self.destination, self.errorTypes) = (point, destination, errorTypes)
            // A missing definition is reported by the first call, which can throw.
            let policy = (try? OwnManifest.point(point).policy) ?? Policy()
            (limits, timeout) = (policy.limits, policy.callTimeout)
        }

        /// A copy whose calls have another deadline, or none.
        public func with(timeout: Duration?) -> Caller {
            var copy = self
            copy.timeout = timeout
            return copy
        }

        /// Calls a method that returns nothing.
        public nonisolated(nonsending) func perform<each Argument: Encodable>(
            _ method: String, signature: String, _ arguments: repeat each Argument
        ) async throws {
            _ = try await send(method, signature: signature, body: encode(for: method, repeat each arguments))
        }

        /// Calls a method that returns a value.
        public nonisolated(nonsending) func call<each Argument: Encodable, Value: Decodable>(
            _ method: String, signature: String, _ arguments: repeat each Argument
        ) async throws -> Value {
            let reply = try await send(method, signature: signature, body: encode(for: method, repeat each arguments))
            do {
                return try BodyDecoder.decode(Value.self, from: reply, limits: limits)
            } catch {
                throw BulkheadError(decoding: "the result of '\(method)'", cause: error)
            }
        }

        private func encode<each Argument: Encodable>(for method: String, _ arguments: repeat each Argument) throws
            -> Bytes
        {
            do {
                let encoder = BodyEncoder(limits: limits)
                repeat try encoder.append(each arguments)
                return try encoder.finish()
            } catch {
                throw BulkheadError(encoding: "the arguments of '\(method)'", cause: error)
            }
        }

        private nonisolated(nonsending) func send(_ method: String, signature: String, body: Bytes) async throws
            -> Bytes
        {
            try Task.checkCancellation()
            if let timeout, timeout <= .zero {
                throw BulkheadError(code: .timedOut, message: "'\(method)' timed out before it could be sent.")
            }
            let deadline = Debugging.isEnabled ? .never : timeout.map { Instant.now + $0 } ?? .never
            let header = CallHeader(method: method, signature: signature, deadline: deadline.nanoseconds)
            let outcome: CallOutcome
            switch destination {
            case .helper(let choice):
                outcome = try await send(header, body: body, to: choice)
            case .session(let session):
                try session.requireActive()
                outcome = await session.session.call(header, body: body)
                extendLifetime(session)
            }
            switch outcome {
            case .reply(let reply): return reply
            case .failure(let failure, let body): throw typedError(failure, body: body) ?? BulkheadError(failure)
            case .cancelled: throw CancellationError()
            case .error(let error): throw error
            }
        }

        private nonisolated(nonsending) func send(
            _ header: CallHeader, body: Bytes, to choice: Helpers.Choice
        ) async throws -> CallOutcome {
            if case .identity(let identity) = choice, identity.extensionPointIdentifier != point {
                throw BulkheadError(
                    code: .misuse,
                    message:
                        "'\(identity.executable)' serves '\(identity.extensionPointIdentifier.printable)', not '\(point)'."
                )
            }
            return try await Helpers.call(choice, header, body: body)
        }

        /// Nil if this side doesn't know the error, or the case of it, as when the helper is newer.
        private func typedError(_ failure: FailureHeader, body: Bytes) -> (any Error)? {
            guard let type = errorTypes[failure.errorType] as? any (Error & Decodable).Type else { return nil }
            return try? BodyDecoder.decode(type, from: body, limits: limits)
        }
    }
}
