/// A message for a ``HelperLogger``, which you write as a string literal.
///
/// An interpolated value is private unless you mark it public, as in `\(count, privacy: .public)`. A private value
/// never leaves the helper.
public struct LogMessage: ExpressibleByStringInterpolation, Sendable {
    /// What the log shows of a value.
    public struct Privacy: Sendable {
        /// What the log shows in place of a private value.
        @nonexhaustive public enum Mask: Sendable {
            /// The log shows only `<private>`.
            case none
            /// The log shows a hash, which is the same for the same value for as long as the process runs.
            ///
            /// The hash's key is random and is never shown, so a reader of the log can't find a value by guessing.
            case hash
        }

        fileprivate let mask: Mask?

        /// The log shows the value itself.
        public static let `public`: Privacy = Privacy(mask: nil)
        /// The log shows `<private>` in place of the value.
        public static let `private`: Privacy = Privacy(mask: Mask.none)

        /// The log shows the mask in place of the value.
        public static func `private`(mask: Mask) -> Privacy { Privacy(mask: mask) }
    }

    /// Builds a message from the parts of a string literal.
    public struct StringInterpolation: StringInterpolationProtocol {
        /// `Hasher` has a random key of its own, but a variable in the environment can fix that.
        private static let salt: (UInt64, UInt64) = (.random(in: 0...(.max)), .random(in: 0...(.max)))

        fileprivate var text: String = ""

        /// Starts an empty message.
        public init(literalCapacity: Int, interpolationCount: Int) {}

        /// Adds literal text, which the log always shows.
        public mutating func appendLiteral(_ literal: StaticString) { text += literal.description }

        /// Adds a value if it is public, and otherwise adds its mask.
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

    /// Creates a message from a literal that has no interpolated values.
    public init(stringLiteral value: StaticString) { text = value.description }

    /// Creates a message from a literal that has interpolated values.
    public init(stringInterpolation: StringInterpolation) { text = stringInterpolation.text }
}
