// Its overloads differ in the types that their closures return.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

package import BulkheadManifest
internal import FoundationEssentials
internal import Glibc

/// For generated code: reads the values of wire.proto's `Body`, in order.
///
/// It reads a `_WireCodable` directly, checking as it goes. At anything unusual it checks the whole body and has Codable
/// read that value again, so what is accepted, and each error, is Codable's.
public final class _WireReader {
    /// A container that has been begun, with what to go back to.
    public struct Mark {
        fileprivate let end: Int
        /// In a record, a bit for each of the struct's fields that it has.
        @usableFromInline var present: UInt64 = 0

        @inlinable func has(_ field: Int) -> Bool { present & 1 &<< UInt64(truncatingIfNeeded: field) != 0 }

        /// Throws if the record lacks the field.
        @inlinable public func require(_ field: Int) throws { if !has(field) { throw Unusual() } }
    }

    /// The keys that a struct's record last had, which the next of that type usually repeats.
    private struct Keys {
        var shape: UnsafePointer<UInt8>?
        var range: Range<Int> = 0..<0
        var present: UInt64 = 0
        var nameBytes: Int = 0
    }

    /// With more names than this, the body is checked as a whole first.
    private static let fewNames: Int = 32
    /// Data of this size that is most of its message is not copied.
    private static let lentDataBytes: Int = 32 << 10
    private static let recycler: Recycler<_WireReader> = Recycler()

    @exclusivity(unchecked) private var body: Bytes?
    @exclusivity(unchecked) @usableFromInline var cursor: ReadCursor = ReadCursor()
    @exclusivity(unchecked) private var path: DirectPath = DirectPath()
    @exclusivity(unchecked) private var limits: Limits = Limits()
    @exclusivity(unchecked) private var context: AnyObject?
    @exclusivity(unchecked) private var mayLend: Bool = false
    @exclusivity(unchecked) private var namesEnd: Int = 0
    @exclusivity(unchecked) private var nameCount: Int = 0
    /// Empty until something needs them one by one.
    @exclusivity(unchecked) private var names: [Range<Int>] = []
    /// The same as text. Empty until a dictionary needs them.
    @exclusivity(unchecked) private var texts: [String] = []
    @exclusivity(unchecked) private var areNamesValid: Bool = false
    @exclusivity(unchecked) private var nameBytesUsed: Int = 0
    @exclusivity(unchecked) private var keys: InlineArray<8, Keys> = InlineArray(repeating: Keys())
    @exclusivity(unchecked) private var keyCount: Int = 0
    @exclusivity(unchecked) private var mustCheck: Bool = false
    @exclusivity(unchecked) private var checked: CheckedBody?
    /// For what is read directly. What Codable reads has the checked body's.
    @exclusivity(unchecked) private var budget: DecodingBudget = DecodingBudget()
    @exclusivity(unchecked) private var beforeValue: (bufferBytes: Int, spent: Int, spentByCodable: Int?) = (0, 0, nil)

    private init() {}

    // MARK: A body

    /// `context` is for the streams and objects among the values. With `isLastReader`, large data may keep the body's memory.
    package static func reading(
        _ bytes: Bytes, limits: Limits, context: AnyObject? = nil, isLastReader: Bool = false,
        account: (any ExcessAccount)? = nil
    ) -> _WireReader {
        let (reader, body) = (recycler.take() ?? _WireReader(), bytes.insertions == nil ? bytes : bytes.joined)
        (reader.body, reader.limits, reader.context, reader.mayLend) = (body, limits, context, isLastReader)
        let start = body.storage.baseAddress.unsafelyUnwrapped.assumingMemoryBound(to: UInt8.self)
        var cursor = ReadCursor(start: start, position: 0, end: body.count)
        reader.nameCount = 0
        while cursor.takeName() != nil { reader.nameCount &+= 1 }
        reader.cursor = cursor
        reader.namesEnd = cursor.position
        reader.areNamesValid = cursor.position == 0
        (reader.nameBytesUsed, reader.keyCount) = (0, 0)
        reader.budget = DecodingBudget(for: body, limits: limits, account: account)
        reader.mustCheck = body.attachments != nil
        return reader
    }

    /// How much more memory the values that have been read take than is ordinary for a message of this size.
    package var excessBytes: Int { budget.excess &+ (checked?.budget.excess ?? 0) }

    /// Checks whatever has not been read. The reader must not be used afterwards.
    public func finish() throws {
        if !areNamesValid, checked == nil { try readNames() }
        if mustCheck || !cursor.isAtEnd { _ = try check() }
        try checkNameBytes(nameBytesUsed, limits: limits)
        (body, context, checked, budget.account) = (nil, nil, nil, nil)
        if !names.isEmpty { names.removeAll(keepingCapacity: names.count <= 1024) }
        if !texts.isEmpty { texts = [] }
        Self.recycler.put(self)
    }

    /// Throws unless they are valid.
    private func readNames() throws(WireError) {
        var rest = ReadCursor(start: cursor.start, position: 0, end: namesEnd)
        while let name = rest.takeName() {
            // The check also charges for the memory that many names take.
            if names.count == Self.fewNames { _ = try check() }
            names.append(name)
        }
        let arePlain =
            names.count <= Self.fewNames
            && names.indices.allSatisfy { index in
                let name = cursor.bytes(in: names[index])
                return name.allSatisfy { $0 < 0x80 } && !names[..<index].contains { cursor.isSame($0, name) }
            }
        if !arePlain { _ = try check() }
        areNamesValid = true
    }

    func check() throws(WireError) -> CheckedBody {
        if let checked { return checked }
        checked = try CheckedBody(body!, limits: limits, context: context, account: budget.account)
        return checked!
    }

    // MARK: A message's values. The compiler chooses among these by what it knows of the type.

    @inlinable public func next<Value: _WireCodable>(_ type: Value.Type) throws -> Value {
        let position = try beginValue()
        do { return try Value(_from: self) } catch { return try readAgain(type, from: position) }
    }

    @inlinable public func next<Value: _WireCodable>(_ type: Value?.Type) throws -> Value? {
        let position = try beginValue()
        do { return cursor.isAtEnd ? nil : try Value?(_from: self) } catch {
            return try readAgain(type, from: position)
        }
    }

    /// A value that the body lacks is nil.
    public func next<Value: Decodable>(_ type: Value.Type) throws -> Value { try readCodable(type, nextValue()) }

    @usableFromInline func beginValue() throws -> Int {
        if mustCheck { _ = try check() }
        beforeValue = (checked?.bufferBytes ?? 0, budget.spent, checked?.budget.spent)
        return cursor.position
    }

    @usableFromInline func readAgain<Value: Decodable>(_ type: Value.Type, from position: Int) throws -> Value {
        (cursor.position, cursor.end, nameBytesUsed) = (position, body!.count, 0)
        budget.spent = beforeValue.spent
        checked?.bufferBytes = beforeValue.bufferBytes
        if let spent = beforeValue.spentByCodable { checked?.budget.spent = spent } else { checked = nil }
        path.reset()
        return try readCodable(type, nextValue())
    }

    // MARK: A struct's fields. Each closure is only there to give the field's type.

    public func beginRecord(_ names: StaticString) throws -> Mark {
        let shape = Shape(names)
        var mark = try begin(.record, shape: shape)
        let keys = try keys(of: shape, in: cursor.takeKeys())
        (mark.present, nameBytesUsed) = (keys.present, nameBytesUsed &+ keys.nameBytes)
        return mark
    }

    @inlinable public func field<Owner, Value: _WireCodable>(_ index: Int, of record: Mark, _: (Owner) -> Value) throws
        -> Value
    {
        guard record.has(index) else { throw Unusual() }
        if !Value._isLeaf { step(toField: index) }
        return try Value(_from: self)
    }

    @inlinable public func field<Owner, Value: _WireCodable>(_ index: Int, of record: Mark, _: (Owner) -> Value?) throws
        -> Value?
    {
        guard record.has(index) else { return nil }
        if !Value?._isLeaf { step(toField: index) }
        return try Value?(_from: self)
    }

    public func field<Owner, Value: Decodable>(_ index: Int, of record: Mark, _: (Owner) -> Value) throws -> Value {
        guard record.has(index) else { throw Unusual() }
        step(toField: index)
        return try readCodable(Value.self, nextValue())
    }

    public func field<Owner, Value: Decodable>(_ index: Int, of record: Mark, _: (Owner) -> Value?) throws -> Value? {
        guard record.has(index) else { return nil }
        step(toField: index)
        let value = try nextValue()
        return value.kind == .null ? try readCodable(Value?.self, value) : .some(try readCodable(Value.self, value))
    }

    /// For a field that is never decoded.
    public func skip(_ index: Int, of record: Mark) throws {
        guard record.has(index) else { return }
        guard !cursor.isAtEnd else { throw Unusual() }
        _ = try nextValue()
    }

    // MARK: An enum's case, which is a record with one field, whose value is a record of the payloads

    public func beginCase(_ names: StaticString) throws -> (mark: Mark, index: Int) {
        let mark = try beginRecord(names)
        guard mark.present.nonzeroBitCount == 1 else { throw Unusual() }
        path.index = mark.present.trailingZeroBitCount
        return (mark, path.index)
    }

    @inlinable public func payload<Owner, Value: _WireCodable>(_ index: Int, of record: Mark, _: (Owner) -> Value?)
        throws -> Value
    {
        guard record.has(index) else {
            guard let nothing = Value._nil else { throw Unusual() }
            return nothing
        }
        if !Value._isLeaf { step(toField: index) }
        return try Value(_from: self)
    }

    @_disfavoredOverload
    public func payload<Owner, Value: Decodable>(_ index: Int, of record: Mark, _: (Owner) -> Value?) throws -> Value {
        guard record.has(index) else {
            guard let optional = Value.self as? any OptionalLayer.Type else { throw Unusual() }
            return optional.nilValue as! Value
        }
        step(toField: index)
        return try nextByCodable()
    }

    // MARK: A dictionary whose keys are names

    /// Also returns where its keys are, and how many.
    @usableFromInline func beginDictionary(entrySize: Int) throws -> (Mark, keys: Range<Int>, count: Int) {
        let mark = try begin(.record, shape: nil, isDictionary: true)
        let keys = try cursor.takeKeys()
        let count = cursor.bytes(in: keys).count { $0 < 0x80 }
        // Room is reserved for them all, so the values must have at least their two bytes each.
        guard count <= cursor.remaining / 2 else { throw Unusual() }
        try charge(count &* entrySize)
        if count > 0, texts.isEmpty { try readTexts() }
        return (mark, keys, count)
    }

    @usableFromInline func nextKey(in keys: inout Range<Int>) throws -> String {
        var rest = ProtobufReader(cursor.bytes(in: keys))
        let number = try rest.varint()
        guard number < UInt64(texts.count) else { throw Unusual() }
        keys = keys.upperBound &- rest.count..<keys.upperBound
        path.index = Int(truncatingIfNeeded: number)
        nameBytesUsed &+= texts[path.index].utf8.count
        // Each use hashes the name, so this can't wait for the end.
        try checkNameBytes(nameBytesUsed, limits: limits)
        return texts[path.index]
    }

    private func readTexts() throws(WireError) {
        if names.isEmpty, checked == nil { try readNames() }
        texts = checked?.names ?? names.map { String(decoding: cursor.bytes(in: $0), as: UTF8.self) }
    }

    /// For memory that values will take.
    @usableFromInline func charge(_ bytes: Int) throws { if !budget.allows(bytes) { throw Unusual() } }

    public func end(_ mark: Mark) throws {
        guard cursor.position == cursor.end else { throw Unusual() }
        cursor.end = mark.end
        path.leave()
    }

    @usableFromInline func step(toField index: Int) { path.index = index }

    /// The keys must name fields of the struct, in their order.
    @inline(__always)
    private func keys(of shape: Shape, in range: Range<Int>) throws -> Keys {
        for index in 0..<min(keyCount, keys.count)
        where keys[index].shape == shape.address && cursor.isSame(keys[index].range, cursor.bytes(in: range)) {
            return keys[index]
        }
        return try addKeys(of: shape, in: range)
    }

    private func addKeys(of shape: Shape, in range: Range<Int>) throws -> Keys {
        var new = Keys(shape: shape.address, range: range)
        if namesEnd == shape.encoded.count, range.count == nameCount,
            memcmp(cursor.start, shape.address, namesEnd) == 0,
            range.allSatisfy({ Int(cursor.start[$0]) == $0 &- range.lowerBound })
        {
            // Most messages have one kind of struct.
            new.present = ~(UInt64.max << range.count)
            new.nameBytes = namesEnd &- 2 &* range.count
            areNamesValid = true
            return remember(new)
        }
        if names.isEmpty { try readNames() }
        var (rest, fields, bit) = (ProtobufReader(cursor.bytes(in: range)), shape, 1 as UInt64)
        while !rest.isEmpty {
            let key = try rest.varint()
            guard key < UInt64(names.count) else { throw Unusual() }
            while true {
                guard let field = fields.next() else { throw Unusual() }
                defer { bit &<<= 1 }
                guard cursor.isSame(names[Int(key)], field) else { continue }
                (new.present, new.nameBytes) = (new.present | bit, new.nameBytes + field.count)
                break
            }
        }
        return remember(new)
    }

    @inline(__always)
    private func remember(_ new: Keys) -> Keys {
        keys[keyCount & (keys.count - 1)] = new
        keyCount += 1
        return new
    }

    // MARK: Lists

    @usableFromInline func beginList() throws -> Mark { try begin(.list, shape: nil) }

    /// A guess from the first element's size, which never has a small message reserve much memory. Lists within lists
    /// all count the same bytes, so each level may reserve a quarter of what the one above it may.
    @usableFromInline func expectedElements(ofSize stride: Int) -> Int {
        guard cursor.remaining >= 2, cursor.start[cursor.position &+ 1] < 0x80 else { return 0 }
        let guess = cursor.remaining / max(Int(cursor.start[cursor.position &+ 1]) &+ 2, stride / 4, 4)
        return min(guess, ((4 << 20) >> min(2 * path.depth, 16)) / max(stride, 1))
    }

    /// Returns false at the end of the list, and before it if the elements take too much memory.
    @usableFromInline func step(toElement index: Int, ofSize stride: Int) -> Bool {
        path.index = index
        return !cursor.isAtEnd && budget.allows(stride)
    }

    @inline(__always)
    private func begin(_ kind: ValueKind, shape: Shape?, isDictionary: Bool = false) throws -> Mark {
        let length = try cursor.startValue(kind)
        guard path.enter(shape, isDictionary: isDictionary, limit: limits.nesting) else { throw Unusual() }
        defer { cursor.end = cursor.position &+ length }
        return Mark(end: cursor.end)
    }

    // MARK: Single values

    func data() throws -> Data {
        let bytes = try cursor.bytes(of: .data)
        // The data would keep the message's files and streams open too.
        guard mayLend, bytes.count >= Self.lentDataBytes, let body, bytes.count > body.count / 2,
            body.attachments == nil
        else {
            return Data(bytes: bytes.baseAddress.unsafelyUnwrapped, count: bytes.count)
        }
        return Data(
            bytesNoCopy: UnsafeMutableRawPointer(mutating: bytes.baseAddress!), count: bytes.count,
            deallocator: .custom { _, _ in extendLifetime(body) })
    }

    func integers<Integer: FixedWidthInteger>() throws -> [Integer] {
        var integers: [Integer] = []
        guard cursor.upcomingKind == .integers else {
            // It is empty, or has a number that is too large to be packed.
            let list = try beginList()
            while !cursor.isAtEnd { integers.append(try cursor.integer()) }
            try end(list)
            return integers
        }
        var rest = ProtobufReader(try packed(.integers))
        integers.reserveCapacity(rest.bytes.count { $0 < 0x80 })
        while !rest.isEmpty {
            guard let integer = Integer(exactly: Int64(zigZag: try rest.varint())) else { throw Unusual() }
            integers.append(integer)
        }
        return integers
    }

    func floats<Number: BinaryFloatingPoint & BitwiseCopyable>(of kind: ValueKind) throws -> [Number] {
        guard cursor.upcomingKind == kind else {
            try end(beginList())
            return []
        }
        let bytes = try packed(kind)
        guard bytes.count.isMultiple(of: MemoryLayout<Number>.stride) else { throw Unusual() }
        return Array(packed: bytes)
    }

    @usableFromInline var isAtPackedNumbers: Bool { cursor.upcomingKind?.element != nil }

    @usableFromInline func packedBytes() throws -> [UInt8] { try integers() }

    private func packed(_ kind: ValueKind) throws -> UnsafeRawBufferPointer {
        guard path.depth < limits.nesting else { throw Unusual() }
        return try cursor.packed(kind)
    }

    // MARK: Codable

    func nextValue() throws(WireError) -> RawValue {
        _ = try check()
        var rest = ProtobufReader(cursor.bytes(in: cursor.position..<cursor.end))
        defer { cursor.position = cursor.end - rest.count }
        return try rest.nextValue() ?? RawValue(kind: .null)
    }

    /// For a value that must be there.
    public func nextByCodable<Value: Decodable>() throws -> Value {
        guard !cursor.isAtEnd else { throw Unusual() }
        return try readCodable(Value.self, nextValue())
    }

    func readCodable<Value: Decodable>(_ type: Value.Type, _ value: RawValue) throws -> Value {
        try ValueDecoder(body: check()).decodeChild(type, from: value, step: path.snapshot { texts[$0] })
    }
}
