package import FoundationEssentials

/// Any value of a body, for a tool that doesn't have the types.
package enum DynamicValue: Codable, Hashable, Sendable {
    case null
    case boolean(Bool)
    case integer(Int128)
    case unsignedInteger(UInt128)
    case number(Double)
    case text(String)
    case data(Data)
    case list([DynamicValue])
    case record([String: DynamicValue])
    case attached(Attachment)

    /// A file, a buffer or a stream. Each is equal only to itself.
    package final class Attachment: Hashable, Sendable {
        package let value: any Encodable & Sendable

        package init(_ value: any Encodable & Sendable) { self.value = value }

        package static func == (left: Attachment, right: Attachment) -> Bool { left === right }

        package func hash(into hasher: inout Hasher) { hasher.combine(ObjectIdentifier(self)) }
    }

    /// It also reads other formats, such as JSON, by trying each kind.
    package init(from decoder: any Decoder) throws {
        let container = try decoder.singleValueContainer()
        // Data would pass for a list, and a list that fails has to say why, so the wire's own kind is asked first.
        switch decoder.valueKind {
        case .data: self = .data(try container.decode(Data.self))
        case .record: self = .record(try container.decode([String: DynamicValue].self))
        case .float32:
            // A fraction keeps its short form, such as 0.1, but that of a large whole number is another integer.
            let value = try container.decode(Float.self)
            self = .number(value.rounded() == value ? Double(value) : Double(value.description) ?? .nan)
        case .file: self = .attached(Attachment(try SharedFile(from: decoder)))
        case .buffer: self = .attached(Attachment(try SharedBuffer(from: decoder)))
        case .stream: self = .attached(Attachment(try BulkheadStub.Stream<DynamicValue>(from: decoder)))
        case .object: throw decoder.corruption("This is an object or a closure, which only a Swift client can take.")
        case .list: self = .list(try container.decode([DynamicValue].self))
        default: self = try Self.probing(container)
        }
    }

    private static func probing(_ container: any SingleValueDecodingContainer) throws -> DynamicValue {
        if container.decodeNil() { return .null }
        if let value = try? container.decode(Bool.self) { return .boolean(value) }
        if let value = try? container.decode(Int128.self) { return .integer(value) }
        if let value = try? container.decode(UInt128.self) { return .unsignedInteger(value) }
        if let value = try? container.decode(Double.self) { return .number(value) }
        if let value = try? container.decode(String.self) { return .text(value) }
        if let value = try? container.decode([String: DynamicValue].self) { return .record(value) }
        return .list(try container.decode([DynamicValue].self))
    }

    package func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        switch self {
        case .null: try container.encodeNil()
        case .boolean(let value): try container.encode(value)
        case .integer(let value): try container.encode(value)
        case .unsignedInteger(let value): try container.encode(value)
        case .number(let value): try container.encode(value)
        case .text(let value): try container.encode(value)
        case .data(let value): try container.encode(value)
        case .list(let value): try container.encode(value)
        case .record(let value): try container.encode(value)
        case .attached(let attachment): try attachment.value.encode(to: encoder)
        }
    }
}

extension Decoder {
    /// What its value is, for a type that takes any. Nil if the decoder is not Bulkhead's.
    package var valueKind: ValueKind? { (self as? ValueDecoder)?.value.kind }
}
