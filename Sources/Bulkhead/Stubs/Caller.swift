internal import BulkheadLinux
package import BulkheadManifest
public import BulkheadSession
internal import BulkheadWire

extension BulkheadStub {
    /// Makes a generated client's calls.
    public struct Caller: Sendable {
        package var destination: any CallDestination
        package let limits: Limits
        var interceptors: [any CallInterceptor] = []
        var metadata: [String: String] = [:]
        private var coding: Coding
        private var timeout: Duration?
        private var callee: Callee?

        /// Calls the chosen helper, or the point's only one.
        public init(point: String, identity: AppExtensionIdentity?, errorTypes: ErrorTypes) {
            self.init(point, HelperRoute.destination(point: point, identity: identity), errorTypes)
        }

        /// Calls over one session.
        public init(point: String, session: XPCSession, errorTypes: ErrorTypes) {
            self.init(point, SessionDestination(session), errorTypes)
        }

        /// Calls back the client whose call the current task is handling.
        public init(callingBackFor point: String, errorTypes: ErrorTypes) {
            let destination: any CallDestination =
                switch Serving.call {
                case let call? where call.header.caller != 0: CallbackDestination(call)
                case let call?:
                    NoDestination(
                        misuse:
                            "The client that called '\(call.header.method.printable)' takes no callbacks. Make it with init(host:)."
                    )
                case nil:
                    NoDestination(
                        misuse:
                            "No call is being handled here, so there is no host to call back. Read `current` in the "
                            + "handler, and pass it to detached tasks and threads.")
                }
            self.init(point, destination, errorTypes)
        }

        private init(_ point: String, _ destination: any CallDestination, _ errorTypes: ErrorTypes) {
            self.destination = destination
            // A missing definition is reported by the first call, which can throw.
            let policy = (try? OwnManifest.point(point).policy) ?? Policy()
            (limits, timeout) = (policy.limits, policy.callTimeout)
            coding = Coding(errorTypes: errorTypes, timeAfterStreams: Debugging.isEnabled ? nil : policy.callTimeout)
        }

        /// A copy whose calls' handlers can call `host` back.
        public func serving(_ host: some InterfaceHandler) -> Caller {
            var copy = self
            copy.callee = Callee(InterfaceServer(handler: host))
            return copy
        }

        mutating func setTimeout(_ timeout: Duration?) {
            (self.timeout, coding) = (timeout, Coding(errorTypes: coding.errorTypes))
        }

        /// Calls a method that returns nothing.
        public nonisolated(nonsending) func perform<each Argument: Encodable>(
            _ method: String, signature: String, _ arguments: repeat each Argument
        ) async throws {
            let reply = try await send(method, signature: signature, body: encode(for: method, repeat each arguments))
            // A later version of the method may return a value, but not descriptors that nothing stands for.
            if reply.attachments != nil { let _: Ignored = try decode(reply, of: method) }
        }

        /// Calls a method that returns a value.
        public nonisolated(nonsending) func call<each Argument: Encodable, Value: Decodable>(
            _ method: String, signature: String, _ arguments: repeat each Argument
        ) async throws -> Value {
            try await decode(
                send(method, signature: signature, body: encode(for: method, repeat each arguments)), of: method)
        }

        private func encode<each Argument: Encodable>(for method: String, _ arguments: repeat each Argument) throws
            -> Bytes
        {
            do {
                let encoder = BodyEncoder(limits: limits, context: coding)
                repeat try encoder.append(each arguments)
                return try encoder.finish()
            } catch {
                throw BulkheadError(encoding: "the arguments of '\(method)'", cause: error)
            }
        }

        private func decode<Value: Decodable>(_ reply: Bytes, of method: String) throws -> Value {
            do {
                return try BodyDecoder.decode(Value.self, from: reply, limits: limits, context: coding)
            } catch {
                throw BulkheadError(decoding: "the result of '\(method)'", cause: error)
            }
        }

        private nonisolated(nonsending) func send(_ method: String, signature: String, body: Bytes) async throws
            -> Bytes
        {
            var header = CallHeader(method: method, signature: signature, deadline: deadline(for: body).nanoseconds)
            header.metadata = metadata
            if interceptors.isEmpty { return try await send(header, body: body) }
            let chain = CallChain(interceptors: interceptors[...]) { [header] context in
                var header = header
                header.metadata = context.metadata
                return CallResult(body: try await send(header, body: body))
            }
            return try await chain(CallContext(header, argumentBytes: body.count)).body
        }

        private func deadline(for body: Bytes) -> Instant {
            guard let timeout, !Debugging.isEnabled, body.streamCount == 0 || coding.timeAfterStreams == nil else {
                return .never
            }
            return .now + timeout
        }

        private nonisolated(nonsending) func send(_ header: CallHeader, body: Bytes) async throws -> Bytes {
            try Task.checkCancellation()
            if let timeout, timeout <= .zero {
                throw BulkheadError(code: .timedOut, message: "'\(header.method)' timed out before it could be sent.")
            }
            guard header.metadata.isEmpty || header.metadataBytes <= CallHeader.largestMetadata else {
                throw BulkheadError(
                    code: .messageTooLarge,
                    message:
                        "The metadata of '\(header.method)' is over the limit of \(CallHeader.largestMetadata) bytes.")
            }
            var call = OutgoingCall(header, body: body)
            (call.callee, call.parent) = (callee, Serving.runningCallback)
            let outcome = try await destination.send(call)
            // A stream keeps its client, and so that client's own helper and its host.
            call.leaseStreams(after: outcome) { Lease { [self] in extendLifetime(self) } }
            return try coding.reply(in: outcome, limits: limits)
        }
    }

    private struct Ignored: Decodable {
        init(from decoder: any Decoder) {}
    }
}

/// Runs an action, on the event loop, when the last stream of a call has ended.
final class Lease: Sendable {
    private let action: @Sendable () -> Void

    init(_ action: @escaping @Sendable () -> Void) { self.action = action }

    // A stream has been open, so the loop is running.
    deinit { try? EventLoop.shared().execute(action) }
}
