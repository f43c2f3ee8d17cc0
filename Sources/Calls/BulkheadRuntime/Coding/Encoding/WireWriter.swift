package import BulkheadManifest
internal import FoundationEssentials

/// For generated code: writes wire.proto's `Body`, in one pass.
///
/// A container's length is guessed to fit one byte, and its contents are moved up if it turns out not to.
public final class _WireWriter {
    /// A container that has been begun.
    public struct Mark {
        fileprivate let offset: Int
        fileprivate let insertedBytes: Int
        fileprivate let insertions: Int
    }

    /// The keys that a struct's record last had, which the next of that type usually repeats.
    private struct Keys {
        var shape: UnsafePointer<UInt8>?
        var absent: UInt64 = 0
        /// Where their whole field is in `keyBytes`.
        var offset: Int = 0
        var count: Int = 0
        var nameBytes: Int = 0
    }

    /// Data of this size is sent from where it is.
    private static let insertedDataBytes: Int = 32 << 10
    private static let recycler: Recycler<_WireWriter> = Recycler()

    @exclusivity(unchecked) @usableFromInline var output: ByteBuffer = ByteBuffer()
    @exclusivity(unchecked) var names: NameTable = NameTable()
    @exclusivity(unchecked) var nameBytesUsed: Int = 0
    @exclusivity(unchecked) package private(set) var limits: Limits = Limits()
    @exclusivity(unchecked) private(set) var context: AnyObject?
    @exclusivity(unchecked) var attachments: Attachments?
    @exclusivity(unchecked) var bufferBytes: Int = 0
    @exclusivity(unchecked) private var path: DirectPath = DirectPath()
    @exclusivity(unchecked) private var insertions: [Bytes.Insertion] = []
    @exclusivity(unchecked) private var insertedBytes: Int = 0
    @exclusivity(unchecked) private var keyBytes: ByteBuffer = ByteBuffer()
    @exclusivity(unchecked) private var keys: InlineArray<8, Keys> = InlineArray(repeating: Keys())
    @exclusivity(unchecked) private var keyCount: Int = 0
    @exclusivity(unchecked) private var tree: ValueTree?

    private init() {}

    // MARK: A body

    /// The body of the values that `write` appends. `context` is for the streams and objects among them.
    package static func body(
        limits: Limits, context: AnyObject? = nil, _ write: (_WireWriter) throws -> Void
    ) throws -> Bytes {
        let writer = recycler.take() ?? _WireWriter()
        (writer.limits, writer.context) = (limits, context)
        try write(writer)
        defer { writer.recycle() }
        return try writer.finish()
    }

    private func finish() throws(WireError) -> Bytes {
        let head = names.encoded.count
        let size = head + output.count + insertedBytes
        guard size <= limits.messageBytes else { throw .tooLarge(size, limit: limits.messageBytes) }
        try checkNameBytes(nameBytesUsed, limits: limits)
        guard size > 0 else { return .empty }
        for index in insertions.indices where insertedBytes > 0 { insertions[index].offset += head }
        let bytes = Bytes(uninitialized: head + output.count, insertions: insertedBytes > 0 ? insertions : nil)
        bytes.storage.copyMemory(from: names.encoded.bytes)
        UnsafeMutableRawBufferPointer(rebasing: bytes.storage[head...]).copyMemory(from: output.bytes)
        if let attachments { bytes.attachments = attachments }
        return bytes
    }

    private func recycle() {
        output.removeAll(keeping: 256 << 10)
        keyBytes.removeAll(keeping: 4096)
        names.removeAll()
        if !insertions.isEmpty { insertions = [] }
        (nameBytesUsed, bufferBytes, insertedBytes, keyCount) = (0, 0, 0, 0)
        context = nil
        if attachments != nil { attachments = nil }
        if tree != nil { tree = nil }
        Self.recycler.put(self)
    }

    // MARK: A message's values. The compiler chooses among these by what it knows of the type.

    @inlinable public func append(_ value: some _WireCodable) throws { try value._write(to: self) }

    @inlinable public func append(_ value: (some _WireCodable)?) throws { try value._write(to: self) }

    public func append(_ value: some Encodable) throws { try writeCodable(value, isWrapped: false) }

    // MARK: A struct's fields

    /// `bit` if the field is left out, as an optional that is nil is.
    @inlinable public func absence<Value>(_ value: Value, _ bit: UInt64) -> UInt64 { 0 }
    @inlinable public func absence<Value>(_ value: Value?, _ bit: UInt64) -> UInt64 { value == nil ? bit : 0 }

    public func beginRecord(_ names: StaticString, absent: UInt64) throws -> Mark {
        let shape = Shape(names)
        let mark = try begin(.record, shape: shape)
        let keys = keys(of: shape, absent: absent)
        nameBytesUsed &+= keys.nameBytes
        output.append(UnsafeRawBufferPointer(start: keyBytes.bytes.baseAddress! + keys.offset, count: keys.count))
        return mark
    }

    /// An enum's case is a record with one field, whose value is a record of the payloads.
    public func beginCase(_ name: StaticString) throws -> Mark {
        let mark = try beginRecord(name, absent: 0)
        path.index = 0
        return mark
    }

    @inlinable public func field<Value: _WireCodable>(_ index: Int, _ value: Value) throws {
        if !Value._isLeaf { step(to: index) }
        try value._write(to: self)
    }

    @inlinable public func field<Value: _WireCodable>(_ index: Int, _ value: Value?) throws {
        guard value != nil else { return }
        if !Value?._isLeaf { step(to: index) }
        try value._write(to: self)
    }

    public func field(_ index: Int, _ value: some Encodable) throws {
        step(to: index)
        try writeCodable(value, isWrapped: false)
    }

    public func field(_ index: Int, _ value: (some Encodable)?) throws {
        step(to: index)
        if let value { try writeCodable(value, isWrapped: true) }
    }

    public func end(_ mark: Mark) {
        path.leave()
        close(mark)
    }

    // MARK: A dictionary whose keys are names. All the keys come first, and then the values in the same order.

    @usableFromInline func beginDictionary() throws -> Mark { try begin(.record, shape: nil, isDictionary: true) }

    @usableFromInline func write(key: String) throws {
        try checkSize(adding: names.encoded.count)
        nameBytesUsed &+= key.utf8.count
        output.append(varint: UInt64(number(ofName: key)))
    }

    @usableFromInline func endKeys(of mark: Mark) { output.enclose(from: mark.offset &+ 4) }

    @usableFromInline func step(toKey key: String) { path.index = number(ofName: key) }

    /// For a dictionary whose keys come last, in `end(_:keys:)`. Returns the key's number.
    func step(toNewKey key: String) throws(WireError) -> Int {
        try checkSize(adding: names.encoded.count)
        nameBytesUsed &+= key.utf8.count
        step(toKey: key)
        return path.index
    }

    func end(_ mark: Mark, keys: [UInt32]) {
        if case let length = keys.reduce(0, { $0 &+ varintSize(UInt64($1)) }), length > 0 {
            var next = output.resize(0, at: mark.offset &+ 4, to: fieldSize(length))
            next.pointee = Tag.first
            next = ByteBuffer.store(varint: UInt64(length), at: next + 1)
            for key in keys { next = ByteBuffer.store(varint: UInt64(key), at: next) }
            for index in mark.insertions..<insertions.count { insertions[index].offset += fieldSize(length) }
        }
        end(mark)
    }

    func number(ofName name: String) -> Int { name.utf8.span.bytes.withUnsafeBytes { names.index(of: $0) } }

    // MARK: Containers

    @usableFromInline package func beginList() throws -> Mark { try begin(.list, shape: nil) }
    @usableFromInline func step(to index: Int) { path.index = index }

    @inline(__always)
    private func begin(_ kind: ValueKind, shape: Shape?, isDictionary: Bool = false) throws(WireError) -> Mark {
        try checkSize(adding: 0)
        guard path.enter(shape, isDictionary: isDictionary, limit: limits.nesting) else {
            throw .tooDeep(limit: limits.nesting)
        }
        return open(kind)
    }

    @inline(__always)
    func open(_ kind: ValueKind) -> Mark {
        defer { output.append(fixed: UInt32(Tag.values) | UInt32(kind.rawValue) << 16) }
        return Mark(offset: output.count, insertedBytes: insertedBytes, insertions: insertions.count)
    }

    /// Fills in the two lengths of the four bytes that `open` wrote.
    @inline(__always)
    func close(_ mark: Mark) {
        let length = output.count &- mark.offset &- 4 &+ insertedBytes &- mark.insertedBytes
        guard length >= 0x7E else {
            let lengths = output.resize(4, at: mark.offset, to: 4)
            (lengths[1], lengths[3]) = (UInt8(truncatingIfNeeded: length &+ 2), UInt8(truncatingIfNeeded: length))
            return
        }
        let header = fieldSize(fieldSize(length)) &- length
        let kind = output.bytes[mark.offset &+ 2]
        var next = output.resize(4, at: mark.offset, to: header)
        next = ByteBuffer.store(varint: UInt64(fieldSize(length)), at: next + 1)
        next.pointee = kind
        _ = ByteBuffer.store(varint: UInt64(length), at: next + 1)
        for index in mark.insertions..<insertions.count { insertions[index].offset += header - 4 }
    }

    @inline(__always)
    private func keys(of shape: Shape, absent: UInt64) -> Keys {
        for index in 0..<min(keyCount, keys.count)
        where keys[index].shape == shape.address && keys[index].absent == absent {
            return keys[index]
        }
        return addKeys(of: shape, absent: absent)
    }

    private func addKeys(of shape: Shape, absent: UInt64) -> Keys {
        var new = Keys(shape: shape.address, absent: absent, offset: keyBytes.count)
        if absent == 0, let count = names.start(with: shape) {
            // Most messages have one kind of struct, or begin with one.
            let field = keyBytes.extend(by: count &+ 2)
            (field[0], field[1]) = (Tag.first, UInt8(truncatingIfNeeded: count))
            for index in 0..<count { field[index &+ 2] = UInt8(truncatingIfNeeded: index) }
            (new.count, new.nameBytes) = (count &+ 2, shape.encoded.count &- 2 &* count)
            return remember(new)
        }
        for (index, name) in shape.enumerated() where absent & 1 &<< UInt64(index) == 0 {
            keyBytes.append(varint: UInt64(names.index(of: name)))
            new.nameBytes += name.count
        }
        keyBytes.enclose(from: new.offset)
        new.count = keyBytes.count - new.offset
        return remember(new)
    }

    @inline(__always)
    private func remember(_ new: Keys) -> Keys {
        keys[keyCount & (keys.count - 1)] = new
        keyCount += 1
        return new
    }

    // MARK: Single values

    @usableFromInline func writeNil() { output.append(fixed: UInt16(Tag.values)) }

    @inlinable @inline(__always)
    func write(_ kind: ValueKind, varint value: UInt64) {
        let start = output.reserve(13)
        let end = ByteBuffer.store(varint: value, at: start + 3)
        (start[0], start[1], start[2]) = (Tag.values, UInt8(truncatingIfNeeded: end - start &- 2), kind.scalarTag)
        output.commit(upTo: end)
    }

    @inlinable @inline(__always)
    func write<Bits: FixedWidthInteger & BitwiseCopyable>(_ kind: ValueKind, fixed value: Bits) {
        let size = MemoryLayout<Bits>.size
        let start = output.reserve(3 &+ size)
        UnsafeMutableRawPointer(start).storeBytes(of: kind.scalarHead(size: size), as: UInt32.self)
        UnsafeMutableRawPointer(start + 3).storeBytes(of: value.littleEndian, as: Bits.self)
        output.commit(upTo: start + 3 + size)
    }

    @inlinable @inline(__always)
    func write(integer value: some FixedWidthInteger) {
        guard let signed = Int64(exactly: value) else { return write(.unsignedInteger, varint: UInt64(value)) }
        write(.integer, varint: signed.zigZag)
    }

    @inline(__always)
    func write(_ kind: ValueKind, bytes: UnsafeRawBufferPointer) throws(WireError) {
        try startValue(kind, length: bytes.count)
        output.append(bytes)
    }

    func write(_ data: Data) throws(WireError) {
        try startValue(.data, length: data.count)
        appendContents(of: data)
    }

    func appendContents(of data: Data) {
        guard data.count >= Self.insertedDataBytes else { return data.withUnsafeBytes { output.append($0) } }
        insertions.append(Bytes.Insertion(offset: output.count, data: data))
        insertedBytes += data.count
    }

    func write<Integer: FixedWidthInteger>(integers: [Integer]) throws {
        guard !integers.isEmpty, integers.allSatisfy({ Int64(exactly: $0) != nil }) else {
            let list = try beginList()
            for integer in integers { write(integer: integer) }
            return end(list)
        }
        try startPacked(.integers, length: integers.reduce(0) { $0 &+ varintSize(Int64($1).zigZag) })
        for integer in integers { output.append(varint: Int64(integer).zigZag) }
    }

    func write<Number: BinaryFloatingPoint>(_ kind: ValueKind, floats: [Number]) throws {
        if floats.isEmpty { return end(try beginList()) }
        try startPacked(kind, length: floats.count * MemoryLayout<Number>.stride)
        floats.withUnsafeBytes { output.append($0) }
    }

    func startPacked(_ kind: ValueKind, length: Int) throws(WireError) {
        guard path.depth < limits.nesting else { throw .tooDeep(limit: limits.nesting) }
        try startValue(kind, length: fieldSize(length))
        output.append(Tag.first)
        output.append(varint: UInt64(length))
    }

    @inline(__always)
    private func startValue(_ kind: ValueKind, length: Int) throws(WireError) {
        try checkSize(adding: length)
        guard length >= 0x7E else {
            return output.append(fixed: kind.head(forLength: UInt32(truncatingIfNeeded: length)))
        }
        output.append(Tag.values)
        output.append(varint: UInt64(truncatingIfNeeded: fieldSize(length)))
        output.append(kind.rawValue)
        output.append(varint: UInt64(truncatingIfNeeded: length))
    }

    /// Stops early once the message is certain to be over the limit.
    @inline(__always)
    func checkSize(adding length: Int) throws(WireError) {
        let size = output.count &+ insertedBytes &+ length
        guard size <= limits.messageBytes else { throw .tooLarge(atLeast: size, limit: limits.messageBytes) }
    }

    // MARK: Codable

    /// `isWrapped` says that it came out of an optional, which must not be taken for that optional's being nil.
    public func writeCodable(_ value: some Encodable, isWrapped: Bool) throws {
        // One that something else still holds may yet be written to.
        if !isKnownUniquelyReferenced(&tree) { tree = ValueTree(writer: self) }
        let tree = tree!
        tree.removeAll()
        let node = tree.add(tree.makeNode(), toList: ValueTree.root)
        let step = path.snapshot { String(decoding: names[$0], as: UTF8.self) }
        try ValueEncoder(tree: tree, depth: path.depth).encodeChild(value, at: node, step: step)
        if let error = tree.deferredError { throw error }
        if isWrapped, tree[node].kind == .null { tree[node].bits += 1 }
        try writeValues(of: ValueTree.root, in: tree)
    }
}

extension ByteBuffer {
    /// Makes a record's field of the keys that have been appended since `offset`, if there are any.
    fileprivate mutating func enclose(from offset: Int) {
        guard case let length = count &- offset, length > 0 else { return }
        let header = resize(0, at: offset, to: fieldSize(length) &- length)
        header.pointee = Tag.first
        _ = Self.store(varint: UInt64(length), at: header + 1)
    }
}
