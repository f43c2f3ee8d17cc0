extension CodeWriter {
    /// The compiler chooses, from each field's type, whether that is coded directly too or left to Codable.
    mutating func directCoding(for type: PlainStruct) {
        let access = type.access.prefix
        // The names as they are on the wire: a tag, a length and the text.
        let shape = type.fields.map { "\n\(Unicode.Scalar(UInt8($0.utf8.count)))\($0)" }.joined().asLiteral
        let members = type.fields.map(\.asMemberName)
        let name = type.declaration.path.map(\.asTypeName).joined(separator: ".")
        block("\(type.isNonisolated ? "nonisolated " : "")extension \(name): Bulkhead._WireRecord") { code in
            code.line("/// For Bulkhead's own use.")
            code.line("\(access)static let _wireEvidence: Bulkhead._WireEvidence = Bulkhead._WireEvidence()")
            code.gap()
            code.line("/// For Bulkhead's own use.")
            code.block("\(access)func _writeFields(to writer: Bulkhead._WireWriter) throws") { code in
                code.line("var absent: Swift.UInt64 = 0")
                code.lines(
                    members.enumerated().map { "absent |= writer.absence(self.\($1), \(1 << UInt64($0) as UInt64))" })
                code.line("let record = try writer.beginRecord(\(shape), absent: absent)")
                code.lines(members.enumerated().map { "try writer.field(\($0), self.\($1))" })
                code.line("writer.end(record)")
            }
            code.gap()
            code.line("/// For Bulkhead's own use.")
            code.block("\(access)init(_fieldsFrom reader: borrowing Bulkhead._WireReader) throws") { code in
                code.line("let record = try reader.beginRecord(\(shape))")
                code.lines(
                    members.enumerated().map {
                        "self.\($1) = try reader.field(\($0), of: record) { (value: Self) in value.\($1) }"
                    })
                code.line("try reader.end(record)")
            }
        }
    }
}
