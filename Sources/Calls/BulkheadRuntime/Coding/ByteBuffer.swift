internal import Glibc

/// Bytes that grow at the end. An array would check its uniqueness at each append.
@usableFromInline
package struct ByteBuffer: ~Copyable {
    @usableFromInline var start: UnsafeMutablePointer<UInt8>
    @usableFromInline var capacity: Int
    @usableFromInline package var count: Int = 0

    package init(capacity: Int = 256) { (start, self.capacity) = (Self.resize(nil, to: capacity), capacity) }

    deinit { free(start) }

    package var isEmpty: Bool { count == 0 }
    /// Good until the next change.
    package var bytes: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: start, count: count) }

    /// Keeps its memory, up to `keeping`.
    package mutating func removeAll(keeping most: Int = .max) {
        count = 0
        if capacity > most { (start, capacity) = (Self.resize(start, to: most), most) }
    }

    /// Adds bytes that the caller must fill.
    @inline(__always)
    mutating func extend(by length: Int) -> UnsafeMutablePointer<UInt8> {
        if length > capacity &- count { grow(by: length) }
        defer { count &+= length }
        return start + count
    }

    /// Makes room for at most this many, which `commit` then adds as far as they have been filled.
    @inlinable @inline(__always)
    mutating func reserve(_ length: Int) -> UnsafeMutablePointer<UInt8> {
        if length > capacity &- count { grow(by: length) }
        return start + count
    }

    @inlinable @inline(__always)
    mutating func commit(upTo end: UnsafeMutablePointer<UInt8>) { count = end - start }

    @inline(__always)
    mutating func append(_ byte: UInt8) { extend(by: 1).pointee = byte }

    @inline(__always)
    package mutating func append(_ source: UnsafeRawBufferPointer) {
        if let from = source.baseAddress { memcpy(extend(by: source.count), from, source.count) }
    }

    @inline(__always)
    mutating func append(varint value: UInt64) {
        commit(upTo: Self.store(varint: value, at: reserve(10)))
    }

    @inline(__always)
    mutating func append(fixed value: some FixedWidthInteger & BitwiseCopyable) {
        UnsafeMutableRawPointer(extend(by: MemoryLayout.size(ofValue: value))).storeBytes(
            of: value.littleEndian, as: type(of: value))
    }

    /// Gives the `old` bytes at `offset` a new length, moving all that follows, and returns them for filling.
    @inline(__always)
    mutating func resize(_ old: Int, at offset: Int, to new: Int) -> UnsafeMutablePointer<UInt8> {
        precondition(offset >= 0 && old <= count &- offset && new >= old)
        if new > old {
            let rest = count &- offset &- old
            _ = extend(by: new &- old)
            memmove(start + offset + new, start + offset + old, rest)
        }
        return start + offset
    }

    /// Returns where it ends.
    @inlinable @inline(__always)
    static func store(varint value: UInt64, at start: UnsafeMutablePointer<UInt8>) -> UnsafeMutablePointer<UInt8> {
        var (rest, next) = (value, start)
        while rest >= 0x80 {
            next.pointee = UInt8(truncatingIfNeeded: rest) | 0x80
            (rest, next) = (rest &>> 7, next + 1)
        }
        next.pointee = UInt8(truncatingIfNeeded: rest)
        return next + 1
    }

    @usableFromInline @inline(never)
    mutating func grow(by length: Int) {
        capacity = max(count + length, 2 * capacity)
        start = Self.resize(start, to: capacity)
    }

    private static func resize(_ old: UnsafeMutablePointer<UInt8>?, to size: Int) -> UnsafeMutablePointer<UInt8> {
        guard let memory = realloc(old, max(size, 1)) else { abort() }
        return memory.assumingMemoryBound(to: UInt8.self)
    }
}

// It owns its memory, as an array does.
extension ByteBuffer: @unchecked Sendable {}

@inline(__always)
func varintSize(_ value: UInt64) -> Int { Int(UInt(truncatingIfNeeded: 70 &- (value | 1).leadingZeroBitCount) / 7) }

/// Of a length-delimited field whose tag is one byte.
@inline(__always)
func fieldSize(_ length: Int) -> Int { 1 &+ varintSize(UInt64(truncatingIfNeeded: length)) &+ length }
