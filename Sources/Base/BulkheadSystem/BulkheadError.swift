public import FoundationEssentials
internal import Glibc

/// The error that Bulkhead throws when a call or a launch fails.
///
/// Branch on `code`, and show ``message`` to people. Check ``mayHaveRun`` before you retry a call.
///
/// A call can also throw two other kinds of error. A `Codable` error that is declared beside the interface keeps its
/// type, and a cancelled call throws `CancellationError`.
public struct BulkheadError: Error, CustomStringConvertible {
    /// The kind of failure, for a program to branch on.
    ///
    /// Later versions may add codes, so handle codes that you don't know.
    public struct Code: Hashable, Sendable, CustomStringConvertible {
        /// The code's name.
        public let description: String

        private init(_ name: String = #function) { description = name }

        /// The program contains no definition of the extension point.
        public static var undefinedPoint: Code { Code() }
        /// No helper serves the extension point.
        public static var helperNotFound: Code { Code() }
        /// Several helpers serve the extension point, and none was chosen.
        public static var ambiguousHelper: Code { Code() }
        /// The kernel can't enforce the sandbox, so the helper was not started.
        public static var sandboxUnavailable: Code { Code() }
        /// The helper could not be started.
        public static var launchFailed: Code { Code() }
        /// The helper crashed or exited.
        ///
        /// ``BulkheadError/helperExit`` has the signal or the exit status.
        public static var helperExited: Code { Code() }
        /// Bulkhead ended the helper because a different call was stuck in that helper.
        public static var helperRetired: Code { Code() }
        /// The host stopped the helper, or a shared service that was stopping could wait no longer for the call.
        public static var helperStopped: Code { Code() }
        /// There is no room for the call, and the call can't wait.
        ///
        /// For example, a pool's queue is full, or waiting could deadlock.
        public static var overloaded: Code { Code() }
        /// The call did not finish within its timeout.
        public static var timedOut: Code { Code() }
        /// The handler threw an error that can't keep its type in the caller.
        ///
        /// The message describes the original error. To keep an error's type, make it `Codable` and declare it beside
        /// the interface.
        public static var remote: Code { Code() }
        /// The other side has no such method, which may mean that one side is out of date.
        public static var unknownMethod: Code { Code() }
        /// An argument or a result could not be encoded.
        public static var encodingFailed: Code { Code() }
        /// An argument or a result was not of the expected type.
        public static var decodingFailed: Code { Code() }
        /// An argument or a result was over the message limit.
        public static var messageTooLarge: Code { Code() }
        /// The other side broke the rules of the wire protocol, which ends the connection.
        public static var protocolViolation: Code { Code() }
        /// The session has been cancelled, rejected or disconnected.
        public static var sessionClosed: Code { Code() }
        /// A file, a buffer or a socket could not be opened or made.
        public static var systemFailure: Code { Code() }
        /// Nothing listens under the service name or at the endpoint, or this process is not allowed to connect.
        public static var serviceUnavailable: Code { Code() }
        /// The other side doesn't meet an ``XPCPeerRequirement``.
        public static var peerRefused: Code { Code() }
        /// The separate extension is waiting for the user's approval, or has been turned off.
        public static var notApproved: Code { Code() }
        /// The extension is damaged, asks for more than its point allows, or lacks a signature that is required.
        public static var invalidExtension: Code { Code() }
        /// The helper lacks a permission that the operation needs.
        public static var permissionDenied: Code { Code() }
        /// A ``HelperProgram`` could not be started, wrote more than its limit, or did not succeed.
        public static var programFailed: Code { Code() }
        /// The API was used in a way that can't work, such as sending before `activate()`.
        public static var misuse: Code { Code() }
    }

    /// How a helper's process ended.
    public struct HelperExit: Hashable, Sendable {
        /// The helper's exit status, or nil if the helper did not exit by itself.
        public let status: Int32?
        /// The number of the signal that killed the helper, or nil if no signal did.
        public let signal: Int32?
        /// The end of what the helper wrote to standard error, with control characters escaped.
        public let standardError: String
        /// The helper's report of its crash, if it crashed.
        ///
        /// The report has the signal, the faulting address and the crashing thread's backtrace, with control characters
        /// escaped. The helper writes the report itself, so a compromised helper can forge it.
        public let crashReport: String?

        package init(status: Int32?, signal: Int32?, standardError: String, crashReport: String? = nil) {
            self.crashReport = crashReport
            self.status = status
            self.signal = signal
            self.standardError = standardError
        }
    }

    /// The kind of failure, for a program to branch on.
    public let code: Code
    /// A description of the failure, for a person to read.
    ///
    /// Bulkhead escapes the control characters in any text that came from the other side.
    public let message: String
    /// The underlying error, if there is one, such as the `POSIXError` of a system call that failed.
    public let cause: (any Error)?
    /// How the helper ended, if the code is ``Code/helperExited``.
    public let helperExit: HelperExit?
    /// Whether the call's handler may have started.
    ///
    /// If this is false, the handler certainly did not start, so you can retry the call without repeating its effects.
    public private(set) var mayHaveRun: Bool

    /// Creates an error for an interceptor or a test's mock to throw.
    public init(
        code: Code, message: String, cause: (any Error)? = nil, mayHaveRun: Bool = false, helperExit: HelperExit? = nil
    ) {
        self.code = code
        self.message = message
        self.cause = cause
        self.mayHaveRun = mayHaveRun
        self.helperExit = helperExit
    }

    /// `action` completes "Can't …".
    package init(failedTo action: String, cause: SystemError, code: Code = .systemFailure, advice: String = "") {
        self.init(
            code: code, message: "Can't \(action.printable): \(cause.reason)." + (advice.isEmpty ? "" : " " + advice),
            cause: POSIXErrorCode(rawValue: cause.number).map { POSIXError($0) })
    }

    /// The same text as ``message``.
    public var description: String { message }

    package func marked(mayHaveRun: Bool) -> BulkheadError {
        var copy = self
        copy.mayHaveRun = mayHaveRun
        return copy
    }
}

extension BulkheadError: LocalizedError {
    /// The same text as ``message``.
    public var errorDescription: String? { message }
}

extension Error {
    /// What it says to a person, if it is a `LocalizedError` that says anything, and otherwise its description.
    package var words: String {
        guard let error = self as? any LocalizedError else { return "\(self)" }
        let parts = [error.errorDescription ?? "\(self)", error.failureReason, error.recoverySuggestion]
        return parts.compactMap(\.self).joined(separator: " ")
    }
}
