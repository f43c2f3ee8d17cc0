internal import BulkheadManifest

/// Checks the structure of a whole body before any of it is decoded, including the parts that nothing will ask for.
struct BodyChecker {
    /// Its string, and its entries in the tables here.
    private static let bytesPerName: Int = 48

    private let limits: Limits
    private var nameBytesUsed: Int = 0
    private var records: Int = 0
    /// For each name, its length and the number of the last record that used it.
    private var uses: [(length: Int, record: Int)] = []
    /// The indices of the attachments that no value has referred to yet.
    private var unusedDescriptors: Set<UInt64> = []
    private var unusedStreams: Set<UInt64> = []
    private var unusedObjects: Set<UInt64> = []

    /// Returns the body's names.
    static func check(_ body: ProtobufReader, of bytes: Bytes, limits: Limits, budget: inout DecodingBudget)
        throws(WireError) -> [String]
    {
        var checker = BodyChecker(limits: limits)
        if bytes.attachments != nil {
            checker.unusedDescriptors = Set(0..<UInt64(bytes.descriptorCount))
            checker.unusedStreams = Set(0..<UInt64(bytes.streamCount))
            checker.unusedObjects = Set(0..<UInt64(bytes.objectCount))
        }
        let names = try checker.names(in: body, budget: &budget)
        _ = try checker.checkValues(in: body, depth: 0)
        try checkNameBytes(checker.nameBytesUsed, limits: limits)
        guard checker.unusedDescriptors.isEmpty, checker.unusedStreams.isEmpty, checker.unusedObjects.isEmpty else {
            throw .malformed("a message came with descriptors, streams or objects that none of its values refers to")
        }
        return names
    }

    private init(limits: Limits) { self.limits = limits }

    private mutating func names(in body: ProtobufReader, budget: inout DecodingBudget) throws(WireError) -> [String] {
        var rest = body
        var names: [String] = []
        var seen: Set<Name> = []
        while let field = try rest.next(Tag.first) {
            guard let text = String(validatingUTF8Bytes: field.bytes) else { throw .malformed("a name is not UTF-8") }
            try budget.spend(Self.bytesPerName)
            if names.isEmpty {
                names.reserveCapacity(8)
                uses.reserveCapacity(8)
            }
            // A few names are quicker to compare than to hash.
            if names.count == 8 { seen = Set(names.map(Name.init)) }
            let name = Name(text: text)
            guard names.count < 8 ? !names.contains(where: { Name(text: $0) == name }) : seen.insert(name).inserted
            else {
                throw .malformed("a name is listed twice")
            }
            names.append(text)
            uses.append((field.count, 0))
        }
        return names
    }

    /// Returns how many there are.
    private mutating func checkValues(in container: ProtobufReader, depth: Int) throws(WireError) -> Int {
        var rest = container
        var count = 0
        while let value = try rest.nextValue() {
            count += 1
            if value.kind.isAttachment { try use(value) }
            guard value.kind.isLevel else { continue }
            guard depth < limits.nesting else { throw .tooDeep(limit: limits.nesting) }
            switch value.kind {
            case .list:
                _ = try checkValues(in: value.contents, depth: depth + 1)
            case .record:
                let keys = try checkKeys(onlyPackedField(of: value))
                guard try checkValues(in: value.contents, depth: depth + 1) == keys else {
                    throw .malformed("a record has unequal numbers of keys and values")
                }
            default:
                try checkNumbers(onlyPackedField(of: value), kind: value.kind)
            }
        }
        return count
    }

    private mutating func use(_ value: RawValue) throws(WireError) {
        let index =
            switch value.kind {
            case .stream: unusedStreams.remove(value.bits)
            case .object: unusedObjects.remove(value.bits)
            default: unusedDescriptors.remove(value.bits)
            }
        if index == nil { throw .malformed("\(value.kind.name) refers to nothing, or to what another value has taken") }
    }

    private func onlyPackedField(of value: RawValue) throws(WireError) -> ProtobufReader {
        var rest = value.contents
        guard let field = try rest.next(Tag.first) else { return ProtobufReader() }
        guard try rest.next(Tag.first) == nil else { throw .malformed("a packed field comes in several parts") }
        return field
    }

    private mutating func checkKeys(_ keys: ProtobufReader) throws(WireError) -> Int {
        var rest = keys
        var count = 0
        records += 1
        while !rest.isEmpty {
            let key = try rest.varint()
            guard key < UInt64(uses.count) else { throw .malformed("a record's key refers to no name") }
            guard uses[Int(key)].record != records else { throw .malformed("a record has the same key twice") }
            uses[Int(key)].record = records
            nameBytesUsed += uses[Int(key)].length
            count += 1
        }
        return count
    }

    private func checkNumbers(_ numbers: ProtobufReader, kind: ValueKind) throws(WireError) {
        var rest = numbers
        if kind == .integers {
            while !rest.isEmpty { _ = try rest.varint() }
        } else if !rest.count.isMultiple(of: kind == .float64s ? 8 : 4) {
            throw .malformed("a packed array ends inside a number")
        }
    }
}

/// A name is sent once and may be hashed at each use, so a long one could otherwise cost far more than its message.
func checkNameBytes(_ used: Int, limits: Limits) throws(WireError) {
    guard used > 16 * limits.messageBytes else { return }
    throw WireError(
        kind: .tooLarge, description: "a message's field names, counted at each use, are over 16 times its size limit")
}
