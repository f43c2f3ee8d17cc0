/// A namespace for the types and functions that generated code uses.
///
/// Don't use these directly. Use the generated client, peer handler and extension protocol instead.
public enum BulkheadStub {
    /// The error types that keep their type across a call, keyed by their names on the wire.
    public typealias ErrorTypes = [String: Any.Type]

    /// A type that a call sends.
    ///
    /// Generated code names each of an interface's types through this, so that the compiler reports a type that isn't
    /// `Codable` once, at the line of your source that uses it. `Part`s are the types inside it, which have been through
    /// this already: if one of those was reported, this isn't.
    public typealias Sent<Value: Codable, each Part> = Value

    /// A type that a stream sends, which must also be `Sendable`.
    public typealias Streamed<Value: Sendable> = Value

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
