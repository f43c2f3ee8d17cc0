internal import BulkheadSyntax

extension CodeWriter {
    /// The compiler chooses, from each field's type, whether that is coded directly too or left to Codable.
    mutating func directCoding(for type: PlainType) {
        let bounds = type.codedParameters.map { "\($0.asTypeName): Bulkhead::_WireCodable" }.joined(separator: ", ")
        func header(_ conformance: String) -> String {
            "\(type.isNonisolated ? "nonisolated " : "")extension \(type.name): Bulkhead::\(conformance)"
                + (bounds.isEmpty ? "" : " where \(bounds)")
        }
        switch type.form {
        case .raw:
            line(header("_WireCodable, Bulkhead::_WireRaw") + " {}")
        case .record(let fields):
            block(header("_WireCodable")) { code in
                code.coders(of: type) {
                    $0.writeRecord(fields)
                } reading: {
                    $0.readRecord(fields) { "self.\(fields[$0].name.asMemberName)" }
                }
            }
        case .laidOut(let fields):
            block(header("_WireCodable")) { $0.layoutCoders(of: type, fields: fields) }
        case .choice(let cases):
            block(header("_WireCodable")) { code in
                code.coders(of: type) {
                    $0.writeChoice(cases)
                } reading: {
                    $0.readChoice(cases)
                }
            }
        }
    }

    private mutating func coders(
        of type: PlainType, writing: (inout CodeWriter) -> Void, reading: (inout CodeWriter) -> Void
    ) {
        line("/// For Bulkhead's own use.")
        block("\(type.access.prefix)func _write(to writer: Bulkhead::_WireWriter) throws", writing)
        gap()
        line("/// For Bulkhead's own use.")
        block("\(type.access.prefix)init(_from reader: borrowing Bulkhead::_WireReader) throws", reading)
    }

    // MARK: Structs

    private mutating func layoutCoders(of type: PlainType, fields: [PlainType.Field]) {
        let entries = fields.map { field in
            let type =
                field.hiddenType.map { "(\($0)).self" }
                ?? "Bulkhead::_WireLayout.type { (value: Self) in value.\(field.name.asMemberName) }"
            return "(\(field.name.asLiteral), \(type)),"
        }
        // A generic type can't store a static property.
        let declaration = "private static \(type.isGeneric ? "var" : "let") _bulkheadLayout: Bulkhead::_WireLayout?"
        line(declaration + (type.isGeneric ? " {" : " ="))
        indented { code in
            code.line("Bulkhead::_WireLayout.of(Self.self, fields: [")
            code.indented { $0.lines(entries) }
            code.line("])")
        }
        if type.isGeneric { line("}") }
        gap()
        coders(of: type) { code in
            code.line(
                "guard let layout = Self._bulkheadLayout else { return try writer.writeCodable(self, isWrapped: false) }"
            )
            if fields.allSatisfy({ $0.hiddenType == nil }) { code.line("_ = layout") }
            code.writeRecord(fields)
        } reading: { code in
            code.block("guard let layout = Self._bulkheadLayout else") {
                $0.lines(["self = try reader.nextByCodable()", "return"])
            }
            code.readRecord(fields) { "let value\($0)" }
            code.block("self = layout.make") { code in
                code.lines(
                    fields.isEmpty ? ["_ in"] : fields.indices.map { "$0.set(\($0), to: value\($0))" })
            }
        }
    }

    private mutating func writeRecord(_ fields: [PlainType.Field]) {
        writeRecord(fields.map(\.key), values: fields.enumerated().map { $1.value(at: $0, in: "self") })
    }

    private mutating func writeRecord(_ names: [String], values: [String]) {
        line("\(values.isEmpty ? "let" : "var") absent: Swift::UInt64 = 0")
        lines(values.enumerated().map { "absent |= writer.absence(\($1), \(1 << UInt64($0) as UInt64))" })
        line("let record = try writer.beginRecord(\(shape(names)), absent: absent)")
        lines(values.enumerated().map { "try writer.field(\($0), \($1))" })
        line("writer.end(record)")
    }

    private mutating func readRecord(_ fields: [PlainType.Field], into destination: (_ index: Int) -> String) {
        line("let record = try reader.beginRecord(\(shape(fields.map(\.key))))")
        for (index, field) in fields.enumerated() {
            let type = "{ (value: Self) in \(field.value(at: index, in: "value")) }"
            line(
                field.isConstant
                    ? "try reader.skip(\(index), of: record)"
                    : "\(destination(index)) = try reader.field(\(index), of: record) \(type)")
        }
        line("try reader.end(record)")
    }

    // MARK: Enums

    private mutating func writeChoice(_ cases: [PlainType.Case]) {
        line("switch self {")
        for choice in cases {
            let values = choice.labels.indices.map { "value\($0)" }
            line("case .\(choice.name.asMemberName)\(parenthesized(values.map { "let " + $0 })):")
            indented { code in
                code.line("let choice = try writer.beginCase(\(shape([choice.key])))")
                code.writeRecord(choice.keys, values: values)
                code.line("writer.end(choice)")
            }
        }
        line("}")
    }

    private mutating func readChoice(_ cases: [PlainType.Case]) {
        line("let choice = try reader.beginCase(\(shape(cases.map(\.key))))")
        line("switch choice.index {")
        for (index, choice) in cases.enumerated() {
            let name = choice.name.asMemberName
            let payloads = choice.labels.enumerated().map { ($1.map { "\($0.asLabel): " } ?? "") + "value\($0)" }
            line(index == cases.count - 1 ? "default:" : "case \(index):")
            indented { code in
                code.line("let record = try reader.beginRecord(\(shape(choice.keys)))")
                code.lines(choice.required.sorted().map { "try record.require(\($0))" })
                // A pattern can only mean the case, and so gives its types. A call could also mean a static function.
                for index in payloads.indices {
                    let pattern = parenthesized(payloads.indices.map { $0 == index ? "let payload" : "_" })
                    code.block("let value\(index) = try reader.payload(\(index), of: record)") { code in
                        code.line("(value: Self) in")
                        code.line("if case .\(name)\(pattern) = value { Swift::Optional.some(payload) } else { nil }")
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

extension PlainType.Field {
    /// An expression for the field, which is at `index` among those of `owner`.
    fileprivate func value(at index: Int, in owner: String) -> String {
        hiddenType.map { "layout.field(\(index), of: \(owner), as: (\($0)).self)" } ?? "\(owner).\(name.asMemberName)"
    }
}

/// A literal of the names as they are on the wire: a tag, a length and the text of each.
private func shape(_ names: [String]) -> String {
    names.map { "\n\(Unicode.Scalar(UInt8($0.utf8.count)))\($0)" }.joined().asLiteral
}

private func parenthesized(_ items: [String]) -> String { items.isEmpty ? "" : "(\(items.joined(separator: ", ")))" }
