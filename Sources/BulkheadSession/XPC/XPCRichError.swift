/// Why a message failed or a session ended.
public struct XPCRichError: Error, Sendable, CustomDebugStringConvertible {
    /// The failure in Bulkhead's terms, with its code and, after a crash, how the helper ended.
    public let underlyingError: BulkheadError

    package init(_ underlyingError: BulkheadError) { self.underlyingError = underlyingError }

    /// Whether the same request on the same session could succeed later. A session never reconnects, so this is true
    /// only of a mistake in when or where it was made.
    public var canRetry: Bool { underlyingError.code == .misuse }

    /// The reason, for a person.
    public var debugDescription: String { underlyingError.message }
}
