internal import BulkheadManifest
internal import BulkheadSystem

extension BulkheadStub {
    /// A wrapper that carries a stream in a message, because a stream can't be `Codable`.
    ///
    /// `Item` is the type that each element is encoded as.
    public struct Stream<Item: Codable & SendableMetatype>: Codable, Sendable {
        private enum Content {
            case outgoing(@Sendable (StreamWriter, Coding) async throws -> Void)
            case incoming(StreamReader, Coding, Limits)
        }

        private let content: Content

        /// Wraps a stream that is to be sent.
        public init<Element>(
            _ stream: AsyncThrowingStream<Element, any Error>,
            writing write: @escaping @Sendable (_WireWriter, Element) throws -> Void
        ) {
            // Generated code requires, through `Streamed`, that the elements are Sendable, and so the stream is.
            nonisolated(unsafe) let stream = stream
            content = .outgoing { writer, coding in
                var elements = stream.makeAsyncIterator()
                let limits = writer.limits
                var hasRoom = false
                while true {
                    if !hasRoom, await !writer.waitForRoom() { break }
                    guard let element = try await elements.next(isolation: nil) else { return }
                    do {
                        let item = try _WireWriter.body(limits: limits, context: coding) { try write($0, element) }
                        hasRoom = try writer.send(item)
                    } catch {
                        await Self.cancel(&elements)
                        throw error as? Refusal
                            ?? Refusal(failure: FailureHeader(encodingReply: "an item of a stream", cause: error))
                    }
                }
                await Self.cancel(&elements)
            }
        }

        /// Reading in a cancelled task tells the producer, even while something else still holds its stream.
        private static func cancel<Element>(_ elements: inout AsyncThrowingStream<Element, any Error>.Iterator) async {
            withUnsafeCurrentTask { $0?.cancel() }
            _ = try? await elements.next(isolation: nil)
        }

        /// Returns the elements of a stream that was decoded from a message.
        public func elements<Element>(
            reading read: @escaping @Sendable (_WireReader) throws -> Element
        ) -> AsyncThrowingStream<Element, any Error> {
            guard case .incoming(let reader, let coding, let limits) = content else {
                preconditionFailure("generated code reads only the streams that it has decoded")
            }
            return AsyncThrowingStream(pulling: {
                let next = if let ready = reader.nextIfReady() { ready } else { await reader.next() }
                switch next {
                case .item(let body):
                    do {
                        let values = _WireReader.reading(body, limits: limits, context: coding, isLastReader: true)
                        let element = try read(values)
                        try values.finish()
                        return element
                    } catch {
                        reader.stop()
                        throw BulkheadError(decoding: "an item of a stream", cause: error)
                    }
                case .ended(let outcome):
                    if !reader.pipes.isEmpty, await !PipeRelay.settle(reader.pipes, by: .never) {
                        throw CancellationError()
                    }
                    _ = try coding.reply(in: outcome, limits: limits)
                    return nil
                }
            })
        }

        /// Takes a stream out of a message.
        public init(from decoder: any Decoder) throws {
            let (stream, limits, context) = try decoder.attachedStream()
            guard let coding = context as? Coding, let reader = (stream as? ArrivedStream)?.take() else {
                throw decoder.corruption("The stream has already been taken.")
            }
            content = .incoming(reader, coding, limits)
        }

        /// Puts the stream in a message.
        public func encode(to encoder: any Encoder) throws {
            guard case .outgoing(let send) = content else {
                preconditionFailure("generated code sends only the streams that it has wrapped")
            }
            // The producer can call back, as the handler that made it could.
            let (call, intercepted) = (Serving.call, Serving.intercepted)
            try encoder.attachStream { context in
                let coding = context as? Coding ?? .dynamic
                return StreamSource(callTime: coding.options.timeAfterStreams) { writer in
                    let production = Production()
                    var ending: (failure: FailureHeader, body: Bytes)?
                    do {
                        try await Serving.$call.withValue(call) {
                            try await Serving.$intercepted.withValue(intercepted) {
                                try await Production.$current.withValue(production) { try await send(writer, coding) }
                            }
                        }
                    } catch {
                        ending = coding.failure(for: error, of: "A stream", isCancelled: false, limits: writer.limits)
                    }
                    await production.waitForCancelledProducers()
                    return ending
                }
            }
        }
    }
}
