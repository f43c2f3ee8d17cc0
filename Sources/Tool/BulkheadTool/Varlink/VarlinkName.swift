/// Makes names that both systemd's parser and Python's take.
enum VarlinkName {
    /// The interface that every varlink socket has.
    static let service: String = "org.varlink.service"

    static func isField(_ name: String) -> Bool {
        name.wholeMatch(of: /[A-Za-z](_?[A-Za-z0-9])*/.matchingSemantics(.unicodeScalar)) != nil
    }

    /// A label that is missing, not allowed or used twice gives way to `stem` and its position.
    static func fields(_ labels: [String?], otherwise stem: String) -> [String] {
        labels.enumerated().map { index, label in
            if let label, isField(label), labels.count(where: { $0 == label }) == 1 { return label }
            return unused("\(stem)\(index + 1)", separator: "_") { labels.contains($0) }
        }
    }

    static func interface(for point: String) -> String {
        let steps = point.split(separator: ".").map { words(in: $0).joined(separator: "-") }
        let name = steps.map { $0.isEmpty ? "x" : $0 }.joined(separator: ".")
        // Python's parser takes only letters before the first dot.
        return steps.count > 1 && name.prefix { $0 != "." }.allSatisfy(\.isLetter) && name != service
            ? name : "x." + name
    }

    /// The name of a method, a type or an error, from the words in `text`.
    static func member(_ text: String, isTaken: (String) -> Bool) -> String {
        let joined = words(in: text[...]).map { $0.prefix(1).uppercased() + $0.dropFirst() }.joined()
        return unused(joined.first?.isLetter == true ? joined : "X" + joined, separator: "", isTaken: isTaken)
    }

    private static func words(in text: Substring) -> [Substring] {
        text.split { !$0.isASCII || !$0.isLetter && !$0.isNumber }
    }

    private static func unused(_ stem: String, separator: String, isTaken: (String) -> Bool) -> String {
        var (name, number) = (stem, 1)
        while isTaken(name) {
            number += 1
            name = "\(stem)\(separator)\(number)"
        }
        return name
    }
}
