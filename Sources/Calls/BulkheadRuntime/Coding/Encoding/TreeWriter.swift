internal import FoundationEssentials

/// Writes a finished tree: one pass to measure it and to number its names and attachments, and one to write.
struct TreeWriter {
    private let tree: ValueTree
    private let writer: _WireWriter

    static func write(_ tree: ValueTree, to writer: _WireWriter) throws(WireError) {
        let this = TreeWriter(tree: tree, writer: writer)
        try writer.checkSize(adding: this.measureValues(of: ValueTree.root))
        this.writeValues(of: ValueTree.root)
    }

    // MARK: Measuring

    private func measureValues(of parent: Int32) throws(WireError) -> Int {
        var total = 0
        for child in children(of: parent) {
            try measure(child)
            total += fieldSize(size(of: tree[child]))
        }
        return total
    }

    /// Leaves the length of a container's contents in its `count`, and of its packed part in its `bits`.
    private func measure(_ index: Int32) throws(WireError) {
        switch tree[index].kind {
        case .list:
            if let (kind, length) = packing(ofList: index) {
                (tree[index].kind, tree[index].count) = (kind, length)
            } else {
                tree[index].count = try measureValues(of: index)
            }
        case .record:
            dropOverwrittenFields(of: index)
            var keys = 0
            for child in children(of: index) {
                tree[child].key = number(ofName: Int(tree[child].key))
                keys += varintSize(UInt64(tree[child].key))
            }
            tree[index].bits = UInt64(keys)
            tree[index].count = try (keys > 0 ? fieldSize(keys) : 0) + measureValues(of: index)
        case .file, .buffer, .endpoint, .stream, .object:
            tree[index].bits = UInt64(try writer.add(tree.attachments[Int(tree[index].bits)]))
        default:
            break
        }
    }

    /// Turns an index among the tree's names into one among the message's.
    private func number(ofName index: Int) -> Int32 {
        var text = tree.names[index].name.text
        writer.nameBytesUsed += text.utf8.count
        if tree.names[index].number < 0 {
            tree.names[index].number = Int32(text.withUTF8 { writer.names.index(of: UnsafeRawBufferPointer($0)) })
        }
        return tree.names[index].number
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
        case .null: node.bits == 0 ? 0 : 1 + varintSize(node.bits)
        case .boolean, .integer, .unsignedInteger: 1 + varintSize(node.bits)
        case .file, .buffer, .endpoint, .stream, .object: 2 + varintSize(node.bits)
        case .float64: 9
        case .float32: 5
        case .text, .data, .integer128, .unsignedInteger128, .list, .record: fieldSize(node.count)
        case .integers, .float64s, .float32s: fieldSize(fieldSize(node.count))
        case .unknown: preconditionFailure("the encoder makes no unknown values")
        }
    }

    // MARK: Writing

    private func writeValues(of parent: Int32) {
        for child in children(of: parent) {
            start(Tag.values, length: size(of: tree[child]))
            write(child)
        }
    }

    private func write(_ index: Int32) {
        let node = tree[index]
        switch node.kind {
        case .null where node.bits == 0, .unknown:
            break
        case .null, .boolean, .integer, .unsignedInteger, .float64, .float32:
            writer.output.append(node.kind.rawValue)
            writeScalar(node)
        case .file, .buffer, .endpoint, .stream, .object:
            writer.output.append(varint: UInt64(node.kind.rawValue))
            writeScalar(node)
        case .data where node.count >= ValueTree.largeDataBytes:
            start(node.kind.rawValue, length: node.count)
            writer.appendContents(of: tree.largeData[Int(node.bits)])
        case .text, .data, .integer128, .unsignedInteger128:
            start(node.kind.rawValue, length: node.count)
            writeScratch(of: node)
        case .integers, .float64s, .float32s:
            start(node.kind.rawValue, length: fieldSize(node.count))
            start(Tag.first, length: node.count)
            if node.firstChild < 0 { writeScratch(of: node) }
            for child in children(of: index) { writeScalar(tree[child]) }
        case .list, .record:
            start(node.kind.rawValue, length: node.count)
            if node.kind == .record, node.bits > 0 {
                start(Tag.first, length: Int(node.bits))
                for child in children(of: index) { writer.output.append(varint: UInt64(tree[child].key)) }
            }
            writeValues(of: index)
        }
    }

    private func writeScratch(of node: ValueTree.Node) {
        let range = Int(node.bits)..<Int(node.bits) + node.count
        tree.scratch.withUnsafeBytes { writer.output.append(UnsafeRawBufferPointer(rebasing: $0[range])) }
    }

    private func writeScalar(_ node: ValueTree.Node) {
        switch node.kind {
        case .float64: writer.output.append(fixed: node.bits)
        case .float32: writer.output.append(fixed: UInt32(truncatingIfNeeded: node.bits))
        default: writer.output.append(varint: node.bits)
        }
    }

    private func start(_ tag: UInt8, length: Int) {
        writer.output.append(tag)
        writer.output.append(varint: UInt64(length))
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
