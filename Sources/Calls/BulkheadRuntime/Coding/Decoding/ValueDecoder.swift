package import BulkheadManifest
internal import FoundationEssentials

package enum BodyDecoder {
    /// The first value of a body, read through Codable.
    package static func decode<Value: Decodable>(_ type: Value.Type, from bytes: Bytes, limits: Limits) throws -> Value
    {
        try read(bytes, limits: limits) { try $0.next(type) }
    }

    /// The same, by the type's direct coder if it turns out to have one.
    static func decodeQuickly<Value: Decodable>(_ type: Value.Type, from bytes: Bytes, limits: Limits) throws -> Value {
        func directly<Direct: _WireCodable>(_ type: Direct.Type) throws -> Value {
            let value: Direct = try read(bytes, limits: limits) { try $0.next(type) }
            return known(value)
        }
        guard let direct = type as? any _WireCodable.Type else { return try decode(type, from: bytes, limits: limits) }
        return try directly(direct)
    }

    private static func read<Value>(_ bytes: Bytes, limits: Limits, _ next: (_WireReader) throws -> Value) throws
        -> Value
    {
        let reader = _WireReader.reading(bytes, limits: limits)
        let value = try next(reader)
        try reader.finish()
        return value
    }
}

/// A body that is well formed throughout, and within the limits.
final class CheckedBody {
    /// Kept for the readers that point into it.
    private let bytes: Bytes
    let names: [String]
    let limits: Limits
    let context: AnyObject?
    var bufferBytes: Int = 0
    @exclusivity(unchecked) var budget: DecodingBudget

    var attachments: Attachments? { bytes.attachments }

    init(_ bytes: Bytes, limits: Limits, context: AnyObject?, account: (any ExcessAccount)?) throws(WireError) {
        var budget = DecodingBudget(for: bytes, limits: limits, account: account)
        names = try BodyChecker.check(
            ProtobufReader(UnsafeRawBufferPointer(bytes.storage)), of: bytes, limits: limits, budget: &budget)
        self.budget = budget
        (self.bytes, self.limits, self.context) = (bytes, limits, context)
    }

    /// Decodes a value that a collection will keep. It costs its size, or what its parts have cost if that is more.
    @inline(__always)
    func keeping<Value>(_ decode: () throws -> Value) throws -> Value {
        let before = budget.spent
        do {
            let value = try decode()
            try budget.spend(max(MemoryLayout<Value>.stride - (budget.spent - before), 0))
            return value
        } catch {
            budget.spent = before
            throw error
        }
    }
}

/// The decoder of one value in a body.
final class ValueDecoder: Decoder {
    let body: CheckedBody
    let value: RawValue
    private let steps: Int
    private let parent: ValueDecoder?
    private let step: PathStep
    @exclusivity(unchecked) private var fields: FieldFinder = FieldFinder()

    init(body: CheckedBody) {
        self.body = body
        (value, steps, parent, step) = (RawValue(kind: .null), 0, nil, .none)
    }

    private init(value: RawValue, parent: ValueDecoder, step: PathStep) {
        (body, steps) = (parent.body, parent.steps + 1)
        (self.value, self.parent, self.step) = (value, parent, step)
    }

    var codingPath: [any CodingKey] { (parent?.codingPath ?? []) + step.keys }
    var userInfo: [CodingUserInfoKey: Any] { [:] }

    /// Counted on first use, since most types never ask.
    private(set) lazy var elementCount: Int = {
        var elements = try? Elements(of: value)
        var count = 0
        while (try? elements?.next()) != nil { count += 1 }
        return count
    }()

    func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> {
        guard value.kind == .record else { throw mismatch([String: Any].self, value, .none) }
        try fields.start(at: value)
        return KeyedDecodingContainer(RecordDecoder(decoder: self))
    }

    @inline(never)
    func field(named name: String) -> RawValue? {
        fields.next { body.names[$0] == name } ?? fields.search(for: name, in: value, names: body.names)
    }

    var fieldNames: [String] {
        var (keys, names) = ((try? value.contents.firstField()) ?? ProtobufReader(), [String]())
        while !keys.isEmpty, let key = try? keys.varint() { names.append(body.names[Int(key)]) }
        return names
    }

    func unkeyedContainer() throws -> any UnkeyedDecodingContainer {
        guard let elements = try Elements(of: value) else { throw mismatch([Any].self, value, .none) }
        return try ListDecoder(self, elements: elements)
    }

    func singleValueContainer() -> any SingleValueDecodingContainer { self }

    func child(_ value: RawValue, step: PathStep) -> ValueDecoder {
        ValueDecoder(value: value, parent: self, step: step)
    }

    func decodeChild<Value: Decodable>(
        _ type: Value.Type, from value: RawValue, step: @autoclosure () -> PathStep
    ) throws -> Value {
        guard value.kind == .record, type != Decimal.self else { return try decodeOther(type, from: value, step: step) }
        return try Value(from: deeper(value, step: step()))
    }

    /// For all but a plain record. It is apart, since naming `Value?` costs a look-up of its metadata.
    @inline(never)
    private func decodeOther<Value: Decodable>(_ type: Value.Type, from value: RawValue, step: () -> PathStep) throws
        -> Value
    {
        if let result = try decodeDirectly(type, from: value) { return result }
        let decoder = try deeper(value, step: step())
        if value.kind == .null, value.bits > 0, let optional = type as? any OptionalLayer.Type {
            return decoder.wrappedNil(as: optional) as! Value
        }
        if type == Decimal.self { try decoder.checkDecimal() }
        return try Value(from: decoder)
    }

    @inline(__always)
    private func deeper(_ value: RawValue, step: consuming PathStep) throws(WireError) -> ValueDecoder {
        guard steps < (body.limits.nesting + 4) * codingStepsPerLevel else {
            throw .tooDeep(limit: body.limits.nesting)
        }
        return child(value, step: step)
    }

    private func decodeDirectly<Value>(_ type: Value.Type, from value: RawValue) throws(WireError) -> Value? {
        switch value.kind {
        case .text where type == String.self:
            return String(validatingUTF8Bytes: value.contents.bytes).map { known($0) }
        case .text where type == UUID.self:
            return UUID(text: value.contents.bytes).map { known($0) }
        case .integer where type == Int.self:
            return .some(known(Int(Int64(zigZag: value.bits))))
        case .data where type == Data.self:
            return .some(known(Data(value.contents.bytes)))
        case .data where type == PackedArray.bytes:
            return .some(known([UInt8](value.contents.bytes)))
        case .integers where type == PackedArray.integers:
            var rest = try value.contents.firstField()
            var integers: [Int] = []
            while !rest.isEmpty { integers.append(Int(Int64(zigZag: try rest.varint()))) }
            return .some(known(integers))
        case .float64s where type == PackedArray.doubles:
            return .some(known([Double](packed: try value.contents.firstField().bytes)))
        case .float32s where type == PackedArray.floats:
            return .some(known([Float](packed: try value.contents.firstField().bytes)))
        default:
            return nil
        }
    }

    /// An optional that holds something which was encoded as nil. If this side's type can't hold that, it is nil.
    private func wrappedNil<Layer: OptionalLayer>(as type: Layer.Type) -> Any {
        func inner<Wrapped: Decodable>(_ type: Wrapped.Type) throws -> Any {
            try decodeChild(type, from: RawValue(kind: .null, bits: value.bits - 1), step: .none)
        }
        guard let wrapped = Layer.wrappedType as? any Decodable.Type else { return Layer.nilValue }
        do { return Layer.wrapping(try inner(wrapped)) } catch { return Layer.nilValue }
    }

    /// `Decimal` takes its fields on trust, and traps on some.
    private func checkDecimal() throws {
        let fields = try container(keyedBy: PlainKey.self)
        _ = try fields.decode(Int8.self, forKey: PlainKey(stringValue: "exponent"))
        guard try fields.decode(UInt8.self, forKey: PlainKey(stringValue: "length")) <= 8 else {
            throw corrupted("A Decimal has at most 8 words.", .none)
        }
    }
}

extension Array where Element: BinaryFloatingPoint & BitwiseCopyable {
    init(packed bytes: UnsafeRawBufferPointer) {
        let count = bytes.count / MemoryLayout<Element>.stride
        self.init(unsafeUninitializedCapacity: count) { storage, initialized in
            UnsafeMutableRawBufferPointer(storage).copyMemory(
                from: UnsafeRawBufferPointer(rebasing: bytes.prefix(count * MemoryLayout<Element>.stride)))
            initialized = count
        }
    }
}
