public import BulkheadSystem
public import FoundationEssentials

/// The error that says why a message failed or a session ended.
public struct XPCRichError: Error, Sendable, CustomDebugStringConvertible {
    /// The same failure as a `BulkheadError`, which has a code and, after a crash, says how the helper ended.
    public let underlyingError: BulkheadError

    package init(_ underlyingError: BulkheadError) { self.underlyingError = underlyingError }

    /// Whether the same request could succeed later.
    ///
    /// This is true in only two cases. Either the service could not be reached (`serviceUnavailable`), or the request
    /// was made at the wrong time or in the wrong place (`misuse`), such as before `activate()`. It is false for a
    /// session that has ended for another reason, because a session never reconnects.
    public var canRetry: Bool { [.misuse, .serviceUnavailable].contains(underlyingError.code) }

    /// A description of the failure, for a person to read.
    public var debugDescription: String { underlyingError.message }
}

extension XPCRichError: LocalizedError {
    /// A description of the failure, for a person to read.
    public var errorDescription: String? { underlyingError.message }
}
