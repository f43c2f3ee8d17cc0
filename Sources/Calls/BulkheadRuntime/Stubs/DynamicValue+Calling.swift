package import BulkheadManifest

/// An error of an interface's own, for a tool that doesn't have its type.
package struct DynamicError: Error {
    package let typeName: String
    package let value: DynamicValue
    package let text: String
}

/// What generated code does for a message, for a tool that has none.
extension DynamicValue {
    /// A stream of these values, to be sent.
    package init(streaming items: [DynamicValue]) {
        let stream = AsyncThrowingStream<DynamicValue, any Error>(sending: { send in
            for item in items { try await send(item) }
        })
        self = .attached(Attachment(BulkheadStub.Stream<DynamicValue>(stream) { try $0.append($1) }))
    }

    /// - Throws: `DynamicError` for an error of the interface's own.
    package init(outcome: CallOutcome, limits: Limits) throws {
        try self.init(reply: Coding.dynamic.reply(in: outcome, limits: limits), limits: limits)
    }

    init(reply: Bytes, limits: Limits) throws {
        let reader = _WireReader.reading(reply, limits: limits, context: Coding.dynamic, isLastReader: true)
        self = reply.count == 0 ? .null : try reader.next(DynamicValue.self)
    }

    /// The items, if it is a stream that has arrived. They can be read once.
    package var stream: AsyncThrowingStream<DynamicValue, any Error>? {
        guard case .attached(let attachment) = self else { return nil }
        return (attachment.value as? BulkheadStub.Stream<DynamicValue>)?.elements { try $0.next(DynamicValue.self) }
    }

    /// `timeout` is how long the call has once its streams have been read.
    package static func body(of arguments: [DynamicValue], limits: Limits, timeout: Duration) throws -> Bytes {
        var options = Coding.dynamic.options
        options.timeAfterStreams = timeout
        return try _WireWriter.body(limits: limits, context: Coding(options)) {
            for argument in arguments { try $0.append(argument) }
        }
    }
}
