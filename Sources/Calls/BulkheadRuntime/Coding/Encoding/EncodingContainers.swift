struct RecordEncoder<Key: CodingKey>: KeyedEncodingContainerProtocol {
    let encoder: ValueEncoder

    var codingPath: [any CodingKey] { encoder.codingPath }
    private var tree: ValueTree { encoder.tree }

    func encodeNil(forKey key: Key) throws { try encoder.addField(key.stringValue) { $0.set($1, .null) } }
    func encode(_ value: Bool, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, .boolean, bits: value ? 1 : 0) }
    }
    func encode(_ value: String, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, text: value) }
    }
    func encode(_ value: Double, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, .float64, bits: value.bitPattern) }
    }
    func encode(_ value: Float, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, float: value) }
    }
    func encode(_ value: Int, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: Int8, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: Int16, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: Int32, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: Int64, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: Int128, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: UInt, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: UInt8, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: UInt16, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: UInt32, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: UInt64, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }
    func encode(_ value: UInt128, forKey key: Key) throws {
        try encoder.addField(key.stringValue) { $0.set($1, integer: value) }
    }

    func encode<Value: Encodable>(_ value: Value, forKey key: Key) throws { try add(value, forKey: key) }

    func encodeIfPresent<Value: Encodable>(_ value: Value?, forKey key: Key) throws {
        guard let value else { return }
        let node = try add(value, forKey: key)
        if tree[node].kind == .null { tree[node].bits += 1 }
    }

    func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) -> KeyedEncodingContainer<
        Nested
    > {
        reopen(key, as: .record).container(keyedBy: type)
    }

    func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedEncodingContainer {
        reopen(key, as: .list).unkeyedContainer()
    }

    func superEncoder() -> any Encoder { child(PlainKey.superclass) }
    func superEncoder(forKey key: Key) -> any Encoder { child(key) }

    /// The value joins the record only once it is whole, since a caller may catch its error and go on.
    @discardableResult
    private func add(_ value: some Encodable, forKey key: Key) throws -> Int32 {
        try tree.checkSize()
        let node = tree.makeNode()
        try encoder.encodeChild(value, at: node, step: .key(key))
        return tree.add(node, toRecord: encoder.node, named: key.stringValue)
    }

    private func child(_ key: any CodingKey) -> ValueEncoder {
        encoder.child(tree.add(tree.makeNode(), toRecord: encoder.node, named: key.stringValue), step: .key(key))
    }

    /// A key that holds a container of this kind, however that was encoded, gives it again to be added to.
    private func reopen(_ key: Key, as kind: ValueKind) -> ValueEncoder {
        guard let node = tree.field(named: key.stringValue, of: encoder.node), tree[node].kind.container == kind else {
            return child(key)
        }
        return encoder.child(node, step: .key(key))
    }
}

extension ValueEncoder {
    /// For a single value, which `fill` sets in the tree.
    @inline(__always)
    fileprivate func addField(_ name: String, _ fill: (ValueTree, Int32) -> Void) throws(WireError) {
        fill(tree, try tree.addField(named: name, to: node))
    }
}

struct ListEncoder: UnkeyedEncodingContainer {
    let encoder: ValueEncoder

    var codingPath: [any CodingKey] { encoder.codingPath }
    /// Until it is measured, a list's `count` is the number of its elements.
    var count: Int { tree[encoder.node].count }
    private var tree: ValueTree { encoder.tree }

    func encodeNil() throws { tree.set(try add(), .null) }
    func encode(_ value: Bool) throws { tree.set(try add(), .boolean, bits: value ? 1 : 0) }
    func encode(_ value: String) throws { tree.set(try add(), text: value) }
    func encode(_ value: Double) throws { tree.set(try add(), .float64, bits: value.bitPattern) }
    func encode(_ value: Float) throws { tree.set(try add(), float: value) }
    func encode(_ value: Int) throws { tree.set(try add(), integer: value) }
    func encode(_ value: Int8) throws { tree.set(try add(), integer: value) }
    func encode(_ value: Int16) throws { tree.set(try add(), integer: value) }
    func encode(_ value: Int32) throws { tree.set(try add(), integer: value) }
    func encode(_ value: Int64) throws { tree.set(try add(), integer: value) }
    func encode(_ value: Int128) throws { tree.set(try add(), integer: value) }
    func encode(_ value: UInt) throws { tree.set(try add(), integer: value) }
    func encode(_ value: UInt8) throws { tree.set(try add(), integer: value) }
    func encode(_ value: UInt16) throws { tree.set(try add(), integer: value) }
    func encode(_ value: UInt32) throws { tree.set(try add(), integer: value) }
    func encode(_ value: UInt64) throws { tree.set(try add(), integer: value) }
    func encode(_ value: UInt128) throws { tree.set(try add(), integer: value) }

    func encode<Value: Encodable>(_ value: Value) throws {
        try tree.checkSize()
        let node = tree.makeNode()
        try encoder.encodeChild(value, at: node, step: .index(count))
        tree.add(node, toList: encoder.node)
    }

    func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) -> KeyedEncodingContainer<Nested> {
        superEncoder().container(keyedBy: type)
    }

    func nestedUnkeyedContainer() -> any UnkeyedEncodingContainer { superEncoder().unkeyedContainer() }

    func superEncoder() -> any Encoder { encoder.child(append(), step: .index(count - 1)) }

    private func add() throws(WireError) -> Int32 {
        try tree.checkSize()
        return append()
    }

    private func append() -> Int32 { tree.add(tree.makeNode(), toList: encoder.node) }
}

extension ValueEncoder: SingleValueEncodingContainer {
    func encodeNil() { tree.set(node, .null) }
    func encode(_ value: Bool) { tree.set(node, .boolean, bits: value ? 1 : 0) }
    func encode(_ value: String) { tree.set(node, text: value) }
    func encode(_ value: Double) { tree.set(node, .float64, bits: value.bitPattern) }
    func encode(_ value: Float) { tree.set(node, float: value) }
    func encode(_ value: Int) { tree.set(node, integer: value) }
    func encode(_ value: Int8) { tree.set(node, integer: value) }
    func encode(_ value: Int16) { tree.set(node, integer: value) }
    func encode(_ value: Int32) { tree.set(node, integer: value) }
    func encode(_ value: Int64) { tree.set(node, integer: value) }
    func encode(_ value: Int128) { tree.set(node, integer: value) }
    func encode(_ value: UInt) { tree.set(node, integer: value) }
    func encode(_ value: UInt8) { tree.set(node, integer: value) }
    func encode(_ value: UInt16) { tree.set(node, integer: value) }
    func encode(_ value: UInt32) { tree.set(node, integer: value) }
    func encode(_ value: UInt64) { tree.set(node, integer: value) }
    func encode(_ value: UInt128) { tree.set(node, integer: value) }

    func encode<Value: Encodable>(_ value: Value) throws {
        let before = tree[node]
        do { try encode(value, at: node, step: .none, depth: depth) } catch {
            tree.restore(node, to: before)
            throw error
        }
    }
}
