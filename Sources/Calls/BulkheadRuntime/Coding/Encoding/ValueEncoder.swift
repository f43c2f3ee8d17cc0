package import BulkheadManifest
internal import FoundationEssentials

package enum BodyEncoder {
    /// A body that holds one value, written through Codable.
    package static func encode(_ value: some Encodable, limits: Limits) throws -> Bytes {
        try _WireWriter.body(limits: limits) { try $0.append(value) }
    }

    /// The same, by the value's direct coder if it turns out to have one.
    static func encodeQuickly(_ value: some Encodable, limits: Limits) throws -> Bytes {
        guard let direct = value as? any _WireCodable else { return try encode(value, limits: limits) }
        return try _WireWriter.body(limits: limits, direct._write)
    }
}

/// The encoder of one value in a tree.
final class ValueEncoder: Encoder {
    let tree: ValueTree
    let node: Int32
    /// The level that this value is at, if it is a container.
    let depth: Int
    private let steps: Int
    private let parent: ValueEncoder?
    private let step: PathStep

    /// For the container, at this level, that the tree's value goes in.
    init(tree: ValueTree, depth: Int) {
        self.tree = tree
        (node, self.depth, steps, parent, step) = (ValueTree.root, depth, 0, nil, .none)
    }

    private init(node: Int32, depth: Int, parent: ValueEncoder, step: PathStep) {
        (tree, steps) = (parent.tree, parent.steps + 1)
        (self.node, self.depth, self.parent, self.step) = (node, depth, parent, step)
    }

    var codingPath: [any CodingKey] { (parent?.codingPath ?? []) + step.keys }
    var userInfo: [CodingUserInfoKey: Any] { [:] }

    func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
        KeyedEncodingContainer(RecordEncoder(encoder: open(as: .record)))
    }

    func unkeyedContainer() -> any UnkeyedEncodingContainer { ListEncoder(encoder: open(as: .list)) }

    func singleValueContainer() -> any SingleValueEncodingContainer { self }

    /// The encoder of a value in this container, which the caller fills.
    func child(_ node: Int32, step: PathStep) -> ValueEncoder {
        ValueEncoder(node: node, depth: depth + 1, parent: self, step: step)
    }

    func encodeChild(_ value: some Encodable, at node: Int32, step: @autoclosure () -> PathStep) throws {
        try encode(value, at: node, step: step(), depth: depth + 1)
    }

    func encode<Value: Encodable>(_ value: Value, at node: Int32, step: @autoclosure () -> PathStep, depth: Int) throws
    {
        if !encodeDirectly(value, at: node) {
            // Stopping here, not at the end, keeps a cycle of classes from overflowing the stack.
            if let error = tree.deferredError { throw error }
            guard steps < (tree.limits.nesting + 4) * codingStepsPerLevel else { throw tree.fail(tooDeep) }
            try value.encode(to: ValueEncoder(node: node, depth: depth, parent: self, step: step()))
            if tree[node].kind == .null, Value.self is any OptionalLayer.Type, !(value as! any OptionalLayer).isNil {
                tree[node].bits += 1
            }
        }
        if depth > tree.limits.nesting, tree[node].kind.isLevel { throw tree.fail(tooDeep) }
    }

    private var tooDeep: WireError { .tooDeep(limit: tree.limits.nesting) }

    /// The types that need no encoder of their own, or that Codable would take apart element by element.
    private func encodeDirectly<Value>(_ value: Value, at node: Int32) -> Bool {
        if Value.self == String.self {
            tree.set(node, text: known(value) as String)
        } else if Value.self == Int.self {
            tree.set(node, integer: known(value) as Int)
        } else if Value.self == UUID.self {
            (known(value) as UUID).withText { tree.set(node, .text, bytes: $0) }
        } else if Value.self == Data.self {
            tree.set(node, data: known(value) as Data)
        } else if Value.self == PackedArray.bytes {
            tree.set(node, data: Data(known(value) as [UInt8]))
        } else if Value.self == PackedArray.integers {
            tree.set(node, integers: known(value) as [Int])
        } else if Value.self == PackedArray.doubles {
            tree.set(node, .float64s, floats: known(value) as [Double])
        } else if Value.self == PackedArray.floats {
            tree.set(node, .float32s, floats: known(value) as [Float])
        } else {
            return false
        }
        return true
    }

    /// Asking twice gives the same container, as a subclass and its superclass do when they share an encoder.
    private func open(as kind: ValueKind) -> ValueEncoder {
        if depth > tree.limits.nesting { tree.deferredError = tooDeep }
        if !tree[node].isSet { tree.set(node, kind) }
        if tree[node].kind != kind, tree[node].kind.container == kind { tree.unpack(node) }
        if tree[node].kind == kind { return self }
        let description = "A value that was encoded as \(tree[node].kind.name) can't also be \(kind.name)."
        tree.deferredError = EncodingError.invalidValue(
            kind.name, .init(codingPath: codingPath, debugDescription: description))
        return self
    }
}
