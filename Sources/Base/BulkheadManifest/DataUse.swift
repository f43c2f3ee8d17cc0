/// An extension's statement that it collects a kind of data. Nothing can enforce it.
package struct DataUse: Codable, Hashable, Sendable {
    package static let kinds: [String] = [
        "contactInfo", "health", "financial", "location", "sensitive", "contacts", "userContent", "browsingHistory",
        "searchHistory", "identifiers", "purchases", "usage", "diagnostics", "other",
    ]

    package var kind: String
    package var reason: String

    package init(kind: String, reason: String) { (self.kind, self.reason) = (kind, reason) }
}
