/// What direct reading throws at anything but the very bytes that direct writing would give.
@usableFromInline
struct Unusual: Error {
    @inlinable init() {}
}

/// The direct reader's place in a body, whose owner keeps the bytes. Every read is checked against `end`, which is never
/// beyond them. What reads one value is inlinable, since a call would cost as much as the reading.
@usableFromInline
struct ReadCursor {
    @usableFromInline var start: UnsafePointer<UInt8> = Shape("--").address
    @usableFromInline var position: Int = 0
    /// Of the innermost container.
    @usableFromInline var end: Int = 0

    @inlinable var isAtEnd: Bool { position >= end }
    @inlinable var remaining: Int { end &- position }

    /// The next four bytes, or zero if there are fewer.
    @inlinable var head: UInt32 {
        remaining < 4 ? 0 : UnsafeRawPointer(start + position).loadUnaligned(as: UInt32.self)
    }

    @inlinable mutating func takeNil() -> Bool {
        guard remaining >= 2, start[position] == Tag.values, start[position &+ 1] == 0 else { return false }
        position &+= 2
        return true
    }

    @inlinable mutating func boolean() throws -> Bool {
        let head = head
        guard head & ~(1 << 24) == ValueKind.boolean.scalarHead(size: 1) else { throw Unusual() }
        position &+= 4
        return head >> 24 != 0
    }

    @inlinable mutating func fixed<Bits: FixedWidthInteger & BitwiseCopyable>(of kind: ValueKind) throws -> Bits {
        let size = MemoryLayout<Bits>.size
        guard remaining >= 3 &+ size, head & 0xFF_FFFF == kind.scalarHead(size: size) else { throw Unusual() }
        defer { position &+= 3 &+ size }
        return Bits(littleEndian: UnsafeRawPointer(start + position + 3).loadUnaligned(as: Bits.self))
    }

    @inlinable mutating func integer<Integer: FixedWidthInteger>() throws -> Integer {
        let head = head
        let size = Int(truncatingIfNeeded: head >> 8 & 0xFF) &- 1
        guard size > 0, size <= 10, size <= remaining &- 3 else { throw Unusual() }
        let bytes = start + position + 3
        var bits = UInt64(bytes[size &- 1])
        guard bits < (size == 10 ? 2 : 0x80) else { throw Unusual() }
        var index = size &- 1
        while index > 0 {
            index &-= 1
            guard bytes[index] >= 0x80 else { throw Unusual() }
            bits = bits &<< 7 | UInt64(bytes[index] & 0x7F)
        }
        position &+= 3 &+ size
        if head & 0xFF_FFFF == ValueKind.integer.scalarHead(size: size),
            let value = Integer(exactly: Int64(zigZag: bits))
        {
            return value
        }
        guard head & 0xFF_FFFF == ValueKind.unsignedInteger.scalarHead(size: size), let value = Integer(exactly: bits)
        else { throw Unusual() }
        return value
    }

    @inline(__always)
    mutating func bytes(of kind: ValueKind) throws -> UnsafeRawBufferPointer { take(try startValue(kind)) }

    /// Reads up to the contents of a value that has a length, which it returns.
    @inline(__always)
    mutating func startValue(_ kind: ValueKind) throws -> Int {
        // Most have lengths of one byte, and so a head of four.
        let head = head
        let length = head >> 24
        guard length < 0x7E, head == kind.head(forLength: length), length <= remaining &- 4 else {
            return try startLongValue(kind)
        }
        position &+= 4
        return Int(length)
    }

    private mutating func startLongValue(_ kind: ValueKind) throws -> Int {
        guard try byte() == Tag.values else { throw Unusual() }
        let outer = try length()
        let valueEnd = position &+ outer
        guard try byte() == kind.rawValue else { throw Unusual() }
        let inner = try length()
        guard position &+ inner == valueEnd else { throw Unusual() }
        return inner
    }

    /// Where a record's keys are.
    @inline(__always)
    mutating func takeKeys() throws -> Range<Int> {
        guard remaining >= 2, start[position] == Tag.first else { return 0..<0 }
        let isShort = start[position &+ 1] < 0x80
        position &+= isShort ? 2 : 1
        let length = isShort ? Int(start[position &- 1]) : try length()
        guard length <= remaining else { throw Unusual() }
        position &+= length
        return Range(uncheckedBounds: (position &- length, position))
    }

    /// The contents of a packed array.
    mutating func packed(_ kind: ValueKind) throws -> UnsafeRawBufferPointer {
        let outer = try startValue(kind)
        let valueEnd = position &+ outer
        guard try byte() == Tag.first, try length() == valueEnd &- position else { throw Unusual() }
        return take(valueEnd &- position)
    }

    /// Where the next of the names at the start of a body is, if there is another.
    @inline(__always)
    mutating func takeName() -> Range<Int>? {
        guard remaining >= 2, start[position] == Tag.first else { return nil }
        // It has the same tag as a record's keys.
        var rest = self
        guard let name = try? rest.takeKeys() else { return nil }
        self = rest
        return name
    }

    var upcomingKind: ValueKind? {
        var copy = self
        return (try? (copy.byte(), copy.length())) == nil ? nil : (try? copy.byte()).flatMap(ValueKind.init)
    }

    func bytes(in range: Range<Int>) -> UnsafeRawBufferPointer {
        UnsafeRawBufferPointer(start: start + range.lowerBound, count: range.upperBound &- range.lowerBound)
    }

    @inline(__always)
    func isSame(_ range: Range<Int>, _ other: UnsafeRawBufferPointer) -> Bool {
        guard range.upperBound &- range.lowerBound == other.count else { return false }
        // These are a few bytes, for which calling memcmp would take longer.
        let others = other.baseAddress.unsafelyUnwrapped.assumingMemoryBound(to: UInt8.self)
        for index in 0..<other.count where start[range.lowerBound &+ index] != others[index] { return false }
        return true
    }

    private mutating func byte() throws -> UInt8 {
        guard position < end else { throw Unusual() }
        defer { position &+= 1 }
        return start[position]
    }

    /// A length that the container has room for.
    private mutating func length() throws -> Int {
        var rest = ProtobufReader(bytes(in: position..<end))
        guard let length = try? rest.varint(), length <= rest.count else { throw Unusual() }
        position = end &- rest.count
        return Int(truncatingIfNeeded: length)
    }

    /// The length must have been checked.
    @inline(__always)
    private mutating func take(_ length: Int) -> UnsafeRawBufferPointer {
        defer { position &+= length }
        return UnsafeRawBufferPointer(start: start + position, count: length)
    }
}
