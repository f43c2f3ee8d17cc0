internal import BulkheadManifest
internal import BulkheadSystem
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
        /// A scalar as it is written; otherwise its payload's start in `scratch`, or its index in `largeData` or
        /// `attachments`.
        var bits: UInt64 = 0
        /// The length of the payload.
        var count: Int = 0
    }

    struct NameEntry {
        let name: Name
        /// In bytes.
        let length: Int
        /// The name that last followed it. Records of one type repeat their order, which spares a search.
        var successor: Int32 = -1
        /// Its index among the message's names, once it has one.
        var number: Int32 = -1
        /// While writing, the record that used it last and the child that has it there.
        var lastUse: (record: Int32, child: Int32) = (-1, -1)
    }

    /// It joins the message only if its value is still in the tree at the end.
    enum Attachment {
        case descriptor(OpenFile, bufferBytes: Int)
        case stream(any Sendable)
        case object(ObjectReference)
    }

    /// A record's children by their names, as far as one of them.
    private struct FieldIndex {
        var children: [Int32: Int32] = [:]
        var last: Int32 = -1
    }

    /// Data of this size is written from where it is, not through `scratch`.
    static let largeDataBytes: Int = 4096

    let limits: Limits
    private(set) weak var writer: _WireWriter?
    /// An array would check its uniqueness at each change, which would be most of the work here.
    @exclusivity(unchecked) private var nodes: ByteBuffer = ByteBuffer(capacity: 16 * MemoryLayout<Node>.stride)
    @exclusivity(unchecked) private(set) var scratch: ByteBuffer = ByteBuffer()
    @exclusivity(unchecked) private(set) var largeData: [Data] = []
    @exclusivity(unchecked) var names: [NameEntry] = []
    @exclusivity(unchecked) private var nameIndices: [Name: Int32] = [:]
    @exclusivity(unchecked) private var lastName: Int32 = -1
    @exclusivity(unchecked) private(set) var attachments: [Attachment] = []
    /// Only for the records that have been searched.
    @exclusivity(unchecked) private var fieldIndices: [Int32: FieldIndex] = [:]
    /// What fails the message even if the call that met it couldn't throw, or had its error caught.
    @exclusivity(unchecked) var deferredError: (any Error)?

    init(writer: _WireWriter) {
        (limits, self.writer) = (writer.limits, writer)
    }

    func removeAll() {
        nodes.removeAll()
        scratch.removeAll()
        set(makeNode(), .list)
        if !largeData.isEmpty { largeData = [] }
        if !attachments.isEmpty { attachments = [] }
        if !fieldIndices.isEmpty { fieldIndices = [:] }
        for index in names.indices where names.count <= Self.fewNames { names[index].lastUse = (-1, -1) }
        if names.count > Self.fewNames { (names, nameIndices, lastName) = ([], [:], -1) }
    }

    /// The list that holds the value.
    static let root: Int32 = 0

    subscript(index: Int32) -> Node {
        @inline(__always) get { address(of: index).pointee }
        @inline(__always) _modify { yield &address(of: index).pointee }
    }

    private var nodeCount: Int { nodes.count / MemoryLayout<Node>.stride }

    @inline(__always)
    private func address(of index: Int32) -> UnsafeMutablePointer<Node> {
        let offset = Int(UInt32(bitPattern: index)) &* MemoryLayout<Node>.stride
        precondition(offset < nodes.count)
        return UnsafeMutableRawPointer(nodes.start + offset).assumingMemoryBound(to: Node.self)
    }

    /// Stops early once the message is certain to be over the limit. Each value takes at least one byte.
    func checkSize() throws(WireError) {
        guard nodeCount - 1 + scratch.count > limits.messageBytes else { return }
        throw fail(
            WireError(kind: .tooLarge, description: "a message is over the limit of \(limits.messageBytes) bytes"))
    }

    /// For a limit, which must not pass for a value's own failure: that would have the value left out in silence.
    func fail(_ error: WireError) -> WireError {
        deferredError = error
        return error
    }

    // MARK: Containers

    /// A value that is in no container yet.
    func makeNode() -> Int32 {
        UnsafeMutableRawPointer(nodes.extend(by: MemoryLayout<Node>.stride)).initializeMemory(as: Node.self, to: Node())
        return Int32(truncatingIfNeeded: nodeCount - 1)
    }

    @inline(never)
    func addField(named name: String, to record: Int32) throws(WireError) -> Int32 {
        try checkSize()
        return add(makeNode(), toRecord: record, named: name)
    }

    /// Returns the child.
    @discardableResult
    func add(_ child: Int32, toList list: Int32) -> Int32 {
        link(child, to: list, as: .list)
        self[list].count += 1
        return child
    }

    /// Returns the child.
    func add(_ child: Int32, toRecord record: Int32, named name: String) -> Int32 {
        self[child].key = index(ofName: name)
        link(child, to: record, as: .record)
        return child
    }

    private func link(_ child: Int32, to parent: Int32, as kind: ValueKind) {
        // A single value may have taken the place of the container while that was empty.
        if self[parent].kind != kind { set(parent, kind) }
        let last = self[parent].lastChild
        if last < 0 { self[parent].firstChild = child } else { self[last].next = child }
        self[parent].lastChild = child
    }

    /// The last value that a record was given under this name. Each child is indexed only once.
    func field(named name: String, of record: Int32) -> Int32? {
        guard self[record].firstChild >= 0, let key = find(Name(text: name)) else { return nil }
        var index = fieldIndices.removeValue(forKey: record) ?? FieldIndex()
        while index.last != self[record].lastChild {
            index.last = index.last < 0 ? self[record].firstChild : self[index.last].next
            index.children[self[index.last].key] = index.last
        }
        fieldIndices[record] = index
        return index.children[key]
    }

    /// Turns packed numbers or bytes into a list that can be added to.
    func unpack(_ index: Int32) {
        let node = self[index]
        let isLarge = node.kind == .data && node.count >= Self.largeDataBytes
        let bytes =
            isLarge ? Array(largeData[Int(node.bits)]) : Array(scratch.bytes[Int(node.bits)...].prefix(node.count))
        set(index, .list)
        func append() -> Int32 { add(makeNode(), toList: index) }
        bytes.withUnsafeBytes { bytes in
            switch node.kind {
            case .integers:
                var rest = ProtobufReader(bytes)
                while !rest.isEmpty, let bits = try? rest.varint() { set(append(), .integer, bits: bits) }
            case .float64s: for number in [Double](packed: bytes) { set(append(), .float64, bits: number.bitPattern) }
            case .float32s: for number in [Float](packed: bytes) { set(append(), float: number) }
            default: for byte in bytes { set(append(), integer: byte) }
            }
        }
    }

    /// Undoes all that has been put in a value since it was `old`.
    func restore(_ index: Int32, to old: Node) {
        let next = self[index].next
        self[index] = old
        self[index].next = next
        if old.lastChild >= 0 { self[old.lastChild].next = -1 }
        fieldIndices[index] = nil
    }

    // MARK: Single values

    /// As in JSONEncoder, a container's contents count for more than a single value from the same encoder.
    func set(_ index: Int32, _ kind: ValueKind, bits: UInt64 = 0, count: Int = 0) {
        let old = self[index]
        guard old.firstChild < 0 else { return }
        self[index] = Node(kind: kind, isSet: true, key: old.key, next: old.next, bits: bits, count: count)
    }

    func set(_ index: Int32, _ kind: ValueKind, attaching attachment: Attachment) {
        set(index, kind, bits: UInt64(attachments.count))
        attachments.append(attachment)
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
        text.utf8.span.bytes.withUnsafeBytes { set(index, .text, bytes: $0) }
    }

    func set(_ index: Int32, data: Data) {
        guard data.count >= Self.largeDataBytes else { return data.withUnsafeBytes { set(index, .data, bytes: $0) } }
        set(index, .data, bits: UInt64(largeData.count), count: data.count)
        largeData.append(data)
    }

    func set(_ index: Int32, integers: [Int]) {
        let start = scratch.count
        for integer in integers { scratch.append(varint: Int64(integer).zigZag) }
        set(index, integers.isEmpty ? .list : .integers, bits: UInt64(start), count: scratch.count - start)
    }

    /// Bulkhead runs only on little-endian machines, where an array in memory is already packed.
    func set(_ index: Int32, _ kind: ValueKind, floats: [some BinaryFloatingPoint]) {
        floats.withUnsafeBytes { set(index, floats.isEmpty ? .list : kind, bytes: $0) }
    }

    func set(_ index: Int32, _ kind: ValueKind, bytes: UnsafeRawBufferPointer) {
        set(index, kind, bits: UInt64(scratch.count), count: bytes.count)
        scratch.append(bytes)
    }

    // MARK: Names

    private func index(ofName text: String) -> Int32 {
        let name = Name(text: text)
        let guess = lastName < 0 ? -1 : names[Int(lastName)].successor
        let index = guess >= 0 && names[Int(guess)].name == name ? guess : find(name) ?? add(name)
        if lastName >= 0, index != guess { names[Int(lastName)].successor = index }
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
        names.append(NameEntry(name: name, length: name.text.utf8.count))
        if names.count > Self.fewNames {
            for index in nameIndices.count..<names.count { nameIndices[names[index].name] = Int32(index) }
        }
        return Int32(names.count - 1)
    }
}
