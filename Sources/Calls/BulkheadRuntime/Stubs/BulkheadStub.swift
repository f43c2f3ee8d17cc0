/// What generated code calls. Use the generated client, peer handler and extension protocol instead.
public enum BulkheadStub {
    /// The errors that keep their type, by the names that they have on the wire.
    public typealias ErrorTypes = [String: Any.Type]

    /// Does nothing. Generated code names each type here so that the compiler reports, at the user's own line, one that
    /// can't cross a session.
    public static func mustBeCodable<Value: Codable>(_ type: Value.Type) {}

    /// The implementation, if it is an actor.
    public static func actor(_ implementation: any Sendable) -> (any Actor)? { implementation as? any Actor }

    /// Carries a tuple, which can't be Codable itself, as a list.
    public struct Tuple<each Element: Codable>: Codable {
        /// The tuple.
        public let elements: (repeat each Element)

        /// Wraps a tuple's elements.
        public init(_ elements: repeat each Element) { self.elements = (repeat each elements) }

        /// Decodes the elements by position.
        public init(from decoder: any Decoder) throws {
            var list = try decoder.unkeyedContainer()
            elements = (repeat try list.decode((each Element).self))
        }

        /// Encodes the elements by position.
        public func encode(to encoder: any Encoder) throws {
            var list = encoder.unkeyedContainer()
            repeat try list.encode(each elements)
        }
    }
}

extension BulkheadStub.Tuple: Sendable where repeat each Element: Sendable {}
