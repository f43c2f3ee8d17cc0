internal import FoundationEssentials

/// The manifest of a helper that can't embed one, in a file beside it that people write.
///
/// A byte order mark and CRLF line endings are accepted.
package enum Sidecar {
    private struct Contents: Decodable {
        let format: Int?
        let point: String
        let bundleIdentifier: String
        let name: String?
        let resources: [String]?
        let permissions: [Permission]?
        let collects: [DataUse]?
        let trackingHosts: [String]?
    }

    /// The keys of an object, and of the objects in its lists.
    private struct Keys: Decodable {
        private struct Key: CodingKey {
            let stringValue: String
            let intValue: Int? = nil

            init(stringValue: String) { self.stringValue = stringValue }
            init?(intValue: Int) { nil }
        }

        let paths: [String]

        init(from decoder: any Decoder) throws {
            let object = try decoder.container(keyedBy: Key.self)
            paths = object.allKeys.flatMap { key in
                let inner = decoder.codingPath.isEmpty ? try? object.decode([Keys].self, forKey: key) : nil
                return [key.stringValue] + (inner ?? []).flatMap(\.paths).map { "\(key.stringValue).\($0)" }
            }
        }
    }

    /// Any other is taken for a slip, since a misspelt `pins` or `collects` would otherwise be lost in silence.
    private static let knownKeys: [String] =
        ["format", "point", "bundleIdentifier", "name", "resources", "permissions", "collects", "trackingHosts"]
        + ["kind", "subject", "reason", "value", "allowsPlainHTTP", "pins"].map { "permissions." + $0 } + [
            "collects.kind", "collects.reason",
        ]

    /// What is added to the executable's name.
    package static let suffix: String = ".bulkhead.json"
    package static let largestBytes: Int = 1 << 20

    package static func binding(from bytes: [UInt8], executableName: String) throws(UnreadableRecord) -> BindingRecord {
        func flaw(_ text: String) -> UnreadableRecord {
            UnreadableRecord(description: "its \(executableName)\(suffix) \(text)")
        }
        let (contents, keys): (Contents, Keys)
        do {
            let text = Data(bytes.dropFirst(bytes.starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0))
            (contents, keys) = (
                try JSONDecoder().decode(Contents.self, from: text), try JSONDecoder().decode(Keys.self, from: text)
            )
        } catch {
            throw flaw(explain(error))
        }
        if let format = contents.format, format != RecordFormat.version { throw UnreadableRecord(format: format) }
        if let key = keys.paths.sorted().first(where: { !knownKeys.contains($0) }) {
            let choices = knownKeys.filter {
                $0.split(separator: ".").dropLast() == key.split(separator: ".").dropLast()
            }
            throw flaw(
                "has the unknown key '\(key)'; write one of \((choices.isEmpty ? knownKeys : choices).joined(separator: ", "))"
            )
        }
        if let use = contents.collects?.first(where: { !DataUse.kinds.contains($0.kind) }) {
            throw flaw("collects the unknown kind '\(use.kind)'; write one of \(DataUse.kinds.joined(separator: ", "))")
        }
        if let name = contents.resources?.first(where: { !$0.hasSuffix(".resources") || $0.contains("/") }) {
            throw flaw("has the resource '\(name)'; write the name of a folder beside it that ends in .resources")
        }
        var binding = BindingRecord(
            point: contents.point, bundleIdentifier: contents.bundleIdentifier, name: contents.name ?? executableName,
            resources: contents.resources ?? [])
        (binding.permissions, binding.collects) = (contents.permissions, contents.collects)
        binding.trackingHosts = contents.trackingHosts
        return binding
    }

    private static func explain(_ error: any Error) -> String {
        func place(_ path: [any CodingKey]) -> String {
            let steps = path.map { key in key.intValue.map { "[\($0)]" } ?? ".\(key.stringValue)" }
            return path.isEmpty ? "the top level" : "'\(steps.joined().dropFirst())'"
        }
        switch error {
        case DecodingError.keyNotFound(let key, let context):
            return "lacks \(place(context.codingPath + [key]))"
        case DecodingError.typeMismatch(_, let context), DecodingError.valueNotFound(_, let context):
            return "has the wrong kind of value at \(place(context.codingPath))"
        case DecodingError.dataCorrupted(let context) where context.codingPath.last?.stringValue == "kind":
            let kinds = Permission.Kind.allCases.map(\.rawValue).joined(separator: ", ")
            return "has an unknown \(place(context.codingPath)); write one of \(kinds)"
        default:
            return "is not valid JSON; check its commas, quotes and brackets"
        }
    }
}
