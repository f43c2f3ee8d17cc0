internal import BulkheadManifest
internal import BulkheadSystem

/// What a Swift type is in varlink. The description and the replies both go by this, so they agree.
enum VarlinkForm {
    case scalar(String)
    case url
    case optional(ValueType)
    case list(ValueType)
    case map(ValueType)
    /// An enum whose cases have no payload.
    case names([String])
    case structure(ValueType.Fields)
    /// Varlink can't spell it, so it has the form that `bulkhead call` gives it.
    case foreign

    private static let scalars: [String: String] = {
        let integers = ["", "8", "16", "32", "64"].flatMap { ["Int" + $0, "UInt" + $0] } + ["SharedFile"]
        let floats = ["Double", "Float", "Float16", "Float32", "Float64", "CGFloat", "TimeInterval", "Date"]
        let pairs =
            integers.map { ($0, "int") } + floats.map { ($0, "float") } + [("Bool", "bool")]
            + ["String", "Data", "UUID", "SharedBuffer"].map { ($0, "string") }
        return Dictionary(uniqueKeysWithValues: pairs)
    }()

    init(_ type: ValueType) {
        self = type.knownVarlinkForm.withLock { $0 } ?? Self.form(of: type)
        type.knownVarlinkForm.withLock { $0 = self }
    }

    private static func form(of type: ValueType) -> VarlinkForm {
        if let word = type.standardName.flatMap({ scalars[$0] }) { return .scalar(word) }
        if type.standardName == "URL" { return .url }
        guard type.record?.parameters == nil else { return .foreign }
        func areFieldNames(_ names: [String]) -> Bool { names.allSatisfy(VarlinkInterface.isFieldName) }
        return switch type.form {
        case .optional(let wrapped): .optional(wrapped)
        case .list(let element), .stream(let element): .list(element)
        case .dictionary(let key, let value): ["String", "Int"].contains(key.standardName) ? .map(value) : .foreign
        case .attachment(let name): scalars[name].map(scalar) ?? .foreign
        case .raw(let raw, let values):
            raw.standardName == "String" && !values.isEmpty && areFieldNames(values) ? .names(values) : VarlinkForm(raw)
        case .structure(let fields): areFieldNames(fields.all.map(\.name)) ? .structure(fields) : .foreign
        case .choice(let cases):
            cases.allSatisfy(\.payloads.all.isEmpty) && areFieldNames(cases.map(\.name))
                ? .names(cases.map(\.name)) : .foreign
        case .tuple, .reference, .opaque, .undeclared: .foreign
        }
    }
}
