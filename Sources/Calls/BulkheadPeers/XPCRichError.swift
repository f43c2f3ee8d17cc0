public import BulkheadSystem
public import FoundationEssentials

/// Why a message failed or a session ended.
public struct XPCRichError: Error, Sendable, CustomDebugStringConvertible {
    /// The failure in Bulkhead's terms, with its code and, after a crash, how the helper ended.
    public let underlyingError: BulkheadError

    package init(_ underlyingError: BulkheadError) { self.underlyingError = underlyingError }

    /// Whether the same request could succeed later. A session never reconnects, so this is true only of a mistake in
    /// when or where it was made, and of a service that could not be reached.
    public var canRetry: Bool { [.misuse, .serviceUnavailable].contains(underlyingError.code) }

    /// The reason, for a person.
    public var debugDescription: String { underlyingError.message }
}

extension XPCRichError: LocalizedError {
    /// The reason, for a person.
    public var errorDescription: String? { underlyingError.message }
}
