internal import FoundationEssentials

/// Writes a finished tree, in the same steps as a direct coder takes.
extension _WireWriter {
    func writeValues(of parent: Int32, in tree: ValueTree) throws(WireError) {
        var child = tree[parent].firstChild
        while child >= 0 {
            try write(child, in: tree)
            child = tree[child].next
        }
    }

    @inline(__always)
    private func write(_ index: Int32, in tree: ValueTree) throws(WireError) {
        let node = tree[index]
        switch node.kind {
        case .null: if node.bits == 0 { writeNil() } else { write(.null, varint: node.bits) }
        case .boolean, .integer, .unsignedInteger: write(node.kind, varint: node.bits)
        case .float64: write(.float64, fixed: node.bits)
        case .float32: write(.float32, fixed: UInt32(truncatingIfNeeded: node.bits))
        case .data where node.count >= ValueTree.largeDataBytes: try write(tree.largeData[Int(node.bits)])
        case .text, .data, .integer128, .unsignedInteger128: try write(node.kind, bytes: tree.payload(of: node))
        case .integers, .float64s, .float32s:
            try startPacked(node.kind, length: node.count)
            output.append(tree.payload(of: node))
        case .list: try writeList(index, in: tree)
        case .record: try writeRecord(index, in: tree)
        case .file, .buffer, .endpoint, .stream, .object:
            let number = UInt64(try add(tree.attachments[Int(node.bits)]))
            output.append(Tag.values)
            for varint in [UInt64(2 + varintSize(number)), UInt64(node.kind.rawValue), number] {
                output.append(varint: varint)
            }
        case .unknown: preconditionFailure("the encoder makes no unknown values")
        }
    }

    private func writeList(_ list: Int32, in tree: ValueTree) throws(WireError) {
        guard let (kind, length) = packing(of: list, in: tree) else {
            let mark = open(.list)
            try writeValues(of: list, in: tree)
            return close(mark)
        }
        try startPacked(kind, length: length)
        tree.forEachChild(of: list) { child in
            switch kind {
            case .float64s: output.append(fixed: tree[child].bits)
            case .float32s: output.append(fixed: UInt32(truncatingIfNeeded: tree[child].bits))
            default: output.append(varint: tree[child].bits)
            }
        }
    }

    /// A list of numbers of one kind is packed, whatever type it came from.
    private func packing(of list: Int32, in tree: ValueTree) -> (ValueKind, length: Int)? {
        guard tree[list].firstChild >= 0, case let element = tree[tree[list].firstChild].kind,
            let packed = element.packed
        else { return nil }
        var (length, isUniform) = (0, true)
        tree.forEachChild(of: list) { child in
            isUniform = isUniform && tree[child].kind == element
            length += element == .integer ? varintSize(tree[child].bits) : element == .float64 ? 8 : 4
        }
        return isUniform ? (packed, length) : nil
    }

    private func writeRecord(_ record: Int32, in tree: ValueTree) throws(WireError) {
        try checkSize(adding: 0)
        tree.dropOverwrittenFields(of: record)
        let mark = open(.record)
        tree.forEachChild(of: record) { child in
            let key = Int(tree[child].key)
            if tree.names[key].number < 0 { tree.names[key].number = Int32(number(ofName: tree.names[key].name.text)) }
            nameBytesUsed &+= tree.names[key].length
            output.append(varint: UInt64(tree.names[key].number))
        }
        endKeys(of: mark)
        try writeValues(of: record, in: tree)
        close(mark)
    }
}

extension ValueTree {
    @inline(__always)
    fileprivate func forEachChild(of parent: Int32, _ body: (Int32) -> Void) {
        var child = self[parent].firstChild
        while child >= 0 {
            body(child)
            child = self[child].next
        }
    }

    @inline(__always)
    fileprivate func payload(of node: Node) -> UnsafeRawBufferPointer {
        UnsafeRawBufferPointer(rebasing: scratch.bytes[Int(node.bits)..<Int(node.bits) + node.count])
    }

    /// When a key is encoded twice, as by a subclass that shares its superclass's container, the last value counts.
    fileprivate func dropOverwrittenFields(of record: Int32) {
        var hasDuplicates = false
        forEachChild(of: record) { child in
            let earlier = exchange(&names[Int(self[child].key)].lastUse, with: (record, child))
            hasDuplicates = hasDuplicates || earlier.record == record
        }
        guard hasDuplicates else { return }
        var kept: [Int32] = []
        forEachChild(of: record) { if names[Int(self[$0].key)].lastUse.child == $0 { kept.append($0) } }
        self[record].firstChild = kept[0]
        for (child, next) in zip(kept, kept.dropFirst() + [-1]) { self[child].next = next }
    }
}
