// Its overloads differ in the types that their closures return.
// swift-format-ignore-file: AmbiguousTrailingClosureOverload

package import BulkheadManifest
internal import FoundationEssentials
internal import Glibc

/// What direct reading throws at anything but the very bytes that direct writing would give.
@usableFromInline
struct Unusual: Error {
    @usableFromInline init() {}
}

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

    private var body: Bytes?
    /// The bytes of `body`, which keeps them. Every read is checked against `end`, which is never beyond them.
    private var start: UnsafePointer<UInt8> = Shape("--").address
    private var position: Int = 0
    /// Of the innermost container.
    private var end: Int = 0
    private var path: DirectPath = DirectPath()
    private var limits: Limits = Limits()
    private var context: AnyObject?
    private var mayLend: Bool = false
    private var namesEnd: Int = 0
    /// Empty until something needs them one by one.
    private var names: [Range<Int>] = []
    private var areNamesValid: Bool = false
    private var nameBytesUsed: Int = 0
    private var keys: InlineArray<8, Keys> = InlineArray(repeating: Keys())
    private var keyCount: Int = 0
    private var mustCheck: Bool = false
    private var checked: CheckedBody?
    /// For what is read directly. What Codable reads has the checked body's.
    private var budget: DecodingBudget = DecodingBudget()
    private var beforeValue: (bufferBytes: Int, spent: Int, spentByCodable: Int?) = (0, 0, nil)

    private init() {}

    // MARK: A body

    /// `context` is for the streams among the values. With `isLastReader`, large data may keep the body's memory.
    package static func reading(
        _ bytes: Bytes, limits: Limits, context: AnyObject? = nil, isLastReader: Bool = false
    ) -> _WireReader {
        let (reader, body) = (recycler.take() ?? _WireReader(), bytes.insertions == nil ? bytes : bytes.joined)
        (reader.body, reader.limits, reader.context, reader.mayLend) = (body, limits, context, isLastReader)
        if let start = body.storage.baseAddress {
            reader.start = UnsafePointer(start.assumingMemoryBound(to: UInt8.self))
        }
        (reader.position, reader.end, reader.nameBytesUsed, reader.keyCount) = (0, body.count, 0, 0)
        reader.budget = DecodingBudget(for: body, limits: limits)
        reader.skipNames()
        reader.mustCheck = body.attachments != nil
        return reader
    }

    /// How much more memory the values that have been read take than is ordinary for a message of this size.
    package var excessBytes: Int { budget.excess &+ (checked?.budget.excess ?? 0) }

    /// Checks whatever has not been read. The reader must not be used afterwards.
    package func finish() throws(WireError) {
        if !areNamesValid, checked == nil { try readNames() }
        if mustCheck || position < end { _ = try check() }
        try checkNameBytes(nameBytesUsed, limits: limits)
        (body, context, checked) = (nil, nil, nil)
        if !names.isEmpty { names.removeAll(keepingCapacity: names.count <= 1024) }
        Self.recycler.put(self)
    }

    @inline(__always)
    private func skipNames() {
        while end &- position >= 2, start[position] == Tag.first, start[position &+ 1] < 0x80,
            Int(start[position &+ 1]) <= end &- position &- 2
        {
            position &+= 2 &+ Int(start[position &+ 1])
        }
        (namesEnd, areNamesValid) = (position, position == 0)
    }

    /// Throws unless they are valid.
    private func readNames() throws(WireError) {
        var offset = 0
        while offset < namesEnd, names.count < 4096 {
            names.append(offset + 2..<offset + 2 + Int(start[offset + 1]))
            offset = names.last!.upperBound
        }
        let arePlain =
            names.count <= Self.fewNames
            && names.indices.allSatisfy { index in
                let name = bytes(in: names[index])
                return name.isASCII && !names[..<index].contains { isSame($0, name) }
            }
        if !arePlain { _ = try check() }
        areNamesValid = true
    }

    private func check() throws(WireError) -> CheckedBody {
        if let checked { return checked }
        checked = try CheckedBody(body!, limits: limits, context: context)
        return checked!
    }

    // MARK: A message's values. The compiler chooses among these by what it knows of the type.

    @inlinable public func next<Value: _WireCodable>(_ type: Value.Type) throws -> Value {
        let position = try beginValue()
        do { return try Value(_from: self) } catch { return try readAgain(type, from: position) }
    }

    @inlinable public func next<Value: _WireCodable>(_ type: Value?.Type) throws -> Value? {
        let position = try beginValue()
        do { return takeNil() ? nil : try Value(_from: self) } catch { return try readAgain(type, from: position) }
    }

    /// A value that the body lacks is nil.
    public func next<Value: Decodable>(_ type: Value.Type) throws -> Value { try readCodable(type, nextValue()) }

    @usableFromInline func beginValue() throws -> Int {
        if mustCheck { _ = try check() }
        beforeValue = (checked?.bufferBytes ?? 0, budget.spent, checked?.budget.spent)
        return position
    }

    @usableFromInline func readAgain<Value: Decodable>(_ type: Value.Type, from position: Int) throws -> Value {
        (self.position, end, nameBytesUsed) = (position, body!.count, 0)
        budget.spent = beforeValue.spent
        checked?.bufferBytes = beforeValue.bufferBytes
        if let spent = beforeValue.spentByCodable { checked?.budget.spent = spent } else { checked = nil }
        path.reset()
        return try readCodable(type, nextValue())
    }

    @usableFromInline func takeNil() -> Bool {
        guard end &- position >= 2, start[position] == Tag.values, start[position &+ 1] == 0 else {
            return position == end
        }
        position &+= 2
        return true
    }

    // MARK: A struct's fields. Each closure is only there to give the field's type.

    public func beginRecord(_ names: StaticString) throws -> Mark {
        let shape = Shape(names)
        var mark = try begin(.record, shape: shape)
        var range = 0..<0
        if position < end, start[position] == Tag.first {
            position &+= 1
            let length = try length()
            range = position..<position &+ length
            position &+= length
        }
        let keys = try keys(of: shape, in: range)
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
        if !Value._isLeaf { step(toField: index) }
        return try Value(_from: self)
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

    public func end(_ mark: Mark) throws {
        guard position == end else { throw Unusual() }
        end = mark.end
        path.leave()
    }

    @usableFromInline func step(toField index: Int) { path.index = index }

    /// The keys must name fields of the struct, in their order.
    @inline(__always)
    private func keys(of shape: Shape, in range: Range<Int>) throws -> Keys {
        for index in 0..<min(keyCount, keys.count)
        where keys[index].shape == shape.address && isSame(keys[index].range, bytes(in: range)) {
            return keys[index]
        }
        return try addKeys(of: shape, in: range)
    }

    private func addKeys(of shape: Shape, in range: Range<Int>) throws -> Keys {
        var new = Keys(shape: shape.address, range: range)
        if namesEnd == shape.encoded.count, memcmp(start, shape.address, namesEnd) == 0,
            range.count == shape.count(where: { _ in true }),
            range.allSatisfy({ Int(start[$0]) == $0 &- range.lowerBound })
        {
            // Most messages have one kind of struct.
            (new.present, new.nameBytes, areNamesValid) = (.max, namesEnd &- 2 &* range.count, true)
            return remember(new)
        }
        if names.isEmpty { try readNames() }
        var (rest, fields, bit) = (ProtobufReader(bytes(in: range)), shape, 1 as UInt64)
        while !rest.isEmpty {
            let key = try rest.varint()
            guard key < UInt64(names.count) else { throw Unusual() }
            while true {
                guard let field = fields.next() else { throw Unusual() }
                defer { bit &<<= 1 }
                guard isSame(names[Int(key)], field) else { continue }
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
        guard end &- position >= 2, start[position &+ 1] < 0x80 else { return 0 }
        let guess = (end &- position) / max(Int(start[position &+ 1]) &+ 2, stride / 4, 4)
        return min(guess, ((4 << 20) >> min(2 * path.depth, 16)) / max(stride, 1))
    }

    /// Returns false at the end of the list, and before it if the elements take too much memory.
    @usableFromInline func step(toElement index: Int, ofSize stride: Int) -> Bool {
        path.index = index
        return position < end && budget.allows(stride)
    }

    @inline(__always)
    private func begin(_ kind: ValueKind, shape: Shape?) throws -> Mark {
        let length = try startValue(kind)
        guard path.enter(shape, limit: limits.nesting) else { throw Unusual() }
        defer { end = position &+ length }
        return Mark(end: end)
    }

    // MARK: Single values

    @inline(__always)
    func varint(of kind: ValueKind) throws -> UInt64 {
        let valueEnd = try startScalar(kind)
        let value = try varint()
        guard position == valueEnd else { throw Unusual() }
        return value
    }

    @inline(__always)
    func fixed<Bits: FixedWidthInteger & BitwiseCopyable>(of kind: ValueKind) throws -> Bits {
        guard try startScalar(kind) == position &+ MemoryLayout<Bits>.size else { throw Unusual() }
        defer { position &+= MemoryLayout<Bits>.size }
        return Bits(littleEndian: UnsafeRawPointer(start + position).loadUnaligned(as: Bits.self))
    }

    @inline(__always)
    func integer<Integer: FixedWidthInteger>() throws -> Integer {
        let isLarge = end &- position > 2 && start[position &+ 2] == ValueKind.unsignedInteger.rawValue
        let value =
            isLarge
            ? Integer(exactly: try varint(of: .unsignedInteger))
            : Integer(exactly: Int64(zigZag: try varint(of: .integer)))
        guard let value else { throw Unusual() }
        return value
    }

    @inline(__always)
    func bytes(of kind: ValueKind) throws -> UnsafeRawBufferPointer { take(try startValue(kind)) }

    func data() throws -> Data {
        let bytes = try bytes(of: .data)
        // The data would keep the message's files and streams open too.
        guard mayLend, bytes.count >= Self.lentDataBytes, let body, bytes.count > body.count / 2,
            body.attachments == nil
        else {
            return Data(bytes)
        }
        return Data(
            bytesNoCopy: UnsafeMutableRawPointer(mutating: bytes.baseAddress!), count: bytes.count,
            deallocator: .custom { _, _ in extendLifetime(body) })
    }

    func integers<Integer: FixedWidthInteger>() throws -> [Integer] {
        var integers: [Integer] = []
        guard upcomingKind == ValueKind.integers.rawValue else {
            // It is empty, or has a number that is too large to be packed.
            let list = try beginList()
            while position < end { integers.append(try integer()) }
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
        guard upcomingKind == kind.rawValue else {
            try end(beginList())
            return []
        }
        let bytes = try packed(kind)
        guard bytes.count.isMultiple(of: MemoryLayout<Number>.stride) else { throw Unusual() }
        return Array(packed: bytes)
    }

    private var upcomingKind: UInt8? {
        let saved = position
        defer { position = saved }
        return (try? (byte(), varint())) == nil ? nil : try? byte()
    }

    private func packed(_ kind: ValueKind) throws -> UnsafeRawBufferPointer {
        guard path.depth < limits.nesting else { throw Unusual() }
        let outer = try startValue(kind)
        let valueEnd = position &+ outer
        guard try byte() == Tag.first, try length() == valueEnd &- position else { throw Unusual() }
        return take(valueEnd &- position)
    }

    // MARK: Bytes

    /// Reads up to a scalar's bits, and returns where its value ends.
    @inline(__always)
    private func startScalar(_ kind: ValueKind) throws -> Int {
        guard end &- position > 3, start[position] == Tag.values, start[position &+ 2] == kind.rawValue else {
            throw Unusual()
        }
        let length = Int(start[position &+ 1])
        guard length < 0x80, length <= end &- position &- 2 else { throw Unusual() }
        position &+= 3
        return position &- 1 &+ length
    }

    /// Reads up to the contents of a value that has a length, which it returns.
    @inline(__always)
    private func startValue(_ kind: ValueKind) throws -> Int {
        guard try byte() == Tag.values else { throw Unusual() }
        let outer = try length()
        let valueEnd = position &+ outer
        guard try byte() == kind.rawValue else { throw Unusual() }
        let inner = try length()
        guard position &+ inner == valueEnd else { throw Unusual() }
        return inner
    }

    @inline(__always)
    private func byte() throws -> UInt8 {
        guard position < end else { throw Unusual() }
        defer { position &+= 1 }
        return start[position]
    }

    @inline(__always)
    private func varint() throws -> UInt64 {
        var (value, shift): (UInt64, UInt64) = (0, 0)
        while true {
            let byte = UInt64(try byte())
            guard shift < 63 || byte <= 1 else { throw Unusual() }
            value |= (byte & 0x7F) &<< shift
            if byte < 0x80 { return value }
            shift &+= 7
        }
    }

    /// A length that the container has room for.
    @inline(__always)
    private func length() throws -> Int {
        let length = try varint()
        guard length <= UInt64(truncatingIfNeeded: end &- position) else { throw Unusual() }
        return Int(truncatingIfNeeded: length)
    }

    /// The length must have been checked.
    @inline(__always)
    private func take(_ length: Int) -> UnsafeRawBufferPointer {
        defer { position &+= length }
        return UnsafeRawBufferPointer(start: start + position, count: length)
    }

    private func bytes(in range: Range<Int>) -> UnsafeRawBufferPointer {
        UnsafeRawBufferPointer(start: start + range.lowerBound, count: range.count)
    }

    @inline(__always)
    private func isSame(_ range: Range<Int>, _ other: UnsafeRawBufferPointer) -> Bool {
        guard range.count == other.count else { return false }
        // These are a few bytes, for which calling memcmp would take longer.
        let (mine, others) = (start + range.lowerBound, other.assumingMemoryBound(to: UInt8.self).baseAddress!)
        for index in 0..<other.count where mine[index] != others[index] { return false }
        return true
    }

    // MARK: Codable

    func nextValue() throws(WireError) -> RawValue {
        _ = try check()
        var rest = ProtobufReader(bytes(in: position..<end))
        defer { position = end - rest.count }
        return try rest.nextValue() ?? RawValue(kind: .null)
    }

    func readCodable<Value: Decodable>(_ type: Value.Type, _ value: RawValue) throws -> Value {
        try ValueDecoder(body: check()).decodeChild(type, from: value, step: path.snapshot)
    }
}
