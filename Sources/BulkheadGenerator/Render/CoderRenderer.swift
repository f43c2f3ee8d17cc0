extension CodeWriter {
    /// The compiler chooses, from each field's type, whether that is coded directly too or left to Codable.
    mutating func directCoding(for type: PlainStruct) {
        let access = type.access.prefix
        let shape = type.fields.map { $0 + "\n" }.joined().asLiteral
        let members = type.fields.map(\.asMemberName)
        let name = type.declaration.path.map(\.asTypeName).joined(separator: ".")
        block("\(type.isNonisolated ? "nonisolated " : "")extension \(name): Bulkhead._WireCodable") { code in
            code.line("/// For Bulkhead's own use.")
            code.block("\(access)func _write(to writer: Bulkhead._WireWriter) throws") { code in
                code.line("var absent: Swift.UInt64 = 0")
                code.lines(
                    members.enumerated().map { "absent |= writer.absence(self.\($1), \(1 << UInt64($0) as UInt64))" })
                code.line("let record = try writer.beginRecord(\(shape), absent: absent)")
                code.lines(members.map { "try writer.field(self.\($0))" })
                code.line("writer.end(record)")
            }
            code.gap()
            code.line("/// For Bulkhead's own use.")
            code.block("\(access)init(_from reader: Bulkhead._WireReader) throws") { code in
                code.line("let record = try reader.beginRecord(\(shape))")
                code.lines(members.map { "self.\($0) = try reader.field { (value: Self) in value.\($0) }" })
                code.line("try reader.end(record)")
            }
        }
    }
}
