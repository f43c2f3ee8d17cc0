public import FoundationEssentials
internal import Glibc

/// Why a call or a launch failed, when it was not with an error of the interface's own.
public struct BulkheadError: Error, CustomStringConvertible {
    /// What went wrong, for a program to branch on. Later versions may add codes.
    public struct Code: Hashable, Sendable, CustomStringConvertible {
        /// The code's name.
        public let description: String

        private init(_ name: String = #function) { description = name }

        /// The program carries no definition of the extension point.
        public static var undefinedPoint: Code { Code() }
        /// No helper serves the extension point.
        public static var helperNotFound: Code { Code() }
        /// Several helpers serve the extension point, and none was chosen.
        public static var ambiguousHelper: Code { Code() }
        /// The kernel can't enforce the sandbox, so the helper was not started.
        public static var sandboxUnavailable: Code { Code() }
        /// The helper could not be started.
        public static var launchFailed: Code { Code() }
        /// The helper crashed or exited. ``BulkheadError/helperExit`` says how.
        public static var helperExited: Code { Code() }
        /// The helper was ended because a different call was stuck in it.
        public static var helperRetired: Code { Code() }
        /// The host stopped the helper.
        public static var helperStopped: Code { Code() }
        /// There is no room for the call, and it can't wait: the queue is full, or waiting could deadlock.
        public static var overloaded: Code { Code() }
        /// The call's deadline passed.
        public static var timedOut: Code { Code() }
        /// The handler threw an error that is not declared `Codable` beside the interface.
        public static var remote: Code { Code() }
        /// The other side has no such method.
        public static var unknownMethod: Code { Code() }
        /// An argument or a result could not be encoded.
        public static var encodingFailed: Code { Code() }
        /// An argument or a result was not of the expected type.
        public static var decodingFailed: Code { Code() }
        /// An argument or a result was over the message limit.
        public static var messageTooLarge: Code { Code() }
        /// The other side broke the rules of the wire, which ends the connection.
        public static var protocolViolation: Code { Code() }
        /// The session has been cancelled, rejected or disconnected.
        public static var sessionClosed: Code { Code() }
        /// A file, a buffer or a socket could not be opened or made.
        public static var systemFailure: Code { Code() }
        /// Nothing listens under the name or at the endpoint, or this process may not connect.
        public static var serviceUnavailable: Code { Code() }
        /// The other side doesn't meet an ``XPCPeerRequirement``.
        public static var peerRefused: Code { Code() }
        /// The extension is waiting for the user's approval, or has been turned off.
        public static var notApproved: Code { Code() }
        /// The extension is damaged, asks for more than its point allows, or is not signed as it must be.
        public static var invalidExtension: Code { Code() }
        /// The helper has not been given the permission that this needs.
        public static var permissionDenied: Code { Code() }
        /// A ``HelperProgram`` could not be started, wrote more than its limit, or did not succeed.
        public static var programFailed: Code { Code() }
        /// The API was used in a way that can't work, such as sending before `activate()`.
        public static var misuse: Code { Code() }
    }

    /// How a helper's process ended.
    public struct HelperExit: Hashable, Sendable {
        /// The exit status, if it exited.
        public let status: Int32?
        /// The signal, if one killed it.
        public let signal: Int32?
        /// The end of what it wrote to standard error, with control characters escaped.
        public let standardError: String
        /// If it crashed: the signal, the faulting address and the crashing thread's backtrace, escaped in the same way.
        /// The helper wrote this itself, so one that has been taken over can make it up.
        public let crashReport: String?

        package init(status: Int32?, signal: Int32?, standardError: String, crashReport: String? = nil) {
            self.crashReport = crashReport
            self.status = status
            self.signal = signal
            self.standardError = standardError
        }
    }

    /// What went wrong.
    public let code: Code
    /// What went wrong, for a person. Any text from the other side has had its control characters escaped.
    public let message: String
    /// The error behind this one.
    public let cause: (any Error)?
    /// How the helper ended, if the code is ``Code/helperExited``.
    public let helperExit: HelperExit?
    /// False if the handler is certain not to have started, so that making the call again can't repeat its effects.
    public private(set) var mayHaveRun: Bool

    /// For an interceptor, or a test's stand-in.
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

    /// The message.
    public var description: String { message }

    package func marked(mayHaveRun: Bool) -> BulkheadError {
        var copy = self
        copy.mayHaveRun = mayHaveRun
        return copy
    }
}

extension BulkheadError: LocalizedError {
    /// The message.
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
