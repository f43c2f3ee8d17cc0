internal import Glibc
internal import Synchronization

/// A method's name and signature, with the bytes that an envelope has for them. Generated code makes one for each
/// method, and a connection keeps those that its peer has lately called.
///
/// Unchecked because nothing changes its bytes.
@_documentation(visibility: internal)
public final class _Method: @unchecked Sendable {
    /// An XPC message's.
    static let none: _Method = _Method("", signature: "")

    let name: String
    let signature: String
    /// Both fields, as they are sent.
    let encoded: UnsafeRawBufferPointer
    /// The two texts themselves.
    @usableFromInline let nameBytes: UnsafeRawBufferPointer
    private let signatureBytes: UnsafeRawBufferPointer
    /// On the side that serves it: whether its last handler blocked its thread.
    let hasBlocked: Atomic<Bool> = Atomic(false)

    /// Not API.
    public init(_ name: String, signature: String) {
        var buffer = ByteBuffer()
        buffer.put(.method, text: name)
        buffer.put(.signature, text: signature)
        self.name = name
        self.signature = signature
        let memory = UnsafeMutableRawBufferPointer.allocate(
            byteCount: buffer.count + name.utf8.count + signature.utf8.count, alignment: 1)
        memory.copyBytes(from: Array(buffer.bytes) + name.utf8 + signature.utf8)
        encoded = UnsafeRawBufferPointer(rebasing: memory.prefix(buffer.count))
        nameBytes = UnsafeRawBufferPointer(rebasing: memory[buffer.count...].prefix(name.utf8.count))
        signatureBytes = UnsafeRawBufferPointer(rebasing: memory.suffix(signature.utf8.count))
    }

    deinit { encoded.baseAddress?.deallocate() }

    /// Not API.
    @inlinable public static func ~= (name: StaticString, method: _Method) -> Bool {
        name.utf8CodeUnitCount == method.nameBytes.count && method.hasName(at: name.utf8Start)
    }

    @usableFromInline func hasName(at start: UnsafePointer<UInt8>) -> Bool {
        Self.isSame(nameBytes, UnsafeRawBufferPointer(start: start, count: nameBytes.count))
    }

    fileprivate func matches(name: UnsafeRawBufferPointer, signature: UnsafeRawBufferPointer) -> Bool {
        Self.isSame(nameBytes, name) && Self.isSame(signatureBytes, signature)
    }

    private static func isSame(_ one: UnsafeRawBufferPointer, _ other: UnsafeRawBufferPointer) -> Bool {
        one.count == other.count && (one.isEmpty || memcmp(one.baseAddress!, other.baseAddress!, one.count) == 0)
    }
}

/// The methods that a peer has lately called, so that their text is checked and copied only once.
struct MethodCache {
    private var methods: InlineArray<64, _Method> = InlineArray(repeating: .none)

    /// A method is in one of eight slots, from the one that its hash names.
    @inline(__always)
    mutating func method(named name: ProtobufReader, signature: ProtobufReader) throws(WireError) -> _Method {
        let hash = name.count &* 5 &+ signature.count &* 3 &+ Int(name.bytes.first ?? 0)
        var slot = hash & 63
        for step in 1...8 {
            if methods[slot].matches(name: name.bytes, signature: signature.bytes) { return methods[slot] }
            if methods[slot] === _Method.none { break }
            slot = (hash &+ step % 8) & 63
        }
        methods[slot] = _Method(try name.asText(), signature: try signature.asText())
        return methods[slot]
    }
}
