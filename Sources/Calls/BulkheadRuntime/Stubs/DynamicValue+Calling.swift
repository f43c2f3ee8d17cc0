package import BulkheadManifest
internal import BulkheadSystem

// What generated code does for a message, for a tool that has none.

/// An error of an interface's own, for a tool that doesn't have its type.
package struct DynamicError: Error {
    package let typeName: String
    package let value: UnreadValue
    package let text: String
}

extension UnreadValue {
    /// - Throws: `DynamicError` for an error of the interface's own.
    package init(outcome: CallOutcome, limits: Limits) throws {
        try self.init(reply: Coding.dynamic.reply(in: outcome, limits: limits), limits: limits)
    }

    package init(reply: Bytes, limits: Limits) throws {
        try self.init(from: .reading(reply, limits: limits, context: Coding.dynamic))
    }

    /// The items, if it is a stream. They can be read once.
    package func stream() throws -> AsyncThrowingStream<UnreadValue, any Error>? {
        isStream ? try decoded().stream : nil
    }
}

extension DynamicValue {
    /// The items, if it is a stream that has arrived. They can be read once.
    package var stream: AsyncThrowingStream<UnreadValue, any Error>? {
        guard case .attached(let attachment) = self else { return nil }
        return (attachment.value as? BulkheadStub.Stream<DynamicValue>)?.elements { try UnreadValue(from: $0) }
    }

    /// `timeout` is how long the call has once its streams have been read.
    package static func body(limits: Limits, timeout: Duration, _ write: (_WireWriter) throws -> Void) throws -> Bytes {
        var options = Coding.dynamic.options
        options.timeAfterStreams = timeout
        do { return try _WireWriter.body(limits: limits, context: Coding(options), write) } catch let error as WireError
        {
            throw BulkheadError(encoding: "the arguments", cause: error)
        }
    }
}

extension _WireWriter {
    /// The usual single values take no detour through Codable.
    package func append(_ value: DynamicValue) throws {
        switch value {
        case .null: writeNil()
        case .boolean(let value): try append(value)
        case .integer(let value) where Int(exactly: value) != nil: try append(Int(value))
        case .number(let value): try append(value)
        case .text(let value): try append(value)
        default: try writeCodable(value, isWrapped: false)
        }
    }
}
