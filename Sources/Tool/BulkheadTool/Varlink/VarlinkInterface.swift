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
    private var typeNames: [String: String] = [:]
    private var declarations: [String] = []

    init(_ interface: InterfaceRecord, types: [MessageTypeRecord]) {
        name = Self.interfaceName(for: interface.point)
        self.types = TypeTable(types)
        for record in interface.methods {
            let isOverloaded = interface.methods.count { $0.baseName == record.baseName } > 1
            let words = isOverloaded ? record.name.split { "(:)".contains($0) } : [record.baseName[...]]
            methods.append(
                Method(name: claim(words), record: record, parameterNames: Self.names(of: record.parameters)))
        }
        for error in interface.errors { errorNames[error] = claim(error.split(separator: ".")) }
        var members = methods.map { describe($0) }
        members += interface.errors.map { "error \(errorNames[$0]!) \(parameters(ofError: $0))" }
        members.append(
            "# Any other failure, such as a crash or a deadline. The code is that of a BulkheadError in Swift.\n"
                + "error \(Self.failureName) (code: string, message: string)")
        description =
            ([Self.comment(interface.documentation) + "interface \(name)"] + declarations + members).joined(
                separator: "\n\n") + "\n"
    }

    // MARK: Names

    static func isFieldName(_ name: String) -> Bool { name.wholeMatch(of: /[A-Za-z](_?[A-Za-z0-9])*/) != nil }

    private static func interfaceName(for point: String) -> String {
        let steps = point.split(separator: ".").map {
            $0.split { !$0.isASCII || !$0.isLetter && !$0.isNumber }.joined(separator: "-")
        }
        let name = steps.map { $0.isEmpty ? "x" : $0 }.joined(separator: ".")
        return name.first?.isLetter == true && steps.count > 1 ? name : "x." + name
    }

    private static func names(of parameters: [Field]) -> [String] {
        parameters.enumerated().map { index, parameter in
            let isUsable = isFieldName(parameter.name) && parameters.count { $0.name == parameter.name } == 1
            return isUsable ? parameter.name : "argument\(index + 1)"
        }
    }

    private mutating func claim(_ words: [Substring]) -> String {
        let joined = words.flatMap { $0.split { !$0.isASCII || !$0.isLetter && !$0.isNumber } }.map {
            $0.prefix(1).uppercased() + $0.dropFirst()
        }.joined()
        let stem = joined.first?.isLetter == true ? joined : "X" + joined
        let name = (1...).lazy.map { $0 == 1 ? stem : "\(stem)\($0)" }.first { [taken] in !taken.contains($0) }!
        taken.insert(name)
        return name
    }

    // MARK: The description

    private static func comment(_ text: String?) -> String {
        guard let text, !text.isEmpty else { return "" }
        return text.split(omittingEmptySubsequences: false, whereSeparator: \.isNewline).map {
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
        guard case .structure(let fields) = VarlinkForm(types[name]) else { return "(value: \(spell(types[name])))" }
        return spell(fields)
    }

    private static func optional(_ text: String) -> String { text.hasPrefix("?") ? text : "?" + text }

    private mutating func spell(_ fields: ValueType.Fields) -> String {
        "(\(fields.all.map { "\($0.name): \(spell($0.type))" }.joined(separator: ", ")))"
    }

    private mutating func spell(_ type: ValueType) -> String {
        switch VarlinkForm(type) {
        case .scalar(let word): word
        case .url: "string"
        case .optional(let wrapped): Self.optional(spell(wrapped))
        case .list(let element): "[]" + spell(element: element)
        case .map(let element): "[string]" + spell(element: element)
        case .names(let names): declare(type) { _ in "(\(names.joined(separator: ", ")))" }
        case .structure(let fields): declare(type) { $0.spell(fields) }
        case .foreign: "object"
        }
    }

    /// systemd's parser takes no list, map or optional inside a list or a map.
    private mutating func spell(element: ValueType) -> String {
        let text = spell(element)
        return text.hasPrefix("?") || text.hasPrefix("[") ? "object" : text
    }

    private mutating func declare(_ type: ValueType, as body: (inout VarlinkInterface) -> String) -> String {
        let swiftName = type.record?.name ?? ""
        if let known = typeNames[swiftName] { return known }
        let words = swiftName.split(separator: ".")
        let name = claim(taken.contains(words.joined()) ? words + ["Value"] : words)
        typeNames[swiftName] = name
        let text = body(&self)
        declarations.append("type \(name) \(text)")
        return name
    }
}
