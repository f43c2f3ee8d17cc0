internal import BulkheadManifest
internal import BulkheadRuntime
internal import FoundationEssentials

/// What a Swift type is in varlink. The description and the replies both go by this, so they agree.
enum VarlinkForm {
    case scalar(String)
    case url
    case optional(ScopedType)
    case list(ScopedType)
    case map(ScopedType)
    /// An enum whose cases have no payload.
    case names([String])
    case structure([(name: String, type: ScopedType)])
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

    init(_ spelled: ScopedType) {
        let type = spelled.resolved
        switch type.form {
        case .optional(let wrapped): self = .optional(type.beside(wrapped))
        case .list(let element, _), .stream(let element): self = .list(type.beside(element))
        case .dictionary(let key, let element):
            self =
                ["String", "Int"].contains(type.beside(key).resolved.standardName)
                ? .map(type.beside(element)) : .foreign
        case .tuple, .object, .closure: self = .foreign
        case .named: self = Self.named(type)
        }
    }

    private static func named(_ type: ScopedType) -> VarlinkForm {
        if let word = (type.attachmentName ?? type.standardName).flatMap({ scalars[$0] }) { return .scalar(word) }
        if type.standardName == "URL" { return .url }
        guard let (record, inside) = type.declaration, record.parameters == nil else { return .foreign }
        if let raw = record.rawType {
            let values = record.cases.compactMap(\.rawValue)
            let isSpellable = raw == "String" && !values.isEmpty && values.allSatisfy(VarlinkInterface.isFieldName)
            return isSpellable ? .names(values) : VarlinkForm(ScopedType(raw, among: [:]))
        }
        let names = record.cases.isEmpty ? record.fields.map(\.name) : record.cases.map(\.name)
        guard !record.isOpaque, names.allSatisfy(VarlinkInterface.isFieldName) else { return .foreign }
        guard !record.cases.isEmpty else { return .structure(record.fields.map { ($0.name, inside($0.type)) }) }
        return record.cases.allSatisfy(\.fields.isEmpty) ? .names(names) : .foreign
    }
}

extension DynamicValue {
    /// Puts a reply into the form that the description gives its type.
    func conforming(to type: ScopedType) -> DynamicValue {
        switch (VarlinkForm(type), self) {
        case (.optional(let wrapped), _): conforming(to: wrapped)
        case (.list(let element), .list(let list)): .list(list.map { $0.conforming(to: element) })
        case (.map(let element), .record(let entries)): .record(entries.mapValues { $0.conforming(to: element) })
        case (.url, .record): url.map { .text($0.absoluteString) } ?? self
        case (.names, .record(let chosen)) where chosen.count == 1: .text(chosen.keys.first!)
        case (.structure(let fields), .record(let entries)):
            .record(
                entries.reduce(into: [:]) { result, entry in
                    result[entry.key] = entry.value.conforming(
                        to: fields.first { $0.name == entry.key }?.type ?? .unknown)
                })
        default: self
        }
    }

    /// A URL is coded as a relative part and, if it has one, a base.
    private var url: URL? {
        guard case .record(let parts) = self, case .text(let relative)? = parts["relative"] else { return nil }
        guard let base = parts["base"], base != .null else { return URL(string: relative) }
        return base.url.flatMap { URL(string: relative, relativeTo: $0) }
    }
}
