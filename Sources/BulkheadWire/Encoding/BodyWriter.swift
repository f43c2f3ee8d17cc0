internal import BulkheadManifest
internal import FoundationEssentials

/// Writes a finished tree as wire.proto's `Body`: one pass to measure, then one to write into memory of that size.
struct BodyWriter {
    private let tree: ValueTree
    private var nameBytesUsed: Int = 0

    static func write(_ tree: ValueTree) throws(WireError) -> Bytes {
        var writer = BodyWriter(tree: tree)
        let size = tree.names.reduce(writer.measureValues(of: ValueTree.root)) {
            $0 + fieldSize($1.name.text.utf8.count)
        }
        let limit = tree.limits.messageBytes
        guard size <= limit else { throw .tooLarge(size, limit: limit) }
        try checkNameBytes(writer.nameBytesUsed, limits: tree.limits)
        guard size > 0 else { return .empty }

        let bytes = Bytes(uninitialized: size)
        bytes.attachments = tree.attachments
        var output = Output(rest: bytes.storage)
        for entry in tree.names {
            var name = entry.name.text
            output.start(Tag.first, length: name.utf8.count)
            name.withUTF8 { output.bytes(UnsafeRawBufferPointer($0)) }
        }
        writer.writeValues(of: ValueTree.root, to: &output)
        precondition(output.rest.isEmpty, "a body was measured wrongly")
        return bytes
    }

    // MARK: Measuring

    private static func varintSize(_ value: UInt64) -> Int { (70 - (value | 1).leadingZeroBitCount) / 7 }
    private static func fieldSize(_ length: Int) -> Int { 1 + varintSize(UInt64(length)) + length }

    private mutating func measureValues(of parent: Int32) -> Int {
        var total = 0
        for child in children(of: parent) {
            measure(child)
            total += Self.fieldSize(size(of: tree[child]))
        }
        return total
    }

    /// Leaves the length of a container's contents in its `count`, and of its packed part in its `bits`.
    private mutating func measure(_ index: Int32) {
        switch tree[index].kind {
        case .list:
            if let (kind, length) = packing(ofList: index) {
                (tree[index].kind, tree[index].count) = (kind, length)
            } else {
                tree[index].count = measureValues(of: index)
            }
        case .record:
            dropOverwrittenFields(of: index)
            var keys = 0
            for child in children(of: index) {
                keys += Self.varintSize(UInt64(tree[child].key))
                nameBytesUsed += tree.names[Int(tree[child].key)].name.text.utf8.count
            }
            tree[index].bits = UInt64(keys)
            tree[index].count = (keys > 0 ? Self.fieldSize(keys) : 0) + measureValues(of: index)
        default:
            break
        }
    }

    /// A list of numbers of one kind is packed, whatever type it came from.
    private func packing(ofList index: Int32) -> (ValueKind, Int)? {
        guard tree[index].firstChild >= 0 else { return nil }
        let element = tree[tree[index].firstChild].kind
        guard let packed = element.packed else { return nil }
        var length = 0
        for child in children(of: index) {
            guard tree[child].kind == element else { return nil }
            length += size(of: tree[child]) - 1
        }
        return (packed, length)
    }

    /// When a key is encoded twice, as by a subclass that shares its superclass's container, the last value counts.
    private func dropOverwrittenFields(of record: Int32) {
        var hasDuplicates = false
        for child in children(of: record) {
            let key = Int(tree[child].key)
            hasDuplicates = hasDuplicates || tree.names[key].lastUse.record == record
            tree.names[key].lastUse = (record, child)
        }
        guard hasDuplicates else { return }
        let kept = children(of: record).filter { tree.names[Int(tree[$0].key)].lastUse.child == $0 }
        tree[record].firstChild = kept[0]
        for (child, next) in zip(kept, kept.dropFirst() + [-1]) { tree[child].next = next }
    }

    private func size(of node: ValueTree.Node) -> Int {
        switch node.kind {
        case .null: node.bits == 0 ? 0 : 1 + Self.varintSize(node.bits)
        case .boolean, .integer, .unsignedInteger: 1 + Self.varintSize(node.bits)
        case .file, .buffer, .endpoint, .stream: 2 + Self.varintSize(node.bits)
        case .float64: 9
        case .float32: 5
        case .text, .data, .integer128, .unsignedInteger128, .list, .record: Self.fieldSize(node.count)
        case .integers, .float64s, .float32s: Self.fieldSize(Self.fieldSize(node.count))
        case .unknown: preconditionFailure("the encoder makes no unknown values")
        }
    }

    // MARK: Writing

    private func writeValues(of parent: Int32, to output: inout Output) {
        for child in children(of: parent) {
            output.start(Tag.values, length: size(of: tree[child]))
            write(child, to: &output)
        }
    }

    private func write(_ index: Int32, to output: inout Output) {
        let node = tree[index]
        switch node.kind {
        case .null where node.bits == 0, .unknown:
            break
        case .null, .boolean, .integer, .unsignedInteger, .float64, .float32:
            output.byte(node.kind.rawValue)
            output.scalar(node)
        case .file, .buffer, .endpoint, .stream:
            output.varint(UInt64(node.kind.rawValue))
            output.scalar(node)
        case .data where node.count >= ValueTree.largeDataBytes:
            output.start(node.kind.rawValue, length: node.count)
            tree.largeData[Int(node.bits)].withUnsafeBytes { output.bytes($0) }
        case .text, .data, .integer128, .unsignedInteger128:
            output.start(node.kind.rawValue, length: node.count)
            writeScratch(of: node, to: &output)
        case .integers, .float64s, .float32s:
            output.start(node.kind.rawValue, length: Self.fieldSize(node.count))
            output.start(Tag.first, length: node.count)
            if node.firstChild < 0 { writeScratch(of: node, to: &output) }
            for child in children(of: index) { output.scalar(tree[child]) }
        case .list, .record:
            output.start(node.kind.rawValue, length: node.count)
            if node.kind == .record, node.bits > 0 {
                output.start(Tag.first, length: Int(node.bits))
                for child in children(of: index) { output.varint(UInt64(tree[child].key)) }
            }
            writeValues(of: index, to: &output)
        }
    }

    private func writeScratch(of node: ValueTree.Node, to output: inout Output) {
        let range = Int(node.bits)..<Int(node.bits) + node.count
        tree.scratch.withUnsafeBytes { output.bytes(UnsafeRawBufferPointer(rebasing: $0[range])) }
    }

    private func children(of parent: Int32) -> Children { Children(tree: tree, upcoming: tree[parent].firstChild) }
}

private struct Children: Sequence, IteratorProtocol {
    let tree: ValueTree
    var upcoming: Int32

    mutating func next() -> Int32? {
        guard upcoming >= 0 else { return nil }
        defer { upcoming = tree[upcoming].next }
        return upcoming
    }
}

/// The unwritten part of a body. Every write is checked, so that a wrong measurement can't overrun it.
private struct Output {
    var rest: UnsafeMutableRawBufferPointer

    mutating func byte(_ value: UInt8) { advance(1).storeBytes(of: value, as: UInt8.self) }

    mutating func bytes(_ source: UnsafeRawBufferPointer) {
        if let start = source.baseAddress, !source.isEmpty {
            advance(source.count).copyMemory(from: start, byteCount: source.count)
        }
    }

    mutating func varint(_ value: UInt64) {
        var rest = value
        while rest >= 0x80 {
            byte(UInt8(truncatingIfNeeded: rest) | 0x80)
            rest >>= 7
        }
        byte(UInt8(truncatingIfNeeded: rest))
    }

    mutating func start(_ tag: UInt8, length: Int) {
        byte(tag)
        varint(UInt64(length))
    }

    mutating func scalar(_ node: ValueTree.Node) {
        switch node.kind {
        case .float64: advance(8).storeBytes(of: node.bits.littleEndian, as: UInt64.self)
        case .float32: advance(4).storeBytes(of: UInt32(truncatingIfNeeded: node.bits).littleEndian, as: UInt32.self)
        default: varint(node.bits)
        }
    }

    private mutating func advance(_ count: Int) -> UnsafeMutableRawPointer {
        precondition(count <= rest.count, "a body was measured wrongly")
        let start = rest.baseAddress!
        rest = UnsafeMutableRawBufferPointer(start: start + count, count: rest.count - count)
        return start
    }
}
