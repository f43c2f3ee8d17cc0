internal import BulkheadManifest
internal import FoundationEssentials

/// A value while Codable is encoding it. Codable lets a type fill its containers in any order, and a
/// protocol buffer's lengths come first, so the tree is built flat here and written out afterwards.
final class ValueTree {
    struct Node {
        var kind: ValueKind = .record
        /// False until the value has said what it is. One that never does is an empty record.
        var isSet: Bool = false
        /// In a record, the index of this value's name.
        var key: Int32 = 0
        var firstChild: Int32 = -1
        var lastChild: Int32 = -1
        var next: Int32 = -1
        /// A scalar as it is written; otherwise where the payload starts in `scratch`, or its index in `largeData`.
        var bits: UInt64 = 0
        /// The length of the payload.
        var count: Int = 0
    }

    struct NameEntry {
        let name: Name
        /// The name that last followed it. Records of one type repeat their order, which spares a search.
        var successor: Int32 = -1
        /// Its index among the message's names, once it has one.
        var number: Int32 = -1
        /// While measuring, the record that used it last and the child that has it there.
        var lastUse: (record: Int32, child: Int32) = (-1, -1)
    }

    struct Field: Hashable {
        var record: Int32
        var name: Name
    }

    /// Data of this size is written from where it is, not through `scratch`.
    static let largeDataBytes: Int = 4096

    let limits: Limits
    private(set) weak var writer: _WireWriter?
    var nodes: [Node] = []
    private(set) var scratch: [UInt8] = []
    private(set) var largeData: [Data] = []
    var names: [NameEntry] = []
    private var nameIndices: [Name: Int32] = [:]
    private var lastName: Int32 = -1
    var nestedContainers: [Field: Int32] = [:]
    /// What went wrong in a call that Codable doesn't let throw.
    var deferredError: (any Error)?

    init(writer: _WireWriter) {
        (limits, self.writer) = (writer.limits, writer)
        nodes.reserveCapacity(12)
    }

    func removeAll() {
        nodes.removeAll(keepingCapacity: true)
        nodes.append(Node(kind: .list, isSet: true))
        scratch.removeAll(keepingCapacity: true)
        if !largeData.isEmpty { largeData = [] }
        if !nestedContainers.isEmpty { nestedContainers = [:] }
        for index in names.indices where names.count <= Self.fewNames { names[index].lastUse = (-1, -1) }
        if names.count > Self.fewNames { (names, nameIndices, lastName) = ([], [:], -1) }
    }

    /// The list that holds the value.
    static let root: Int32 = 0

    subscript(index: Int32) -> Node {
        get { nodes[Int(index)] }
        _modify { yield &nodes[Int(index)] }
    }

    /// Stops early once the message is certain to be over the limit. Each value takes at least one byte.
    func checkSize() throws(WireError) {
        guard nodes.count - 1 + scratch.count > limits.messageBytes else { return }
        throw WireError(kind: .tooLarge, description: "a message is over the limit of \(limits.messageBytes) bytes")
    }

    func addChild(to parent: Int32, named name: String? = nil) -> Int32 {
        let child = Int32(truncatingIfNeeded: nodes.count)
        nodes.append(Node(key: name.map(index(ofName:)) ?? 0))
        let last = self[parent].lastChild
        if last < 0 { self[parent].firstChild = child } else { self[last].next = child }
        self[parent].lastChild = child
        return child
    }

    func set(_ index: Int32, _ kind: ValueKind, bits: UInt64 = 0, count: Int = 0) {
        let old = self[index]
        self[index] = Node(kind: kind, isSet: true, key: old.key, next: old.next, bits: bits, count: count)
    }

    func set(_ index: Int32, integer value: some FixedWidthInteger) {
        if let small = Int64(exactly: value) { return set(index, .integer, bits: small.zigZag) }
        if let large = UInt64(exactly: value) { return set(index, .unsignedInteger, bits: large) }
        withUnsafeBytes(of: value.littleEndian) { bytes in
            set(index, type(of: value).isSigned ? .integer128 : .unsignedInteger128, bytes: bytes)
        }
    }

    func set(_ index: Int32, float: Float) { set(index, .float32, bits: UInt64(float.bitPattern)) }

    func set(_ index: Int32, text: String) {
        var text = text
        text.withUTF8 { set(index, .text, bytes: UnsafeRawBufferPointer($0)) }
    }

    func set(_ index: Int32, data: Data) {
        guard data.count >= Self.largeDataBytes else { return data.withUnsafeBytes { set(index, .data, bytes: $0) } }
        set(index, .data, bits: UInt64(largeData.count), count: data.count)
        largeData.append(data)
    }

    func set(_ index: Int32, integers: [Int]) {
        let start = scratch.count
        for integer in integers {
            var rest = Int64(integer).zigZag
            while rest >= 0x80 {
                scratch.append(UInt8(truncatingIfNeeded: rest) | 0x80)
                rest >>= 7
            }
            scratch.append(UInt8(truncatingIfNeeded: rest))
        }
        set(index, integers.isEmpty ? .list : .integers, bits: UInt64(start), count: scratch.count - start)
    }

    /// Bulkhead runs only on little-endian machines, where an array in memory is already packed.
    func set(_ index: Int32, _ kind: ValueKind, floats: [some BinaryFloatingPoint]) {
        floats.withUnsafeBytes { set(index, floats.isEmpty ? .list : kind, bytes: $0) }
    }

    private func set(_ index: Int32, _ kind: ValueKind, bytes: UnsafeRawBufferPointer) {
        set(index, kind, bits: UInt64(scratch.count), count: bytes.count)
        scratch.append(contentsOf: bytes)
    }

    private func index(ofName text: String) -> Int32 {
        let name = Name(text: text)
        let guess = lastName < 0 ? -1 : names[Int(lastName)].successor
        let index = guess >= 0 && names[Int(guess)].name == name ? guess : find(name) ?? add(name)
        if lastName >= 0 { names[Int(lastName)].successor = index }
        lastName = index
        return index
    }

    private static let fewNames: Int = 12

    private func find(_ name: Name) -> Int32? {
        if names.count > Self.fewNames { return nameIndices[name] }
        return names.firstIndex { $0.name == name }.map { Int32($0) }
    }

    private func add(_ name: Name) -> Int32 {
        if names.isEmpty { names.reserveCapacity(Self.fewNames) }
        names.append(NameEntry(name: name))
        if names.count > Self.fewNames {
            for index in nameIndices.count..<names.count { nameIndices[names[index].name] = Int32(index) }
        }
        return Int32(names.count - 1)
    }
}
