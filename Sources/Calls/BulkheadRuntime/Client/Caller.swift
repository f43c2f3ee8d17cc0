internal import BulkheadManifest
internal import BulkheadSystem

extension BulkheadStub {
    /// The part of a generated client that encodes, sends and decodes calls.
    public struct Caller: Sendable {
        /// So that a client is cheap to copy.
        private final class Box: Sendable {
            let destination: any CallDestination
            let coding: Coding
            let host: CallbackHost?

            init(_ destination: any CallDestination, _ coding: Coding, host: CallbackHost?) {
                self.destination = destination
                self.coding = coding
                self.host = host
            }
        }

        private var box: Box

        /// Creates a caller for callbacks to the client whose call the current task is handling.
        ///
        /// If the task is handling no call, or that client takes no callbacks, each callback fails with the code
        /// `misuse`.
        public init(callingBackFor point: String, errorTypes: ErrorTypes) {
            let destination: any CallDestination =
                switch Serving.call {
                case let call? where call.host != nil: ObjectHandle(call.host!)
                case let call?:
                    NoDestination(
                        misuse:
                            "The client that called '\(call.method.printable)' takes no callbacks. Make it with init(host:)."
                    )
                case nil:
                    NoDestination(
                        misuse:
                            "No call is being handled here, so there is no host to call back. Read `current` in the "
                            + "handler, and pass it to detached tasks and threads.")
                }
            var options = Coding.Options(point: point, errorTypes: errorTypes)
            // Several points can have one host interface.
            options.point = Serving.call?.point ?? point
            box = Box(destination, Coding(options), host: nil)
        }

        package init(_ point: String, _ destination: any CallDestination, _ errorTypes: ErrorTypes) {
            var options = Coding.Options(point: point, errorTypes: errorTypes)
            options.tally = destination.tally
            box = Box(destination, Coding(options), host: nil)
        }

        /// For a proxy of an object that has arrived in a message with this coding.
        init(object: ImportedObject, coding: Coding) {
            box = Box(ObjectHandle(object), coding, host: coding.options.host)
        }

        /// Returns a copy that lets the helper's handlers call `host` back.
        public func serving<Handler: InterfaceHandler>(_ handler: Handler) -> Caller {
            let host = CallbackHost(InterfaceServer.serving(handler, at: coding.options.point))
            var copy = self
            copy.box = Box(destination, coding, host: host)
            return copy.changing { options in
                options.host = host
                options.servingInterceptors = handler.interceptors
            }
        }

        package var destination: any CallDestination { box.destination }
        package var coding: Coding { box.coding }
        var takesCallbacks: Bool { box.host != nil }
        var objectHandle: ObjectHandle? { box.destination as? ObjectHandle }

        package func sending(to destination: any CallDestination) -> Caller {
            var copy = self
            copy.box = Box(destination, coding, host: box.host)
            return copy
        }

        func changing(_ change: (inout Coding.Options) -> Void) -> Caller {
            var options = coding.options
            change(&options)
            var copy = self
            copy.box = Box(destination, Coding(options), host: box.host)
            return copy
        }

        /// Encodes a call's arguments.
        ///
        /// - Throws: ``BulkheadError`` with the code `encodingFailed` or `messageTooLarge`, or the reason why an object
        ///   among the arguments has gone.
        public func encode(for method: String, _ write: (_WireWriter) throws -> Void) throws -> Message {
            do {
                return Message(
                    body: try _WireWriter.body(limits: box.coding.options.limits, context: box.coding, write))
            } catch let gone as ObjectHandle.Gone {
                throw gone.reason
            } catch {
                throw BulkheadError(encoding: "the arguments of '\(method)'", cause: error)
            }
        }

        /// Decodes a call's result.
        ///
        /// - Throws: ``BulkheadError`` with the code `decodingFailed`.
        public func decode<Value>(_ reply: Message, of method: String, _ read: (_WireReader) throws -> Value) throws
            -> Value
        {
            do {
                // An interceptor may keep a result, and return it again.
                let reader = _WireReader.reading(
                    reply.body, limits: box.coding.options.limits, context: box.coding,
                    isLastReader: box.coding.options.interceptors.isEmpty)
                let value = try read(reader)
                try reader.finish()
                return value
            } catch {
                throw BulkheadError(decoding: "the result of '\(method)'", cause: error)
            }
        }

        /// Discards the reply of a method that returns nothing.
        ///
        /// A later version of the method may return a value, which is ignored. A reply is refused if it carries file
        /// descriptors that no value refers to.
        public func discard(_ reply: Message, of method: String) throws {
            if reply.body.attachments != nil { try decode(reply, of: method) { _ in } }
        }

        /// Sends a call's encoded arguments, and returns the encoded result.
        @_documentation(visibility: internal)
        public nonisolated(nonsending) func _call(_ method: _Method, _ arguments: Message) async throws -> Message {
            let start = Instant.now
            let call = OutgoingCall(method, body: arguments.body, deadline: deadline(from: start).nanoseconds)
            if !box.coding.options.metadata.isEmpty { call.metadata = box.coding.options.metadata }
            if let passedOn = Serving.metadataToPassOn { call.metadata.merge(passedOn) { own, _ in own } }
            box.coding.options.tally?.callBegan()
            defer { box.coding.options.tally?.callEnded(method, since: start) }
            do {
                if let files = arguments.body.attachments?.descriptors, case let pipes = PipeRelay.pipes(among: files),
                    !pipes.isEmpty
                {
                    return Message(body: try await send(call, settling: pipes))
                }
                return Message(body: try await box.coding.options.interceptors.isEmpty ? send(call) : intercept(call))
            } catch {
                box.coding.options.tally?.callFailed(error)
                throw error
            }
        }

        nonisolated(nonsending) func startHelper() async throws {
            try Task.checkCancellation()
            let call = OutgoingCall(
                _Method("startHelper()", signature: ""), body: .empty, deadline: deadline(from: .now).nanoseconds)
            call.parentCall = Serving.runningCallback
            try await box.destination.startHelper(for: call)
        }

        @inline(__always)
        private func deadline(from start: Instant) -> Instant {
            let timeout = Debugging.isEnabled ? nil : box.coding.options.timeout
            return timeout.map { start.adding(nanoseconds: $0) } ?? .never
        }

        /// When the call ends, its pipes hold what the helper wrote, and no longer what it read.
        private nonisolated(nonsending) func send(_ call: OutgoingCall, settling pipes: [FileStatus]) async throws
            -> Bytes
        {
            let reply: Bytes
            do { reply = try await box.coding.options.interceptors.isEmpty ? send(call) : intercept(call) } catch {
                await PipeRelay.settle(pipes, by: Instant(nanoseconds: call.deadline))
                throw error
            }
            for case let arrived as ArrivedStream in reply.attachments?.streams ?? [] { arrived.stream.pipes = pipes }
            // The time starts again, because streams may have lifted the call's own deadline.
            if await PipeRelay.settle(pipes, by: deadline(from: .now)) { return reply }
            try Task.checkCancellation()
            throw BulkheadError(
                code: .timedOut, message: "'\(call.method)' timed out writing to a pipe that nothing is reading.",
                mayHaveRun: true)
        }

        private nonisolated(nonsending) func intercept(_ call: OutgoingCall) async throws -> Bytes {
            let chain = CallChain(interceptors: box.coding.options.interceptors[...]) { context in
                let attempt = OutgoingCall(call, body: call.body)
                attempt.metadata = context.metadata
                return CallResult(body: try await send(attempt))
            }
            return try await chain(CallContext(making: call, at: box.coding.options.point)).body
        }

        @inline(__always)
        private nonisolated(nonsending) func send(_ call: OutgoingCall) async throws -> Bytes {
            try prepare(call)
            guard let session = box.destination.liveSession else { return try await sendByDestination(call) }
            let outcome = await session.call(call, unlessRetired: true)
            if case .reply(let body) = outcome, body.attachments == nil, call.body.attachments == nil { return body }
            if case .error(let error) = outcome, error.allowsResending { return try await sendByDestination(call) }
            return try reply(to: call, in: outcome)
        }

        private nonisolated(nonsending) func sendByDestination(_ call: OutgoingCall) async throws -> Bytes {
            try Task.checkCancellation()
            return try reply(to: call, in: await box.destination.send(call))
        }

        private func prepare(_ call: OutgoingCall) throws {
            if let timeout = box.coding.options.timeout, timeout <= 0 {
                throw BulkheadError(code: .timedOut, message: "'\(call.method)' timed out before it could be sent.")
            }
            guard call.metadata.isEmpty || call.metadataBytes <= CallHeader.largestMetadata else {
                throw BulkheadError(
                    code: .messageTooLarge,
                    message:
                        "The metadata of '\(call.method)' is over the limit of \(CallHeader.largestMetadata) bytes.")
            }
            if let host = box.host { call.host = host }
            if let callback = Serving.runningCallback { call.parentCall = callback }
            guard !call.hasSpentStream else {
                throw BulkheadError(
                    code: .misuse, message: "'\(call.method)' can't be sent again, since its stream has been read.",
                    mayHaveRun: true)
            }
        }

        private func reply(to call: OutgoingCall, in outcome: CallOutcome) throws -> Bytes {
            if call.body.streamCount > 0 || outcome.hasStreams {
                // A stream keeps its client, and so that client's own helper and its host, whose deinit may be slow.
                let lease = Lease { [self] in try? EventLoop.shared().execute { extendLifetime(self) } }
                call.leaseStreams(lease)
                outcome.leaseStreams(lease)
            }
            call.releaseContents()
            return try box.coding.reply(in: outcome, limits: box.coding.options.limits)
        }
    }

    /// A call's encoded arguments, or its encoded result.
    public struct Message: Sendable {
        let body: Bytes
    }
}

/// Runs an action, which must never wait, when the last stream or object that keeps it has gone.
package final class Lease: Sendable {
    private let action: @Sendable () -> Void

    package init(_ action: @escaping @Sendable () -> Void) { self.action = action }

    deinit { action() }
}
