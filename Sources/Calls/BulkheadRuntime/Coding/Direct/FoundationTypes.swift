public import FoundationEssentials

extension Data: _WireLeaf {
    public func _write(to writer: _WireWriter) throws { try writer.write(self) }
    public init(_from reader: borrowing _WireReader) throws { self = try reader.data() }
}

extension UUID: _WireLeaf {
    private static let textBytes: Int = 36

    /// Where in the text the two digits of a byte are.
    private static func place(ofByte index: Int) -> Int { 2 &* index &+ min(max(index &- 2, 0) / 2, 4) }

    /// The bytes of `uuidString`, which goes through `snprintf` and takes longer than all the rest of a record.
    func withText<Result, Failure>(_ body: (UnsafeRawBufferPointer) throws(Failure) -> Result) throws(Failure) -> Result
    {
        func digit(_ value: UInt8) -> UInt8 { value &+ (value < 10 ? 0x30 : 0x37) }
        var text = InlineArray<36, UInt8>(repeating: UInt8(ascii: "-"))
        withUnsafeBytes(of: uuid) { bytes in
            for index in 0..<16 {
                text[Self.place(ofByte: index)] = digit(bytes[index] >> 4)
                text[Self.place(ofByte: index) &+ 1] = digit(bytes[index] & 15)
            }
        }
        return try withUnsafeBytes(of: text, body)
    }

    /// Nil unless the text is 32 hexadecimal digits, with hyphens in their usual places.
    init?(text: UnsafeRawBufferPointer) {
        func value(_ digit: UInt8) -> UInt8? {
            digit &- 0x30 < 10 ? digit &- 0x30 : (digit | 0x20) &- 0x61 < 6 ? (digit | 0x20) &- 0x57 : nil
        }
        guard text.count == Self.textBytes, (0..<4).allSatisfy({ text[8 &+ 5 &* $0] == UInt8(ascii: "-") }) else {
            return nil
        }
        var bytes = InlineArray<16, UInt8>(repeating: 0)
        for index in 0..<16 {
            guard let high = value(text[Self.place(ofByte: index)]),
                let low = value(text[Self.place(ofByte: index) &+ 1])
            else { return nil }
            bytes[index] = high << 4 | low
        }
        self.init(uuid: unsafeBitCast(bytes, to: uuid_t.self))
    }

    public func _write(to writer: _WireWriter) throws { try withText { try writer.write(.text, bytes: $0) } }

    public init(_from reader: borrowing _WireReader) throws {
        guard let value = UUID(text: try reader.cursor.bytes(of: .text)) else { throw Unusual() }
        self = value
    }
}

extension URL: _WireCodable {
    private static var names: StaticString { "\n\u{8}relative\n\u{4}base" }

    public func _write(to writer: _WireWriter) throws {
        let base = baseURL
        let record = try writer.beginRecord(Self.names, absent: writer.absence(base, 2))
        try writer.field(0, relativeString)
        try writer.field(1, base)
        writer.end(record)
    }

    public init(_from reader: borrowing _WireReader) throws {
        let record = try reader.beginRecord(Self.names)
        let relative = try reader.field(0, of: record) { (url: URL) in url.relativeString }
        let base = try reader.field(1, of: record) { (url: URL) in url.baseURL }
        try reader.end(record)
        guard let url = URL(string: relative, relativeTo: base) else { throw Unusual() }
        self = url
    }
}

extension Date: _WireNumber {
    public func _write(to writer: _WireWriter) { timeIntervalSinceReferenceDate._write(to: writer) }
    public init(_from reader: borrowing _WireReader) throws {
        self.init(timeIntervalSinceReferenceDate: try Double(_from: reader))
    }

    public static func _write(_ array: [Date], to writer: _WireWriter) throws {
        try array.map(\.timeIntervalSinceReferenceDate)._write(to: writer)
    }

    public static func _readArray(from reader: _WireReader) throws -> [Date] {
        try [Double](_from: reader).map(Date.init(timeIntervalSinceReferenceDate:))
    }
}
