/// Text that a unit file has no way to hold.
package struct UnwritableText: Error, CustomStringConvertible {
    package let description: String
}

/// Writes users' text into unit files so that it stays text. Each setting has its own rules.
enum UnitText {
    /// For a setting that takes the rest of its line, and is only ever shown.
    static func prose(_ text: String) -> String {
        escaping(text) { $0 == "\\" ? "/" : $0.properties.generalCategory == .control ? " " : nil }
    }

    /// One word of a command line, or one assignment in `Environment=`. `specifier`, such as `%h`, goes before it.
    static func word(_ text: String, after specifier: String = "") -> String {
        let body = escaping(text) { scalar in
            if scalar == "\"" || scalar == "\\" { return "\\\(scalar)" }
            return scalar.value < 0x20 || scalar.value == 0x7F
                ? "\\x" + String(0x100 + scalar.value, radix: 16).dropFirst() : nil
        }
        return "\"\(specifier)\(body)\""
    }

    /// The path of a program, a mount or a library folder, where systemd or the loader has no escapes.
    static func requirePlain(_ path: String, alsoRefusing others: String = "") throws(UnwritableText) {
        let refused = ("\"'\\" + others).unicodeScalars
        guard
            let scalar = path.unicodeScalars.first(where: {
                refused.contains($0) || $0.properties.generalCategory == .control
            })
        else { return }
        throw UnwritableText(
            description:
                "systemd can't use the path \(path.debugDescription), because it has \(String(scalar).debugDescription) in it"
        )
    }

    private static func escaping(_ text: String, _ replacement: (Unicode.Scalar) -> String?) -> String {
        text.unicodeScalars.map { $0 == "%" ? "%%" : replacement($0) ?? String($0) }.joined()
    }
}
