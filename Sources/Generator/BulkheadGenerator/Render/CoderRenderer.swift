internal import BulkheadSyntax

extension CodeWriter {
    /// The compiler chooses, from each field's type, whether that is coded directly too or left to Codable.
    mutating func directCoding(for type: PlainType) {
        let access = type.access.prefix
        let name = type.declaration.path.map(\.asTypeName).joined(separator: ".")
        let header = "\(type.isNonisolated ? "nonisolated " : "")extension \(name): Bulkhead."
        switch type.form {
        case .raw(let cases):
            block(header + "_WireRawEnum") { code in
                let all = cases.map { "." + $0.asMemberName }.joined(separator: ", ")
                code.line("/// For Bulkhead's own use.")
                code.line("\(access)static let _isPlain: Swift.Bool = _codesAsRawValues([\(all)])")
            }
        case .record(let fields):
            block(header + "_WireRecord") { code in
                code.recordCoders(access: access) { code in
                    code.writeRecord(fields, values: fields.map { "self." + $0.asMemberName })
                } reading: { code in
                    code.line("let record = try reader.beginRecord(\(shape(fields)))")
                    for (index, member) in fields.map(\.asMemberName).enumerated() {
                        code.line(
                            "self.\(member) = try reader.field(\(index), of: record) { (value: Self) in value.\(member) }"
                        )
                    }
                    code.line("try reader.end(record)")
                }
            }
        case .choice(let cases):
            block(header + "_WireRecord") { code in
                code.recordCoders(access: access) {
                    $0.writeChoice(cases)
                } reading: {
                    $0.readChoice(cases)
                }
            }
        }
    }

    private mutating func recordCoders(
        access: String, writing: (inout CodeWriter) -> Void, reading: (inout CodeWriter) -> Void
    ) {
        line("/// For Bulkhead's own use.")
        line("\(access)static let _wireEvidence: Bulkhead._WireEvidence = Bulkhead._WireEvidence()")
        gap()
        line("/// For Bulkhead's own use.")
        block("\(access)func _writeFields(to writer: Bulkhead._WireWriter) throws", writing)
        gap()
        line("/// For Bulkhead's own use.")
        block("\(access)init(_fieldsFrom reader: borrowing Bulkhead._WireReader) throws", reading)
    }

    private mutating func writeRecord(_ names: [String], values: [String]) {
        line("\(values.isEmpty ? "let" : "var") absent: Swift.UInt64 = 0")
        lines(values.enumerated().map { "absent |= writer.absence(\($1), \(1 << UInt64($0) as UInt64))" })
        line("let record = try writer.beginRecord(\(shape(names)), absent: absent)")
        lines(values.enumerated().map { "try writer.field(\($0), \($1))" })
        line("writer.end(record)")
    }

    private mutating func writeChoice(_ cases: [PlainType.Case]) {
        line("switch self {")
        for choice in cases {
            let values = choice.labels.indices.map { "value\($0)" }
            line("case .\(choice.name.asMemberName)\(parenthesized(values.map { "let " + $0 })):")
            indented { code in
                code.line("let choice = try writer.beginCase(\(shape([choice.name])))")
                code.writeRecord(choice.keys, values: values)
                code.line("writer.end(choice)")
            }
        }
        line("}")
    }

    private mutating func readChoice(_ cases: [PlainType.Case]) {
        line("let choice = try reader.beginCase(\(shape(cases.map(\.name))))")
        line("switch choice.index {")
        for (index, choice) in cases.enumerated() {
            let name = choice.name.asMemberName
            let payloads = choice.labels.enumerated().map { ($1.map { "\($0.asLabel): " } ?? "") + "value\($0)" }
            line(index == cases.count - 1 ? "default:" : "case \(index):")
            indented { code in
                code.line("let record = try reader.beginRecord(\(shape(choice.keys)))")
                // A pattern can only mean the case, and so gives its types. A call could also mean a static function.
                for index in payloads.indices {
                    let pattern = parenthesized(payloads.indices.map { $0 == index ? "let payload" : "_" })
                    code.block("let value\(index) = try reader.payload(\(index), of: record)") { code in
                        code.line("(value: Self) in")
                        code.line("if case .\(name)\(pattern) = value { Swift.Optional.some(payload) } else { nil }")
                    }
                }
                code.line("self = .\(name)\(parenthesized(payloads))")
                code.line("try reader.end(record)")
            }
        }
        line("}")
        line("try reader.end(choice.mark)")
    }
}

/// A literal of the names as they are on the wire: a tag, a length and the text of each.
private func shape(_ names: [String]) -> String {
    names.map { "\n\(Unicode.Scalar(UInt8($0.utf8.count)))\($0)" }.joined().asLiteral
}

private func parenthesized(_ items: [String]) -> String { items.isEmpty ? "" : "(\(items.joined(separator: ", ")))" }
