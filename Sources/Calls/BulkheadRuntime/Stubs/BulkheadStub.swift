/// A namespace for the types and functions that generated code uses.
///
/// Don't use these directly. Use the generated client, peer handler and extension protocol instead.
public enum BulkheadStub {
    /// The error types that keep their type across a call, keyed by their names on the wire.
    public typealias ErrorTypes = [String: Any.Type]

    /// Checks at compile time that a type is `Codable`, and does nothing at run time.
    ///
    /// Generated code names each of an interface's types here, so that the compiler reports a type that can't be sent
    /// at the line of your source that uses it.
    public static func mustBeCodable<Value: Codable>(_ type: Value.Type) {}

    /// Returns the implementation if it is an actor, and otherwise nil.
    public static func actor(_ implementation: any Sendable) -> (any Actor)? {
        // A cast of any other value would search the whole program for a way to make an object of it.
        type(of: implementation) is AnyClass ? implementation as? any Actor : nil
    }

    /// A wrapper that sends a tuple as a list, because a tuple can't be `Codable`.
    public struct Tuple<each Element: Codable>: Codable {
        /// The wrapped tuple.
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
