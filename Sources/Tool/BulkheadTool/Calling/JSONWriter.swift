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

    /// With a type, the value gets the form that the varlink description gives that type.
    mutating func write(_ reply: Reply, as type: ValueType? = nil) throws {
        try write(reply.value, as: type.map(VarlinkForm.init) ?? .foreign, in: reply)
    }

    private mutating func write(_ value: UnreadValue, as form: VarlinkForm, in reply: Reply) throws {
        if case .optional(let wrapped) = form { return try write(value, as: VarlinkForm(wrapped), in: reply) }
        if value.isRecord { return try writeRecord(value, as: form, in: reply) }
        let element: ValueType? = if case .list(let element) = form { element } else { nil }
        if value.isList {
            let form = element.map(VarlinkForm.init) ?? .foreign
            return try container("[", "]") { this in
                try value.forEachElement {
                    this.startElement()
                    try this.write($0, as: form, in: reply)
                }
            }
        }
        switch value.attachmentNumber.flatMap({ reply.attachments[$0] }) {
        case nil: write(try value.decoded())
        case .value(let value): write(value)
        case .items(let items):
            try container("[", "]") { this in
                for item in items {
                    this.startElement()
                    try this.write(item, as: element)
                }
            }
        }
    }

    private mutating func writeRecord(_ value: UnreadValue, as form: VarlinkForm, in reply: Reply) throws {
        var fields = try value.fields()
        if case .url = form, let url = try value.decoded().url { return write(text: url.absoluteString) }
        if case .names = form, fields.count == 1 { return write(text: fields[0].name) }
        fields.sort { $0.name.utf8.lexicographicallyPrecedes($1.name.utf8) }
        try container("{", "}") { this in
            for (name, value) in fields {
                let type: ValueType? =
                    switch form {
                    case _ where !value.isRecord && !value.isList && !value.isStream: nil
                    case .map(let element): element
                    case .structure(let known): known[name]
                    default: nil
                    }
                this.startField(name)
                try this.write(value, as: type.map(VarlinkForm.init) ?? .foreign, in: reply)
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
            let text = value.description
            bytes += text.utf8.dropLast(text.hasSuffix(".0") ? 2 : 0)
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

    private mutating func startElement() {
        if !exchange(&isAtStart, with: false) { bytes.append(UInt8(ascii: ",")) }
        startLine()
    }

    private mutating func startLine() {
        guard !isCompact else { return }
        bytes.append(UInt8(ascii: "\n"))
        bytes += repeatElement(UInt8(ascii: " "), count: 2 * depth)
    }

    private mutating func write(text: String) {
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

extension DynamicValue {
    /// A URL is coded as a relative part and, if it has one, a base.
    fileprivate var url: URL? {
        guard case .record(let parts) = self, case .text(let relative)? = parts["relative"] else { return nil }
        guard let base = parts["base"], base != .null else { return URL(string: relative) }
        return base.url.flatMap { URL(string: relative, relativeTo: $0) }
    }
}
