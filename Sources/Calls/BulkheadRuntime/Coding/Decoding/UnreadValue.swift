/// A value in a body that has been checked, for a tool that doesn't have its type. Nothing is decoded until it is asked for,
/// so a large value takes no more memory than its message.
///
/// Unchecked because only one task at a time reads the values of one body.
package struct UnreadValue: @unchecked Sendable {
    private let decoder: ValueDecoder
    private let raw: RawValue

    /// The reader's next value, which is nil if the body has no more.
    init(from reader: _WireReader) throws {
        raw = try reader.nextValue()
        decoder = ValueDecoder(body: try reader.check())
    }

    private init(_ raw: RawValue, decoder: ValueDecoder) {
        self.raw = raw
        self.decoder = decoder
    }

    package var isRecord: Bool { raw.kind == .record }
    package var isList: Bool { raw.kind.isLevel && !isRecord }
    package var isStream: Bool { raw.kind == .stream }

    /// For a file, a buffer or a stream, a number that no other in its body has.
    package var attachmentNumber: Int? { raw.kind.isAttachment ? Int(raw.bits) << 8 | Int(raw.kind.rawValue) : nil }

    /// The files, buffers and streams in it, at any depth.
    package func attachments() throws -> [UnreadValue] {
        guard decoder.body.attachments != nil, raw.kind == .list || isRecord else {
            return raw.kind.isAttachment ? [self] : []
        }
        var (rest, found) = (raw.contents, [UnreadValue]())
        while let next = try rest.nextValue() { found += try UnreadValue(next, decoder: decoder).attachments() }
        return found
    }

    package func forEachElement(_ body: (UnreadValue) throws -> Void) throws {
        var elements = try Elements(of: raw)
        while let next = try elements?.next() { try body(UnreadValue(next, decoder: decoder)) }
    }

    /// Empty unless it is a record.
    package func fields() throws -> [(name: String, value: UnreadValue)] {
        guard isRecord else { return [] }
        var (keys, rest) = (try raw.contents.firstField(), raw.contents)
        var fields: [(name: String, value: UnreadValue)] = []
        fields.reserveCapacity(keys.count)
        while let next = try rest.nextValue() {
            fields.append((decoder.body.names[Int(try keys.varint())], UnreadValue(next, decoder: decoder)))
        }
        return fields
    }

    package func decoded() throws -> DynamicValue {
        switch raw.kind {
        case .null: .null
        case .boolean: .boolean(raw.bits != 0)
        case .integer: .integer(Int128(Int64(zigZag: raw.bits)))
        case .float64: .number(Double(bitPattern: raw.bits))
        case .text: .text(try decoder.text(raw, .none))
        default: try decoder.decodeChild(DynamicValue.self, from: raw, step: .none)
        }
    }
}
