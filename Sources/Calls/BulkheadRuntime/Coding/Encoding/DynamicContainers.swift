/// A record that is written before its keys are all known. Each key is followed by a value, which the caller appends.
package struct DynamicRecord {
    private let writer: _WireWriter
    private let mark: _WireWriter.Mark
    private var keys: [UInt32] = []

    package init(_ writer: _WireWriter) throws {
        self.writer = writer
        mark = try writer.beginDictionary()
        keys.reserveCapacity(8)
    }

    package mutating func add(key: String) throws { keys.append(UInt32(try writer.step(toNewKey: key))) }

    package func end() { writer.end(mark, keys: keys) }
}

/// A list that is written before its elements are all known. It is packed if they are all numbers of one kind.
package struct DynamicList {
    private let writer: _WireWriter
    private var integers: [Int] = []
    private var numbers: [Double] = []
    /// Set once the list is known not to be packed.
    private var mark: _WireWriter.Mark?

    package init(_ writer: _WireWriter) { self.writer = writer }

    package mutating func append(number: DynamicValue) throws {
        try writer.checkSize(adding: integers.count &+ MemoryLayout<Double>.size &* numbers.count)
        switch number {
        case .integer(let value) where mark == nil && numbers.isEmpty && Int(exactly: value) != nil:
            integers.append(Int(value))
        case .number(let value) where mark == nil && integers.isEmpty:
            numbers.append(value)
        default:
            try unpack()
            try writer.append(number)
        }
    }

    /// The caller may then append one element to the writer.
    package mutating func unpack() throws {
        try writer.checkSize(adding: 0)
        guard mark == nil else { return }
        mark = try writer.beginList()
        for integer in exchange(&integers, with: []) { try writer.append(integer) }
        for number in exchange(&numbers, with: []) { try writer.append(number) }
    }

    package func end() throws {
        if let mark { return writer.end(mark) }
        try numbers.isEmpty ? writer.append(integers) : writer.append(numbers)
    }
}
