/// What a ``HelperLogger`` logs: a string literal, whose interpolated values are private unless they are marked public.
/// A private value never leaves the helper.
public struct LogMessage: ExpressibleByStringInterpolation, Sendable {
    /// What the log shows of a value.
    public struct Privacy: Sendable {
        /// What stands for a private value.
        @nonexhaustive public enum Mask: Sendable {
            /// Only `<private>`.
            case none
            /// A hash, which is the same for the same value for as long as the process runs. Its key is random and is
            /// never shown, so values can't be found by guessing.
            case hash
        }

        fileprivate let mask: Mask?

        /// The value itself.
        public static let `public`: Privacy = Privacy(mask: nil)
        /// `<private>`.
        public static let `private`: Privacy = Privacy(mask: Mask.none)

        /// What the mask gives.
        public static func `private`(mask: Mask) -> Privacy { Privacy(mask: mask) }
    }

    /// Builds a message.
    public struct StringInterpolation: StringInterpolationProtocol {
        /// `Hasher` has a random key of its own, but a variable in the environment can fix that.
        private static let salt: (UInt64, UInt64) = (.random(in: 0...(.max)), .random(in: 0...(.max)))

        fileprivate var text: String = ""

        /// Starts with nothing.
        public init(literalCapacity: Int, interpolationCount: Int) {}

        /// Adds text from the source.
        public mutating func appendLiteral(_ literal: StaticString) { text += literal.description }

        /// Adds a value, or what stands for it.
        public mutating func appendInterpolation<Value>(_ value: @autoclosure () -> Value, privacy: Privacy = .private)
        {
            switch privacy.mask {
            case nil:
                text += String(describing: value())
            case .none?:
                text += "<private>"
            case .hash?:
                var hasher = Hasher()
                for part in [Self.salt.0, Self.salt.1] { hasher.combine(part) }
                hasher.combine(String(describing: value()))
                text +=
                    "<hash:\(String(UInt128(UInt(bitPattern: hasher.finalize())) | 1 << 64, radix: 16).dropFirst())>"
            }
        }
    }

    let text: String

    /// A message with no values.
    public init(stringLiteral value: StaticString) { text = value.description }

    /// A message with values.
    public init(stringInterpolation: StringInterpolation) { text = stringInterpolation.text }
}
