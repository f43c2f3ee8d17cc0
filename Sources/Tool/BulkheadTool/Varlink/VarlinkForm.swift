internal import BulkheadManifest
internal import BulkheadSystem

/// What a Swift type is in varlink. The description, the arguments and the replies all go by this, so they agree.
enum VarlinkForm {
    case boolean
    case integer
    /// A type that has values beyond varlink's 64-bit signed `int`, and so is a string of digits.
    case wideInteger
    case float
    case text
    case base64
    case url
    case optional(ValueType)
    case list(ValueType)
    case map(ValueType)
    /// An enum whose cases have no payload.
    case names([String])
    case structure(ValueType.Fields)
    /// A list on the wire, and a struct with these fields in varlink.
    case tuple(ValueType.Fields)
    /// Varlink can't spell it, so it has the form that `bulkhead call` gives it, which is a JSON object.
    case object(ValueType.Form)
    /// The same, but that form may be any JSON. Varlink's `object` is an object, so anything else goes in a box.
    case unknown(ValueType.Form)

    /// The field of the struct that holds an element which `needsHolder`.
    static let holderField: String = "value"
    /// The second field of an optional's holder. Python's client sends `{}` both for a null `value` and for anything that
    /// is not a holder, so nil needs a form of its own.
    static let nilField: String = "isNil"
    /// The only key of a box. An object that would pass for a box is put in one too.
    static let boxKey: String = "_value"

    init(_ type: ValueType) {
        if let known = type.knownVarlinkForm.withLock({ $0 }) {
            self = known
        } else {
            self = Self.form(of: type)
            type.knownVarlinkForm.withLock { $0 = self }
        }
    }

    /// systemd's parser takes no list, map or optional as the element of a list or a map, so a struct holds each.
    var needsHolder: Bool {
        switch self {
        case .optional, .list, .map: true
        case .boolean, .integer, .wideInteger, .float, .text, .base64, .url, .names, .structure, .tuple, .object,
            .unknown:
            false
        }
    }

    private static func form(of standard: StandardType) -> VarlinkForm {
        switch standard {
        case .integer: standard.isWideInteger ? .wideInteger : .integer
        case .double, .float, .half, .date: .float
        case .boolean: .boolean
        case .text, .uuid: .text
        case .data: .base64
        case .url: .url
        case .decimal: .object(.undeclared)
        }
    }

    private static func form(of type: ValueType) -> VarlinkForm {
        if let standard = type.standard { return Self.form(of: standard) }
        // A generic type has one name, and would need a declaration for each of its uses.
        func canDeclare(_ names: [String]) -> Bool {
            type.record?.parameters == nil && names.allSatisfy(VarlinkName.isField)
        }
        let form = type.form
        switch form {
        case .optional(let wrapped): return .optional(wrapped)
        case .list(let element), .stream(let element): return .list(element)
        case .dictionary(let key, let value):
            return ["String", "Int"].contains(key.standardName) ? .map(value) : .unknown(form)
        case .attachment(let name): return name == "SharedFile" ? .integer : .base64
        case .raw(let raw, let values):
            if raw.standardName == "String", !values.isEmpty, canDeclare(values) { return .names(values) }
            // The manifest gives raw integers only if each is an `Int`.
            return raw.standard?.isWideInteger == true ? .integer : VarlinkForm(raw)
        case .structure(let fields):
            // systemd's parser refuses a struct that has no fields.
            return !fields.all.isEmpty && canDeclare(fields.all.map(\.name)) ? .structure(fields) : .object(form)
        case .choice(let cases):
            let names = cases.map(\.name)
            return cases.allSatisfy(\.payloads.all.isEmpty) && canDeclare(names) ? .names(names) : .object(form)
        case .tuple(let parts, let labels):
            let names = VarlinkName.fields(labels, otherwise: "item")
            return parts.isEmpty ? .unknown(form) : .tuple(ValueType.Fields(zip(names, parts).map { ($0, $1) }))
        case .data: return .base64
        case .reference, .opaque, .undeclared: return .unknown(form)
        }
    }
}
