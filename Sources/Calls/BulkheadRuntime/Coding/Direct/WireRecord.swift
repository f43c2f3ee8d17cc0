internal import Synchronization

/// For generated code: a struct, or an enum with no raw values, whose source shows no coding of its own, and whose fields can be coded directly.
///
/// Source can't show which `encode(to:)` and `init(from:)` the compiler chose, since any extension of the struct or of
/// one of its protocols may supply them. So each direction goes through Codable until it is seen to be synthesised.
public protocol _WireRecord: _WireCodable {
    /// The struct's own.
    static var _wireEvidence: _WireEvidence { get }

    /// Writes what a synthesised `encode(to:)` would.
    func _writeFields(to writer: _WireWriter) throws
    /// Reads what a synthesised `init(from:)` would.
    init(_fieldsFrom reader: borrowing _WireReader) throws
}

extension _WireRecord {
    @inlinable public func _write(to writer: _WireWriter) throws {
        if Self._wireEvidence.encodesDirectly { try _writeFields(to: writer) } else { try writer.writeObserving(self) }
    }

    @inlinable public init(_from reader: borrowing _WireReader) throws {
        self = try Self._wireEvidence.decodesDirectly ? Self(_fieldsFrom: reader) : reader.readObserving()
    }

    @inlinable public static func _write(_ array: [Self], to writer: _WireWriter) throws {
        guard _wireEvidence.encodesDirectly else { return try writeList(array, to: writer) }
        try writeList(array, to: writer) { try $0._writeFields(to: $1) }
    }

    @inlinable public static func _readArray(from reader: _WireReader) throws -> [Self] {
        guard _wireEvidence.decodesDirectly else { return try readList(from: reader) }
        return try readList(from: reader) { try Self(_fieldsFrom: $0) }
    }
}

/// For generated code: what has been seen of one struct's conformance to Codable.
///
/// Synthesised methods ask for a container with the struct's synthesised `CodingKeys`, which are private. No code in
/// another file can name those, so a method that uses them is synthesised or is in a file that the generator has read.
public final class _WireEvidence: Sendable {
    private enum Finding: UInt8, AtomicRepresentable {
        case unknown, synthesised, custom
    }

    private let encoding: Atomic<Finding> = Atomic(.unknown)
    private let decoding: Atomic<Finding> = Atomic(.unknown)

    /// Nothing has been seen yet.
    public init() {}

    @usableFromInline package var encodesDirectly: Bool { encoding.load(ordering: .relaxed) == .synthesised }
    @usableFromInline package var decodesDirectly: Bool { decoding.load(ordering: .relaxed) == .synthesised }

    fileprivate func noteEncoding(of type: Any.Type, keys: Any.Type?) { Self.note(type, keys: keys, in: encoding) }
    fileprivate func noteDecoding(of type: Any.Type, keys: Any.Type?) { Self.note(type, keys: keys, in: decoding) }

    private static func note(_ type: Any.Type, keys: Any.Type?, in finding: borrowing Atomic<Finding>) {
        guard finding.load(ordering: .relaxed) == .unknown else { return }
        finding.store(keys.map { arePrivateKeys($0, of: type) } == true ? .synthesised : .custom, ordering: .relaxed)
    }

    /// The runtime calls them `Type.(CodingKeys in _FILE)` in a debug build, and otherwise
    /// `Type.(unknown context at $ADDRESS).CodingKeys`. Any other name leaves the struct to Codable.
    private static func arePrivateKeys(_ keys: Any.Type, of type: Any.Type) -> Bool {
        let (name, prefix) = (_typeName(keys).utf8, (_typeName(type) + ".(").utf8)
        guard name.starts(with: prefix) else { return false }
        let rest = name.dropFirst(prefix.count)
        let end = rest.starts(with: "CodingKeys in ".utf8) ? ")" : ").CodingKeys"
        return rest.drop { $0 != UInt8(ascii: ")") }.elementsEqual(end.utf8)
    }
}

/// Codes a value through its own conformance, and notes which keys that asks for.
private struct Observed<Value: _WireRecord>: Codable {
    let value: Value

    init(_ value: Value) { self.value = value }

    init(from decoder: any Decoder) throws {
        value = try Value(from: decoder)
        Value._wireEvidence.noteDecoding(of: Value.self, keys: (decoder as? ValueDecoder)?.keyType)
    }

    func encode(to encoder: any Encoder) throws {
        try value.encode(to: encoder)
        Value._wireEvidence.noteEncoding(of: Value.self, keys: (encoder as? ValueEncoder)?.keyType)
    }
}

extension _WireWriter {
    /// It may be inside an optional, so if it encodes itself as nil it must not pass for that optional's being nil.
    @usableFromInline func writeObserving(_ value: some _WireRecord) throws {
        try writeCodable(Observed(value), isWrapped: true)
    }
}

extension _WireReader {
    @usableFromInline func readObserving<Value: _WireRecord>() throws -> Value {
        let value = try nextValue()
        // What a nil means depends on the optionals around it, which only Codable knows.
        guard value.kind != .null else { throw Unusual() }
        return try readCodable(Observed<Value>.self, value).value
    }
}
