internal import BulkheadManifest

/// A helper's interface in varlink's terms: its names, and its description.
struct VarlinkInterface: Sendable {
    struct Method: Sendable {
        let name: String
        let record: InterfaceRecord.Method
        /// One for each of the record's parameters.
        let parameterNames: [String]
    }

    /// For whatever is not one of the interface's own errors.
    static let failureName: String = "BulkheadError"

    let name: String
    let types: TypeTable
    private(set) var methods: [Method] = []
    /// By the names of their Swift types.
    private(set) var errorNames: [String: String] = [:]
    private(set) var description: String = ""

    /// Methods, errors and types share one set of names.
    private var taken: Set<String> = [failureName]
    /// By the point and the name of a Swift type's record or, for a tuple or a holder, by its fields.
    private var typeNames: [[String]: String] = [:]
    private var declarations: [String] = []

    init(_ interface: InterfaceRecord, types: [MessageTypeRecord]) {
        name = VarlinkName.interface(for: interface.point)
        self.types = TypeTable(types)
        for record in interface.methods {
            let isOverloaded = interface.methods.count { $0.baseName == record.baseName } > 1
            let parameters = VarlinkName.fields(record.parameters.map(\.name), otherwise: "argument")
            methods.append(
                Method(
                    name: claim(isOverloaded ? record.name : record.baseName), record: record,
                    parameterNames: parameters))
        }
        // Two modules, or two branches of an `#if`, may each declare an error of one name.
        var errors: [String] = []
        for error in interface.errors where errorNames[error] == nil {
            errorNames[error] = claim(error)
            errors.append(error)
        }
        var members = methods.map { describe($0) }
        members += errors.map { "error \(errorNames[$0]!) \(parameters(ofError: $0))" }
        members.append(
            "# Any other failure, such as a crash or a deadline. The code is that of a BulkheadError in Swift.\n"
                + "error \(Self.failureName) (code: string, message: string)")
        description =
            ([Self.comment(interface.documentation) + "interface \(name)"] + declarations + members).joined(
                separator: "\n\n") + "\n"
    }

    /// The parameters of an error that is a struct. Any other error has one parameter, `value`.
    func fields(ofError name: String) -> ValueType.Fields? {
        // Unlike a type, an error may have no fields.
        if case .structure(let fields) = types[name].form, fields.all.isEmpty { return fields }
        return if case .structure(let fields) = VarlinkForm(types[name]) { fields } else { nil }
    }

    private mutating func claim(_ words: String) -> String {
        let name = VarlinkName.member(words, isTaken: taken.contains)
        taken.insert(name)
        return name
    }

    // MARK: Methods and errors

    private static func comment(_ text: String?) -> String {
        guard let text, !text.isEmpty else { return "" }
        return text.readableBySystemd.split(omittingEmptySubsequences: false, whereSeparator: \.isNewline).map {
            $0.isEmpty ? "#\n" : "# \($0)\n"
        }.joined()
    }

    private mutating func describe(_ method: Method) -> String {
        let inputs = zip(method.parameterNames, method.record.parameters).map { "\($0): \(spell(types[$1.type]))" }
        var (output, note) = ("", "")
        let result = types[method.record.result]
        if case .stream(let element) = result.form {
            output = "result: " + Self.optional(spell(element))
            note = "# Call it with `more`. Each reply but the last has an item.\n"
        } else if method.record.result != nil {
            output = "result: " + spell(result)
        }
        if let refusal = method.record.objectRefusal { note = Self.comment("It can't be called here. " + refusal) }
        return Self.comment(method.record.documentation) + note
            + "method \(method.name)(\(inputs.joined(separator: ", "))) -> (\(output))"
    }

    private mutating func parameters(ofError name: String) -> String {
        fields(ofError: name).map { spell($0) } ?? "(value: \(spell(types[name])))"
    }

    // MARK: Types

    private static func optional(_ text: String) -> String { text.hasPrefix("?") ? text : "?" + text }

    private mutating func spell(_ fields: ValueType.Fields) -> String {
        "(\(fields.all.map { "\($0.name): \(spell($0.type))" }.joined(separator: ", ")))"
    }

    private mutating func spell(_ type: ValueType) -> String {
        switch VarlinkForm(type) {
        case .boolean: return "bool"
        case .integer: return "int"
        case .float: return "float"
        case .text, .wideInteger, .base64, .url: return "string"
        case .optional(let wrapped): return Self.optional(spell(wrapped))
        case .list(let element): return "[]" + spell(element: element)
        case .map(let element): return "[string]" + spell(element: element)
        // Python's parser refuses an enum that has one case.
        case .names(let names) where names.count == 1: return "string"
        case .names(let names): return declare(type) { _ in "(\(names.joined(separator: ", ")))" }
        case .structure(let fields): return declare(type) { $0.spell(fields) }
        case .tuple(let fields):
            let text = spell(fields)
            return declare(key: [text], named: "Tuple") { _ in text }
        case .object, .unknown: return "object"
        }
    }

    private mutating func spell(element: ValueType) -> String {
        let text = spell(element)
        guard VarlinkForm(element).needsHolder else { return text }
        let words = text.replacing("?", with: "Optional ").replacing("[]", with: "ListOf ")
            .replacing("[string]", with: "MapOf ")
        let nilField = text.hasPrefix("?") ? ", \(VarlinkForm.nilField): ?bool" : ""
        return declare(key: [text], named: words) { _ in "(\(VarlinkForm.holderField): \(text)\(nilField))" }
    }

    private mutating func declare(_ type: ValueType, as body: (inout VarlinkInterface) -> String) -> String {
        let (point, swiftName) = (type.record?.point ?? "", type.record?.name ?? "")
        let isTaken = taken.contains(VarlinkName.member(swiftName) { _ in false })
        return declare(key: [point, swiftName], named: isTaken ? swiftName + " Value" : swiftName, as: body)
    }

    /// Every struct is declared, because systemd 257 doesn't look up the names inside one that is written in place.
    private mutating func declare(key: [String], named words: String, as body: (inout VarlinkInterface) -> String)
        -> String
    {
        if let known = typeNames[key] { return known }
        let name = claim(words)
        typeNames[key] = name
        let text = body(&self)
        declarations.append("type \(name) \(text)")
        return name
    }
}

extension String {
    /// For text that is only for people. systemd refuses a message that has a NUL or a noncharacter, however it is escaped.
    var readableBySystemd: String {
        let scalars = unicodeScalars.lazy.map { $0 == "\0" || $0.properties.isNoncharacterCodePoint ? "\u{FFFD}" : $0 }
        return String(UnicodeScalarView(scalars))
    }
}
