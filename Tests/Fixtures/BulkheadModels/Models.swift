// Types of a module that knows nothing of Bulkhead. Their coders are generated in the module that sends them.

import Foundation

public struct Author: Codable, Equatable, Sendable {
    public enum Role: String, Codable, Sendable { case writer, editor }

    public let name: String
    public private(set) var role: Role?
    var born: Date
    private let aliases: [String: [Role]]

    public init(name: String, role: Role?) {
        (self.name, self.role) = (name, role)
        born = Date(timeIntervalSinceReferenceDate: Double(name.count))
        aliases = [name: [.editor]]
    }
}

public struct Shelf<Item: Codable & Equatable & Sendable>: Codable, Equatable, Sendable {
    public var items: [Item]
    private var first: Item?

    public init(_ items: [Item]) { (self.items, first) = (items, items.first) }
}

public enum Outcome<Value: Codable & Equatable & Sendable>: Codable, Equatable, Sendable {
    case good(Value)
    case bad(reason: String?)
}
