internal import Glibc

/// A body's field names, as they are written, in the order of their first use.
struct NameTable: ~Copyable {
    /// A few names are quicker to compare than to hash.
    private static let fewNames: Int = 16

    private(set) var encoded: ByteBuffer = ByteBuffer()
    private var few: InlineArray<16, (offset: Int, count: Int)> = InlineArray(repeating: (0, 0))
    private var others: [[UInt8]: Int] = [:]
    private var count: Int = 0

    mutating func removeAll() {
        encoded.removeAll(keeping: 4096)
        if count > Self.fewNames { others = [:] }
        count = 0
    }

    /// If there are no names yet and these are few, adds them all and returns how many.
    @inline(__always)
    mutating func start(with shape: Shape) -> Int? {
        guard count == 0 else { return nil }
        var added = 0
        for name in shape {
            guard added < Self.fewNames else { return nil }
            few[added] = (name.baseAddress! - UnsafeRawPointer(shape.address), name.count)
            added &+= 1
        }
        encoded.append(shape.encoded)
        count = added
        return added
    }

    /// Adds the name if it is new.
    mutating func index(of name: UnsafeRawBufferPointer) -> Int {
        for index in 0..<min(count, Self.fewNames) where few[index].count == name.count {
            if name.isEmpty
                || memcmp(encoded.bytes.baseAddress! + few[index].offset, name.baseAddress!, name.count) == 0
            {
                return index
            }
        }
        if count >= Self.fewNames {
            let key = Array(name)
            if let index = others[key] { return index }
            others[key] = count
        }
        encoded.append(Tag.first)
        encoded.append(varint: UInt64(name.count))
        if count < Self.fewNames { few[count] = (encoded.count, name.count) }
        encoded.append(name)
        count += 1
        return count - 1
    }
}
