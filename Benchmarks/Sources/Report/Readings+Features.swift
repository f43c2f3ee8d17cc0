extension Readings {
    private static let types: KeyValuePairs<String, String> = [
        "plain": "a plain struct", "keyed": "with `CodingKeys`", "conforming": "with a protocol of yours",
        "private": "with private fields", "generic": "in a generic `Page`", "foreign": "from another module",
        "links": "a `UUID`, a `Date`, a `URL` and an optional", "custom": "with its own coding", "class": "a class",
    ]

    /// FeatureHost has the sizes and the references.
    private static let features: [(name: String, title: String, sizes: String, reference: String)] = [
        ("interceptor", "an interceptor", "1 or 1,000 records", "a plain call"),
        ("error", "a typed error", "the same", "a plain call"),
        ("actor", "a helper that is an actor", "the same", "a plain call"),
        ("main-actor", "a helper on the main actor", "the same", "a plain call"),
        ("python", "a helper in Python", "the same", "Python, JSON and a socket"),
        ("tool", "`bulkhead call`", "the same", "a host in Swift, with JSON"),
        ("c", "a helper in C", "64 bytes or 1 MiB", "a bare socket"),
        ("stream-down", "a stream from the helper", "16 × 256 bytes or 256 × 64 KiB", "a bare socket"),
        ("stream-up", "a stream to the helper", "the same", "a bare socket"),
        ("file", "a file to read", "4 KiB or 16 MiB", "a thread that reads it"),
        ("path", "`withPath`", "the same", "that, after copying it"),
        ("program", "`HelperProgram`'s output", "the same", "`posix_spawn` and a pipe"),
        ("fetch", "a fetch from this machine", "the same", "the `curl` command"),
        ("vault-read", "reading a secret", "32 bytes or 64 KiB", "a thread that reads a plain file"),
        ("vault-write", "storing and deleting one", "the same", "two writes, each with `fsync`"),
    ]

    var typeRows: [[String]] {
        [["Records, in µs", "10", "1,000", "10 in JSON", "1,000 in JSON"]]
            + Self.types.map { name, title in
                [title]
                    + [Self.subject, "json"].flatMap { peer in
                        [10, 1000].map { self["coding.\(name).\($0)", of: peer].map(format) ?? "" }
                    }
            }
    }

    var featureRows: [[String]] {
        [["Feature", "Sizes", "Compared with", "Small, µs", "Ratio", "Large, µs", "Ratio"]]
            + Self.features.map { feature in
                [feature.title, feature.sizes, feature.reference]
                    + ["small", "large"].flatMap { size -> [String] in
                        let name = "feature.\(feature.name).\(size)"
                        guard let own = self[name], let other = self[name, of: "reference"] else { return ["", ""] }
                        return [format(own), format(own / other, places: 2)]
                    }
            }
    }
}
