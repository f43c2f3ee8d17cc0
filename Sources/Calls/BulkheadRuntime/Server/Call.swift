internal import BulkheadSystem

extension BulkheadStub {
    /// A call that a peer handler has been given.
    public struct Call: Sendable {
        /// Decodes one method's arguments, calls it and encodes its result.
        public typealias Body = nonisolated(nonsending) () async throws -> CallResult

        /// Unchecked because its caller waits, and does nothing else with the body, while it runs on the actor.
        private struct LentBody: @unchecked Sendable {
            let run: Body
        }

        private let incoming: IncomingCall

        init(_ incoming: IncomingCall) { self.incoming = incoming }

        /// Not API.
        @_documentation(visibility: internal) public var _method: _Method { incoming.selector }
        /// The method's name and labels.
        public var method: String { incoming.method }
        /// The method's types as the caller spells them, which choose between overloads.
        public var signature: String { incoming.signature }

        /// Begins the call and runs the body on the implementation's actor, since the wait for that may be long.
        public nonisolated(nonsending) func run(_ body: @escaping Body, on actor: any Actor) async throws -> CallResult
        {
            try await run(LentBody(run: body), on: actor)
        }

        private func run(_ body: LentBody, on _: isolated any Actor) async throws -> CallResult {
            try begin()
            return try await body.run()
        }

        /// Throws if the call has been cancelled or has timed out, and so must not start.
        public func begin() throws {
            guard incoming.begin() else { throw Refusal(failure: .cancelledBeforeStart) }
            guard Instant.now.nanoseconds < incoming.deadline else {
                throw Refusal(failure: FailureHeader(.timedOut, text: "'\(method)' timed out before it could start."))
            }
            // A method that has no parameters would not otherwise notice descriptors that nothing stands for.
            if incoming.hasAttachments { try arguments().finish() }
        }

        /// The means to decode the arguments.
        public func arguments() -> Arguments {
            let server = incoming.server!
            let reader = _WireReader.reading(
                incoming.body, limits: incoming.session.connection.limits, context: server.coding,
                isLastReader: !server.isIntercepted)
            return Arguments(call: incoming, reader: reader)
        }

        /// The reply of a method that returns nothing.
        public func reply() -> CallResult { sending(.empty) }

        /// Encodes a result.
        public func reply(_ write: (_WireWriter) throws -> Void) throws -> CallResult {
            do {
                return sending(
                    try _WireWriter.body(limits: incoming.sendLimits, context: incoming.server!.coding, write))
            } catch {
                throw Refusal(failure: FailureHeader(encodingReply: "the result of '\(method)'", cause: error))
            }
        }

        /// Unless an interceptor is to see it, it goes now, and not after the handler's values have been freed.
        private func sending(_ body: Bytes) -> CallResult {
            if !incoming.server!.isIntercepted { incoming.reply(body) }
            return CallResult(body: body)
        }

        /// The error to throw when the interface has no such method.
        public func unknownMethod(in interface: String) -> any Error {
            let text =
                "The \(interface) of \(CurrentProcess.build), has no method '\(method)' of type \(signature). "
                + "One side may be out of date."
            return Refusal(failure: FailureHeader(.unknownMethod, text: text))
        }
    }

    /// A call's arguments, in order.
    ///
    /// Unchecked because it has one owner and shares nothing with the values that it returns. Being Sendable tells the
    /// compiler so, which lets each be passed as `sending`.
    public struct Arguments: ~Copyable, @unchecked Sendable {
        private let call: IncomingCall
        private let reader: _WireReader
        private var position: Int = 0

        fileprivate init(call: IncomingCall, reader: _WireReader) { (self.call, self.reader) = (call, reader) }

        /// Decodes the next one.
        public mutating func next<Value>(_ read: (_WireReader) throws -> Value) throws -> Value {
            position += 1
            do { return try read(reader) } catch { throw refusal(of: "argument \(position)", cause: error) }
        }

        /// Checks any that remain.
        public consuming func finish() throws {
            if case let excess = reader.excessBytes, excess > 0, !call.hold(excessBytes: excess) {
                let text = "The arguments of the calls in flight would take more memory than the message limit."
                throw Refusal(failure: FailureHeader(.overloaded, text: text))
            }
            do { try reader.finish() } catch { throw refusal(of: "the arguments", cause: error) }
        }

        private func refusal(of subject: String, cause: any Error) -> Refusal {
            Refusal(failure: FailureHeader(decodingArguments: "\(subject) of '\(call.method)'", cause: cause))
        }
    }

    /// A failure of the stub, as opposed to an error of the implementation's.
    package struct Refusal: Error, CustomStringConvertible {
        let failure: FailureHeader

        package init(failure: FailureHeader) { self.failure = failure }

        package var description: String { failure.text.printable }
    }
}
