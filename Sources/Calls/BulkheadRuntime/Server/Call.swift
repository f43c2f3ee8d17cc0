internal import BulkheadSystem

extension BulkheadStub {
    /// An incoming call, as a generated peer handler receives it.
    public struct Call: Sendable {
        /// A closure that decodes one method's arguments, calls the method and encodes its result.
        public typealias Body = nonisolated(nonsending) () async throws -> CallResult

        /// Unchecked because its caller waits, and does nothing else with the body, while it runs on the actor.
        private struct LentBody: @unchecked Sendable {
            let run: Body
        }

        private let incoming: IncomingCall
        private let server: InterfaceServer

        init(_ incoming: IncomingCall, server: InterfaceServer) {
            self.incoming = incoming
            self.server = server
        }

        /// Not API.
        @_documentation(visibility: internal) public var _method: _Method { incoming.selector }
        /// The method's name with its argument labels.
        public var method: String { incoming.method }
        /// The method's types as the caller spells them, which tell overloads apart.
        public var signature: String { incoming.signature }

        /// Waits for the implementation's actor, and then begins the call and runs `body` on that actor.
        ///
        /// The wait for the actor may be long. If the call is cancelled or times out meanwhile, this method throws
        /// without running `body`.
        public nonisolated(nonsending) func run(_ body: @escaping Body, on actor: any Actor) async throws -> CallResult
        {
            try await run(LentBody(run: body), on: actor)
        }

        private func run(_ body: LentBody, on _: isolated any Actor) async throws -> CallResult {
            try begin()
            return try await body.run()
        }

        /// Marks the call as started, or throws if the call has been cancelled or has timed out.
        public func begin() throws {
            guard incoming.begin() else { throw Refusal(failure: .cancelledBeforeStart) }
            guard Instant.now.nanoseconds < incoming.deadline else {
                throw Refusal(failure: FailureHeader(.timedOut, text: "'\(method)' timed out before it could start."))
            }
            // A method that has no parameters would not otherwise notice descriptors that nothing stands for.
            if incoming.hasAttachments { try arguments().finish() }
        }

        /// Returns a reader that decodes the call's arguments in order.
        public func arguments() -> Arguments {
            let reader = _WireReader.reading(
                incoming.body, limits: incoming.session.connection.limits, context: server.coding,
                isLastReader: !server.isIntercepted, account: incoming)
            return Arguments(call: incoming, reader: reader)
        }

        /// Makes the reply of a method that returns nothing.
        public func reply() -> CallResult { sending(.empty) }

        /// Encodes a method's result as the reply, or throws if the result can't be encoded.
        public func reply(_ write: (_WireWriter) throws -> Void) throws -> CallResult {
            do {
                return sending(
                    try _WireWriter.body(limits: incoming.sendLimits, context: server.coding, write))
            } catch {
                throw Refusal(failure: FailureHeader(encodingReply: "the result of '\(method)'", cause: error))
            }
        }

        /// The reply goes now, and not after the handler's values have been freed. It waits only if an interceptor is to
        /// see it.
        private func sending(_ body: Bytes) -> CallResult {
            if !server.isIntercepted { incoming.reply(body) }
            return CallResult(body: body)
        }

        /// Returns the error to throw when the interface has no such method.
        public func unknownMethod(in interface: String) -> any Error {
            let text =
                "The \(interface) of \(CurrentProcess.build), has no method '\(method)' of type \(signature). "
                + "One side may be out of date."
            return Refusal(failure: FailureHeader(.unknownMethod, text: text))
        }
    }

    /// A reader that decodes a call's arguments in order.
    ///
    /// The type is `@unchecked Sendable` because it has one owner and shares nothing with the values that it returns.
    /// Being `Sendable` tells the compiler so, which lets generated code pass each argument as `sending`.
    public struct Arguments: ~Copyable, @unchecked Sendable {
        private let call: IncomingCall
        private let reader: _WireReader
        private var position: Int = 0

        fileprivate init(call: IncomingCall, reader: _WireReader) { (self.call, self.reader) = (call, reader) }

        /// Decodes the next argument, or throws if the argument is not of the expected type.
        public mutating func next<Value>(_ read: (_WireReader) throws -> Value) throws -> Value {
            position += 1
            do { return try read(reader) } catch { throw refusal(of: "argument \(position)", cause: error) }
        }

        /// Checks any arguments that were not decoded.
        ///
        /// This method throws if they are malformed, or if the arguments of the calls in flight would take too much
        /// memory.
        public consuming func finish() throws {
            // A type's own decoding may have caught the refusal, and left out what there was no room for.
            if call.isCrowdedOut { throw overloaded }
            if case let excess = reader.excessBytes, excess > 0, !call.hold(excessBytes: excess) { throw overloaded }
            do { try reader.finish() } catch { throw refusal(of: "the arguments", cause: error) }
        }

        private var overloaded: Refusal {
            let text = "The arguments of the calls in flight would take more memory than the message limit."
            return Refusal(failure: FailureHeader(.overloaded, text: text))
        }

        private func refusal(of subject: String, cause: any Error) -> Refusal {
            guard !call.isCrowdedOut else { return overloaded }
            return Refusal(failure: FailureHeader(decodingArguments: "\(subject) of '\(call.method)'", cause: cause))
        }
    }

    /// A failure of the stub, as opposed to an error of the implementation's.
    package struct Refusal: Error, CustomStringConvertible {
        let failure: FailureHeader

        package init(failure: FailureHeader) { self.failure = failure }

        package var description: String { failure.text.printable }
    }
}
