internal import BulkheadRuntime
internal import FoundationEssentials

/// Carries an `XPCValue` through the coder. A dictionary is a record, so the other side may as well use a struct.
struct CodedValue: Codable {
    let value: XPCValue

    init(_ value: XPCValue) { self.value = value }

    init(from decoder: any Decoder) throws {
        let container = try decoder.singleValueContainer()
        value =
            switch decoder.valueKind {
            case .null: .null
            case .boolean: .bool(try container.decode(Bool.self))
            case .integer: .int64(try container.decode(Int64.self))
            case .unsignedInteger, .integer128, .unsignedInteger128: .uint64(try container.decode(UInt64.self))
            case .float64, .float32: .double(try container.decode(Double.self))
            case .text: .string(try container.decode(String.self))
            case .data: .data(try container.decode(Data.self))
            case .file: .file(try SharedFile(from: decoder))
            case .buffer: .buffer(try SharedBuffer(from: decoder))
            case .endpoint: .endpoint(try XPCEndpoint(from: decoder))
            case .list, .integers, .float64s, .float32s: .array(XPCArray(try [CodedValue](from: decoder).map(\.value)))
            case .record: .dictionary(XPCDictionary(try [String: CodedValue](from: decoder).mapValues(\.value)))
            case .stream, .object, .unknown, nil:
                throw decoder.corruption("An XPCDictionary can't hold this kind of value.")
            }
    }

    func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        switch value {
        case .null: try container.encodeNil()
        case .bool(let value): try container.encode(value)
        case .int64(let value): try container.encode(value)
        case .uint64(let value): try container.encode(value)
        case .double(let value): try container.encode(value)
        case .string(let value): try container.encode(value)
        case .data(let value): try container.encode(value)
        case .file(let value): try value.encode(to: encoder)
        case .buffer(let value): try value.encode(to: encoder)
        case .endpoint(let value): try value.encode(to: encoder)
        case .dictionary(let value): try value.contents.mapValues(CodedValue.init).encode(to: encoder)
        case .array(let value): try value.contents.map(CodedValue.init).encode(to: encoder)
        }
    }
}

extension XPCReceivedMessage {
    /// The message as a dictionary, through which it can be replied to.
    func dictionary() throws -> XPCDictionary {
        guard case .dictionary(let dictionary) = try decode(as: CodedValue.self).value else {
            throw DecodingError.typeMismatch(
                XPCDictionary.self, .init(codingPath: [], debugDescription: "Expected a dictionary or a struct."))
        }
        return XPCDictionary(dictionary.contents, answering: call == nil ? nil : self)
    }
}
