internal import BulkheadRuntime
internal import FoundationEssentials

/// Writes a reply as JSON, in JSONEncoder's layout and with its keys in order. `Data` becomes base64, and the numbers that
/// JSON lacks become text.
///
/// JSONEncoder itself builds a tree first, which takes twenty times the memory of the text.
struct JSONWriter {
    private var bytes: [UInt8] = []
    private let isCompact: Bool
    private var depth: Int = 0
    /// Whether the container that is being written has nothing in it yet.
    private var isAtStart: Bool = true

    init(isCompact: Bool) { self.isCompact = isCompact }

    var text: String { String(decoding: bytes, as: UTF8.self) }

    /// Returns the text, with the null byte that ends a message in varlink.
    mutating func endMessage() -> [UInt8] {
        bytes.append(0)
        return exchange(&bytes, with: [])
    }

    /// Writes it as `bulkhead call` takes it for an argument. Only containers and data need their `form`.
    mutating func write(_ part: Reply.Part, as form: @autoclosure () -> ValueType.Form, of reply: Reply) throws {
        switch part {
        // In an argument, only its type tells base64 from text.
        case .single(.data(let data)) where !form().unwrapped.takesBase64:
            list { this in
                for byte in data {
                    this.startElement()
                    this.write(.integer(Int128(byte)))
                }
            }
        case .single(let value): write(value)
        case .list(let value):
            let form = form().unwrapped
            var index = 0
            try list { this in
                try value.forEachElement {
                    this.startElement()
                    try this.write(reply.part(for: $0), as: form.element(at: index), of: reply)
                    index += 1
                }
            }
        case .record(let value):
            let form = form().unwrapped
            try record { this in
                for (name, value) in try value.sortedFields() {
                    this.startField(name)
                    try this.write(reply.part(for: value), as: form.field(named: name), of: reply)
                }
            }
        case .items(let items):
            let element = form().unwrapped.element(at: 0)
            try list { this in
                for item in items {
                    this.startElement()
                    try this.write(item.part(for: item.value), as: element, of: item)
                }
            }
        }
    }

    mutating func write(_ value: DynamicValue) {
        switch value {
        case .null, .attached: bytes += "null".utf8
        case .boolean(let value): bytes += (value ? "true" : "false").utf8
        case .integer(let value): bytes += (Int(exactly: value)?.description ?? value.description).utf8
        case .unsignedInteger(let value): bytes += value.description.utf8
        case .number(let value) where !value.isFinite: write(text: value.isNaN ? "nan" : value.description)
        case .number(let value):
            // Python and systemd read -0 as an integer, which has no sign.
            let text = value.description
            bytes += text.utf8.dropLast(text.hasSuffix(".0") && text != "-0.0" ? 2 : 0)
        case .text(let text): write(text: text)
        case .data(let data):
            bytes.append(UInt8(ascii: "\""))
            bytes += data.base64EncodedData()
            bytes.append(UInt8(ascii: "\""))
        case .list(let list):
            container("[", "]") { this in
                for element in list {
                    this.startElement()
                    this.write(element)
                }
            }
        case .record(let fields):
            container("{", "}") { this in
                for (name, value) in fields.sorted(by: { $0.key < $1.key }) {
                    this.write(value, named: name)
                }
            }
        }
    }

    /// `contents` must call `startField` before each value.
    mutating func record(_ contents: (inout JSONWriter) throws -> Void) rethrows { try container("{", "}", contents) }

    /// `contents` must call `startElement` before each value.
    mutating func list(_ contents: (inout JSONWriter) throws -> Void) rethrows { try container("[", "]", contents) }

    mutating func write(_ value: DynamicValue, named name: String) {
        startField(name)
        write(value)
    }

    mutating func startField(_ name: String) {
        startElement()
        write(text: name)
        bytes += (isCompact ? ":" : " : ").utf8
    }

    private mutating func container(
        _ opening: Unicode.Scalar, _ closing: Unicode.Scalar, _ contents: (inout JSONWriter) throws -> Void
    ) rethrows {
        bytes.append(UInt8(ascii: opening))
        (depth, isAtStart) = (depth + 1, true)
        try contents(&self)
        depth -= 1
        if !exchange(&isAtStart, with: false) { startLine() }
        bytes.append(UInt8(ascii: closing))
    }

    mutating func startElement() {
        if !exchange(&isAtStart, with: false) { bytes.append(UInt8(ascii: ",")) }
        startLine()
    }

    private mutating func startLine() {
        guard !isCompact else { return }
        bytes.append(UInt8(ascii: "\n"))
        bytes += repeatElement(UInt8(ascii: " "), count: 2 * depth)
    }

    mutating func write(text: String) {
        bytes.append(UInt8(ascii: "\""))
        for byte in text.utf8 {
            switch Unicode.Scalar(byte) {
            case "\"", "\\": bytes += [UInt8(ascii: "\\"), byte]
            case "\n": bytes += #"\n"#.utf8
            case "\r": bytes += #"\r"#.utf8
            case "\t": bytes += #"\t"#.utf8
            // systemd's parser takes DEL for a control character too.
            case ..<" ", "\u{7F}": bytes += (#"\u"# + String(0x10000 + Int(byte), radix: 16).dropFirst()).utf8
            default: bytes.append(byte)
            }
        }
        bytes.append(UInt8(ascii: "\""))
    }
}

extension ValueType.Form {
    var unwrapped: Self { if case .optional(let wrapped) = self { wrapped.form.unwrapped } else { self } }

    fileprivate var takesBase64: Bool {
        switch self {
        case .data, .attachment: true
        case .list(let element): element.isByte
        default: false
        }
    }

    fileprivate func element(at index: Int) -> Self {
        switch self {
        case .list(let element), .stream(let element): element.form
        case .tuple(let parts, _) where index < parts.count: parts[index].form
        case .dictionary(let key, let value): index.isMultiple(of: 2) ? key.form : value.form
        default: .undeclared
        }
    }

    fileprivate func field(named name: String) -> Self {
        switch self {
        case .dictionary(_, let value): value.form
        case .structure(let fields), .opaque(_, let fields): fields[name]?.form ?? .undeclared
        case .choice(let cases): cases.first { $0.name == name }.map { .structure($0.payloads) } ?? .undeclared
        default: .undeclared
        }
    }
}
