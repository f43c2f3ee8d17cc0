internal import Glibc

/// A body's field names and dictionary keys, as they are written, in the order of their first use.
struct NameTable: ~Copyable {
    /// A few names are quicker to compare than to hash.
    private static let fewNames: Int = 16

    private(set) var encoded: ByteBuffer = ByteBuffer()
    /// Where each is in `encoded`. Those that `start` adds are listed only when another name is looked for.
    private var names: [Range<Int>] = []
    /// Once there are more than a few, a hash table of their numbers. At least half of the slots are free, and hold -1.
    private var slots: [Int32] = []

    mutating func removeAll() {
        encoded.removeAll(keeping: 4096)
        if !names.isEmpty { names.removeAll(keepingCapacity: names.count <= 256) }
        if !slots.isEmpty { slots = [] }
    }

    /// If there are no names yet, adds them all and returns how many.
    @inline(__always)
    mutating func start(with shape: Shape) -> Int? {
        guard encoded.isEmpty, shape.encoded.count > 0 else { return nil }
        encoded.append(shape.encoded)
        return shape.count { _ in true }
    }

    subscript(index: Int) -> UnsafeRawBufferPointer { UnsafeRawBufferPointer(rebasing: encoded.bytes[names[index]]) }

    /// Adds the name if it is new.
    mutating func index(of name: UnsafeRawBufferPointer) -> Int {
        if names.isEmpty { listFirstNames() }
        if names.count <= Self.fewNames {
            for index in names.indices where isSame(index, name) { return index }
        } else {
            if slots.count < 2 * names.count { rehash() }
            let slot = slot(for: name)
            if slots[slot] >= 0 { return Int(slots[slot]) }
            slots[slot] = Int32(names.count)
        }
        encoded.append(Tag.first)
        encoded.append(varint: UInt64(name.count))
        names.append(encoded.count..<encoded.count + name.count)
        encoded.append(name)
        return names.count - 1
    }

    private mutating func listFirstNames() {
        var offset = 0
        while offset < encoded.count {
            names.append(offset + 2..<offset + 2 + Int(encoded.bytes[offset + 1]))
            offset = names[names.count - 1].upperBound
        }
    }

    @inline(__always)
    private func isSame(_ index: Int, _ name: UnsafeRawBufferPointer) -> Bool {
        names[index].count == name.count
            && (name.isEmpty || memcmp(self[index].baseAddress!, name.baseAddress!, name.count) == 0)
    }

    /// The name's own, or the free one where it belongs. A stranger may have chosen the keys, so the hash has a secret.
    private func slot(for name: UnsafeRawBufferPointer) -> Int {
        var hasher = Hasher()
        hasher.combine(bytes: name)
        var slot = hasher.finalize() & (slots.count - 1)
        while slots[slot] >= 0, !isSame(Int(slots[slot]), name) { slot = (slot + 1) & (slots.count - 1) }
        return slot
    }

    private mutating func rehash() {
        slots = Array(repeating: -1, count: max(4 * slots.count, 512))
        for index in names.indices { slots[slot(for: self[index])] = Int32(index) }
    }
}
