package import BulkheadSystem
internal import FoundationEssentials
internal import Glibc

extension BulkheadError {
    /// `subject` could not be encoded.
    package init(encoding subject: String, cause: any Error) {
        self.init(
            code: (cause as? WireError)?.kind == .tooLarge ? .messageTooLarge : .encodingFailed,
            message: "Can't send \(subject): \(explain(cause))", cause: cause)
    }

    /// `subject`, which the other side sent, could not be decoded.
    package init(decoding subject: String, cause: any Error) {
        self.init(
            code: .decodingFailed, message: "Can't decode \(subject): \(explain(cause).printable)", cause: cause,
            mayHaveRun: true)
    }

    /// The other side answered a call with a failure.
    package init(_ failure: FailureHeader) {
        let (code, mayHaveRun): (Code, Bool) =
            switch failure.reason {
            case .thrown, .cancelled: (.remote, true)
            case .timedOut: (.timedOut, false)
            case .unknownMethod: (.unknownMethod, false)
            case .badArguments: (.decodingFailed, false)
            case .badReply: (.encodingFailed, true)
            case .replyTooLarge: (.messageTooLarge, true)
            case .overloaded: (.overloaded, false)
            case .replyOverloaded: (.overloaded, true)
            case .callerRefused: (.peerRefused, true)
            case .stopped: (.helperStopped, true)
            }
        let text = failure.text.isEmpty ? "The call failed (\(failure.reason))." : failure.text.printable
        let caller = code == .unknownMethod ? " The caller is \(CurrentProcess.build.printable)." : ""
        self.init(code: code, message: text + caller, mayHaveRun: mayHaveRun)
    }

    package static func violation(_ rule: String) -> BulkheadError {
        BulkheadError(code: .protocolViolation, message: "The other side broke the protocol: \(rule).")
    }
}

extension FailureHeader {
    package init(encodingReply subject: String, cause: any Error) {
        let error = BulkheadError(encoding: subject, cause: cause)
        self.init(error.code == .messageTooLarge ? .replyTooLarge : .badReply, text: error.message)
    }

    /// For an error of `objectError`.
    init(refusingReply error: BulkheadError) {
        self.init(error.code == .overloaded ? .replyOverloaded : .badReply, text: error.message)
    }

    package init(decodingArguments subject: String, cause: any Error) {
        self.init(.badArguments, text: BulkheadError(decoding: subject, cause: cause).message)
    }
}

/// Codable's errors as a sentence that names the place in the value.
private func explain(_ error: any Error) -> String {
    func sentence(_ text: String, at path: [any CodingKey]) -> String {
        let steps = path.map { $0.stringValue.hasPrefix("Index ") ? "[\($0.intValue ?? 0)]" : ".\($0.stringValue)" }
        return String((path.isEmpty ? text : "\(text) (at \(steps.joined()))").prefix(2000))
    }
    switch error {
    case DecodingError.typeMismatch(_, let context), DecodingError.valueNotFound(_, let context),
        DecodingError.keyNotFound(_, let context), DecodingError.dataCorrupted(let context):
        return sentence(context.debugDescription, at: context.codingPath)
    case EncodingError.invalidValue(_, let context):
        return sentence(context.debugDescription, at: context.codingPath)
    case let gone as ObjectHandle.Gone:
        return "An object in it has gone. \(gone.reason.message)"
    default:
        let text = error.words
        return text.hasSuffix(".") ? text : text + "."
    }
}
